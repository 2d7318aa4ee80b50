"""The hidden machine's feeder and its relay, which may be wired wrongly."""

from typing import Literal

# `active-low` runs while it is switched off, and `latching` runs for good once it has been switched on.
FeederFault = Literal["active-low", "stuck-on", "dead", "latching"]


class HiddenFeeder:
    def __init__(self, fault: FeederFault | None) -> None:
        self._fault = fault
        self._was_on = False
        self.switch(on=False)

    def switch(self, *, on: bool) -> None:
        self._was_on |= on
        runs = {None: on, "active-low": not on, "stuck-on": True, "dead": False, "latching": self._was_on}
        self.runs = runs[self._fault]
