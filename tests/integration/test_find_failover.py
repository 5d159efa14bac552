"""`gpuradar find --create` on the files of gpu-finder's forks, and after a failure in one zone."""

import json
from pathlib import Path

import pytest

from gpuradar.launch.records import Records
from tests.support import compute
from tests.support.compute import refusal

engine = compute.engine
CREATE = ("find", "--gpu", "T4", "--spot", "--create", "--yes", "--json")
FIRST, SECOND = "gpuradar-1-us-west1-a", "gpuradar-1-us-west1-b"
HERE = "projects/p/zones/us-west1-a"
PREEMPTION = "Instance failed to start due to preemption."


def recorded():
    return [machine.name for machine in Records().read()[0]]


def leave_behind(engine, status):
    """The first zone's machine is in this state once its creation is over, whatever the outcome."""

    def insert(request):
        reply = engine.route(request)
        engine.instances[FIRST] = json.loads(request.body) | {"status": status}
        return reply

    engine.intercept("POST", "us-west1-a/instances", insert)


def reasons(result):
    return [each["reason"] for each in result.json["refusals"]]


@pytest.mark.parametrize(
    ("fault", "left", "reason"),
    [
        (("UNSUPPORTED_OPERATION", PREEMPTION), "TERMINATED", "preempted"),
        (("PREEMPTED", "Gone."), None, "preempted"),
        (None, "STOPPING", "preempted"),
        (("RESOURCE_NOT_FOUND", f"The resource '{HERE}/instances/{FIRST}' was not found"), "RUNNING", "not in zone"),
        (("RESOURCE_NOT_FOUND", "Not found."), None, "not in zone"),
        (("INTERNAL_ERROR", "Internal error. Please try again."), "TERMINATED", "zone error"),
    ],
)
def test_a_machine_that_fails_to_start_is_deleted_and_the_next_zone_tried(engine, gpuradar, fault, left, reason):
    if fault:
        engine.fails["us-west1-a"] = fault
    if left:
        leave_behind(engine, left)
    result = gpuradar(*CREATE)
    assert (result.code, reasons(result), list(engine.instances), recorded()) == (0, [reason], [SECOND], [SECOND])


def test_a_machine_that_is_preempted_while_staging_is_waited_for(engine, gpuradar):
    leave_behind(engine, "STAGING")
    engine.intercept("GET", FIRST, lambda r: engine.pauses and engine.instances[FIRST].update(status="TERMINATED"))
    assert (reasons(gpuradar(*CREATE)), list(engine.instances)) == (["preempted"], [SECOND])


@pytest.mark.parametrize(
    ("reply", "machines"),
    [
        (refusal(404, "notFound", f"The resource '{HERE}/acceleratorTypes/nvidia-tesla-t4' was not found"), [SECOND]),
        (refusal(400, "invalid", "Machine type with name 'n1' does not exist in zone 'us-west1-a'."), [SECOND]),
        (refusal(403, "forbidden", "Permission denied on 'locations/us-west1-a' (or it may not exist)."), [SECOND]),
        (refusal(404, "notFound", "The resource 'projects/p/global/images/typo' was not found"), []),
    ],
)
def test_a_refused_request_leads_on_only_if_the_cause_is_the_zone_s(engine, gpuradar, reply, machines):
    engine.intercept("POST", "us-west1-a/instances", lambda request: reply)
    gpuradar(*CREATE)
    assert list(engine.instances) == recorded() == machines


def test_a_leftover_that_cannot_be_deleted_stays_recorded_and_ends_the_search(engine, gpuradar):
    leave_behind(engine, "TERMINATED")
    engine.intercept("DELETE", FIRST, lambda request: refusal(403, "forbidden"))
    result = gpuradar(*CREATE)
    assert (result.code, result.json["created"], recorded(), "may be left over" in result.err) == (1, 0, [FIRST], True)
    engine.restore()
    assert (gpuradar("find", "--delete").code, engine.instances) == (0, {})


@pytest.mark.parametrize(
    ("flags", "model", "image"),
    [
        ((), "SPOT", "projects/example-images/global/images/course-v1"),
        (("--no-spot", "--image-family", "debian-13"), None, "projects/debian-cloud/global/images/family/debian-13"),
    ],
)
def test_a_fork_s_keys_reach_the_request_unless_flags_override_them(engine, gpuradar, flags, model, image):
    instance = {"machine_type": "n1-standard-4", "gpu_type": "nvidia-tesla-t4"}
    instance["image"] = "projects/example-images/global/images/course-v1"
    Path("gpu-config.json").write_text(json.dumps({"preemptible": True, "instance_config": instance}))
    assert gpuradar("find", "--create", "--yes", *flags).code == 0
    [(_, body)] = engine.inserts
    assert body["scheduling"].get("provisioningModel") == model
    assert body["disks"][0]["initializeParams"]["sourceImage"] == image
