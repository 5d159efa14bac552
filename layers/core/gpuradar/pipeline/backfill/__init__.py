"""Reads a cloud's own record of its prices from before our first collection."""

from gpuradar.pipeline.backfill.step import advance, unfinished

__all__ = ["advance", "unfinished"]
