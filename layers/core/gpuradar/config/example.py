"""The gpuradar.yaml that `gpuradar config init` writes."""

EXAMPLE = """\
# `gpuradar config check` validates this file, and `gpuradar backtest` shows what its rules would have sent.
timezone: UTC                  # for `at` and `quiet_hours`, such as Europe/Berlin

rules:                         # these replace the default rule, a100-spot-drops
  - name: best-a100
    when: best_price_drop      # recommended: only when the lowest price per GPU on any cloud falls
    match: a100 spot           # the words of `gpuradar query`, such as: h100:8 on-demand us eu
    # quiet_hours: 22:00-07:00

  # - name: on-demand-rises    # for machines that you are running
  #   when: price_rise
  #   match: h100 on-demand
  #   min_rise: 5%

digests:
  - name: weekly
    at: mon 09:00
    match: a100 h100
"""
