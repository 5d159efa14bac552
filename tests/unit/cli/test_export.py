import ast
import csv
import io
import json
import os
import zipfile
from decimal import Decimal
from pathlib import Path

import gpuhunt
import pytest

from gpuradar.catalog import rows
from gpuradar.pipeline.publish import publish
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment

KEYS = dict.fromkeys(["LAMBDA_API_KEY", "GCP_CREDENTIALS_JSON", "VAST_API_KEY"], "dummy-key")
FORMATS = ["gpuhunt", "gpuhunt-v1", "skypilot", "csv", "json"]


@pytest.fixture
def stock(gpuradar, script, tmp_path):
    """Publishes these offers in the default store, and returns the version."""
    stack = deployment(tmp_path / ".gpuradar", secrets=KEYS)

    def stock(*offers):
        for name in {offer.provider for offer in offers}:
            script.set(name, [offer for offer in offers if offer.provider == name])
            collect_once(stack, name)
        return publish(stack)

    return stock


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def contents(path):
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    return {str(file): file.read_bytes() for file in files}


def test_csv_and_json_hold_every_field_cheapest_first_with_fractions_and_unknowns(gpuradar, stock):
    offers = [cpu(memory=None), gpu(2, gpu_count=0.5, provider="scaleway"), gpu(availability="unavailable")]
    stock(*offers)
    assert rows.decode(gpuradar("export", "--format", "csv").out) == offers
    assert gpuradar("export", "--format", "json").json == [offer.to_json() for offer in offers]


def test_filters_and_a_version_choose_the_offers(gpuradar, stock):
    first = stock(gpu(10), cpu())
    stock(gpu(9), cpu())
    assert gpuradar("export", "-f", "json", "--gpu", "A100", "--version", first, "-o", "new/a:b.json").code == 0
    assert json.loads(Path("new/a:b.json").read_text()) == [gpu(10).to_json()]


@pytest.mark.parametrize("form", ["csv", "gpuhunt", "skypilot"])
@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(1)", ' =HYPERLINK("x","y")'])
def test_a_providers_text_stays_text_in_a_spreadsheet(gpuradar, stock, form, name):
    stock(gpu(instance_name=name))
    gpuradar("export", "-f", form, "-o", "out")
    row, *_ = table(Path({"csv": "out", "gpuhunt": "out/aws.csv", "skypilot": "out/aws/vms.csv"}[form]).read_text())
    assert f"'{name}" in row.values()


@pytest.mark.parametrize("form", FORMATS)
def test_private_rows_are_in_no_format(gpuradar, stock, form):
    stock(gpu(), gpu(provider="vastai", instance_name="hidden"))
    result = gpuradar("export", "-f", form, "-o", "out")
    assert (result.code, "1 offer of vastai" in result.err) == (0, True)
    found = b""
    for name, data in contents(Path("out")).items():
        archive = name.endswith(".zip") and zipfile.ZipFile(io.BytesIO(data))
        found += b"".join(map(archive.read, archive.namelist())) if archive else data
    assert (b"p4d.24xlarge" in found, b"hidden" in found) == (True, False)


@pytest.mark.parametrize("form", FORMATS)
def test_an_earlier_export_is_replaced(gpuradar, stock, form):
    seen = []
    for price in (10, 9):
        stock(gpu(price))
        assert gpuradar("export", "-f", form, "-o", "out").code == 0
        seen.append(contents(Path("out")))
    assert seen[0] != seen[1]


@pytest.mark.parametrize(
    ("form", "file"),
    [("csv", "out"), ("json", "out"), ("gpuhunt", "out/verda/version"), ("gpuhunt", "out/aws.csv"),
     ("gpuhunt-v1", "out/version"), ("skypilot", "out/aws/vms.csv")],
)  # fmt: skip
def test_an_unrelated_file_stops_the_whole_export_unless_forced(gpuradar, stock, form, file):
    stock(gpu())
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("my notes")
    result = gpuradar("export", "-f", form, "-o", "out")
    assert (result.code, "--force" in result.err, contents(Path("out"))) == (2, True, {file: b"my notes"})
    assert gpuradar("export", "-f", form, "-o", "out", "--force").code == 0
    assert Path(file).read_bytes() != b"my notes"


@pytest.mark.parametrize(
    ("form", "output", "cause"),
    [("csv", ".", "is a folder"), ("gpuhunt", "notes", "is not a folder"), ("skypilot", "-", "several files"),
     ("gpuhunt", ".gpuradar/gpuhunt/v3", "part of the store"), ("xlsx", "out", "xlsx")],
)  # fmt: skip
def test_a_wrong_place_or_format_is_named(gpuradar, stock, form, output, cause):
    stock(gpu())
    Path("notes").write_text("mine")
    result = gpuradar("export", "-f", form, "-o", output, "--force")
    assert (result.code, cause in result.err) == (2, True)


def test_a_link_and_a_pipe_are_written_through_and_not_replaced(gpuradar, stock):
    stock(gpu())
    Path("link").symlink_to("real.json")
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert [gpuradar("export", "-f", "json", "-o", name).code for name in ("link", "pipe")] == [0, 0]
        assert json.load(pipe) == json.loads(Path("real.json").read_text()) == [gpu().to_json()]


@pytest.mark.parametrize("form", FORMATS[:3])
def test_an_empty_catalog_never_replaces_a_clients_good_one(gpuradar, stock, form):
    stock(gpu())
    gpuradar("export", "-f", form)
    before = contents(Path(f"{form}-export"))
    assert gpuradar("export", "-f", form, "--gpu", "H100").code == 1
    assert contents(Path(f"{form}-export")) == before != {}


def test_gpuhunt_loads_an_export_by_url_by_file_url_and_by_folder(gpuradar, stock, hunt, monkeypatch):
    version = stock(gpu(), cpu(), gpu(1, instance_name="slice", gpu_count=0.5), gpu(provider="scaleway"))
    result = gpuradar("export", "-f", "gpuhunt", "-o", "out")
    assert "1 offer with a fraction of a GPU" in result.err
    assert "1 offer with a provider that gpuhunt reads from no catalog" in result.err
    found = hunt("out", version).query()
    assert [item.price for item in found] == [0.1, 10]
    monkeypatch.setenv("GPUHUNT_CATALOG_URL", Path("out").absolute().as_uri())
    assert gpuhunt.Catalog().query() == found
    monkeypatch.setenv("GPUHUNT_CATALOG_DIR", "out")
    assert gpuhunt.Catalog(auto_reload=False).query() == found


def test_a_running_client_notices_other_filters_on_the_same_version(gpuradar, stock, monkeypatch):
    stock(gpu(), cpu())
    monkeypatch.setenv("GPUHUNT_CATALOG_URL", Path("out").absolute().as_uri())
    client, seen = gpuhunt.Catalog(auto_reload=False), []
    for filters in (["--spot"], ["--on-demand"], []):
        gpuradar("export", "-f", "gpuhunt", "-o", "out", *filters)
        client.load()
        seen.append([item.price for item in client.query()])
    assert seen == [[10], [0.1], [0.1, 10]]


def test_v1_is_one_zip_of_nine_full_columns_for_each_provider_and_nothing_else(gpuradar, stock):
    version = stock(gpu(), cpu(), cpu(instance_name="new", cpu=None), gpu(provider="scaleway", zone="fr-par-2"))
    gpuradar("export", "-f", "gpuhunt-v1", "-o", "v1")
    assert Path("v1/version").read_text() == version
    with zipfile.ZipFile(f"v1/{version}/catalog.zip") as archive:
        assert archive.namelist() == ["aws.csv", "scaleway.csv"]
        assert archive.read("aws.csv").decode().splitlines() == [
            "instance_name,location,price,cpu,memory,gpu_count,gpu_name,gpu_memory,spot",
            "m5.large,us-east-1,0.1,2,8,0,,,False",
            "p4d.24xlarge,us-east-1,10,96,1152,8,A100,40,True",
        ]


@pytest.fixture
def sky(gpuradar, stock):
    def export(cloud, *offers, filters=()):
        stock(*offers)
        result = gpuradar("export", "-f", "skypilot", "-o", "sky", *filters)
        return table(Path(f"sky/{cloud}/vms.csv").read_text()), result.err

    return export


def pick(found, *columns):
    return [tuple(row[column] for column in columns) for row in found]


def test_skypilot_gets_both_aws_markets_in_one_row_for_each_zone_id(sky):
    spot = [gpu(7, zone="use1-az1"), gpu(8, zone="use1-az2"), gpu(1, zone="use1-az3", instance_name="g5.xlarge")]
    found, err = sky("aws", gpu(30, spot=False), cpu(cpu_arch="arm"), *spot)
    assert pick(found, "InstanceType", "AvailabilityZone", "Price", "SpotPrice", "Arch") == [
        ("g5.xlarge", "use1-az3", "", "1", "x86_64"),
        *(("m5.large", f"use1-az{number}", "0.1", "", "arm64") for number in (1, 2, 3)),
        ("p4d.24xlarge", "use1-az1", "30", "7", "x86_64"),
        ("p4d.24xlarge", "use1-az2", "30", "8", "x86_64"),
    ]
    assert "warning" not in err


def test_skypilot_users_are_warned_of_missing_zones_and_missing_cpu_machines(sky):
    found, err = sky(
        "aws", gpu(region="ap-northeast-1"), gpu(region="us-west-2-lax-1"), cpu(), filters=["--gpu", "A100"]
    )
    assert pick(found, "AvailabilityZone") == [("apne1-az1",), ("apne1-az2",), ("apne1-az4",)]
    assert ("providers.aws.zones" in err, "no CPU machines" in err) == (True, True)
    assert list(contents(Path("sky"))) == ["sky/aws/vms.csv"]


@pytest.mark.parametrize(
    ("card", "name", "count", "size", "total"),
    [
        ({}, "A100", "8", 40960, 327680),
        ({"gpu_memory": 80}, "A100-80GB", "8", 81920, 655360),
        ({"gpu_name": "V100", "gpu_memory": 32, "gpu_count": 1}, "V100-32GB", "1", 32768, 32768),
        ({"gpu_name": "A10", "gpu_memory": 24, "gpu_count": 1 / 6}, "A10", "0.167", 4096, 4096),
        ({"gpu_name": "it's new", "gpu_memory": 1, "gpu_count": 1}, "it's new", "1", 1024, 1024),
    ],
)
def test_skypilot_gets_its_own_names_and_a_python_literal(sky, card, name, count, size, total):
    ((row,), _) = sky("azure", gpu(1, provider="azure", instance_name="Standard_NC6", **card))
    info = ast.literal_eval(row["GpuInfo"])
    assert (row["AcceleratorName"], row["AcceleratorCount"], info["Gpus"][0]["Name"]) == (name, count, name)
    assert (info["Gpus"][0]["MemoryInfo"]["SizeInMiB"], info["TotalGpuMemoryInMiB"]) == (size, total)


def test_skypilot_gets_no_placeholder_region_and_no_gpu_info_for_an_fpga(sky):
    chip = gpu(provider="azure", instance_name="Standard_NP10s", gpu_name="U250", gpu_vendor="xilinx")
    found, err = sky("azure", chip, chip._replace(instance_name="Standard_NP20s", region="unknown"))
    assert (pick(found, "AcceleratorName", "GpuInfo"), "1 offer with no known region" in err) == ([("U250", "")], True)


@pytest.mark.parametrize("filters", [[], ["--min-gpu-count", "1"]])
def test_gcps_host_and_card_rows_add_up_to_the_offers_price(sky, filters):
    place = {"provider": "gcp", "region": "us-east1", "zone": "us-east1-b", "spot": False, "gpu_count": 1}
    place |= {"cpu": 4, "memory": 15}
    t4 = place | {"gpu_name": "T4", "gpu_memory": 16, "variant": "1xT4"}
    l4 = place | {"gpu_name": "L4", "gpu_memory": 24}
    sold = [
        gpu("0.54", instance_name="n1-standard-4", **t4),
        gpu("0.73", instance_name="n1-standard-8", **t4),
        gpu("0.70", instance_name="g2-standard-4", **l4),
        gpu("0.85", instance_name="g2-standard-8", **l4),
    ]
    hosts = [
        cpu(p, instance_name=f"n1-standard-{n}", **place | {"gpu_count": 0}) for p, n in (("0.19", 4), ("0.38", 8))
    ]
    found, err = sky("gcp", *sold, *hosts, gpu(instance_name="n1-highmem-2", **t4), filters=filters)
    prices = {(row["InstanceType"], row["AcceleratorName"]): Decimal(row["Price"]) for row in found}
    assert [prices[o.instance_name, ""] + prices["", o.gpu_name] for o in sold] == [o.price for o in sold]
    assert (len(found), prices["", "T4"], "no price for the host" in err) == (6, Decimal("0.35"), True)


def test_a_gcp_export_of_spot_alone_keeps_the_hosts_price_by_which_skypilot_picks_one(sky):
    l4 = {"provider": "gcp", "instance_name": "g2-standard-4", "zone": "us-east1-b", "gpu_name": "L4", "gpu_count": 1}
    found, _ = sky("gcp", gpu("0.3", **l4), gpu("0.7", spot=False, **l4), filters=["--spot"])
    assert pick(found, "InstanceType", "Price", "SpotPrice") == [("", "", "0"), ("g2-standard-4", "0.7", "0.3")]


def test_a_price_for_no_region_goes_to_the_open_regions_unless_the_type_has_its_own(sky):
    anywhere = gpu(provider="oci", instance_name="BM.GPU4.8", region="global")
    other = anywhere._replace(instance_name="BM.GPU3.8")
    found, _ = sky("oci", anywhere, other, other._replace(region="us-phoenix-1"))
    zones = pick(found, "InstanceType", "AvailabilityZone")
    assert [zone for name, zone in zones if name == "BM.GPU3.8"] == ["PHX-AD-1"]
    assert {("BM.GPU4.8", "EU-PARIS-1-AD-1"), ("BM.GPU4.8", "US-GOV-ASHBURN-1-AD-1")} & set(zones) == {
        ("BM.GPU4.8", "EU-PARIS-1-AD-1")
    }


def test_skypilot_gets_no_file_that_it_would_fail_on(sky):
    twins = [gpu(1, provider="verda", region="FIN-01"), gpu(2, provider="verda", region="FIN-02", cpu=48)]
    found, err = sky("verda", *twins, cpu(), gpu(provider="linode"))
    assert (pick(found, "Region"), list(contents(Path("sky")))) == ([("FIN-01",)], ["sky/verda/vms.csv"])
    for reason in ("other specs", "no accelerator in their cloud's file", "a provider that SkyPilot lacks"):
        assert f"1 offer with {reason}" in err
