"""Nebius: spot prices and their past need no key. A service account adds on-demand prices and stock."""

from gpuradar.providers.nebius.collector import collect, glance
from gpuradar.providers.nebius.spot import past

__all__ = ["collect", "glance", "past"]
