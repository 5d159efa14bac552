"""The manual's links lead somewhere."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.manual.pages import PAGES, inline, tokens
from tests.support.shared import ROOT


def anchors(page):
    """As GitHub makes them from headings."""
    seen, found = Counter(), tokens(page)
    for heading in (found[at + 1] for at, token in enumerate(found) if token.type == "heading_open"):
        slug = re.sub(r"[^\w -]", "", "".join(part.content for part in heading.children).lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def resolves(page, link):
    parts = urlsplit(link)
    target = ((ROOT / page).parent / unquote(parts.path)).resolve() if parts.path else ROOT / page
    if parts.scheme:
        return True
    return target.exists() and (not parts.fragment or target.suffix != ".md" or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    links = [part.attrs.get("href") or part.attrs["src"] for part in inline(page, "link_open", "image")]
    assert [link for link in links if not resolves(page, link)] == []


def test_a_missing_page_or_anchor_is_noticed():
    links = ("library.md#the-cache", "library.md#no-such-heading", "#nor-this", "no-such-page.md")
    assert [resolves("docs/catalog.md", link) for link in links] == [True, False, False, False]
