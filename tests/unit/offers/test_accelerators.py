import pytest

from gpuradar.offers.accelerators import model, models, read_table


@pytest.mark.parametrize(
    ("name", "vendor", "memories", "capability"),
    [
        ("K80", "nvidia", (12,), (3, 7)),
        ("M60", "nvidia", (8,), (5, 2)),
        ("P40", "nvidia", (24,), (6, 1)),
        ("V100", "nvidia", (16, 32), (7, 0)),
        ("A10G", "nvidia", (24,), (8, 6)),
        ("A100", "nvidia", (40, 80), (8, 0)),
        ("H100", "nvidia", (80,), (9, 0)),
        ("GB200", "nvidia", (186,), (10, 0)),
        ("RTXPRO6000", "nvidia", (96,), (12, 0)),
        ("Rubin", "nvidia", (), None),
        ("MI25", "amd", (16,), None),
        ("V620", "amd", (32,), None),
        ("MI325X", "amd", (256,), None),
        ("Trainium2", "aws", (96,), None),
        ("Gaudi", "intel", (32,), None),
    ],
)
def test_a_model_has_its_vendor_sizes_and_compute_capability(name, vendor, memories, capability):
    assert model(name)[:4] == (name, vendor, memories, capability)


def test_a_model_is_found_in_any_letter_case_but_only_by_its_whole_name():
    assert model("rtx6000ada").name == "RTX6000Ada"
    assert model("A1") is None
    assert model("") is None


def test_no_name_is_listed_twice():
    names = [row["name"].lower() for row in read_table("accelerators.csv")]
    assert len(names) == len(set(names))


def test_every_row_is_well_formed():
    for found in models().values():
        assert found.vendor in {"nvidia", "amd", "aws", "intel", "qualcomm", "xilinx"}, found
        assert found.form in {"SXM", "PCIe", None}, found
        assert list(found.memories) == sorted(set(found.memories) - set(found.rare_memories)), found


def test_only_nvidia_models_have_a_compute_capability_and_few_lack_their_facts():
    rows = models().values()
    assert {found.vendor for found in rows if found.compute_capability} == {"nvidia"}
    assert [found.name for found in rows if found.vendor == "nvidia" and not found.compute_capability] == ["Rubin"]
    assert [found.name for found in rows if not found.memories] == [
        "Rubin",
        "RTX4090Ti",
        "RTX5090Ti",
        "MA35D",
        "Arria10",
    ]
