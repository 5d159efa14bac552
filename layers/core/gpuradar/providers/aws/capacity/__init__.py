"""What AWS tells an account about getting a machine: placement scores, Capacity Blocks and quota."""

from gpuradar.providers.aws.capacity.asking import ask

__all__ = ["ask"]
