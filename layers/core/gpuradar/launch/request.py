"""The request for machines, from flags or from gpu-finder's gpu-config.json."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.documents import read_json
from gpuradar.inputs.spelling import narrow, quoted
from gpuradar.offers.regions import in_scope, region_of

GPU_CONFIG = "gpu-config.json"
LARGEST_FILE = 2**20
MOST_MACHINES = 1000


def _like(pattern: str, expected: str, *, lower: bool = True) -> AfterValidator:
    """A validator that holds a value to Google's form for it, since these values become parts of URLs."""

    def check(text: str) -> str:
        word = narrow(text.lower() if lower else text).strip()
        if not re.fullmatch(pattern, word, re.ASCII):
            raise InputError(f"{quoted(text)} is not {expected}.")
        return word

    return AfterValidator(check)


def _whole(value: object) -> int:
    with suppress(InputError):  # whose advice would be to write a fraction
        if (amount := values.number(value)) == int(amount):
            return int(amount)
    raise InputError(f"{quoted('' if value is None else value)} is not a whole number. Write it like 4.")


def _listed(value: object) -> object:
    if isinstance(value, str):
        return [word for word in re.split(r"[,\s]+", value) if word]
    return [] if value is None else value


_NAME = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
_LINK = r"(https://[a-z]+\.googleapis\.com/compute/\w+/)?(projects/[-a-z0-9.:]+/)?"

Name = Annotated[str, _like(_NAME, "a name of letters, digits and hyphens that starts with a letter")]
Project = Annotated[
    str, _like(r"([a-z0-9][a-z0-9.-]{0,62}:)?[a-z0-9][a-z0-9-]{0,29}", "a project's id, like my-project-1")
]
Gpu = Annotated[str, _like(r"[a-z0-9][- _a-z0-9]{0,62}", "a GPU, like T4 or nvidia-tesla-t4")]
Place = Annotated[str, _like(r"[-a-z0-9*?]{1,63}", "a zone, a region or a pattern like us-west*")]
Places = Annotated[tuple[Place, ...], BeforeValidator(_listed)]
Tags = Annotated[tuple[Name, ...], BeforeValidator(_listed)]
Network = Annotated[str, _like(rf"({_LINK}global/networks/)?{_NAME}", "a network, like global/networks/default")]
Email = Annotated[str, _like(r"default|[-\w.+]+@[-\w.]+", "`default` or a service account's address")]
Scope = Annotated[str, _like(r"https://[-\w./]+", "a scope's address, which starts with https://", lower=False)]
Scopes = Annotated[tuple[Scope, ...], BeforeValidator(_listed)]
Count = Annotated[int, BeforeValidator(_whole), Field(ge=1, le=MOST_MACHINES)]
DiskSize = Annotated[int, BeforeValidator(lambda size: _whole(values.gigabytes(size))), Field(ge=10, le=65536)]


class Request(BaseModel, frozen=True, extra="forbid"):
    """The machines that are wanted. Either `machine_type` or `gpu` is enough: the other, and `gpus`, follow from it."""

    project: Project | None = None
    machine_type: Name | None = None
    gpu: Gpu | None = None
    gpus: Count | None = None  # on each machine
    count: Count = 1
    zones: Places = ()  # zones, regions or patterns; empty for all
    spot: bool = False
    name: Name = "gpuradar"
    image_project: Project = "debian-cloud"
    image_family: Name = "debian-12"
    disk_type: Name | None = None
    disk_size: DiskSize = 50
    network: Network = "default"
    subnet: Name | None = None
    public_ip: bool = False
    tags: Tags = ()
    service_account: Email | None = None
    scopes: Scopes = ("https://www.googleapis.com/auth/cloud-platform",)


def covers(places: Sequence[str], zone: str) -> bool:
    """Whether one of the zones, regions or patterns takes in the zone. With none, every zone is in."""
    return not places or in_scope(zone, places) or in_scope(region_of(zone), places)


# gpu-finder's file, with its keys as aliases of Request's fields.
# Unknown keys are refused: a misspelt `zone`, or a `spot` that is passed over, would cost money.
class _Interfaces(BaseModel, extra="forbid"):
    network: Network | None = None


class _Identity(BaseModel, extra="forbid"):
    service_account: Email | None = Field(default=None, alias="service_account_email")
    scopes: Scopes | None = None


class _Instance(BaseModel, extra="forbid"):
    name: Name | None = None
    machine_type: Name
    gpu: Gpu | None = Field(default=None, alias="gpu_type")
    gpus: Count | None = Field(default=None, alias="number_of_gpus")
    zones: Places = Field(default=(), alias="zone")
    image_project: Project | None = None
    image_family: Name | None = None
    disk_type: Name | None = None
    disk_size: DiskSize | None = None
    tags: Tags = Field(default=(), alias="firewall_rules")
    network_interfaces: _Interfaces = _Interfaces()
    identity_and_api_access: _Identity = _Identity()
    root_persistent_disk: Any = None  # gpu-finder does not use it either


class _GpuConfig(BaseModel, extra="forbid"):
    project: Project | None = Field(default=None, alias="project_id")
    count: Count = Field(default=1, alias="number_of_instances")
    instance_config: _Instance
    bucket_name: Any = None  # likewise


def read_gpu_config(path: str | os.PathLike[str]) -> Request:
    config = read_json(path, LARGEST_FILE).validate(_GpuConfig)
    instance = config.instance_config
    sections = (config, instance, instance.network_interfaces, instance.identity_and_api_access)
    given = {key: value for section in sections for key, value in section if value is not None}
    return Request.model_validate({key: value for key, value in given.items() if key in Request.model_fields})
