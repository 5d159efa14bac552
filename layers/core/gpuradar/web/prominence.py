"""The order in which the page shows models: those that ML teams rent come first."""

from gpuradar.offers.accelerators import model
from gpuradar.offers.hardware import tflops

LEADING = ("H100", "A100", "L40S", "H200", "B200", "L4", "A10G", "A10", "MI300X", "H100NVL", "RTXPRO6000", "T4")
_GPU_MAKERS = ("nvidia", "amd")


def prominence(name: str, memory: float | None) -> tuple[object, ...]:
    """A sort key. After the leading models come the other GPUs, fastest first, and then other accelerators."""
    known = model(name)
    speed = max(tflops().get(name, {}).values(), default=0)
    place = LEADING.index(name) if name in LEADING else len(LEADING)
    return place, not (known and known.vendor in _GPU_MAKERS), -speed, name, -(memory or 0)
