import re
from importlib.util import find_spec

import pytest

from gpuradar.providers.registry import PROVIDERS
from gpuradar.wording import span
from tests.support.shared import ROOT


@pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
def test_a_provider_has_a_module_a_page_and_a_true_row_in_the_docs(provider):
    assert find_spec(f"gpuradar.providers.{provider.name}")
    page = (ROOT / f"docs/providers/{provider.name}.md").read_text()
    row = re.search(rf"^\| \[`{provider.name}`\].*", (ROOT / "docs/providers.md").read_text(), re.MULTILINE)[0]
    _, every, keys, stock, verified = (cell.strip() for cell in row.strip("|").split("|"))
    assert every == span(provider.every)
    assert tuple(re.findall(r"`(\w+)`", keys)) == provider.keys
    assert (stock != "no") == provider.stock
    assert ("experimental" in verified) == ("experimental" in page.lower())
    assert [name for name in provider.variables if name not in page] == []
