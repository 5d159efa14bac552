"""The CPU families that `python -m gpuhunt` keeps unless it is given --no-filter. Source: gpuhunt 0.1.34."""

from __future__ import annotations

import re

from gpuradar.offers.offer import Offer

_COMMON = {
    "aws": re.compile(r"([mcr]7i|[mc]5|t3)\..+|t2\.small"),
    "azure": re.compile(r"Standard_(D\d+s_v[36]|E\d{1,2}s_v6|E\d+(i|-\d+)?s_v4|F\d+s_v2)"),
    "gcp": re.compile(r"([mcn]4|h3|n2|m1|e2-(standard|highmem|highcpu))-.+|e2-medium"),
}


def is_common(offer: Offer) -> bool:
    """Whether the offer is in a common family. Unlike in gpuhunt, every accelerator machine is, even a new model."""
    families = _COMMON.get(offer.provider)
    return offer.has_accelerator or families is None or families.fullmatch(offer.instance_name) is not None
