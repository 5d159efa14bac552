"""Every cloud that gpuradar collects. A collector is imported only when it runs."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gpuradar import wording

if TYPE_CHECKING:
    from datetime import datetime
    from decimal import Decimal

    from gpuradar.offers.collection import Collection
    from gpuradar.providers.context import Context
    from gpuradar.providers.side import SideReading


WATCHED_STOCK_MINUTES = 180


@dataclass(frozen=True)
class Glance:
    """What a cloud's cheapest call shows, and so what the watch can look for. Stock is looked at each minute."""

    prices: int | None = 15  # minutes between looks at prices; None if the call shows only stock
    spot_only: bool = False
    listed_only: bool = False  # it asks about the offers that we have, and so shows none that is new


@dataclass(frozen=True)
class Provider:
    name: str  # also its module in this package
    title: str
    minutes: int  # the default interval
    keys: tuple[str, ...] = ()  # any one of these variables switches it on; none for a keyless provider
    extra_keys: tuple[str, ...] = ()  # the other variables that it reads
    stock: bool = False
    stock_key: str | None = None  # the variable without which it has no stock signal after all
    function: str = "rest"  # the Lambda function that collects it
    slow: bool = False
    private: bool = False  # its terms restrict passing its data on
    glance: Glance | None = Glance()  # None where no call is cheap enough to repeat
    watched_minutes: int | None = None  # the default interval in a stack that watches it
    terms: bool = False  # its module reads terms. A reader of the catalog cannot import that to see
    monthly_terms: bool = False  # its terms change on the first of a month
    on_demand_key: str | None = None  # the variable without which it has only spot prices
    resells: bool = False  # other clouds run its machines
    past_days: int = 0  # how far back it keeps a record of its spot prices

    @property
    def every(self) -> timedelta:
        return timedelta(minutes=self.minutes)

    @property
    def every_when_watched(self) -> timedelta:
        """The interval in a stack that watches it, where collections cost money and no rule has to wait for one."""
        minutes = self.watched_minutes or (WATCHED_STOCK_MINUTES if self.stock and self.glance else 0)
        return max(self.every, timedelta(minutes=minutes))

    @property
    def variables(self) -> tuple[str, ...]:
        return self.keys + self.extra_keys

    def has_key(self, present: Container[str]) -> bool:
        return not self.keys or any(name in present for name in self.keys)

    def has_stock(self, present: Container[str]) -> bool:
        return self.stock and (self.stock_key is None or self.stock_key in present)

    def collect(self, context: Context) -> Collection:
        collection: Collection = import_module(f"gpuradar.providers.{self.name}").collect(context)
        return collection

    def look(self, context: Context) -> Collection:
        """A reading that covers `context.watched`: by the module's `glance`, or else a whole collection."""
        module = import_module(f"gpuradar.providers.{self.name}")
        collection: Collection = module.glance(context) if hasattr(module, "glance") else self.collect(context)
        return collection

    def past(self, context: Context, start: datetime, end: datetime) -> dict[str, list[tuple[datetime, Decimal]]]:
        """By the key of each spot offer, when each of its prices came into force. Only with `past_days`."""
        return dict(import_module(f"gpuradar.providers.{self.name}").past(context, start, end))

    def side(self, kind: str) -> Callable[[Context], SideReading[Any] | None] | None:
        """The module's function `terms` or `interruptions`, if it has one."""
        read = getattr(import_module(f"gpuradar.providers.{self.name}"), kind, None)
        if isinstance(read, ModuleType):
            raise TypeError(f"the module {read.__name__} hides the function of that name: rename it")
        return read


_AZURE = ("AZURE_SUBSCRIPTION_ID", "AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
_VERDA = ("VERDA_CLIENT_ID", "VERDA_CLIENT_SECRET")
_GCP = ("GOOGLE_APPLICATION_CREDENTIALS", "GCP_CREDENTIALS_JSON")
_NEBIUS = ("NEBIUS_SERVICE_ACCOUNT_ID", "NEBIUS_PUBLIC_KEY_ID", "NEBIUS_PRIVATE_KEY", "NEBIUS_PRIVATE_KEY_FILE")
_AWS_SPOT = Glance(prices=4, spot_only=True, listed_only=True)
_STOCK_ONLY = Glance(prices=None, listed_only=True)
_BY_NAME = Glance(prices=30, listed_only=True)

PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("aws", "AWS", 120, function="aws", glance=_AWS_SPOT, past_days=90, terms=True),
        Provider(
            "azure",
            "Azure",
            360,
            extra_keys=_AZURE,
            function="azure",
            slow=True,
            glance=_BY_NAME,
            watched_minutes=720,
            monthly_terms=True,
            terms=True,
        ),
        Provider("lambdalabs", "Lambda", 5, keys=("LAMBDA_API_KEY", "LAMBDALABS_TOKEN"), stock=True),
        Provider(
            "gcp",
            "GCP",
            360,
            keys=_GCP,
            extra_keys=("GCP_PROJECT_ID",),
            function="gcp",
            slow=True,
            glance=None,
            terms=True,
        ),
        # Its collections use nearly all of its daily quota of rows.
        Provider("vastai", "Vast", 60, keys=("VAST_API_KEY",), stock=True, slow=True, private=True, glance=None),
        Provider("tensordock", "TensorDock", 15, keys=("TENSORDOCK_API_KEY",), stock=True),
        Provider("runpod", "RunPod", 15, keys=("RUNPOD_API_KEY",), stock=True, terms=True),
        Provider("verda", "Verda", 60, extra_keys=_VERDA, stock=True, stock_key="VERDA_CLIENT_SECRET", terms=True),
        Provider("vultr", "Vultr", 60, extra_keys=("VULTR_API_KEY",), stock=True, glance=_STOCK_ONLY),
        Provider("ovhcloud", "OVHcloud", 1440, glance=None, terms=True),
        Provider("hyperstack", "Hyperstack", 60, keys=("HYPERSTACK_API_KEY",), stock=True),
        Provider("jarvislabs", "JarvisLabs", 60, keys=("JL_API_KEY", "JARVISLABS_API_KEY"), stock=True, terms=True),
        Provider("hotaisle", "Hot Aisle", 60, ("HOTAISLE_API_KEY",), ("HOTAISLE_TEAM_HANDLE",), stock=True),
        Provider(
            "latitude", "Latitude.sh", 60, keys=("LATITUDESH_AUTH_TOKEN", "LATITUDE_API_KEY"), stock=True, terms=True
        ),
        Provider("oci", "OCI", 1440, glance=None),
        Provider("digitalocean", "DigitalOcean", 30, keys=("DIGITAL_OCEAN_API_KEY", "DIGITALOCEAN_TOKEN"), stock=True),
        Provider("cloudrift", "CloudRift", 60, extra_keys=("CLOUDRIFT_API_KEY",), stock=True),
        Provider("scaleway", "Scaleway", 30, stock=True, glance=_STOCK_ONLY),
        Provider("linode", "Linode", 60, extra_keys=("LINODE_TOKEN",), stock=True, glance=Glance(prices=None)),
        Provider(
            "nebius",
            "Nebius",
            60,
            extra_keys=_NEBIUS,
            stock=True,
            stock_key=_NEBIUS[0],
            on_demand_key=_NEBIUS[0],
            past_days=30,
        ),
        Provider("shadeform", "Shadeform", 60, extra_keys=("SHADEFORM_API_KEY",), stock=True, resells=True),
        Provider(
            "primeintellect",
            "Prime Intellect",
            120,
            keys=("PRIME_API_KEY",),
            stock=True,
            private=True,
            resells=True,
            glance=None,
        ),
    )
}


def provider_title(provider: str) -> str:
    return PROVIDERS[provider].title if provider in PROVIDERS else wording.name(provider)
