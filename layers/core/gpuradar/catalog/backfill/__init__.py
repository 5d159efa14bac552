"""The backfill: a cloud's own record of its prices from before our first collection. No version holds it."""
