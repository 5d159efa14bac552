from decimal import Decimal

import pytest

from tests.support.oci_cloud import gpu_shape, oracle, part, product, shape
from tests.support.provider_suite import ProviderSuite, collect

PARTS = [
    *(part(number, "GPU Per Hour", 10) for number in ("B98415", "B110979", "B112237", "B111758", "NEW")),
    part("B92740", "GPU Per Hour", 3.05),
    part("B95907", "GPU Per Hour", 4),
    part("B95909", "GPU Per Hour", 2),
    part("OCPU", "OCPU Per Hour", 0.03),
    part("RAM", "Gigabytes Per Hour", 0.002),
    part("NVME", "NVMe Terabyte Per Hour", 0.0612),
    part("TIERED", "OCPU Per Hour", 0, 0.01),
    part("FREE", "OCPU Per Hour", 0),
    part("MONTHLY", "OCPU Per Month", 20),
    part("EUROS", "OCPU Per Hour", 0.02, currency="EUR"),
]
H100 = gpu_shape("BM.GPU.H100.8", "B98415", 112, localDisk="16x 3.84TB NVMe")


def cpu_shape(name="BM.Standard.E5.192", ocpu="OCPU", **fields):
    return shape(name, product("ocpu", ocpu, 192), product("memory", "RAM", 2304), **fields)


class TestOci(ProviderSuite):
    provider = "oci"
    keyless = "both lists are public"
    unpaged = "each list is one file"

    def routes(self):
        return [oracle(PARTS, [H100, gpu_shape("VM.GPU.A10.1", "B95909", allowPreemptible=True), cpu_shape()])]

    def tables(self, request, body):
        return [body["items"]]

    def bad_row(self, request, row):
        return row | {"gpuQty": "many"} if "name" in row else "not a part"

    def unknown_gpu(self, request, row):
        return gpu_shape("BM.GPU.Z900.8", "NEW") if "name" in row else None


def look(cloud, *shapes, **options):
    cloud.routes = [oracle(PARTS, shapes)]
    return collect(cloud, "oci", **options)


def test_a_gpu_shape_costs_its_part_once_for_each_gpu_and_has_no_place_or_stock(cloud):
    (offer,) = look(cloud, H100).verdict.offers
    assert (offer.price, offer.price_per_gpu, offer.region, offer.availability) == (80, 10, "global", "unknown")
    assert (offer.cpu, offer.memory, offer.disk_size) == (224, 2048, 61440)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (gpu_shape("BM.GPU4.8", "B92740", processor="arm"), ("A100", 40, "x86", 128, 2048)),
        (gpu_shape("BM.GPU.A100-v2.8", "B95907", processor="arm"), ("A100", 80, "x86", 128, 2048)),
        (gpu_shape("BM.GPU.MI355X.8", "B111758", gpuMemoryQty=288), ("MI355X", 288, "x86", 128, 2048)),
        (gpu_shape("BM.GPU.GB200.4 (NVL72)", "B110979", 128), ("GB200", 186, "arm", 144, 960)),
        (gpu_shape("BM.GPU.B300.8", "B112237", None, bundleMemoryQty=None), ("B300", 270, "x86", 256, 4096)),
        (gpu_shape("BM.GPU.A100-v3.8", "NEW", None, gpuMemoryQty=640), ("A100", 80, "x86", None, 2048)),
        (cpu_shape("BM.Standard.A1.192", processor="arm"), (None, None, "arm", 192, 2304)),
        (cpu_shape("BM.Standard.A4.192", processor="arm"), (None, None, "arm", 384, 2304)),
    ],
)
def test_the_estimator_s_mistakes_about_hardware_are_put_right(cloud, listed, expected):
    (offer,) = look(cloud, listed).verdict.offers
    assert (offer.gpu_name, offer.gpu_memory, offer.cpu_arch, offer.cpu, offer.memory) == expected
    assert offer.instance_name == listed["name"].split()[0]


def test_preemptible_is_half_the_price_where_it_is_allowed(cloud):
    offers = look(cloud, gpu_shape("VM.GPU.A10.2", "B95909", allowPreemptible=True), H100).verdict.offers
    assert [(offer.market, offer.price) for offer in offers] == [("on-demand", 4), ("spot", 2), ("on-demand", 80)]


def test_a_cpu_shape_costs_all_its_parts_with_their_fractions(cloud):
    products = product("ocpu", "OCPU", 128), product("memory", "RAM", 1536), product("disk", "NVME", 81.6)
    (offer,) = look(cloud, shape("BM.DenseIO.E5.128", *products)).verdict.offers
    assert (offer.price, offer.cpu, offer.disk_size) == (Decimal("11.90592"), 256, 81600)


def test_a_flexible_shape_has_reference_sizes_within_its_limits_and_no_free_allowance(cloud):
    flexible = shape("VM.Standard.A1.Flex", product("ocpu", "TIERED", 0, max=8), product("memory", "RAM", 0, max=16))
    prices = {offer.variant: offer.price for offer in look(cloud, flexible).verdict.offers}
    assert prices == {"1ocpu-8gb": Decimal("0.026"), "2ocpu-16gb": Decimal("0.052")}


@pytest.mark.parametrize(
    "listed",
    [
        *(cpu_shape(ocpu=number) for number in ("MISSING", "FREE", "MONTHLY", "EUROS", "B98415")),
        gpu_shape("BM.GPU.L40S.4", "OCPU"),
        gpu_shape("BM.GPU.L40S.4", "OCPU", gpuQty=None),
    ],
)
def test_a_shape_with_a_part_that_cannot_be_priced_is_left_out_and_counted(cloud, listed):
    run = look(cloud, listed, H100)
    assert ([offer.price for offer in run.verdict.offers], run.verdict.bad_rows.total()) == ([80], 1)


def test_what_is_not_a_machine_on_sale_is_passed_over(cloud):
    others = [cpu_shape(hidden=True), cpu_shape(status="INACTIVE"), cpu_shape("MySQL.8")]
    run = look(cloud, *others, cpu_shape("VM.Standard.E2.1.Micro", "FREE"), H100)
    assert (len(run.offers), run.verdict.bad_rows) == (1, {})


def test_losing_every_gpu_price_keeps_the_last_good_offers(cloud):
    first = look(cloud, H100, cpu_shape())
    second = look(cloud, gpu_shape("BM.GPU.H100.8", "MISSING"), cpu_shape(), after=first)
    assert (second.offers, "part MISSING is not in the price list" in second.reasons) == (first.offers, True)


@pytest.mark.parametrize(
    ("regions", "expected"),
    [(["*"], ["global"]), (["US-Ashburn-1", "eu-*"], ["eu-*", "us-ashburn-1"]), (["uk-*", "global"], ["global"])],
)
def test_configured_regions_each_get_the_one_price_with_a_warning(cloud, regions, expected):
    run = look(cloud, H100, regions=regions)
    assert {offer.region: offer.price for offer in run.verdict.offers} == dict.fromkeys(expected, 80)
    assert bool(run.warnings) == (expected != ["global"])


def test_a_pattern_that_can_label_no_offer_is_explained(cloud):
    assert "name them in `regions`" in look(cloud, H100, regions=["us-[ap]*"]).reasons
