import math

import pytest

from gpuradar.offers.accelerators import model_names, models, read_table
from gpuradar.offers.names import Card, identify, stated


def facts(card):
    return card.name, card.memory, card.form


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("A10", ("A10", 24, "PCIe")),
        ("NVIDIA A10G", ("A10G", 24, "PCIe")),
        ("A10 24G", ("A10", 24, "PCIe")),
        ("A100", ("A100", None, None)),
        ("NVIDIA A100-PCIE-40GB", ("A100", 40, "PCIe")),
        ("GPUA100SXM4", ("A100", None, "SXM")),
        ("NVIDIA H100 80GB HBM3", ("H100", 80, "SXM")),
        ("NVIDIA GH200 480GB", ("GH200", 96, None)),
        ("NVIDIA GH200 144G HBM3e", ("GH200", 144, None)),
        ("Tesla V100S-PCIE-32GB", ("V100S", 32, "PCIe")),
        ("Quadro RTX 6000", ("RTX6000", 24, "PCIe")),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", ("RTX4070TiSUPER", 16, "PCIe")),
        ("NVIDIA GeForce RTX 3060 Laptop GPU", ("RTX3060Laptop", 6, None)),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", ("RTXPRO6000", 96, "PCIe")),
        ("NVIDIA® B200 192GB", ("B200", 180, "SXM")),
        ("nvidia-tesla-a100", ("A100", 40, "SXM")),
        ("nvidia-a100-80gb", ("A100", 80, "SXM")),
        ("nvidia-h100-mega-80gb", ("H100", 80, "SXM")),
        ("nvidia-h200-141gb", ("H200", 141, "SXM")),
        ("nvidia-tesla-t4-vws", ("T4", 16, "PCIe")),
        ("nvidia-rtx-pro-6000", ("RTXPRO6000", 96, "PCIe")),
        ("RTX 6000 96GB", ("RTXPRO6000", 96, "PCIe")),
        ("RTX PRO Server 6000", ("RTXPRO6000", 96, "PCIe")),
        ("RTXPRO6000BSE", ("RTXPRO6000", 96, "PCIe")),
        ("Radeon Pro V520", ("V520", 8, "PCIe")),
        ("Gaudi HL-205", ("Gaudi", 32, None)),
    ],
)
def test_a_spelling_gives_its_model_memory_and_form(raw, expected):
    assert facts(identify(raw)) == expected


def test_no_name_or_alias_hides_another():
    names = {name: name for name in models()} | {row["alias"]: row["name"] for row in read_table("aliases.csv")}
    assert {raw: stated(raw).name for raw in names} == names


def test_every_label_has_a_size_and_form_that_its_model_comes_in():
    for row in read_table("labels.csv"):
        card, found = identify(row["label"]), models()[row["name"]]
        assert card.name == found.name
        assert card.memory in found.memories, row
        assert card.form in ({found.form} if found.form else {"SXM", "PCIe", None}), row


@pytest.mark.parametrize(
    "raw",
    [
        *("A1000", "NVIDIA RTX A1000"),
        *("A1000X", "H1000", "RTX 5080 Ti", "B200X", "XA100", "A10 0", "L4 0S", "H100 Ultra", "RTX 6000 Blackwell"),
        *("RTX 2080 Max-Q", "RTX 4090 Laptop GPU", "RTX PRO 5000 Blackwell Laptop GPU", "A10-4Q", "AMD A10"),
        *("A100 H100", "A100 40GB 80GB", "A100 SXM PCIe", "A100 20GB", "A100 0GB", "RTX 6000 48GB"),
        *("A100 MIG", "A100 MIG 1g.10gb", "H100 MIG 1g.3gb", "NVIDIA", "80GB", "", " ", "A100\u4e2d"),
    ],
)
def test_a_name_that_only_resembles_a_known_one_stays_unknown_under_its_raw_name(raw):
    card = identify(raw)
    assert (card.known, card.name, card.memory, card.share) == (False, raw, None, 1)
    assert stated(raw) is None


def test_an_unknown_card_keeps_its_reported_memory_and_written_vendor():
    assert identify("NVIDIA Z900", 512) == Card("NVIDIA Z900", 512, "nvidia", known=False)


@pytest.mark.parametrize(
    ("raw", "reported", "nominal"),
    [
        ("L4", 22888 / 1024, 24),
        ("A10G", 22888 / 1024, 24),
        ("H100", 79.6, 80),
        ("A100", 39.4, 40),
        ("A100", 85.9, 80),
        ("V100", 31.7, 32),
        ("RTX 3080", 12, 12),
        ("RTX 4090", 47.99, 48),
        ("RTX 4090", 23.99, 24),
        ("A100 40GB", 80, 40),
    ],
)
def test_a_reported_figure_only_picks_among_nominal_sizes(raw, reported, nominal):
    assert identify(raw, reported).memory == nominal


@pytest.mark.parametrize("reported", [None, 0, -80, 2.8, 60, 178.8, 640, math.nan, math.inf])
def test_a_report_that_fits_no_size_is_ignored(reported):
    assert identify("L4", reported).memory == 24
    assert identify("A100", reported).memory is None


def test_a_model_with_no_size_in_the_table_takes_the_reported_one():
    assert identify("Rubin", 248.7) == Card("Rubin", 248.7, "nvidia")
    assert identify("Rubin", math.nan).memory is None


@pytest.mark.parametrize(
    "raw",
    [
        *("8x A100", "8xA100", "8 \u00d7 A100", "A100 x4", "A100 8x"),
        *("vbm-16c-80gb-2-a100-gpu", "Dedicated 40GB + A100 GPU x1"),
    ],
)
def test_counts_and_host_ram_are_not_gpu_memory(raw):
    assert identify(raw) == Card("A100", None, "nvidia")


@pytest.mark.parametrize(
    ("raw", "memory", "share"),
    [
        ("NVIDIA A100-SXM4-40GB MIG 1g.10gb", 40, 1 / 4),
        ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", 80, 1 / 8),
        ("A100 MIG 1g.5gb", 40, 1 / 8),
        ("NVIDIA H200 MIG 3g.71gb", 141, 1 / 2),
        ("NVIDIA H100 MIG 7g.80gb", 80, 1),
        ("A30 MIG 1g.6gb", 24, 1 / 4),
    ],
)
def test_a_mig_slice_is_a_share_of_a_whole_card(raw, memory, share):
    card = identify(raw, memory * share)
    assert (card.memory, card.share) == (memory, share)


def test_an_offer_counts_slices_as_fractions_of_a_card():
    card = identify("H100 PCIe MIG 2g.20gb")
    assert card.fields(2) == {
        "gpu_count": 0.5,
        "gpu_name": "H100",
        "gpu_memory": 80,
        "gpu_vendor": "nvidia",
        "gpu_form": "PCIe",
    }
    assert card.fields(None)["gpu_count"] is None


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a100", ("A100", None, None)),
        ("a100-80gb", ("A100", 80, None)),
        ("80GB A100", ("A100", 80, None)),
        ("h100-sxm", ("H100", None, "SXM")),
        (" rtx  4090 ", ("RTX4090", None, None)),
        ("4090", ("RTX4090", None, None)),
        ("rtx 4090 48gb", ("RTX4090", 48, None)),
        ("b300 288gb", ("B300", 270, None)),
        ("nvidia-tesla-a100", ("A100", None, None)),
        ("NVIDIA GH200 480GB", ("GH200", None, None)),
    ],
)
def test_stated_gives_memory_and_form_only_where_written(typed, expected):
    assert facts(stated(typed)) == expected


def test_the_quick_list_of_names_is_the_tables():
    assert model_names() == {name.lower() for name in models()}
