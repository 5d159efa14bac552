"""What `config check` and `config push` say about digests and quiet hours."""

from gpuradar.alerts.rules import Rule
from gpuradar.catalog.descriptions import subject
from gpuradar.cli.output import say
from gpuradar.deployment.model import Deployment
from gpuradar.pipeline.survey import survey


def summaries(deployment: Deployment) -> list[dict[str, object]]:
    config, now = deployment.config, deployment.clock()
    return [{"name": one.name, "at": str(one.at), "next": one.at.following(now, config.zone)} for one in config.digests]


def warnings(deployment: Deployment) -> list[str]:
    """A line for each digest that matches nothing."""
    alike = [Rule(name=digest.name, match=digest.match) for digest in deployment.config.digests]
    found = survey(deployment, alike).rules if alike else {}
    return [f"digest {name}: {one.problem}" for name, one in found.items() if one.problem]


def print_times(deployment: Deployment) -> None:
    config, now = deployment.config, deployment.clock()
    for digest in config.digests:
        following = digest.at.following(now, config.zone).astimezone(config.zone)
        times = f"{digest.at} ({config.timezone}), next on {following:%a %Y-%m-%d %H:%M}"
        say(f"Digest {digest.name} ({subject(digest.match.given())}): {times}.")
    quiet: dict[str, list[str]] = {}
    for name, audience in (*((rule.name, rule) for rule in config.rules), ("health alerts", config.health)):
        if hours := config.quiet_hours_of(audience):
            quiet.setdefault(str(hours), []).append(name)
    for times, names in quiet.items():
        say(f"Quiet hours {times} ({config.timezone}): {', '.join(names)}.")
