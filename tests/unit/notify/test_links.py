from urllib.parse import parse_qs, urlsplit

import pytest

from gpuradar.notify.links import launch_url, page_url
from gpuradar.providers.registry import PROVIDERS
from tests.support.offers import cpu, gpu

PAGE = "https://gpus.example/"
HOSTILE = ["a&b=c", "x|Click>", "<https://evil.example|a>", "@evil.example/", "../..", "{zone}", "a\nb", "é#", "%7C"]


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        (
            {"region": "us-east-1-bos-1"},
            ".amazon.com/ec2/home?region=us-east-1#LaunchInstances:instanceType=p4d.24xlarge",
        ),
        ({"region": "us-gov-west-1", "instance_name": "a/b"}, "//console.amazonaws-us-gov.com/ec2/home"),
        ({"provider": "azure", "region": "eastus"}, "//portal.azure.com/#create/Microsoft.VirtualMachine"),
        ({"provider": "gcp", "zone": "us-east1-b"}, "/instancesAdd?zone=us-east1-b"),
        ({"provider": "gcp"}, "/instancesAdd"),
        ({"provider": "runpod"}, "/deploy?gpu=A100+SXM+40GB&count=8"),
        ({"provider": "runpod", "gpu_name": "L4", "gpu_count": 1}, "/deploy?gpu=L4&count=1"),
        ({"provider": "runpod", "gpu_count": 0.25}, "/deploy"),
        ({"provider": "runpod", "gpu_name": "RTXPRO6000"}, "/deploy"),
        ({"provider": "vastai", "gpu_name": "H100", "gpu_form": "PCIe"}, "/?gpu_option=H100+PCIE"),
        ({"provider": "scaleway", "zone": "fr-par-2", "instance_name": "L4-1"}, "?zone=fr-par-2&offerName=L4-1"),
    ],
)
def test_a_launch_page_is_filled_in_as_far_as_is_known(fields, ending):
    assert launch_url(gpu(**fields)).endswith(ending)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_cloud_has_a_launch_page_that_its_text_cannot_change(provider):
    usual = launch_url(gpu(provider=provider, zone="z"))
    assert usual.startswith("https://")
    for words in HOSTILE:
        names = dict.fromkeys(("instance_name", "region", "zone", "gpu_name"), words)
        assert launch_url(gpu(provider=provider, **names)) == usual.partition("?")[0]


def test_a_cloud_that_is_not_known_has_no_launch_page():
    assert launch_url(gpu(provider="https://evil.example")) is None


@pytest.mark.parametrize("words", HOSTILE)
def test_the_pages_link_names_the_offer_exactly(words):
    offer = gpu(instance_name=words, variant=words)
    url = page_url(f"{PAGE}#old", offer)
    assert url.startswith(f"{PAGE}#offer=")
    assert parse_qs(urlsplit(url).fragment) == {"offer": [offer.key]}
    assert not {*"<>|& \n"} & {*url}


def test_there_is_no_link_to_what_the_page_does_not_show():
    assert page_url(None, gpu()) is None
    assert [page_url(PAGE, o) for o in (gpu(provider="vastai"), cpu(), gpu(instance_name="x" * 999))] == [None] * 3
