"""SkyPilot's catalog, schema v8: a `vms.csv` for each cloud, in which on-demand and spot share a row."""

from gpuradar.catalog.exports.skypilot.files import NEED_UNFILTERED, catalogs

__all__ = ["NEED_UNFILTERED", "catalogs"]
