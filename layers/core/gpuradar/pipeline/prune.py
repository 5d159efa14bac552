"""An earlier import path, kept for programs that call the steps."""

from gpuradar.pipeline.publish.pruning import prune

__all__ = ["prune"]
