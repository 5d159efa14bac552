"""Finds damage in what only a stack has: its stored configuration, its bucket's pointer and its secrets' names."""

from collections.abc import Iterator
from functools import partial

from gpuradar.config import stored
from gpuradar.config.loader import STORED
from gpuradar.deployment.stack import POINTER, Stack, pointer_to, write_pointer
from gpuradar.pipeline.damage import MISSING, Finding, of_file
from gpuradar.state.secret_names import add_name


def findings(stack: Stack) -> Iterator[Finding]:
    blobs, secrets = stack.blobs(), stack.secrets()
    if (config := stored.read(blobs)).stand_in is not None:
        mend = partial(blobs.put, STORED, config.stand_in, mutable=True)
        yield of_file(STORED, config.data, "Its last good copy was put back.", mend)
    if (data := blobs.get(POINTER)) != pointer_to(stack.name, stack.region):
        yield of_file(POINTER, data, "It was written again.", partial(write_pointer, blobs, stack.name, stack.region))
    for scope, name in secrets.unlisted():
        outcome = "It was listed again, since Parameter Store has the secret."
        yield Finding(f"the name of the secret {name}", MISSING, outcome, partial(add_name, secrets.table, scope, name))
