"""Records what a release promises: `python -m tests.promises.record COMMIT`."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.promises.release import Release
from tests.promises.surface import OBSERVERS, RECORDS


def manual(release):
    """The words that the release's manual sets as code."""
    pages = "\n".join(path.read_text() for path in (release.source / "docs").rglob("*.md"))
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", pages, re.DOTALL))))


def promised(kind, found, shown):
    """Of variables and of classes' members, only what the manual shows is public."""
    if kind == "variables":
        return {name: facts for name, facts in found.items() if name in shown}
    if kind == "python":
        hidden = {(path, fact) for path, facts in found.items() for fact in facts if _is_hidden(fact, facts, shown)}
        methods = {f"{path}.{fact.removeprefix('has ')}" for path, fact in hidden}
        return {path: [f for f in found[path] if (path, f) not in hidden] for path in found if path not in methods}
    # A key that is null in one row and has a type in another is written once.
    return {
        name: [f for f in facts if not any(g.startswith(f"{f} is ") for g in facts)] for name, facts in found.items()
    }


def _is_hidden(fact, facts, shown):
    word, _, member = fact.partition(" ")
    return word == "has" and member not in shown and f"takes {member}=" not in facts


def record(commit):
    with TemporaryDirectory() as source:
        release = Release.from_git(commit, source)
        (RECORDS / commit).mkdir(parents=True, exist_ok=True)
        for kind, observe in OBSERVERS.items():
            with TemporaryDirectory() as folder:
                kept = promised(kind, observe(release, Path(folder)), manual(release))
            text = yaml.safe_dump(kept, sort_keys=False, width=200, allow_unicode=True)
            (RECORDS / commit / f"{kind}.yaml").write_text(f"# Recorded from {commit}. Never edited.\n{text}")


if __name__ == "__main__":
    record(sys.argv[1])
