"""Reads one item of a DescribeInstanceTypes reply."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuradar.providers.aws.instance_types import InstanceType, whole

_DEVICE_LISTS = {
    "GpuInfo": "Gpus",  # Trainium3 and Gaudi too
    "NeuronInfo": "NeuronDevices",
    "InferenceAcceleratorInfo": "Accelerators",
    "FpgaInfo": "Fpgas",
    "MediaAcceleratorInfo": "Accelerators",
}
_ARCHITECTURES = {"x86_64": "x86", "x86_64_mac": "x86", "arm64": "arm", "arm64_mac": "arm"}


def read_description(item: Mapping[str, Any]) -> InstanceType:
    """The instance type that the item describes. What it leaves out is None."""
    listed = item.get("ProcessorInfo", {}).get("SupportedArchitectures", [])
    mebibytes = item.get("MemoryInfo", {}).get("SizeInMiB")
    no_disk = 0 if item.get("InstanceStorageSupported") is False else None
    machine = InstanceType(
        name=item["InstanceType"],
        cpu=item.get("VCpuInfo", {}).get("DefaultVCpus") or None,
        memory=whole(round(mebibytes / 1024, 3)) if mebibytes else None,
        cpu_arch=next((_ARCHITECTURES[name] for name in listed if name in _ARCHITECTURES), None),
        disk_size=item.get("InstanceStorageInfo", {}).get("TotalSizeInGB", no_disk),
        efa_interfaces=item.get("NetworkInfo", {}).get("EfaInfo", {}).get("MaximumEfaInterfaces", 0),
    )
    devices = [device for info, key in _DEVICE_LISTS.items() for device in item.get(info, {}).get(key, [])]
    return _with_device(machine, devices[0]) if devices else machine


def _with_device(machine: InstanceType, device: Mapping[str, Any]) -> InstanceType:
    name = device.get("Name", "")
    # A slice of a card has Count 0, and reports the slice's memory.
    share = device.get("GpuPartitionSize") or 1
    count = device.get("LogicalGpuCount", 1) * share if share < 1 else device.get("Count")
    mebibytes = device.get("MemoryInfo", {}).get("SizeInMiB")
    named = name.lower() not in ("", "nvidia", "amd", device.get("Manufacturer", "").lower())
    return machine._replace(
        accelerator=name if named else "",
        accelerator_count=whole(count) if count else None,
        accelerator_memory=whole(round(mebibytes / share / 1024, 1)) if mebibytes and count else None,
        neuron_devices=int(count or 0) if name.startswith(("Trainium", "Inferentia")) else 0,
    )
