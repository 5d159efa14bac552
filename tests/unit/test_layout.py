import ast
from pathlib import Path

import gpuradar

PACKAGE = Path(gpuradar.__file__).parent


def uses_of_keys(path):
    """Lines that make a write, or read a table by partition."""
    calls = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call))
    names = ("Put", "Delete", "table.get", "table.query")
    return [call.lineno for call in calls if ast.unparse(call.func).endswith(names)]


def test_only_the_state_package_knows_a_partition_key():
    sources = (
        path for path in PACKAGE.rglob("*.py") if "gpuradar.store" in (text := path.read_text()) or "deployment" in text
    )
    users = {path.relative_to(PACKAGE).parts[0] for path in sources if uses_of_keys(path)}
    assert users == {"state"}
