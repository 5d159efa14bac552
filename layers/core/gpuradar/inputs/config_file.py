"""Where gpuradar.yaml is. It imports no parser, so a command can look for one at no cost."""

from pathlib import Path

DEFAULT_FILE = Path("gpuradar.yaml")
STORED = "config/gpuradar.yaml"
MAX_BYTES = 2**20


def find_file(given: Path | None) -> Path | None:
    """The given file, or else gpuradar.yaml or gpuradar.yml if one is here."""
    return given or next((path for path in (DEFAULT_FILE, DEFAULT_FILE.with_suffix(".yml")) if path.exists()), None)
