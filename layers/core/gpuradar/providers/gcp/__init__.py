"""GCP: machine types and accelerators by zone, priced from the parts that the Cloud Billing catalog lists."""

from gpuradar.providers.gcp.collector import collect
from gpuradar.providers.gcp.commitments import terms
from gpuradar.providers.gcp.preemptions import interruptions

__all__ = ["collect", "interruptions", "terms"]
