"""Which bin an item ends in, and whether that bin is sold."""

from collections.abc import Sequence
from typing import NamedTuple

from sorter.config.product import ACCEPT_NAME


class Bin(NamedTuple):
    name: str  # an outlet's, without regard to letter case
    is_accepted: bool


ACCEPT_BIN = Bin(ACCEPT_NAME, True)  # takes whatever is not ejected, so escaped items too


def bins_when_ejected(outlets: Sequence[str], saleable: Sequence[bool]) -> list[Bin]:
    """One for each grade. A bin is sold if any saleable grade goes there."""
    names = [outlet.casefold() for outlet in outlets]
    sold = {ACCEPT_NAME, *(name for name, is_saleable in zip(names, saleable, strict=True) if is_saleable)}
    return [Bin(name, name in sold) for name in names]
