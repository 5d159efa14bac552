from pathlib import Path

from gpuradar.demo import story

HEADER = "time,provider,instance_name,region,zone,spot,gpu_name,gpu_count,gpu_memory,price\n"


def history(*readings):
    rows = (
        f"{day}T00:00:00Z,aws,p4d.24xlarge,us-east-1,{zone},true,A100,8,40,{price}\n" for day, zone, price in readings
    )
    Path("history.csv").write_text(HEADER + "".join(rows))
    return "history.csv"


def test_a_wild_rise_in_a_history_waits_for_that_offers_next_row(gpuradar):
    Path("gpuradar.yaml").write_text("rules: [{name: rises, when: price_rise}]")
    rows = enumerate([("real", 10), ("glitch", 10), ("real", 30), ("glitch", 30), ("real", 30), ("glitch", 10)])
    lines = (f"2026-01-01T0{hour}:00:00Z,aws,p4d,us-east-1,{zone},true,A100,8,40,{usd}\n" for hour, (zone, usd) in rows)
    Path("history.csv").write_text(HEADER + "".join(lines))
    fired = gpuradar("backtest", "history.csv", "--json").json
    assert [(alert["zone"], alert["time"]) for alert in fired] == [("real", "2026-01-01T04:00:00Z")]


def test_a_row_that_the_gate_would_have_held_back_is_no_best_price_unless_the_next_bears_it_out(gpuradar):
    Path("gpuradar.yaml").write_text("rules: [{name: best, when: best_price_drop}]")
    file = history(*((f"2026-01-0{day}", "a", price) for day, price in enumerate((10, 0.1, 10, 1, 1), 1)))
    assert [alert["price"] for alert in gpuradar("backtest", file, "--json").json] == [1]


def test_a_price_holds_until_that_offers_next_reading(gpuradar):
    file = history(("2026-01-01", "a", 10), ("2026-01-20", "b", 9), ("2026-03-01", "a", 8.5), ("2026-03-02", "b", 9))
    assert gpuradar("backtest", file, "--json").json == [
        {
            "time": "2026-03-01T00:00:00Z",
            "rule": "a100-spot-drops",
            "provider": "aws",
            "instance_name": "p4d.24xlarge",
            "region": "us-east-1",
            "zone": "a",
            "price": 8.5,
        }
    ]


def test_it_prints_the_messages_and_the_alerts_per_week(gpuradar):
    file = history(("2026-01-01", "a", 10), ("2026-01-01", "b", 10), ("2026-01-29", "a", 8), ("2026-01-29", "b", 7))
    out = gpuradar("backtest", file).out
    assert "down 30%" in out
    assert "2 offer alerts in 1 message; 0.5 alerts and 0.2 messages per week" in out
    assert "down" not in gpuradar("backtest", file, "--messages", 0).out
    assert gpuradar("backtest", file, "--since", "2027-01-01").code == 2


def test_over_stored_versions_it_finds_what_production_sent(gpuradar, monkeypatch):
    monkeypatch.setattr(story, "PAST_DAYS", 0)  # production never saw the made-up past
    sent = [alert for played in story.play(Path(".gpuradar")) for alert in played.alerts]
    Path("gpuradar.yaml").write_text(story.CONFIG)
    found = gpuradar("backtest", "--json").json
    assert [alert.kind for alert in sent] == ["price_drop", "in_stock", "best_price_drop", "digest"]
    assert [(row["rule"], row["region"], row["price"]) for row in found] == [
        (alert.rule, hit.offer.region, float(hit.offer.price)) for alert in sent for hit in alert.hits
    ]


def test_since_hides_earlier_alerts_but_keeps_the_prices_in_force(gpuradar):
    file = history(("2026-01-01", "a", 10), ("2026-01-05", "a", 8), ("2026-01-29", "a", 7))
    assert [row["price"] for row in gpuradar("backtest", file, "--since", "2026-01-15", "--json").json] == [7]
    assert "From 2026-01-15 to 2026-01-29" in gpuradar("backtest", file, "--since", "2026-01-15").out


def test_since_finds_a_drop_in_the_first_stored_version_after_it(gpuradar, monkeypatch):
    monkeypatch.setattr(story, "PAST_DAYS", 0)
    list(story.play(Path(".gpuradar")))
    drops = gpuradar("backtest", "--json").json
    assert drops
    assert gpuradar("backtest", "--since", drops[0]["time"], "--json").json == drops
