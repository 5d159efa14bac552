"""The request for machines, from flags or from gpu-finder's gpu-config.json."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.documents import read_json
from gpuradar.inputs.spelling import narrow, quoted
from gpuradar.offers.regions import in_scope, region_of

GPU_CONFIG = "gpu-config.json"
LARGEST_FILE = 2**20
MOST_MACHINES = 1000
_NOTE = re.compile(r"(_|#|//).*|comments?|.+[-_ ]?alt[-_ ]?\d*", re.I)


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
_PROJECT = r"([a-z0-9][a-z0-9.-]{0,62}:)?[a-z0-9][a-z0-9-]{0,29}"
_SITE = r"^https://([a-z]+\.googleapis\.com/compute/\w+|console\.cloud\.google\.com/compute/imagesdetail)/"


def _image_path(text: str) -> str:
    """An image's address or Terraform's `project/name` as a path. Anything else stays as it is."""
    path = re.sub(rf"{_SITE}([^?]*).*", r"\2", text.strip(), flags=re.I).lstrip("/")
    return re.sub(r"^(?!family/)([^/]+)/([^/]+)$", r"projects/\1/global/images/\2", path)


Name = Annotated[str, _like(_NAME, "a name of letters, digits and hyphens that starts with a letter")]
Project = Annotated[str, _like(_PROJECT, "a project's id, like my-project-1")]
Image = Annotated[
    str,
    AfterValidator(_image_path),
    _like(
        rf"((projects/{_PROJECT}/)?global/images/)?(family/)?{_NAME}",
        "an image, like projects/ml-images/global/images/NAME",
    ),
]
Switch = Annotated[bool, BeforeValidator(values.boolean)]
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
    image: Image | None = None  # in place of image_family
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

    @property
    def source_image(self) -> str:
        """The boot image's path. An image's bare name is in `image_project` if that is given, else in `project`."""
        image = self.image or f"family/{self.image_family}"
        if "global/images/" in image:
            return image
        is_own = self.image and "image_project" not in self.model_fields_set
        return f"{'' if is_own else f'projects/{self.image_project}/'}global/images/{image}"


def covers(places: Sequence[str], zone: str) -> bool:
    """Whether one of the zones, regions or patterns takes in the zone. With none, every zone is in."""
    return not places or in_scope(zone, places) or in_scope(region_of(zone), places)


# The file of gpu-finder and its forks, with its keys as aliases of Request's fields.
# Unknown keys are refused: a misspelt `zone`, or a `spot` that is passed over, would cost money.
class _Interfaces(BaseModel, extra="forbid"):
    network: Network | None = None
    subnet: Name | None = Field(default=None, alias="subnetwork")


class _Identity(BaseModel, extra="forbid"):
    service_account: Email | None = Field(default=None, alias="service_account_email")
    scopes: Scopes | None = None


class _Market(BaseModel, extra="forbid"):
    """The ways to ask for spot machines, at either level of the file."""

    preemptible: Switch | None = None
    spot: Switch | None = None
    provisioning_model: Literal["SPOT", "STANDARD"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_notes(cls, data: Any) -> Any:
        """The keys less those that stand in for comments, which JSON lacks: `_note`, or a spare `image_alt1`."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if not _NOTE.fullmatch(key)}

    @property
    def wishes(self) -> set[bool]:
        by_model = self.provisioning_model == "SPOT" if self.provisioning_model else None
        return {wish for wish in (self.preemptible, self.spot, by_model) if wish is not None}


class _Instance(_Market):
    name: Name | None = None
    machine_type: Name
    gpu: Gpu | None = Field(default=None, alias="gpu_type")
    gpus: Count | None = Field(default=None, alias="number_of_gpus")
    zones: Places = Field(default=(), alias="zone")
    image: Annotated[Image | None, BeforeValidator(lambda text: text or None)] = None
    image_project: Project | None = None
    image_family: Name | None = None
    disk_type: Name | None = None
    disk_size: DiskSize | None = None
    tags: Tags = Field(default=(), alias="firewall_rules")
    network_interfaces: _Interfaces = _Interfaces()
    identity_and_api_access: _Identity = _Identity()
    root_persistent_disk: Any = None  # gpu-finder does not use it either


class _GpuConfig(_Market):
    project: Project | None = Field(default=None, alias="project_id")
    count: Count = Field(default=1, alias="number_of_instances")
    instance_config: _Instance
    bucket_name: Any = None  # likewise


def read_gpu_config(path: str | os.PathLike[str]) -> Request:
    document = read_json(path, LARGEST_FILE)
    config = document.validate(_GpuConfig)
    instance = config.instance_config
    sections = (config, instance, instance.network_interfaces, instance.identity_and_api_access)
    given = {key: value for section in sections for key, value in section if value is not None}
    if len(wishes := config.wishes | instance.wishes) > 1:
        raise document.error((), "preemptible, spot and provisioning_model ask for both markets. Keep one of them.")
    if wishes:
        given["spot"] = wishes.pop()
    return Request.model_validate({key: value for key, value in given.items() if key in Request.model_fields})
