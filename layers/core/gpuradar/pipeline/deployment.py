"""An earlier import path, kept for programs that call the steps."""

from gpuradar.deployment.model import SQLITE_FILE, Deployment
from gpuradar.deployment.secrets import EnvironmentSecrets

__all__ = ["SQLITE_FILE", "Deployment", "EnvironmentSecrets"]
