"""The page, opened from a file in headless Chromium."""

from datetime import timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from gpuradar.catalog import writer
from gpuradar.errors import GpuradarError
from gpuradar.notify.links import launch_url, page_url
from gpuradar.offers.places import possible_regions
from gpuradar.providers.registry import PROVIDERS
from gpuradar.web import site
from tests.support import browser as browsers
from tests.support.offers import cpu, gpu
from tests.support.pipeline import deployment, listing
from tests.support.web import column, overflowing, rows, tick

LAMBDA = {"provider": "lambdalabs", "spot": False, "gpu_count": 1, "availability": "available"}
HOSTILE = [
    "</script><script>document.title='x'</script>",
    "<!--<script>",
    "<img src=x onerror=\"document.title='x'\">",
    "$data ${script} &amp; '\"\\ é|",
    "__proto__",
]


browser = browsers.browser


@pytest.fixture
def radar(tmp_path):
    return deployment(tmp_path, secrets={"LAMBDA_API_KEY": "key"})


@pytest.fixture
def market(radar, script):
    for price in (16, 20, 12):
        radar.clock.advance(days=1)
        aws = [
            gpu(price),
            gpu(32, spot=False),
            gpu(40, instance_name="p4de.24xlarge", gpu_memory=80, spot=False),
            gpu(99, instance_name="uncounted", gpu_count=None, spot=False),
            *(gpu(40 + n / 10, instance_name="p5", gpu_name="H100", gpu_memory=80, region=f"r-{n}") for n in range(30)),
            cpu(),
        ]
        lambdalabs = [
            gpu("1.5", instance_name="whole", **LAMBDA),
            gpu("0.1", instance_name="slice", **LAMBDA | {"gpu_count": 0.25}),
            gpu("0.5", instance_name="gone", gpu_memory=80, **LAMBDA | {"availability": "unavailable"}),
        ]
        tick(radar, script, aws=aws, lambdalabs=lambdalabs)


@pytest.fixture
def visit(browser, radar, tmp_path):
    """Opens the page in a new profile. Every test fails on a console message, or on a request for anything else."""
    home, faults, pages = (tmp_path / site.PAGE).as_uri(), [], []

    def open_page(url=home, later=timedelta(), **options):
        page = browser.new_page(locale="en-US", timezone_id="America/Los_Angeles", **options)
        pages.append(page)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.partition("#")[0] == home or faults.append(request.url))
        page.clock.install(time=radar.clock() + later)
        page.goto(home + url if url.startswith("#") else url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def test_neither_a_slice_nor_a_sold_out_offer_nor_a_smaller_card_is_cheapest(market, visit):
    page = visit()
    small, large = (page.get_by_role("article", name=f"A100 {size} GB") for size in (40, 80))
    assert rows(small) == [["Lambda", "$1.50", "–"], ["AWS", "$4.00 8× $32.00/h", "$1.50 8× $12.00/h"]]
    assert rows(large) == [["AWS", "$5.00 8× $40.00/h", "–"], ["Lambda", "$0.50 sold out", "–"]]
    assert large.locator(".best").all_text_contents() == ["$5.00 8× $40.00/h"]
    large.get_by_role("button", name="sold out").click()
    assert column(page, "instance") == ["gone"]


def test_filters_narrow_the_table_and_what_cannot_be_the_best_comes_last(market, visit):
    page = visit()
    expect(page.locator("#count")).to_have_text("37 of 37 offers")
    page.get_by_label("Search").fill("LAMBDA a100")
    assert column(page, "instance") == ["whole", "gone", "slice"]
    assert column(page, "count") == ["1", "1", "1/4"]
    page.locator("[name=stock]").select_option("In stock")
    assert column(page, "instance") == ["whole", "slice"]
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Max $/GPU-hour").press_sequentially("4.05")
    page.locator("[name=gpus]").select_option("8 or more")
    assert column(page, "unit") == ["$1.50", "$4.00"]
    page.locator("[name=market]").select_option("Spot")
    assert column(page, "total") == ["$12.00"]
    page.go_back()
    expect(page.locator("#table tbody tr")).to_have_count(2)


def test_sorting_covers_every_page_and_puts_the_unknown_last(market, visit):
    page = visit()
    for _ in ("up", "down"):
        page.get_by_role("button", name="$/GPU-hour").click()
    assert column(page, "region")[:2] == ["r-29", "r-28"]
    page.get_by_role("button", name="Next").click()
    assert column(page, "unit")[-3:] == ["$0.50", "$0.40", "–"]
    page.get_by_role("link", name="uncounted").click()
    expect(page.locator("#offer-chart-title")).to_have_text("Its price per hour")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Region").click()
    assert column(page, "region")[:12] == [f"r-{n}" for n in range(12)]
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Region")


def test_a_chart_is_drawn_and_read_by_keyboard(market, visit):
    page = visit()
    page.get_by_role("button", name="History of A100 40 GB").press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Model to chart")).to_be_focused()
    assert ["AWS spot", "$1.50", "$1.50", "$2.50", "−25% from $2.00 on Aug 21", "0%"] in rows(page.locator("#legend"))
    page.wait_for_function("""() => {
        const canvas = document.querySelector("#chart canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.some((red, at) => at % 4 === 0 && red - data[at + 2] > 100);  // AWS's line is orange
    }""")
    for key, day, price in (
        ("ArrowLeft", "Aug 22", "$2.50"),
        ("Home", "Aug 21", "$2.00"),
        ("End", "Aug 23", "$1.50"),
    ):
        page.locator("#chart").press(key)
        expect(page.locator("#legend th.day")).to_have_text(day)
        assert ["AWS spot", price] in [row[:2] for row in rows(page.locator("#legend"))]


def test_a_shared_url_shows_the_same_view(market, visit):
    page = visit()
    expect(page.locator("#drops li")).to_contain_text("$2.50 → $1.50")
    page.get_by_label("Cloud to chart").select_option("AWS")
    page.locator("[name=model]").select_option("H100 80 GB")
    page.get_by_label("Search").fill("p5 spot")
    for _ in ("up", "down"):
        page.get_by_role("button", name="$/GPU-hour").click()
    page.get_by_role("button", name="Next").click()
    page.get_by_role("link", name="Clouds").click()
    other = visit(page.url)
    page.reload()
    for view in (page, other):
        assert column(view, "region") == ["r-4", "r-3", "r-2", "r-1", "r-0"]
        assert [row[0] for row in rows(view.locator("#legend"))] == ["AWS spot"]
        expect(view.get_by_label("Search")).to_have_value("p5 spot")
    expect(other.locator("#table")).to_be_in_viewport()


def test_a_mangled_url_still_gives_a_working_page(market, visit):
    page = visit("#model=%3Cb%3EZ9&sort=-nope&page=-4&max=x&gpus=%&chart=constructor")
    expect(page.locator("#table tbody")).to_have_text("No offer matches.")
    expect(page.get_by_role("button", name="Remove <b>Z9")).to_be_visible()
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#count")).to_have_text("37 of 37 offers")


def test_a_providers_text_stays_text(radar, script, visit):
    for price in (16, 8):
        aws = [gpu(price, instance_name=text, region=text, gpu_name=text, gpu_memory=None) for text in HOSTILE]
        tick(radar, script, aws=[*aws, gpu(price * 2, instance_name=HOSTILE[2])])
    page = visit()
    for name in ("instance", "region"):
        assert sorted(column(page, name)[1:]) == sorted(HOSTILE)
    assert set(page.locator("h3").all_text_contents()) > set(HOSTILE)
    expect(page.locator("#drops li")).to_contain_text(HOSTILE[2])
    page.get_by_label("Model to chart").select_option(HOSTILE[3])
    assert rows(page.locator("#legend"))[0][:2] == ["AWS spot", "$1.00"]
    for text in HOSTILE:
        page.evaluate(
            "key => location.hash = new URLSearchParams({ offer: key })", gpu(instance_name=text, region=text).key
        )
        expect(page.locator("#offer-title")).to_contain_text(text)
        expect(page.locator("#launch")).to_have_attribute("href", "https://console.aws.amazon.com/ec2/home")
    assert (page.locator("script").count(), page.locator("img").count()) == (3, 0)
    assert page.title() == "GPU prices · gpuradar"


def test_the_policy_lets_no_other_script_run(market, browser, tmp_path):
    path = tmp_path / "altered.html"
    path.write_text((tmp_path / site.PAGE).read_text().replace("</body>", "<script>document.title='x'</script>"))
    with browser.new_page(locale="en-US") as page:
        page.goto(path.as_uri())
        assert page.title() == "GPU prices · gpuradar"


def test_a_page_left_open_grows_old(market, visit):
    page = visit(later=timedelta(minutes=10))
    expect(page.locator("#overview")).to_contain_text("updated 10 min ago")
    expect(page.locator("#banners")).to_be_empty()
    page.clock.fast_forward(3 * 86400 * 1000)
    expect(page.locator("#banners")).to_contain_text("This page is 3 days old")
    expect(page.locator("#clouds .tag")).to_have_text(["Stale", "Stale"])
    assert set(column(page, "age")) == {"3 days ago"}


def test_failing_clouds_and_regions_show_their_own_age(radar, script, visit):
    tick(radar, script, aws=[gpu(8), gpu(16, region="far")], lambdalabs=[gpu(3, **LAMBDA)])
    radar.clock.advance(hours=5)
    down = GpuradarError("down")
    tick(radar, script, aws=listing(gpu(8), failed=["far"]), lambdalabs=down, azure=down)
    page = visit()
    expect(page.locator("#clouds .tag")).to_have_text(["Partial", "No data", "Failing"])
    assert column(page, "age") == ["just now", "5 h ago", "5 h ago"]
    expect(page.locator("#cards")).to_contain_text("$3.00 stale")


def test_each_cloud_has_its_name_colour_place_and_launch_link(radar, visit, tmp_path):
    machines = {name: gpu(80, provider=name, region=possible_regions(name)[0], spot=False) for name in PROVIDERS}
    listed = {name: [machine, machine._replace(spot=True, price=Decimal(64))] for name, machine in machines.items()}
    listed["vultr"] = [offer._replace(price=Decimal(4 if offer.spot else 96)) for offer in listed["vultr"]]
    offers = [offer for some in listed.values() for offer in some]
    now, blobs = radar.clock(), radar.blobs
    entries = {name: writer.write_offers(blobs, name, some, now) for name, some in listed.items()}
    writer.publish(blobs, lambda: entries, now)
    blobs.put(site.PAGE, site.report(blobs, private=True).html)
    page = visit("#market=spot")
    expect(page.locator(".banner")).to_contain_text("The terms of Vast and Prime Intellect restrict")
    assert sorted(column(page, "cloud")) == sorted(provider.title for provider in PROVIDERS.values())
    found = page.evaluate("offers.map((o) => [o.key, o.country, launchUrl(o), parseWords(o.cloud.title).provider])")
    assert sorted(found) == sorted([o.key, o.country, launch_url(o), [o.provider]] for o in offers)
    assert all(map(all, found))
    assert page.evaluate("unique([...clouds.values()].map(colour)).length") == len(PROVIDERS)

    card = page.get_by_role("article")
    assert len(rows(card)) == 5
    assert rows(card)[-1] == [
        "Vultr",
        "$12.00 8× $96.00/h",
        "$0.50 8× $4.00/h",
    ]  # the cheapest spot price, though dear on demand
    card.get_by_role("button", name="17 more clouds").press("Enter")
    assert len(rows(card)) == len(PROVIDERS)
    expect(page.locator(":focus")).to_have_text("Fewer clouds")
    for width in (320, 1100, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        page.reload()
        assert overflowing(page) == []


def test_a_catalog_with_no_gpu_says_so(radar, script, visit):
    tick(radar, script, aws=[cpu()])
    expect(visit().locator("#cards")).to_have_text("The catalog has no GPU offers.")


def test_on_a_phone_it_fits_sorts_and_says_that_it_is_a_sample(market, radar, visit):
    radar.blobs.put(site.SAMPLE, b"")
    site.update(radar)
    page = visit(viewport={"width": 340, "height": 700}, has_touch=True)
    expect(page.locator("#banners")).to_contain_text("Sample data")
    assert overflowing(page) == []
    page.get_by_label("Sort by").select_option("-total")
    assert column(page, "total")[0] == "$99.00"


@pytest.mark.parametrize("name", ["p4d.24xlarge", "a|b %7C+&é#"])
def test_an_alerts_link_opens_at_exactly_its_offer(radar, script, visit, name):
    linked = gpu(9, instance_name=name, zone="az1", availability="unavailable")
    twins = [
        linked._replace(zone="az10", availability="unknown"),
        linked._replace(spot=False),
        linked._replace(variant="v"),
    ]
    tick(radar, script, aws=[linked, *(twin._replace(price=twin.price + 1) for twin in twins)])
    page = visit("#" + page_url("page", linked).partition("#")[2])
    expect(page.locator("#facts")).to_contain_text("$9.00 an hour")
    expect(page.locator("#facts")).to_contain_text("None, since it is sold out")
    expect(page.locator("#offer")).to_be_focused()
    expect(page.locator("#table [aria-current] .total")).to_have_text("$9.00")

    page.goto(page_url(page.url, linked._replace(zone="gone")))
    expect(page.locator("#offer")).to_contain_text("does not list the offer")
    page.get_by_role("button", name="All A100 40 GB offers").click()
    expect(page.locator("#offer")).to_be_hidden()
    page.get_by_label("Search").fill("az10")
    assert column(page, "total") == ["$10.00"]
