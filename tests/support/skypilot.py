"""Asks the real SkyPilot about an export. It runs in its own environment, with this file as its program."""

import json
import subprocess
import sys
from pathlib import Path

PYTHON = Path(__file__).parents[2] / ".tools/skypilot/bin/python"
CLOSED_PORT = "http://127.0.0.1:9"
# SkyPilot would download this list. It only corrects the case and spelling of what users type.
ACCELERATORS = "AcceleratorName,Clouds\nnone,[]\n"


def ask(files, home, requests):
    """SkyPilot's listing of GPUs for each cloud, its plan for each request, and every address that it tried."""
    assert PYTHON.exists(), "run `make setup`"
    for name, data in {**files, "common/accelerators.csv": ACCELERATORS.encode()}.items():
        path = home / ".sky/catalogs/v8" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    environment = {
        "HOME": str(home),
        "PATH": str(home),  # so that it finds no cloud's command, and no credentials through one
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), CLOSED_PORT),
    }
    question = json.dumps({"clouds": [name.partition("/")[0] for name in files], "requests": requests})
    done = subprocess.run(
        [PYTHON, "-I", __file__], input=question, cwd=home, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return json.loads((home / "answer.json").read_text())


def _answer(clouds, requests):
    tried = []

    def refuse_the_network(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
            tried.append(repr(arguments))
            raise OSError("no network in this test")

    sys.addaudithook(refuse_the_network)
    import sky
    from sky import catalog, check
    from sky.catalog import aws_catalog
    from sky.utils.registry import CLOUD_REGISTRY

    # The one stand-in: `sky check` enables a cloud only after it has tried the credentials there.
    enabled = [CLOUD_REGISTRY.from_str(name) for name in clouds]
    check.get_cached_enabled_clouds_or_refresh = lambda *_, **__: enabled
    listings = {
        cloud: [row._asdict() for rows in catalog.list_accelerators(clouds=cloud).values() for row in rows]
        for cloud in clouds
    }
    plans = [_plan(sky, request) for request in requests]
    efa = {count: aws_catalog.get_efa_count_for_accelerator("H100", count) for count in (1, 8) if "aws" in clouds}
    return {"listings": listings, "plans": plans, "efa": efa, "tried": tried}


def _plan(sky, request):
    from sky.catalog import azure_catalog
    from sky.optimizer import Optimizer

    with sky.Dag() as dag:
        task = sky.Task().set_resources(sky.Resources(**request))
    try:
        Optimizer.optimize(dag)
    except sky.exceptions.ResourcesUnavailableError:
        return None
    best = task.best_resources
    plan = {"type": best.instance_type, "region": best.region, "zone": best.zone, "price": best.get_cost(3600)}
    if isinstance(best.cloud, sky.Azure):
        generation = azure_catalog.get_gen_version_from_instance_type(best.instance_type)
        plan["image"] = best.cloud._get_default_image_tag(generation, best.instance_type)
    return plan


if __name__ == "__main__":
    Path("answer.json").write_text(json.dumps(_answer(**json.load(sys.stdin))))
