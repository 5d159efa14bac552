"""The publish step: make the providers' heads the latest version, and update what is made from the catalog."""

from gpuradar.pipeline.publish.step import PageWriter, is_behind, publish, tidy

__all__ = ["PageWriter", "is_behind", "publish", "tidy"]
