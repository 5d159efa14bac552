"""The notify step: deliver what waits in the outbox."""

from gpuradar.pipeline.notify.delivery import Delivery, deliver

__all__ = ["Delivery", "deliver"]
