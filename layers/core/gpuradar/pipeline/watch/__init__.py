"""The watch: between collections, looks cheaply at what the rules watch, and asks for a collection if there is news."""

from gpuradar.pipeline.watch.step import Lookout

__all__ = ["Lookout"]
