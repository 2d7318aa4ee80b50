"""Whether a Start still stands. A Stop cancels every earlier one, and one that was held up expires."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sorter.runtime.control import START_LIFE_S, StartRefused

_HICCUP_S = 0.25  # between two ticks; a Stop may have come meanwhile
_CATCH_UP_S = 0.3  # after a hiccup, for such a Stop to be read
_PAUSE_S = 1.0  # between two ticks; more than a busy PC explains


@dataclass(frozen=True)
class StartRequest:
    asked_s: float  # on the monotonic clock; the person asked no earlier
    product: str


class StartRequests:
    """The caller holds the state machine's lock."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._began_s = self._ticked_s = clock()
        self._stopped_s = self._caught_up_s = self._pause_ended_s = float("-inf")

    def note_stop(self) -> None:
        """In any state: the Start that it cancels may still be on its way."""
        self._stopped_s = self._clock()

    def tick(self) -> None:
        now_s = self._clock()
        gap_s = now_s - self._ticked_s
        self._ticked_s = now_s
        if gap_s > _HICCUP_S:
            self._caught_up_s = now_s + _CATCH_UP_S
        if gap_s > _PAUSE_S:
            self._pause_ended_s = now_s

    @property
    def caught_up(self) -> bool:
        """False just after a pause, when a Stop may be waiting unread. Nothing arms until it is true."""
        return self._clock() >= self._caught_up_s

    def admit(self, asked_s: float | None, confirmed: str | None, in_force: str) -> StartRequest:
        """Raises `StartRefused`. Left out, the time is now and the product is the one in force."""
        now_s = self._clock()
        request = StartRequest(now_s if asked_s is None else asked_s, in_force if confirmed is None else confirmed)
        if request.asked_s < self._stopped_s:
            raise cancelled()
        # A time that is still to come was read before the PC restarted.
        if not max(self._began_s, now_s - START_LIFE_S) <= request.asked_s <= now_s:
            raise _expired()
        _check_product(request, in_force)
        return request

    def confirm(self, request: StartRequest, in_force: str) -> None:
        """At arming. The checks may outlast a Start's life, while the line shows `starting`, but a pause may not."""
        self.tick()
        if self._pause_ended_s > request.asked_s + START_LIFE_S:
            raise _expired()
        _check_product(request, in_force)


def cancelled() -> StartRefused:
    return StartRefused("A Stop came after this Start, and cancelled it. Start again if you mean to.", "cancelled")


def _expired() -> StartRefused:
    return StartRefused("This Start was held up, and has expired. Start again if you mean to.", "expired")


def _check_product(request: StartRequest, in_force: str) -> None:
    if request.product.casefold() != in_force.casefold():
        message = f"This Start was for {request.product}, but the product is now {in_force}. Check the product."
        raise StartRefused(message, "other-product")
