"""What the rest of the program is told about the board."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sorter.ejection.wire import Fault
from sorter.errors import SorterError

CAUSES_AND_REMEDIES = {
    Fault.HEARTBEAT: (
        "The board heard no heartbeat from the sorter in time.",
        "Check the camera and the cable, that nothing else loads this PC, and that the model is quick enough.",
    ),
    Fault.EMERGENCY_STOP: (
        "The emergency stop is pressed, or its wire is broken.",
        "Make the machine safe and release the stop.",
    ),
    Fault.DOOR: ("A door is open, or its switch's wire is broken.", "Close the door and check the switch."),
    Fault.AIR: (
        "The air pressure is low, or its switch's wire is broken.",
        "Check the compressor, the regulator and the switch.",
    ),
    Fault.WATCHDOG: (
        "The board hung and its watchdog restarted it.",
        "Check its supply and the valves' suppression diodes.",
    ),
    Fault.LINK_LOST: (
        "The board stopped answering.",
        "Check its USB cable and its power, and that nothing resets it.",
    ),
    Fault.BOARD_RESET: (
        "The board restarted while it was armed.",
        "Check its supply, and keep the valves' wiring away from it: a switching solenoid can reset it.",
    ),
}


class BoardRefusedError(SorterError):
    """The board answers, but does not suit this sorter or this line."""


@dataclass(frozen=True, slots=True)
class BoardFault:
    code: Fault
    cause: str
    remedy: str

    @classmethod
    def of(cls, code: Fault) -> "BoardFault":
        return cls(code, *CAUSES_AND_REMEDIES[code])

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


@dataclass(frozen=True, slots=True)
class BoardStatus:
    connected: bool = False  # configured, with a clock fit
    armed: bool = False
    fault: BoardFault | None = None  # the first cause, until it is cleared
    open_interlocks: tuple[str, ...] = ()  # of "emergency_stop", "door" and "air"
    feeder: bool = False
    light: bool = False
    divert: bool = True  # product goes to rework, as it does unless the board is armed and told to accept
    boot_id: int | None = None
    firmware: str | None = None
    counters: Mapping[str, int] = field(default_factory=dict)  # wire.COUNTERS, "resent" and "bad_replies"
    reply_age_s: float = float("inf")
    speed_m_s: float | None = None  # from the belt's encoder
    problem: str | None = None  # why it is not connected, with the fix
