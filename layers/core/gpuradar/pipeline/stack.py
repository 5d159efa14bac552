"""An earlier import path, kept for programs that call the steps."""

from gpuradar.deployment.stack import Stack, open_stack

__all__ = ["Stack", "open_stack"]
