"""gpuradar repair --stack"""

from decimal import Decimal
from pathlib import Path

from gpuradar.config.loader import STORED
from gpuradar.deployment.stack import POINTER, write_pointer
from gpuradar.store.table import Delete

CONFIG = """providers: {aws: {zones: false}}
rules:
  - {name: drops, match: {gpu_name: A100, spot: true}}
  - {name: cheap, when: price_below, match: {gpu_name: A100, max_price: 500}}
"""


def test_a_stack_gets_back_its_items_its_configuration_and_its_pointer(gpuradar, cloud, stack):
    Path("pushed.yaml").write_text(CONFIG)
    gpuradar("config", "push", "pushed.yaml", "--stack", "radar")
    write_pointer(blobs := stack.blobs(), stack.name, stack.region)
    stack.secrets().put("lambdalabs", "LAMBDA_API_KEY", "sample-key")
    gpuradar("run", "-p", "aws", "--stack", "radar")
    assert gpuradar("repair", "--stack", "radar", "--json").json["damage"] == []

    lost = [("heads", "aws"), ("diffs", "aws#prices"), ("cursors#aws#prices", "price_below#cheap")]
    stack.deployment().table.write_many([Delete(*key) for key in [*lost, ("keys", "LAMBDA_API_KEY")]])
    blobs.delete(STORED)
    blobs.put(POINTER, b"{")
    assert "gpuradar repair --stack" in gpuradar("status", "--store", blobs.location).err
    assert gpuradar("repair", "--stack", "radar").code == 0
    assert (blobs.get(STORED), stack.secrets().names()) == (CONFIG.encode(), {"LAMBDA_API_KEY"})
    cloud.slack.clear()
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    assert gpuradar("run", "-p", "aws", "--store", blobs.location).code == 0
    assert ["down 20%" in message["text"] for message in cloud.slack] == [True]
