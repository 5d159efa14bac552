"""gpuradar find"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from gpuradar.catalog.reader import Catalog
from gpuradar.cli import find_steps
from gpuradar.cli.options import DEFAULT_STORE, JsonOption, StackOption, StoreOption, reader, split, store_location
from gpuradar.cli.output import note, print_json, warn
from gpuradar.errors import GpuradarError, InputError
from gpuradar.inputs import values
from gpuradar.launch.records import FOLDER, Records
from gpuradar.launch.request import GPU_CONFIG, Request, read_gpu_config

SELECTORS = ("project", "name", "machine_type", "zones")  # the flags that narrow --delete


def _flag(panel: str, text: str, *names: str, default: str | bool = False) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=default)


WHAT, HOW, ACT = "What to find", "How each machine is set up", "Create and delete"


def find(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="gpu-finder's file; flags override it.", show_default="./gpu-config.json, with no --gpu or -m"
        ),
    ] = None,
    gpu: Annotated[str | None, _flag(WHAT, "Such as T4, A100-80GB:4 or nvidia-tesla-t4.", "--gpu", "-g")] = None,
    gpus: Annotated[int | None, _flag(WHAT, "GPUs on each machine.")] = None,
    machine_type: Annotated[str | None, _flag(WHAT, "Such as g2-standard-4.", "--machine-type", "-m")] = None,
    count: Annotated[int | None, _flag(WHAT, "How many machines.", "--count", default="1")] = None,
    zones: Annotated[
        list[str] | None, _flag(WHAT, "A zone, a region or a pattern: us-west*.", "--zone", "--region")
    ] = None,
    spot: Annotated[bool | None, _flag(WHAT, "Spot machines, which Google may stop.", "--spot/--no-spot")] = None,
    project: Annotated[str | None, _flag(WHAT, "The project's id.", default="$GCP_PROJECT_ID, or the key's")] = None,
    name: Annotated[str | None, _flag(HOW, "Machines are NAME-NUMBER-ZONE.", default="gpuradar")] = None,
    image: Annotated[str | None, _flag(HOW, "A boot image's name or path, in place of a family.")] = None,
    image_project: Annotated[str | None, _flag(HOW, "The boot image's project.", default="debian-cloud")] = None,
    image_family: Annotated[str | None, _flag(HOW, "The boot image's family.", default="debian-12")] = None,
    disk_type: Annotated[str | None, _flag(HOW, "The boot disk's type.", default="Google's choice")] = None,
    disk_size: Annotated[str | None, _flag(HOW, "The boot disk's size.", default="50GB")] = None,
    network: Annotated[str | None, _flag(HOW, "The VPC network.", default="default")] = None,
    subnet: Annotated[str | None, _flag(HOW, "A subnet's name, for a network in custom mode.")] = None,
    tags: Annotated[list[str] | None, _flag(HOW, "A network tag. May be repeated.", "--tag")] = None,
    service_account: Annotated[str | None, _flag(HOW, "Its address, or `default`.", default="none")] = None,
    public_ip: Annotated[bool, _flag(HOW, "Give each machine a public address.", "--public-ip")] = False,
    create: Annotated[bool, _flag(ACT, "Create the machines, after showing their cost.", "--create")] = False,
    delete: Annotated[bool, _flag(ACT, "Delete the machines that --create recorded.", "--delete")] = False,
    yes: Annotated[bool, _flag(ACT, "Do not ask.", "--yes", "-y")] = False,
    max_price: Annotated[str | None, _flag(ACT, "Create in no zone above this, in USD a machine and hour.")] = None,
    run: Annotated[str | None, _flag(ACT, "Delete only this run's machines.")] = None,
    timeout: Annotated[str, _flag(ACT, "The time that creating or deleting may take.", default=True)] = "15m",
    records: Annotated[Path | None, _flag(ACT, "Where machines are recorded.", default="./.gpuradar-machines")] = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    if gpu and (counted := re.fullmatch(r"(.+):(\d{1,3})", gpu)):  # as `query` takes it
        if gpus not in (None, int(counted[2])):
            raise InputError(f"--gpu {gpu} and --gpus {gpus} disagree. Give one count.")
        gpu, gpus = counted[1], int(counted[2])
    given = {
        "gpu": gpu,
        "gpus": gpus,
        "machine_type": machine_type,
        "count": count,
        "zones": split(zones),
        "spot": spot,
        "project": project,
        "name": name,
        "public_ip": public_ip or None,
        "image": image,
        "image_project": image_project,
        "image_family": image_family,
        "disk_type": disk_type,
        "disk_size": disk_size,
        "network": network,
        "subnet": subnet,
        "tags": split(tags),
        "service_account": service_account,
    }
    flags = {key: value for key, value in given.items() if value is not None}
    seconds, kept = values.duration(timeout).total_seconds(), Records(records or FOLDER)
    limit = None if max_price is None else values.money(max_price)
    if not seconds:
        raise InputError("--timeout has to be above 0, like 15m.")
    if zones and not split(zones):  # an unset shell variable must not mean every zone
        raise InputError("--zone is empty. Name a zone, or leave it out for all of them.")
    if image and image_family:
        raise InputError("give --image or --image-family, not both.")
    if create and delete:
        raise InputError("give --create or --delete, not both.")
    if delete:
        if others := [_option(key) for key in flags if key not in SELECTORS]:
            raise InputError(
                f"{others[0]} does not go with --delete. Narrow it with --run, --name, --zone or --project."
            )
        raise typer.Exit(find_steps.delete(_request(file, flags), run, kept, seconds, yes=yes, as_json=as_json))
    if limit is not None and not create:
        raise InputError("--max-price goes with --create: the list has every zone, cheapest first.")
    if run is not None:
        raise InputError("--run goes with --delete.")
    if file is None and not (gpu or machine_type):
        if not Path(GPU_CONFIG).exists():
            raise InputError(f"there is no ./{GPU_CONFIG}. Name one, or say what to find with --gpu or --machine-type.")
        file = Path(GPU_CONFIG)

    request = _request(file, flags)
    compute = find_steps.connect(request.project)
    from gpuradar.launch.search import search

    findings = search(compute, request, _catalog(store, stack))
    find_steps.show(findings, as_json=as_json)
    if file and not request.public_ip:
        note("Unlike gpu-finder, gpuradar gives a machine no public address unless you add --public-ip.")
    find_steps.recall(kept)
    if create:
        raise typer.Exit(find_steps.create(compute, findings, limit, kept, seconds, yes=yes, as_json=as_json))
    if as_json:
        print_json(findings.to_json())
    if not findings.zones:
        raise GpuradarError(f"no zone that was asked for offers {findings.hardware}")
    note("Nothing was launched; --create does that. A zone that offers a machine may have none in stock.")


def _option(key: str) -> str:
    return "--" + {"zones": "zone", "tags": "tag"}.get(key, key).replace("_", "-")


def _request(file: Path | None, flags: dict[str, Any]) -> Request:
    from_file = read_gpu_config(file).model_dump(exclude_unset=True) if file else {}
    if "image_family" in flags:
        from_file.pop("image", None)
    try:
        return Request.model_validate(from_file | flags)
    except ValidationError as error:
        fault = error.errors()[0]
        why = fault.get("ctx", {}).get("error") or fault["msg"].replace("Input should", "this should")
        raise InputError(f"{_option(str(fault['loc'][0]))}: {why}") from None


def _catalog(store: str | None, stack: str | None) -> Catalog | None:
    """The catalog to take prices from, or None if it cannot be read: the billing API has the same prices."""
    try:
        return Catalog(reader(store, stack), warn=warn)
    except InputError:
        raise
    except GpuradarError as error:
        if stack or store_location(store) != DEFAULT_STORE or Path(DEFAULT_STORE).exists():
            warn(f"{error}. Prices come from the billing API.")
        return None
