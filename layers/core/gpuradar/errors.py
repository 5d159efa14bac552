"""Errors whose message is written for the user, and is shown without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class GpuradarError(Exception):
    """Something failed. The command line exits 1."""


class InputError(GpuradarError, ValueError):
    """An argument, a setting or a user's file is wrong. The command line exits 2."""


@contextmanager
def explaining(action: str, kind: type[GpuradarError] = GpuradarError) -> Iterator[None]:
    """Raise an OSError as `kind`, in the words "cannot ACTION: CAUSE"."""
    try:
        yield
    except OSError as error:
        raise kind(f"cannot {action}: {error.strerror or error}") from error
