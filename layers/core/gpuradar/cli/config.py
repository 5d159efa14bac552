"""gpuradar config init | check | show | push | test | unwatch"""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from gpuradar.cli import calendar_report, capacity_report, discount_report, rule_report
from gpuradar.cli.deployments import need_stack, open_deployment
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption
from gpuradar.cli.output import FAILED, IN_PART, note, print_json, say, warn
from gpuradar.config.advice import advice
from gpuradar.config.discount_reach import Reach, reaches
from gpuradar.config.example import EXAMPLE
from gpuradar.config.loader import DEFAULT_FILE, MAX_BYTES, find_file, parse
from gpuradar.config.model import Config
from gpuradar.config.stored import push as push_text
from gpuradar.deployment.model import Deployment
from gpuradar.errors import InputError
from gpuradar.inputs.text import read_text
from gpuradar.pipeline.notify.destination_checks import try_destinations, unready_destinations
from gpuradar.pipeline.survey import Survey, survey
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state import watches
from gpuradar.state.watches import stored
from gpuradar.wording import counted

app = typer.Typer(no_args_is_help=True)

FileArgument = Annotated[Path | None, typer.Argument(help="The same as --config.", show_default=False)]


@app.command()
def init(file: Annotated[Path, typer.Argument(help="Where to write it.")] = DEFAULT_FILE) -> None:
    """Write a configuration to start from: a best-price rule and a weekly digest."""
    path = find_file(None) or file if file == DEFAULT_FILE else file  # a new .yaml would hide a .yml
    try:
        with path.open("x", encoding="utf-8") as written:
            written.write(EXAMPLE)
    except FileExistsError:
        raise InputError(f"{path} is already there: edit it, or name another file") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    say(f"Wrote {path}. Edit it, then run `gpuradar config check`.")


@app.command()
def check(
    file: FileArgument = None,
    config: ConfigOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    """Validate the file, and count the offers that each rule matches. With --stack, by its keys and catalog."""
    path = _file(file or config)
    deployment = open_deployment(store, stack, path)
    found = survey(deployment, list(deployment.config.rules))
    discounts = reaches(deployment.config.your_discounts, deployment.blobs)
    warnings = _warn(deployment, found, discounts)
    if as_json:
        matches: dict[str, object] = {"matches": rule_report.summaries(found), "unchecked": found.unchecked}
        matches["digests"] = calendar_report.summaries(deployment)
        matches["discounts"] = discount_report.summaries(discounts)
        print_json({"file": str(path), "rules": len(deployment.config.rules), "warnings": warnings, **matches})
    else:
        on = ", ".join(deployment.providers_on()) or "none"
        say(f"{path} is valid: {counted(len(deployment.config.rules), 'rule')}. Providers that are on: {on}.")
        rule_report.print_matches(deployment.config.rules, found)
        capacity_report.print_asked(deployment.config.capacity)
        discount_report.print_reaches(discounts)
        calendar_report.print_times(deployment)


@app.command()
def show(
    config: ConfigOption = None, store: StoreOption = None, stack: StackOption = None, as_json: JsonOption = False
) -> None:
    """Print the configuration in force, with its defaults filled in."""
    deployment = open_deployment(store, stack, config)
    settings = _settings(deployment.config)
    if as_json:
        print_json(settings)
    else:
        say(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120).rstrip())
    if count := len(stored(deployment.table)):  # apart, so that the output can be pushed as it is
        note(f"Watches from Slack, which are no part of this file: {count}. `gpuradar status` lists them.")


@app.command()
def push(
    file: FileArgument = None, config: ConfigOption = None, store: StoreOption = None, stack: StackOption = None
) -> None:
    """Validate the file, then make it a deployed stack's configuration, from its next tick."""
    path = _file(file or config)
    text = read_text(path, limit=MAX_BYTES)
    settings = parse(text, str(path))
    deployment = need_stack(store, stack, "A local run reads the file itself.").deployment(settings)
    found = survey(deployment, list(settings.rules))
    discounts = reaches(settings.your_discounts, deployment.blobs)
    _warn(deployment, found, discounts)
    push_text(deployment.blobs, text)
    say(f"Pushed {path}: {counted(len(settings.rules), 'rule')}, in force from the next tick.")
    rule_report.print_matches(settings.rules, found)
    capacity_report.print_asked(settings.capacity)
    discount_report.print_reaches(discounts)
    calendar_report.print_times(deployment)


@app.command("test")
def try_out(
    config: ConfigOption = None, store: StoreOption = None, stack: StackOption = None, as_json: JsonOption = False
) -> None:
    """Send a test message to each destination, and to each channel that a rule names."""
    results = try_destinations(open_deployment(store, stack, config))
    if as_json:
        print_json([{"destination": name, "ok": error is None, "error": error} for name, error in results.items()])
    else:
        for name, error in results.items():
            say(f"{name}: {error or 'sent'}", "red" if error else "green")
    if any(results.values()):
        raise typer.Exit(FAILED if all(results.values()) else IN_PART)


@app.command()
def unwatch(
    names: Annotated[list[str], typer.Argument(help="Their names, from `gpuradar status`.", show_default=False)],
    store: StoreOption = None,
    stack: StackOption = None,
) -> None:
    """Remove watches that were added with /gpu, such as those of an archived channel."""
    table, names = open_deployment(store, stack, None).table, list(dict.fromkeys(names))
    if unknown := [name for name in names if not watches.exists(table, name)]:
        raise InputError(f"no watch is called {unknown[0]!r}: `gpuradar status` lists them")
    table.write_many(list(map(watches.delete, names)))
    say(f"Removed {', '.join(names)}.")


def _file(given: Path | None) -> Path:
    path = find_file(given)
    if path is None:
        raise InputError(
            f"there is no {DEFAULT_FILE} here. "
            "`gpuradar config init` writes one, and `gpuradar config show` prints the defaults."
        )
    return path


def _warn(deployment: Deployment, found: Survey, discounts: list[Reach]) -> list[str]:
    warnings = advice(deployment.config, deployment.secrets.names())
    warnings += rule_report.warnings(found) + calendar_report.warnings(deployment) + unready_destinations(deployment)
    warnings += discount_report.warnings(discounts)
    for warning in warnings:
        warn(warning)
    return warnings


def _settings(config: Config) -> dict[str, Any]:
    """The configuration with its defaults filled in, as data that is valid as gpuradar.yaml."""
    written = config.model_dump(mode="json", exclude_none=True)
    written["rules"] = [rule.settings() for rule in config.rules]
    written["digests"] = [digest.settings() for digest in config.digests]
    written["capacity"] = [entry.settings() for entry in config.capacity] or {}
    written["discounts"] = [entry.settings() for entry in config.discounts]
    written["providers"] = {
        name: config.provider(name)
        .model_copy(update={"every": config.every(name)})
        .model_dump(mode="json", exclude_none=True)
        for name in PROVIDERS
        if name in config.providers or not PROVIDERS[name].keys
    }
    return {
        name: value
        for name, value in written.items()
        if value != {} and (value or name not in ("digests", "discounts"))
    }
