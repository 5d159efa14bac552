"""The commands with their flags and arguments, as `--help` lists them."""

import re


def observe(release, folder, *command):
    done = release.gpuradar(folder, *command, "--help", TYPER_USE_RICH="0")
    assert done.returncode == 0, done.stderr
    found = {" ".join(("gpuradar", *command)): list(facts(done.stdout))}
    for name, _ in _entries(done.stdout, "Commands"):
        found |= observe(release, folder, *command, name)
    return found


def facts(page):
    for position, (term, required) in enumerate(_entries(page, "Arguments"), 1):
        yield f"argument {position}"
        yield from [f"argument {position} repeats"] * ("..." in term)
        yield from [f"requires argument {position}"] * required
    for term, required in _entries(page, "Options"):
        spellings, value = re.fullmatch(r"(-[\w-]+(?:(?:,| /) -[\w-]+)*) ?<?(.*?)>?", term).groups()
        flags = re.findall(r"-[\w-]+", spellings)
        for flag in flags:
            yield f"{flag} VALUE" if value else flag
            yield from [f"{flag} repeats"] * value.startswith("list")
            yield from (f"{flag} {choice}" for choice in value.split("|") if "|" in value)
        yield from [f"requires {flags[-1]}"] * required


def _entries(page, heading):
    """Each entry's first column, and whether it is required."""
    section = page.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    for entry in re.split(r"^  (?=\S)", section, flags=re.MULTILINE)[1:]:
        yield re.split(r"  |\n", entry)[0], "required]" in entry
