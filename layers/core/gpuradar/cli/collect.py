"""gpuradar collect"""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.catalog.exports import families, gpuhunt, saving
from gpuradar.cli.deployments import load_config
from gpuradar.cli.export import note_left_out
from gpuradar.cli.options import ConfigOption
from gpuradar.cli.output import IN_PART, note, warn
from gpuradar.clock import Deadline
from gpuradar.config.model import Config, known_provider
from gpuradar.deployment.model import Deployment
from gpuradar.errors import GpuradarError, InputError
from gpuradar.offers.collection import EVERYWHERE
from gpuradar.pipeline.collect.fetch import fetch
from gpuradar.pipeline.collect.gate import Doubts, Verdict, judge
from gpuradar.providers.registry import PROVIDERS
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.sqlite import SqliteTable
from gpuradar.wording import counted

SECONDS = 3600  # no later run finishes this one, so it gets longer than a step of the pipeline


def collect(
    provider: Annotated[str, typer.Argument(help="Such as aws, azure, gcp or lambdalabs.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
    no_filter: Annotated[bool, typer.Option("--no-filter", help="Keep every CPU family, not only the common.")] = False,
    config: ConfigOption = None,
) -> None:
    try:
        name = known_provider(provider)
    except ValueError as error:
        raise InputError(str(error)) from None
    saving.check_place(output)
    verdict = _fetch(name, load_config(config))
    for reason, count in verdict.bad_rows.most_common():
        warn(f"{name}: left out {counted(count, 'bad row')}: {reason}")
    _report_failures(name, verdict)

    wanted = [offer for offer in verdict.offers if no_filter or families.is_common(offer)]
    if without_specs := bool(wanted) and all(offer.cpu is None or offer.memory is None for offer in wanted):
        warn(f"{name} gives no vCPUs or memory, so those cells are empty, and gpuhunt itself will skip the rows")
    offers, left_out = gpuhunt.select(wanted, without_specs=without_specs)
    note_left_out(left_out)
    if not offers:
        raise GpuradarError(f"{name} gave no offer to write, so {output} is left as it was")
    saving.save(output, gpuhunt.to_csv(offers))
    note(f"Wrote {counted(len(offers), 'offer')} to {output}.")
    raise typer.Exit(IN_PART if verdict.failures else 0)


def _fetch(name: str, config: Config) -> Verdict:
    deployment = Deployment(FolderBlobs(os.devnull), SqliteTable(Path(":memory:")), config)  # `fetch` uses neither
    keys = deployment.secrets.names()
    by_default = name == "gcp" and "GCP_PROJECT_ID" in keys  # all that gpuhunt needs, after `gcloud auth`
    if not PROVIDERS[name].has_key(keys) and not by_default:
        raise InputError(f"{name} needs a key: set {' or '.join(PROVIDERS[name].keys)}")
    collection = fetch(deployment, name, Deadline(SECONDS), default_credentials=by_default)
    settings = config.provider(name)
    verdict = judge([], Doubts(), collection, "collect", settings.regions, settings.trusted_prices or ())
    for warning in verdict.warnings:
        warn(f"{name}: {warning}")
    return verdict


def _report_failures(name: str, verdict: Verdict) -> None:
    lines = [
        f"{name if scope == EVERYWHERE else f'{name} {scope}'} failed: {failure.reason}"
        for scope, failure in sorted(verdict.failures.items())
    ]
    if lines and not verdict.offers:
        raise GpuradarError(lines[0] + (f" (and {counted(len(lines) - 1, 'more region')})" if lines[1:] else ""))
    for line in lines:
        warn(line)
