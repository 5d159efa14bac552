# The default rule, and one on the stock of every H100 machine of every cloud.
rules:
  - {name: a100-spot-drops, match: a100 spot}
  - {name: h100-in-stock, when: in_stock, match: h100}
