from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from tests.support.provider_suite import KEY, ProviderSuite, collect

H100 = "gpu-h100x8-640gb"
SECRETS = {"DIGITAL_OCEAN_API_KEY": KEY}


def size(slug, price, regions=("tor1",), **fields):
    """A made-up row in the spec's format."""
    hardware = {"vcpus": 20, "memory": 245760, "disk": 720}
    return {"slug": slug, "price_hourly": price, "available": True, "regions": list(regions), **hardware, **fields}


def cards(count, model, total):
    return {"count": count, "model": model, "vram": {"amount": total, "unit": "gib"}}


def sample():
    disks = [
        {"type": kind, "size": {"amount": gib, "unit": "gib"}} for kind, gib in (("local", 720), ("scratch", 5120))
    ]
    return [
        size(H100, 23.920000076293945, ("nyc2", "tor1"), gpu_info=cards(8, "nvidia_h100", 640), disk_info=disks),
        size("gpu-mi300x1-192gb", 1.99, (), gpu_info=cards(1, "amd_mi300x", 192)),
        size("s-1vcpu-1gb", 0.00743999984115362),
    ]


def listing(sizes):
    return Response({"sizes": sizes, "links": {}, "meta": {"total": len(sizes)}})


class TestDigitalOcean(ProviderSuite):
    provider = "digitalocean"
    secrets = SECRETS

    def routes(self):
        return [lambda request: listing(sample())]

    def tables(self, request, body):
        return [body["sizes"]]

    def page(self, request, body):
        if request.query["page"] == "2":
            return Response(body | {"sizes": body["sizes"][2:]})
        links = {"pages": {"next": "https://api.digitalocean.com/v2/sizes?page=2&per_page=2"}}
        return Response(body | {"sizes": body["sizes"][:2], "links": links})

    def bad_row(self, request, row):
        return row | {"price_hourly": KEY}

    def unknown_gpu(self, request, row):
        return row | {"slug": self.unknown_machine, "gpu_info": cards(8, "nvidia_z900", 4096)}


@pytest.fixture
def sizes():
    return sample()


@pytest.fixture
def look(sizes):
    def run(after=None, reply=None, secrets=SECRETS):
        server.routes = [lambda request: reply or listing(sizes)]
        return collect(server, "digitalocean", after, secrets=secrets)

    with Server() as server:
        yield run


def machine(run, slug):
    return next(offer for offer in run.verdict.offers if offer.instance_name == slug)


def stock(run, slug):
    return {offer.region: offer.availability for offer in run.verdict.offers if offer.instance_name == slug}


def test_a_size_has_a_clean_price_and_its_hardware(look):
    run = look()
    h100, small = machine(run, H100), machine(run, "s-1vcpu-1gb")
    assert (str(h100.price), h100.price_per_gpu, h100.spot) == ("23.92", Decimal("2.99"), False)
    assert (h100.cpu, h100.memory, h100.disk_size) == (20, 240, 5840)
    assert (str(small.price), small.gpu_count, small.gpu_name) == ("0.00744", 0, None)


@pytest.mark.parametrize(
    ("slug", "info", "expected"),
    [
        ("gpu-h200x8-1128gb", cards(8, "nvidia_h200", 1128), (8, "H200", 141)),
        ("gpu-a100x2-80gb", cards(2, "nvidia_a100", 80), (2, "A100", 40)),
        ("gpu-6000adax1-48gb", cards(1, "nvidia_rtx6000_ada", 48), (1, "RTX6000Ada", 48)),
        ("gpu-z900x4-2048gb", cards(4, "nvidia_z900", 2048), (4, "nvidia_z900", 512)),
        ("gpu-mi300x8-1536gb", None, (8, "MI300X", 192)),
        ("gpu-l40sx1-48gb", None, (1, "L40S", 48)),
        ("gpu-new", None, (None, "gpu-new", None)),
    ],
)
def test_memory_is_per_card_and_a_gpu_size_is_never_a_cpu_offer(look, sizes, slug, info, expected):
    sizes.append(size(slug, 5, gpu_info=info))
    offer = machine(look(), slug)
    assert (offer.gpu_count, offer.gpu_name, offer.gpu_memory) == expected


def test_spot_and_contract_prices_do_not_pass_for_on_demand_ones(look, sizes):
    sizes += [sizes[0] | {"slug": f"{H100}-{ending}"} for ending in ("spot", "contracted")]
    markets = {
        (o.instance_name.removeprefix(H100), o.spot, o.variant) for o in look().verdict.offers if o.gpu_count == 8
    }
    assert markets == {("", False, ""), ("-spot", True, ""), ("-contracted", False, "contracted")}


@pytest.mark.parametrize(
    ("change", "toronto"),
    [
        ({"regions": ["tor1"]}, "available"),
        ({"regions": []}, "unavailable"),
        ({"regions": None}, "unavailable"),
        ({"available": False}, "unavailable"),
    ],
)
def test_a_size_that_sells_out_stays_in_its_regions_as_unavailable(look, sizes, change, toronto):
    first = look()
    sizes[0] |= change
    assert stock(look(look(first)), H100) == {"nyc2": "unavailable", "tor1": toronto}


def test_a_size_never_seen_in_stock_keeps_its_price_in_a_placeholder_until_it_is(look, sizes):
    first = look()
    assert stock(first, "gpu-mi300x1-192gb") == {"unknown": "unavailable"}
    sizes[1]["regions"] = ["atl1"]
    assert stock(look(first), "gpu-mi300x1-192gb") == {"atl1": "available"}


def test_a_list_that_ends_early_or_never_fails(look, sizes):
    assert "ended after 3 of 4 rows" in look(reply=Response({"sizes": sizes, "meta": {"total": 4}})).reasons
    assert "more than 100 pages" in look(reply=Response({"sizes": [], "links": {"pages": {"next": "more"}}})).reasons


def test_a_page_that_repeats_fails_at_once(look, sizes):
    run = look(reply=Response({"sizes": sizes, "links": {"pages": {"next": "more"}}}))
    assert "the same rows again as page 2" in run.reasons
    assert len(run.requests) == 2


def test_either_variable_holds_the_token_and_a_refusal_says_what_to_do(look):
    other = {"DIGITALOCEAN_TOKEN": KEY}
    assert look(secrets=other).requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "set DIGITAL_OCEAN_API_KEY or DIGITALOCEAN_TOKEN" in look(secrets={}).reasons
    assert "check DIGITALOCEAN_TOKEN" in look(reply=Response({}, 401), secrets=other).reasons
    assert "sizes:read" in look(reply=Response({}, 403)).reasons
