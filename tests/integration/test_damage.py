"""A store that someone has damaged."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from gpuradar.demo.server import Response

RUN = ("run", "--provider", "aws")
RULES = "rules: [{name: drops, match: {gpu_name: A100}}, {name: new, when: new_offer}]"


@pytest.mark.parametrize("kind", ["gpu", "cpu"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"junk")])
def test_a_damaged_current_file_comes_back_with_one_notice(gpuradar, cloud, kind, damage):
    Path("gpuradar.yaml").write_text(RULES)
    gpuradar(*RUN)
    before = gpuradar("query", "--json").json
    damage(next(Path(f".gpuradar/catalog/offers/aws/{kind}").rglob("*.gz")))

    mended = gpuradar(*RUN)
    assert (mended.code, mended.out.count("The store was damaged"), "newly offered" in mended.out) == (0, 1, False)
    assert [offer["price"] for offer in gpuradar("query", "--json").json] == [offer["price"] for offer in before]
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    assert "down 20%" in gpuradar(*RUN).out


def test_a_missing_file_stays_pointed_at_while_the_provider_fails(gpuradar, cloud):
    gpuradar(*RUN)
    shutil.move(".gpuradar/catalog/offers", "aside")
    cloud.routes.insert(0, lambda request: Response("no", 404))
    assert gpuradar(*RUN).code == 1
    shutil.move("aside", ".gpuradar/catalog/offers")
    assert gpuradar("query", "--gpu", "A100", "--json").json
