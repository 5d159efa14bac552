"""What `config check`, `config push` and `status` say about each rule's offers."""

from collections.abc import Sequence
from dataclasses import asdict

from gpuradar.alerts.rules import Rule
from gpuradar.catalog.descriptions import subject
from gpuradar.cli.output import say
from gpuradar.config.coverage import Coverage
from gpuradar.pipeline.survey import Survey
from gpuradar.wording import counted


def summaries(found: Survey) -> list[dict[str, object]]:
    """Each rule as JSON. `problem` is null unless it matches nothing or cannot fire."""
    return [
        {"name": name, **asdict(one), "problem": found.obstacles.get(name) or one.problem}
        for name, one in found.rules.items()
    ]


def warnings(found: Survey) -> list[str]:
    return [
        f"{noun} {name}: {text}"
        for noun, covered in (("rule", found.rules), ("capacity entry", found.entries))
        for name, one in covered.items()
        for text in (one.problem, *one.notes)
        if text
    ]


def print_matches(rules: Sequence[Rule], found: Survey) -> None:
    for rule in rules:
        about = f"capacity: {', '.join(rule.entries or ['every entry'])}" if rule.when == "capacity" else None
        say(f"  {rule.name} ({about or subject(rule.match.given())}){_matches(found.rules[rule.name])}")
    if rules and found.unchecked:
        say(f"Which offers the rules match was not checked: {found.unchecked}.")


def print_problems(found: Survey) -> None:
    """Print the rules that would stay silent."""
    lines = [f"rule {one['name']}: {one['problem']}" for one in summaries(found) if one["problem"]]
    if lines:
        say("\n" + "\n".join(lines), "red")
    if found.rules and found.unchecked:
        say(f"\nWhich offers the rules match was not checked: {found.unchecked}.")


def _matches(one: Coverage) -> str:
    if one.offers is None:
        return ""
    clouds = ", ".join(f"{provider} {count:,}" for provider, count in one.providers.items())
    now = "" if one.within_limits == one.offers else f"; {one.within_limits:,} within its limits on price and stock now"
    return f" matches {counted(one.offers, 'offer')}{f': {clouds}' if clouds else ''}{now}."
