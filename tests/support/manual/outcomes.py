"""What shows that a `gpuradar` command did its job. Exit code 0 does not: an empty answer has it too."""

import csv
import json
import re
from pathlib import Path

from gpuradar.config.loader import STORED
from gpuradar.deployment.stack_secrets import scope_of
from gpuradar.state import watches

PRICE = r"\$\d"
PRINTS = {
    "backtest": r"[1-9]\d* offer alerts? in",
    "collect": r"Wrote [1-9]\d* offer",
    "config check": r"is valid.*\n.* matches [1-9]",
    "config init": r"Wrote gpuradar.yaml",
    "config push": r"Pushed .*\n.* matches [1-9]",
    "config show": r"(?m)^rules:",
    "config test": r"slack: sent",
    "config unwatch": r"Removed watch:",
    "cost": PRICE,
    "dead-letters list": r"no_service",
    "dead-letters resend": r"Sent 1 message",
    "demo": r"A100 spot price drop",
    "digest": PRICE,
    "export": r"Wrote [1-9]",
    "find": r"ROOM FOR|deleted",
    "fit": PRICE,
    "history": PRICE,
    "invoice": PRICE,
    "query": PRICE,
    "repair": r"is sound",
    "report": r"index\.html",
    "run": r"Published version|No offer changed",
    "secret set": r"Stored \w+ in",
    "status": r"(?m)^aws +on +\w+ +[1-9]",
    "torchx": r"aws_p4d|Wrote ",
}


def check(words, result, reader, stdin):
    said = result.out + result.err
    name = next((name for name in (" ".join(words[:2]), words[0]) if name in PRINTS), None)
    assert name, f"PRINTS does not say what `gpuradar {words[0]}` should print"
    assert result.code == 0, said
    assert "No offers" not in said, said
    if "--json" in words or _value(words, "--format") == "json":
        assert _has_rows(json.loads(result.out)), said
    elif "--csv" in words or _value(words, "--format") == "csv":
        assert len(list(csv.reader(_written(words, result).splitlines()))) > 1, said
    elif _value(words, "--format") == "prometheus":
        assert re.search(r"(?m)^gpuradar_\w+\{.*\} \d", _written(words, result)), said
    else:
        assert re.search(PRINTS[name], said), said
    for path in filter(None, (_value(words, option) for option in ("--output", "--save", "--module"))):
        assert any(file.is_file() and file.stat().st_size for file in (Path(path), *Path(path).rglob("*"))), path
    _check_effect(name, words, reader, stdin)


def _check_effect(name, words, reader, stdin):
    match name:
        case "config push":
            assert reader.stack.blobs().get(STORED) == Path("gpuradar.yaml").read_bytes()
        case "config test":
            assert "This is a test" in json.dumps(reader.cloud.slack[-1])
        case "config unwatch":
            assert watches.stored(reader.stack.deployment().table) == []
        case "dead-letters resend":
            assert "A dead letter" in json.dumps(reader.cloud.slack[-1])
        case "secret set":
            given = Path(file).read_text() if (file := _value(words, "--file")) else stdin
            assert reader.stack.secrets().read(scope_of(words[2]))[words[2]] == given.strip()


def _value(words, option):
    return words[words.index(option) + 1] if option in words else None


def _written(words, result):
    return Path(file).read_text() if (file := _value(words, "--output")) else result.out


def _has_rows(document):
    return (
        any(isinstance(part, list) and part for part in document.values()) if isinstance(document, dict) else document
    )
