"""The page as a buyer uses it, on a catalog with all of Azure's regions. The tests share one tab."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from gpuradar.providers.registry import PROVIDERS
from gpuradar.store.folder import FolderBlobs
from gpuradar.web import site
from tests.support import browser as browsers
from tests.support import web_catalog
from tests.support.cli import invoke
from tests.support.web import column, overflowing, rows, serve

browser, store = browsers.browser, web_catalog.store

LONDON = "aws|p4d.24xlarge|eu-west-2||spot|"
PHONE = 320
TODAY = "Date.parse(data.time.slice(0, 10)) / 1000"


@pytest.fixture(scope="module")
def tab(browser, store):
    with browsers.watched_page(browser, store / site.PAGE) as page:
        yield page


@pytest.fixture
def visit(tab):
    def open_page(width=1280, **view):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(f"{tab.home}#{urlencode(view, doseq=True)}")
        return tab

    return open_page


def test_a_drop_leads_to_its_offer_with_its_own_history_rank_and_terms(visit):
    page = visit(q="azure")
    page.locator("#drops li", has_text="$0.962 → $0.818").get_by_role("link").click()
    expect(page.locator("#offer-title")).to_be_in_viewport()
    expect(page.locator("#offer-place")).to_have_text("AWS · p4d.24xlarge · eu-west-2")
    facts = dict(zip(*(page.locator(f"#facts {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))
    assert facts["Price"] == "$6.544 an hour, $0.818 per GPU"
    assert facts["Rank"] == "2 of 4 A100 40 GB spot offers, by price per GPU The cheapest: $0.651 on AWS in us-east-1"
    assert (facts["Interrupted"][:5], facts["Network"]) == ("5-10%", "EFA 400 Gbit/s")
    assert rows(page.locator("#terms")) == [["savings-plan 1y compute", "$17.10", "$2.138", "–"]]
    assert page.evaluate("offerChart.drawn.data[1]") == [1.125, 0.875, 0.75, 0.962, 0.818, 0.818]
    expect(page.locator("#launch")).to_have_attribute("href", re.compile("region=eu-west-2#.*=p4d.24xlarge"))
    assert column(page, "region") == ["us-east-1", "eu-west-2", "us-west-2", "ap-southeast-2"]
    page.get_by_role("button", name="Price a job").click()
    assert column(page, "total", "#options") == ["$4,777.12", "$16,029.08", "$149,835.86"]


def test_an_offer_is_shown_among_its_rivals_and_closes_to_the_page_that_it_was_on(visit):
    page = visit(page=4)
    page.locator("#table a").last.click()
    expect(page.locator("#table [aria-current]")).to_have_count(1)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#table [aria-current]")).to_have_count(0)
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#page")).to_contain_text("Page 4 of")


def test_a_drop_is_green_only_while_it_lasts(visit):
    drops = visit().locator("#drops li")
    expect(drops.filter(has_text="us-west-2")).to_contain_text("Now $1.188")
    expect(drops.filter(has_text="us-west-2").locator(".tag")).to_have_text("back up")
    expect(drops.filter(has_text="us-west-2").locator(".good")).to_have_count(0)
    expect(drops.first.locator(".good")).to_have_text("−15%")


def test_several_models_and_places_are_chosen_under_a_cap_for_the_machine(visit):
    page = visit()
    expect(page.get_by_role("article", name="A100 40 GB")).to_contain_text("$0.651 8× $5.208/h")
    for name, choice in (("model", "A100"), ("model", "L40S 48 GB"), ("place", "United Kingdom")):
        page.locator(f"[name={name}]").select_option(choice)
    page.get_by_label("Max $/machine-hour").fill("7")
    assert set(column(page, "model")) == {"A100 40 GB SXM", "A100 80 GB PCIe", "L40S 48 GB PCIe"}
    assert set(column(page, "region")) == {"eu-west-2", "uksouth", "ukwest"}
    assert "$21.96" not in column(page, "total")
    page.get_by_role("button", name="Remove A100").click()
    assert column(page, "total") == ["$0.7444", "$1.861"]


def test_a_search_is_shown_back_or_says_why_it_is_not_understood(visit):
    page = visit(q="8x h100 usa not:aws under 4")
    said = ["H100", "in United States", "not on AWS", "8 GPUs a machine", "at most $4.00 per GPU-hour"]
    expect(page.locator("#asked .chip")).to_have_text(said)
    assert set(column(page, "instance")) == {"Standard_ND96isr_H100_v5"}
    for typed, better, found in (("h1OO aws", "H100", 16), ("aws p4d", "instance:*p4d*", 8)):
        page.get_by_label("Search").fill(typed)
        expect(page.locator("#table tbody")).to_have_text("The search is not understood.")
        page.locator("#asked").get_by_role("button", name=better).click()
        assert len(column(page, "model")) == found


def test_a_search_takes_the_pages_own_labels_and_says_what_it_leaves_out(visit):
    page = visit()
    for typed, note in (
        ("h100 us-*", "us-* leaves out Azure. The place us covers every cloud."),
        ("a100 eu-*", "eu-* takes in United Kingdom, outside the EU."),
        ("a6000 us", "The place leaves out 1 offer of unknown place (Shadeform unknown)."),
        ("p4d.* interruptions under 10%", "leaves out 2 spot offers of unknown band (AWS)."),
    ):
        page.get_by_label("Search").fill(typed)
        expect(page.locator("#unseen")).to_contain_text(note)
    page.get_by_label("Search").fill("1 × MI300X 192 GB on Hot Aisle")
    assert column(page, "instance") == ["vm-1"]
    expect(page.locator("#unseen")).to_be_empty()


@pytest.mark.parametrize(
    ("days", "change"), [(7, "+9.1% from $0.75"), (30, "−27% from $1.125"), (90, "−27% from $1.125")]
)
def test_a_change_names_its_base_and_the_standing_is_the_commands(visit, store, capsys, days, change):
    page = visit(offer=LONDON)
    page.get_by_label("Days of this offer's history").select_option(str(days))
    told = invoke(["history", "p4d.24xlarge", "spot", "eu-west-2", "--since", f"{days}d", "--store", store], capsys).out
    assert "It was lower" in told
    expect(page.locator("#offer-standing")).to_contain_text(f"{change} on ")
    expect(page.locator("#offer-standing")).to_contain_text(told.splitlines()[-1])
    assert page.evaluate("chart.drawn.data[0].length") == min(days, 40) + 1


def test_back_returns_to_a_shared_link_whose_search_was_edited(visit):
    page = visit(q="h100")
    page.get_by_label("Search").press("End")
    page.get_by_label("Search").press_sequentially(" spot")
    expect(page.locator("#asked .chip")).to_have_text(["H100", "spot"])
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("h100")


def test_a_link_opens_at_what_its_maker_saw_also_in_an_open_tab(visit):
    page = visit(PHONE, q="l4")
    page.get_by_role("button", name="History of A100 40 GB").click()
    shared = page.url
    page.goto("about:blank")
    page.goto(shared)
    expect(page.locator("#history-title")).to_be_in_viewport()
    for view, section in (
        ({"q": "t4"}, "offers"),
        ({"job": "t4"}, "cost"),
        ({"q": "t4", "chart": "T4 16 GB"}, "history"),
    ):
        page.goto(f"{page.home}#{urlencode(view)}")
        expect(page.locator(f"#{section}-title")).to_be_in_viewport()


def test_an_unread_cloud_never_wins_and_its_line_ends(visit):
    page = visit(chart="A100 80 GB")
    card = page.get_by_role("article", name="A100 80 GB")
    assert rows(card)[-1] == ["Verda", "$0.89 stale", "–"]
    assert card.locator(".best").all_text_contents() == ["$3.673", "$1.102"]
    assert page.evaluate("chart.drawn.data.at(-1).slice(-7)") == [0.89, *[None] * 6]
    expect(page.locator("#legend tr", has_text="Verda")).to_contain_text("not read since")
    expect(page.locator("#chart-standing")).to_contain_text("The cheapest now is $1.102, Azure spot.")


def test_an_unread_region_sets_no_price_of_today(visit):
    page = visit(chart="RTX4000Ada 20 GB", models="all")
    assert rows(page.get_by_role("article", name="RTX4000Ada")) == [["Linode", "$0.62", "–"]]
    assert page.evaluate("chart.drawn.data[1].slice(-7)") == [0.52, *[None] * 5, 0.62]
    expect(page.locator("#chart-standing")).to_contain_text("The cheapest now is $0.62")


def test_a_resold_offer_is_marked_wherever_its_price_is(visit):
    page = visit(offer="shadeform|A6000|unknown||on-demand|resold:+voltage", models="all", job="a6000 for 1d")
    assert rows(page.get_by_role("article", name="A6000")) == [["Shadeform", "$0.49 resold", "–"]]
    expect(page.locator("#facts")).to_contain_text("in desmoines-usa-1, resold from crusoe")
    expect(page.locator("#facts")).to_contain_text("Run by+voltage")
    for table in ("#table", "#options"):
        assert column(page, "instance", table) == ["A6000 resold from crusoe", "A6000 resold from +voltage"]


def test_a_failure_is_told_by_its_kind_wherever_it_matters(visit, store):
    page = visit(q="lambda", **{"chart-cloud": "lambdalabs"})
    expect(page.locator("#chart-note")).to_contain_text("Lambda has never been read.")
    expect(page.locator("#clouds li", has_text="Verda")).to_contain_text("failed: its API was not found.")
    expect(page.locator("#table tbody")).to_contain_text(
        "never been read. The last check failed: the key or access was"
    )
    assert "heron" not in (store / site.PAGE).read_text() + (store / "catalog/status.json").read_text()
    page.evaluate("() => { const later = Date.now() + 3.1 * 86400e3; Date.now = () => later; showHealth(); }")
    expect(page.locator(".banner")).to_contain_text(
        ["This page is 3 days old", "date: Lambda (no data), Linode (stale), Verda (failing)."]
    )


def test_a_report_of_a_served_sample_says_that_it_is_one(browser, store, gpuradar, monkeypatch, tmp_path):
    with serve(FolderBlobs(store), {site.SERVED_SAMPLE: b"made up"}) as server:
        monkeypatch.setenv("GPURADAR_ENDPOINT", server.url)
        gpuradar("report", "--store", "https://prices.example.com")
    with browsers.watched_page(browser, tmp_path / "report/index.html") as page:
        expect(page.locator(".banner").first).to_contain_text("Sample data")


def test_one_days_spot_price_is_hollow_and_the_axis_ends_today(visit):
    page = visit(**{"chart-cloud": "azure"})
    assert page.evaluate("[chart.drawn.data[0].length, chart.drawn.scales.x.max]") == [1, page.evaluate(TODAY)]
    middles = """() => {
        const plot = chart.drawn, x = plot.valToPos(plot.data[0][0], "x", true);
        const { data } = plot.ctx.getImageData(x, 0, 1, plot.ctx.canvas.height);
        const at = (price) => 4 * Math.round(plot.valToPos(price, "y", true));
        return plot.data.slice(1).map(([price]) => [...data.slice(at(price), at(price) + 4)]);
    }"""
    assert page.evaluate(middles) == [[255, 255, 255, 255], [42, 111, 219, 255]]


def test_dark_mode_follows_the_system_with_a_colour_for_each_cloud(visit, browser):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot change a stock Firefox's colour scheme")
    page = visit()
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    expect(page.locator("#clouds .swatch").first).to_have_css("color", "rgb(255, 169, 77)")
    assert len(set(page.evaluate("palette"))) >= len(PROVIDERS)
    page.emulate_media(color_scheme="light")


def test_the_gpus_that_teams_rent_lead(visit):
    page = visit(PHONE)
    assert page.locator("#cards h3").all_text_contents() == ["H100 80 GB", "A100 80 GB", "A100 40 GB", "L40S 48 GB"]
    assert set(column(page, "model")) == {"H100 80 GB SXM"}
    expect(page.locator("#order")).to_contain_text("price per GPU")
    page.get_by_role("button", name=re.compile("Show all")).press("Enter")
    expect(page.locator(":focus")).to_be_in_viewport()
    assert page.locator("#cards h3").all_text_contents()[-2:] == ["Inferentia 8 GB", "VU47P 80 GB"]
    expect(page.get_by_role("article", name="B200")).to_contain_text("$19.97")


@pytest.mark.parametrize("width", [PHONE, 800, 1100, 1250])
def test_at_any_width_no_word_is_broken_and_no_column_hidden(visit, width):
    page = visit(
        width, offer="azure|Standard_ND96isr_H100_v5|germanywestcentral||spot|", job="16xA100", **{"for": "1y"}
    )
    broken = """() => {
        const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), found = [];
        while (texts.nextNode()) {
            for (const word of texts.currentNode.data.matchAll(/[a-z\\d.]+/gi)) {
                const range = new Range();
                range.setStart(texts.currentNode, word.index);
                range.setEnd(texts.currentNode, word.index + word[0].length);
                const boxes = [...range.getClientRects()].filter((box) => box.width);
                if (boxes.some((box) => box.top !== boxes[0].top)) found.push(word[0]);
            }
        }
        return found;
    }"""
    assert page.evaluate(broken) == []
    assert overflowing(page) == []
    assert page.locator("#table tbody tr").first.locator("td:visible").count() == 12


def test_a_job_is_priced_as_it_is_typed(visit):
    page = visit()
    page.get_by_label("GPUs in all").fill("12xA100 us-east-1")
    expect(page.locator("#job-asked")).to_contain_text("Say how long")
    page.get_by_label("For", exact=True).fill("1y")
    assert column(page, "total", "#options") == ["$91,244.16", "$243,878.40", "$384,697.89", "$438,000.00"]
    assert column(page, "wins", "#options") == ["", "63% of 1y", "", "38% of 3y"]
    assert column(page, "machines", "#options")[0] == "2 of 8 × A100 40 GB SXM 4 spare"
    page.get_by_label("GPUs in all").fill("12xA100 reserved us-east-1")
    expect(page.locator("#job-asked")).to_contain_text("reserved")
    assert column(page, "total", "#options") == ["$243,878.40", "$438,000.00"]
    page.get_by_label("GPUs in all").fill("12xA100 us-east-1")
    page.get_by_label("Way to buy").select_option("on-demand")
    page.get_by_label("Hours per day").fill("12")
    assert column(page, "total", "#options") == ["$192,348.94"]
    page.get_by_label("Way to buy").select_option("reserved")
    page.get_by_label("GPUs in all").fill("8xH100")
    assert column(page, "total", "#options") == ["$613,200.00"]
    expect(page.locator("#options tbody")).to_contain_text(re.compile(r"\+\d\d"))  # its other places
    page.get_by_role("button", name=re.compile(r"Show \d+ options")).press("Enter")
    expect(page.locator("#options tbody tr").nth(1).locator(":focus")).to_be_in_viewport()
