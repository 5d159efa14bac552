"""The collect step: read one provider, pass the result through the gate, and store it."""

from gpuradar.pipeline.collect.step import Outcome, collect, record_crash

__all__ = ["Outcome", "collect", "record_crash"]
