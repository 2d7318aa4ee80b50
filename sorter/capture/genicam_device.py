"""What the GenICam driver needs of a library: finding cameras, their named features, and their frames."""

import os
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, cast, get_args

from sorter.errors import SorterError
from sorter.items import Pixels

Transport = Literal["gige", "usb", "emulated"]
TRANSPORTS_VARIABLE = "SORTER_GENICAM_TRANSPORTS"


class DeviceError(Exception):
    """A library's error, in the library's words."""


class FeatureLimits(NamedTuple):
    low: float
    high: float
    step: int = 1  # of an integer feature


class Grab(NamedTuple):
    image: Pixels  # blue, green, red
    frame_id: int  # the camera's own count
    stamp_s: float  # on the camera's own clock
    arrived_s: float  # on time.monotonic()


class Damage(NamedTuple):
    reason: str


class Device(Protocol):
    """An open camera, free-running with its triggers off. Methods raise DeviceError."""

    def read(self, name: str) -> bool | int | float | str | None:
        """None where the camera lacks the feature, or does not offer it in its present state."""

    def is_writable(self, name: str) -> bool: ...

    def limits(self, name: str) -> FeatureLimits: ...

    def choices(self, name: str) -> list[str]: ...

    def write(self, name: str, value: Any) -> None:
        """Text is parsed for a feature that is a number."""

    def start(self) -> None: ...

    def grab(self, timeout_s: float) -> Grab | Damage | None: ...

    def close(self) -> None: ...


class FoundDevice(NamedTuple):
    serial: str
    name: str
    open: Callable[[], Device]


def chosen_transports() -> list[Transport] | None:
    """Where to look for cameras, or None for wherever the library looks."""
    typed = os.environ.get(TRANSPORTS_VARIABLE, "").lower().replace(",", " ").split()
    if unknown := [word for word in typed if word not in get_args(Transport)]:
        raise SorterError(f"{TRANSPORTS_VARIABLE} holds `{unknown[0]}`. It takes {', '.join(get_args(Transport))}.")
    return cast(list[Transport], typed) or None
