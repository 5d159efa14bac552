import json

import pytest

from gpuradar.notify import event, text
from gpuradar.notify.slack_message import message
from tests.unit.notify.samples import digest
from tests.unit.notify.test_slack_message import texts


@pytest.mark.parametrize("line", ["A100 $1.00", "<!channel> & *b* " * 9, "😀" * 600], ids=["short", "markup", "emoji"])
@pytest.mark.parametrize("count", [1, 3, 30])
def test_a_long_digest_fits_every_destination_and_counts_what_it_leaves_out(line, count):
    long = digest(*[(line, [line] * (600 // count))] * count, ("Failing clouds", ["Azure, for 3h"]))
    payload = message(long)
    assert len(payload["blocks"]) <= 50
    assert all(0 < len(part["text"]) <= 3000 for part in texts(payload))
    assert len(json.dumps(payload["blocks"], ensure_ascii=False)) <= 12_000
    assert len(payload["text"]) <= 4000
    assert "<" not in json.dumps(payload)
    assert max(len(event.encode(long)), len(text.plain(long).encode())) <= event.MOST_BYTES
    for words in (payload["text"], str(payload["blocks"]), event.encode(long).decode(), text.plain(long)):
        assert "Azure, for 3h" in words or " more section" in words
        assert count > 1 or " more lines." in words
