"""Every cloud on one server: the small ones are the samples of their own tests."""

from decimal import Decimal

from gpuradar.clock import utcnow
from gpuradar.demo.server import Response
from gpuradar.providers.exchange import ECB_URL
from gpuradar.providers.registry import PROVIDERS
from tests.support.provider_suite import KEY, suite_of
from tests.support.resellers import shade, shadeform

SAMPLED = ("aws", "azure", "gcp", "lambdalabs")  # by the `cloud` fixture
# A part of the host's name, where that is not the provider's.
HOSTS = {"hyperstack": "nexgencloud", "oci": "oracle", "ovhcloud": "ovh", "vastai": "vast.ai"}
CHEAPER = {"p4d.24xlarge": Decimal("0.7")}


def add_small_clouds(cloud):
    resold = shade("crusoe", "H100x8", 2400, gpu_type="H100", num_gpus=8, vram_per_gpu_in_gb=80)
    cloud.routes += [_exchange_rate, shadeform([resold])]
    for name, suite in _suites().items():
        cloud.routes += [_at(HOSTS.get(name, name), route) for route in suite.routes()]


def secret(variable):
    """A value that the samples accept."""
    return next((suite.secrets[variable] for suite in _suites().values() if variable in (suite.secrets or ())), KEY)


def _suites():
    return {name: suite_of(name) for name in PROVIDERS if name not in SAMPLED}


def _at(host, route):
    return lambda request: route(request) if host in request.path.partition("/")[0] else None


def _exchange_rate(request):
    rates = f"<a><Cube time='{utcnow():%Y-%m-%d}'><Cube currency='USD' rate='1.2'/></Cube></a>"
    return Response(rates) if ECB_URL.endswith(request.path) else None
