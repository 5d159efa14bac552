"""CloudFront and the Glue table. The emulator creates both, but serves and queries nothing."""

import re
from fnmatch import fnmatchcase

import duckdb

from gpuradar.catalog import layout, rows
from gpuradar.catalog.exports import published
from gpuradar.config.loader import STORED
from gpuradar.deployment.stack import NOT_FOUND_PAGE, POINTER
from gpuradar.web.site import PAGE
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.template import RESOURCES, ROOT, TEMPLATE

VERSION = layout.new_version(NOW)
DISTRIBUTION = RESOURCES["Distribution"]["Properties"]["DistributionConfig"]
TABLE = RESOURCES["GlueTable"]["Properties"]["TableInput"]
TYPES = {column["Name"]: column["Type"] for column in TABLE["StorageDescriptor"]["Columns"]}


def test_what_is_public_or_costs_more_is_off_by_default():
    for parameter, resource in (("PublicCatalog", "Distribution"), ("Dashboard", "HealthDashboard")):
        assert TEMPLATE["Conditions"][RESOURCES[resource]["Condition"]] == [parameter, "ENABLED"]
        assert TEMPLATE["Parameters"][parameter]["Default"] == "DISABLED"


def test_cloudfront_may_get_the_public_keys_and_nothing_else():
    _, (_, allow, _), (_, deny, _) = RESOURCES["BucketPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert allow["Principal"] == deny["Principal"] == {"Service": "cloudfront.amazonaws.com"}
    assert (allow["Action"], deny["Effect"], deny["Action"]) == ("s3:GetObject", "Deny", "s3:*")
    assert allow["Condition"]["StringEquals"]["aws:SourceArn"].endswith("distribution/${Distribution}")
    assert allow["Resource"] == deny["NotResource"]

    def is_served(key):
        return any(fnmatchcase("${Bucket.Arn}/" + key, pattern) for pattern in allow["Resource"])

    public, private = (layout.offers_key("cloud", "gpu", VERSION, private=flag) for flag in (False, True))
    assert all(map(is_served, [layout.LATEST, public, f"{published.ROOT}/aws/version", PAGE, NOT_FOUND_PAGE]))
    assert not any(map(is_served, ["", private, STORED, POINTER, published.STATE]))


def test_the_root_is_the_page_and_a_missing_key_is_a_404():
    assert DISTRIBUTION["DefaultRootObject"] == PAGE
    assert DISTRIBUTION["DefaultCacheBehavior"]["ViewerProtocolPolicy"] == "redirect-to-https"
    [error] = DISTRIBUTION["CustomErrorResponses"]
    assert (error["ErrorCode"], error["ResponseCode"], error["ResponsePagePath"]) == (403, 404, f"/{NOT_FOUND_PAGE}")


def test_the_table_has_the_files_columns_in_order_and_any_that_can_be_empty_is_a_string():
    assert tuple(TYPES) == rows.COLUMNS
    bare = gpu(**dict.fromkeys(("cpu", "memory", "disk_size", "gpu_count", "gpu_memory", "native_price")))
    assert {TYPES[name] for name, cell in zip(rows.COLUMNS, rows.cells(bare), strict=True) if not cell} == {"string"}


def test_a_projected_partition_is_the_folder_that_its_files_are_in():
    settings = TABLE["Parameters"]
    values = {"cloud": "aws", "kind": "gpu", "day": f"{NOW:%Y-%m-%d}"}
    assert [key["Name"] for key in TABLE["PartitionKeys"]] == list(values)
    assert (settings["projection.day.format"], settings["projection.kind.values"]) == ("yyyy-MM-dd", "gpu,cpu")
    folder = re.sub(r"\$\{!(\w+)\}", lambda found: values[found[1]], settings["storage.location.template"])
    assert f"{folder}{VERSION}.csv.gz" == "s3://${Bucket}/" + layout.offers_key("aws", "gpu", VERSION, private=False)


def test_the_athena_example_compares_numbers_though_the_table_has_text(tmp_path):
    file = tmp_path / f"{VERSION}.csv.gz"
    file.write_text(rows.encode([gpu(72, gpu_count=8), gpu(80, gpu_count=8), cpu()]))  # as text, 10 is below 9
    example, *_ = re.findall(r"^```sql athena\n(.*?)^```", (ROOT / "docs/sql.md").read_text(), re.DOTALL | re.MULTILINE)
    with duckdb.connect() as database:
        database.execute(f"""
            CREATE VIEW offers AS SELECT *, filename AS "$path", 'aws' AS cloud, 'gpu' AS kind, '2026-08-20' AS day
            FROM read_csv('{file}', columns = {TYPES}, header = true, filename = true, compression = 'none')
        """)
        assert database.execute(example).fetchall() == [("aws", VERSION, 9)]
