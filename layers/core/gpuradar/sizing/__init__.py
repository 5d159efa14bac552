"""How much memory a model needs, and the cheapest offers that have it."""

from gpuradar.sizing.model import Model, describe
from gpuradar.sizing.placement import Placement
from gpuradar.sizing.search import Fit, fit
from gpuradar.sizing.workload import Need, Workload, need

__all__ = ["Fit", "Model", "Need", "Placement", "Workload", "describe", "fit", "need"]
