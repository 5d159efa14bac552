"""What a program can rely on, found from outside as `{subject: [fact, ...]}`, and how two such surfaces compare.

A fact that starts with "requires" is asked of the caller, so a new one is a break. Any other is a break when it goes.
"""

import json
from pathlib import Path

from tests.promises.surface import commands, outputs, source

RECORDS = Path(__file__).parents[1] / "releases"


def _inside(script):
    """An observer that has to import the release, and so runs in a process of the release's."""

    def observe(release, folder):
        done = release.python(folder, Path(__file__).with_name(script), release.source)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return observe


OBSERVERS = {  # each takes a release and an empty folder
    "commands": commands.observe,
    "outputs": outputs.observe,
    "python": _inside("names.py"),
    "handlers": _inside("handlers.py"),
    "stack": source.stack,
    "event": source.event,
    "variables": source.variables,
}


def breaks(promised, found):
    """A line for each promise that `found` does not keep."""
    lines = []
    for subject, facts in promised.items():
        if subject not in found:
            lines.append(f"{subject}: gone")
            continue
        # A key that was only ever seen as null is promised with no type.
        kept = {*found[subject], *(fact.partition(" is ")[0] for fact in found[subject])}
        lines += [f"{subject}: lost `{f}`" for f in facts if not f.startswith("requires") and f not in kept]
        lines += [f"{subject}: now {f}" for f in found[subject] if f.startswith("requires") and f not in facts]
    return lines
