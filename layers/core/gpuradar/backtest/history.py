"""A price history, from files in any of the formats that are read."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import islice
from operator import itemgetter

from gpuradar.backtest import aws_output
from gpuradar.backtest.aws_history import AwsHistory
from gpuradar.backtest.history_csv import read_rows
from gpuradar.errors import InputError
from gpuradar.inputs.text import open_text
from gpuradar.offers.offer import Offer

MAX_BYTES = 512 * 2**20
MAX_READINGS = 2_500_000


class Readings:
    """A history's times and offers, oldest first. Those with the same time keep the file's order.

    An offer is made only as it is reached: two million would not fit in memory.
    """

    def __init__(self, rows: list[tuple[datetime, Offer, str]]) -> None:
        """Each row is a time, a machine, and its price and any native price with a space between."""
        rows.sort(key=itemgetter(0))
        self._rows = rows
        self.first, self.last = rows[0][0], rows[-1][0]

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[tuple[datetime, Offer]]:
        for time, machine, prices in self._rows:
            price, _, native = prices.partition(" ")
            yield time, machine._replace(price=Decimal(price), native_price=Decimal(native) if native else None)


def read_history(*paths: str | os.PathLike[str], warn: Callable[[str], object] = lambda text: None) -> Readings:
    """The readings in files of our CSV, or of what `aws ec2 describe-spot-price-history` prints."""
    rows: list[tuple[datetime, Offer, str]] = []
    aws = AwsHistory(warn)
    for path in dict.fromkeys(paths):
        with open_text(path, MAX_BYTES) as text:
            room = MAX_READINGS - len(rows) - len(aws)
            if (records := aws_output.records(text, warn)) is None:
                rows += islice(read_rows(text), room + 1)
            else:
                aws.add(text.name, records, room + 1)
            if len(rows) + len(aws) > MAX_READINGS:
                raise InputError(
                    f"{text.name} takes the history over the limit of {MAX_READINGS:,} readings. Split it."
                )
    rows += aws.rows()
    if not rows:
        raise InputError(f"{', '.join(map(str, paths))} has no Linux/UNIX price. {aws_output.REMEDY}")
    return Readings(rows)
