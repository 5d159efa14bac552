"""Azure: prices from the keyless Retail Prices API, specs from bundled tables and, with credentials, Resource SKUs."""

from gpuradar.providers.azure.by_size import glance
from gpuradar.providers.azure.collector import collect
from gpuradar.providers.azure.commitments import terms
from gpuradar.providers.azure.evictions import interruptions

__all__ = ["collect", "glance", "interruptions", "terms"]
