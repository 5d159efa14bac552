import json

import pytest

from gpuradar.backtest.history import read_history
from gpuradar.errors import InputError
from tests.support.shared import ROOT

CASES = ROOT / "tests/cases/backtest"
JSON, TEXT = ((CASES / f"history.{kind}").read_text() for kind in ("json", "txt"))
RECORDS = json.loads(JSON)["SpotPriceHistory"]
LINES = TEXT.splitlines(keepends=True)
TOKEN = "eyJOZXh0VG9rZW4iOiBudWxsLCAiYm90b190cnVuY2F0ZSI6IDJ9=="


def reply(records, token=""):
    return json.dumps({"NextToken": token, "SpotPriceHistory": records})


def without(*keys, records=RECORDS):
    return [{key: value for key, value in record.items() if key not in keys} for record in records]


@pytest.fixture
def read(tmp_path):
    def read(*contents, encoding="utf-8"):
        paths = [tmp_path / str(number) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return list(read_history(*paths, warn=read.warnings.append))

    read.warnings = []
    return read


@pytest.mark.parametrize("name", ["history.json", "history.txt"])
def test_the_cli_s_output_gives_the_alert_of_the_same_csv(gpuradar, name):
    [alert] = gpuradar("backtest", CASES / name, "--json").json
    assert [alert] == gpuradar("backtest", CASES / "same.csv", "--json").json


def test_readings_are_linux_prices_oldest_first_with_our_table_s_hardware(read):
    offers = [offer for _, offer in read(JSON)]
    assert [float(offer.price) for offer in offers] == [10, 9.4, 8.7]
    assert (offers[0].gpu_name, offers[0].gpu_count, offers[0].gpu_memory, offers[0].cpu) == ("A100", 8, 40, 96)
    assert [warning.partition(": ")[2] for warning in read.warnings] == [
        "left out 3 prices of products other than Linux/UNIX"
    ]


FORMS = {
    "pages": [reply(RECORDS[:3], TOKEN) + "\n" + reply(RECORDS[3:])],
    "overlapping files": [reply(RECORDS[:4]), TEXT, reply([])],
    "joined in PowerShell": [(JSON.replace("\n", "\r\n").encode("utf-16")) * 2],
    "text joined in PowerShell": [(TEXT.replace("\n", "\r\n").encode("utf-16")) * 2],
    "text pages": ["".join([f"{TOKEN}\n", *LINES[:2], f"NEXTTOKEN\t{TOKEN}\n\n", *LINES[2:]])],
    "pasted": ["$ aws ec2 describe-spot-price-history\n" + TEXT.replace("\t", "   ")],
    "through a spreadsheet": [TEXT.replace("\t", ";").replace("T06", " 06").replace("8.700000", "8.7E+00")],
    "a list of records": [json.dumps(RECORDS)],
    "a list of replies": [f"[{JSON}, {JSON}]"],
    "a record a line": ["\n".join(map(json.dumps, RECORDS))],
    "selected values": [json.dumps([list(record.values())[::-1] for record in RECORDS])],
    "selected text": ["".join("\t".join(list(record.values())[::-1]) + "\n" for record in RECORDS)],
    "under its keys": ["".join(",".join(cells) + "\n" for cells in (RECORDS[0], *map(dict.values, RECORDS)))],
    "renamed keys": [JSON.replace('"SpotPrice"', '"usd"').replace("ProductDescription", "os")],
    "table": [
        "-----\n|  DescribeSpotPriceHistory  |\n+---+\n||  SpotPriceHistory  ||\n|+--+|\n"
        + "".join(f"|| {' | '.join(cells)} ||\n" for cells in (RECORDS[0], *(each.values() for each in RECORDS)))
    ],
    "ids only": [reply(without("AvailabilityZone"))],
    "some with names only": [reply(RECORDS[:2]), reply(without("AvailabilityZoneId"))],
    "in a VPC": [TEXT.replace("Linux/UNIX", "Linux/UNIX (Amazon VPC)").replace("Red Hat Enterprise", "SUSE")],
    "offsets": [TEXT.replace("06:00:00.000Z", "07:00:00+01:00")],
    "no product": [reply(without("ProductDescription", records=RECORDS[::2]))],
}


@pytest.mark.parametrize("contents", FORMS.values(), ids=list(FORMS))
def test_every_form_of_the_output_gives_the_same_readings(read, contents):
    assert read(*contents) == read(JSON)
    assert not any("NextToken" in warning for warning in read.warnings)


@pytest.mark.parametrize(
    ("zone", "region"),
    [
        ("us-east-1f", "us-east-1"),
        ("us-gov-west-1a", "us-gov-west-1"),
        ("us-west-2-lax-1a", "us-west-2-lax-1"),
        ("apne1-az4", "ap-northeast-1"),
        ("usgw1-az1", "us-gov-west-1"),
        ("usw2-lax1-az1", "us-west-2-lax-1"),
    ],
)
def test_the_region_follows_from_a_zone_s_name_or_id(read, zone, region):
    [(_, offer)] = read(LINES[0].replace("us-east-1f\tuse1-az6", zone))
    assert (offer.region, offer.zone) == (region, zone)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (reply(RECORDS, TOKEN), "ends with a NextToken"),
        (f"{TEXT}NEXTTOKEN\t{TOKEN}\n", "ends with a NextToken"),
        (TEXT.replace("p4d.24", "p9.48"), "our table lacks p9.48xlarge"),
        (TEXT.replace("8.700000", "0.000000"), "left out 1 price of 0"),
    ],
)
def test_what_is_missing_is_said(read, content, warning):
    read(content)
    assert warning in " ".join(read.warnings)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (JSON[:-40], "0:.*cut short"),
        (TEXT[:-40], "0:6: .* SpotPrice, Timestamp cannot be told"),
        (f"{TEXT}7\t{LINES[0]}", "0:7: .* SpotPrice cannot be told"),
        (JSON.replace("9.400000", "cheap"), r"0:\d+: 'cheap' is not an amount"),
        (JSON.replace("us-east-1f", "here"), "'here' is not an AvailabilityZone"),
        (reply(RECORDS[1::2]), "has no Linux/UNIX price"),
        (reply(without("ProductDescription")), "two prices in use1-az6"),
        ('{"Reservations": []}', "not one spot price"),
        ("SpotPriceHistory:\n- AvailabilityZone: us-east-1f\n", "--output json"),
    ],
)
def test_a_fault_is_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("limit", ["history.MAX_READINGS", "aws_history.MAX_MACHINES"])
def test_the_limits_hold_for_all_the_files_together(read, monkeypatch, limit):
    monkeypatch.setattr(f"gpuradar.backtest.{limit}", 1)
    with pytest.raises(InputError, match="over the limit of 1 "):
        read(LINES[0], LINES[0].replace("p4d", "p4de"))
