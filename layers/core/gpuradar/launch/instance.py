"""The body of the request for one machine. Pure."""

from __future__ import annotations

from typing import Any

from google.cloud import compute_v1

from gpuradar.launch.hardware import Hardware
from gpuradar.launch.records import Machine
from gpuradar.launch.request import Request
from gpuradar.offers.regions import region_of


def instance_for(machine: Machine, request: Request, hardware: Hardware) -> compute_v1.Instance:
    zone = f"zones/{machine.zone}"
    disk = {
        "source_image": request.source_image,
        "disk_size_gb": request.disk_size,
        "labels": machine.labels,
    }
    if request.disk_type:
        disk["disk_type"] = f"{zone}/diskTypes/{request.disk_type}"
    interface: dict[str, Any] = {
        "network": request.network if "/" in request.network else f"global/networks/{request.network}"
    }
    if request.subnet:
        interface["subnetwork"] = f"regions/{region_of(machine.zone)}/subnetworks/{request.subnet}"
    if request.public_ip:
        interface["access_configs"] = [{"name": "External NAT", "type_": "ONE_TO_ONE_NAT"}]
    # A machine with a GPU cannot be moved while it runs.
    scheduling = {"on_host_maintenance": "TERMINATE", "automatic_restart": not request.spot}
    if request.spot:
        scheduling |= {"provisioning_model": "SPOT", "instance_termination_action": "STOP"}
    cards = {"accelerator_type": f"{zone}/acceleratorTypes/{hardware.gpu}", "accelerator_count": hardware.gpus}
    account = {"email": request.service_account, "scopes": request.scopes}
    return compute_v1.Instance(
        name=machine.name,
        machine_type=f"{zone}/machineTypes/{hardware.machine.name}",
        labels=machine.labels,
        tags={"items": request.tags},
        guest_accelerators=[cards] if hardware.attached else [],
        disks=[{"boot": True, "auto_delete": True, "initialize_params": disk}],
        network_interfaces=[interface],
        scheduling=scheduling,
        service_accounts=[account] if request.service_account else [],
    )
