"""The manual's pages, and the examples in them."""

import re
from functools import cache

import pytest
from markdown_it import MarkdownIt

from tests.support.shared import ROOT

PAGES = sorted(str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
GUIDE = "docs/guide.md"
SHELLS = ("sh", "bash", "shell", "console")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [part for token in tokens(page) for part in token.children or () if part.type in kinds]


def code(page):
    """Each block's language and text. An indented block has no language."""
    return [(token.info, token.content) for token in tokens(page) if token.type in ("fence", "code_block")]


def blocks(pages, *languages):
    return [(page, text) for page in pages for language, text in code(page) if language in languages]


def commands(text):
    """Each line that is typed, with the output shown below it. Only a block with `$ ` prompts shows any."""
    lines = re.sub(r"\\\n *", "", text).splitlines()
    if not text.startswith("$ "):
        return [(line, []) for line in lines if line.strip() and not line.startswith("#")]
    found = []
    for line in lines:
        if line.startswith("$ "):
            found.append((line.removeprefix("$ "), []))
        else:
            found[-1][1].append(line)
    return found


def cases(examples):
    return [pytest.param(page, text, id=f"{page}: {' '.join(text.split())[:50]}") for page, text in examples]
