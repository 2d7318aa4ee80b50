"""Alarms and warnings. Each has a stable code and parameters, so that a screen can say it in another language."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sorter.ejection.status import CAUSES_AND_REMEDIES
from sorter.ejection.wire import Fault
from sorter.errors import SorterError


def board_code(fault: Fault) -> str:
    return fault.name.lower().replace("_", "-")


# The cause and the remedy. `detail` is a message from a device or a check, which has its own fix.
_ALARMS = {board_code(fault): texts for fault, texts in CAUSES_AND_REMEDIES.items()} | {
    # Faults
    "camera-lost": ("The camera is not connected. {detail}", "It reconnects by itself."),
    "camera-stalled": ("The camera sent no picture for {ms} ms.", "Check its cable, its power and its trigger."),
    "camera-frozen": ("The camera keeps sending the same picture.", "Unplug it and plug it in again."),
    "light-failed": (
        "The picture has fallen to {percent}% of its brightness.",
        "Check the lamps and their supply, and that nothing covers the window.",
    ),
    "nothing-seen": (
        "No item was seen for {seconds} s on a belt so dark that a failed light would look the same.",
        "Check the hopper and the lamps. For a sparse feed, raise `supervision.dark_belt_empty_s`.",
    ),
    "belt-stopped": (
        "The product has stopped moving, so what lies on the belt is not sorted.",
        "Check the drive. Run the belt empty into rework before you start again.",
    ),
    "camera-moved": (
        "The picture has moved {mm} mm across the belt, so shots go wide.",
        "Put the camera back and tighten it, or run `sorter calibrate background` and `sorter calibrate ejectors`.",
    ),
    "blurred": (
        "The pictures have gained {times} times the blur that this product's grading stands.",
        "Clean the window, and check the focus, the exposure and that the camera does not shake.",
    ),
    "light-colour": (
        "The light has changed too much to correct: red is at {red}%, green at {green}% and blue at {blue}%.",
        "Check the lamps, room light and the camera's white balance, or run `sorter calibrate`.",
    ),
    "wrong-speed": (
        "The product moves at {percent}% of the speed that shots are timed by, so they miss.",
        "Check the drive, the encoder's wheel and the frames' times, or run `sorter calibrate motion`.",
    ),
    "encoder-silent": (
        "Items are coming, but the encoder does not count.",
        "Check its wheel and its wires.",
    ),
    "frames-lost": (
        "{percent}% of the belt went by unseen, because frames were lost or repeated.",
        "Check the camera's cable, and see what else loads its port and this PC.",
    ),
    "sides-unpaired": (
        "{percent}% of the items were seen by only one of the two cameras, and were thrown out.",
        "Check that neither has moved and that both see the whole stream, then run `sorter calibrate opposite`.",
    ),
    "board-missing": ("The ejector board is not connected. {detail}", "It reconnects by itself."),
    "pipeline-hung": ("Work on one frame has taken over {ms} ms.", "If it cannot be reset, restart the daemon."),
    "pipeline-failed": ("A frame could not be sorted: {detail}", "The log has the details."),
    "too-late": (
        "{percent}% of the items could not be graded in time.",
        "Feed more slowly, and see what else loads this PC.",
    ),
    "model-too-slow": (
        "The model is too slow for this feed on this PC: {percent}% of the items were not graded in time.",
        "Feed more slowly, or train the model with the default recipe. `sorter bench` says what this PC can carry.",
    ),
    "too-many-escaped": (
        "{percent}% of the items to be ejected escaped, mostly as `{reason}`.",
        "Feed more slowly, see what else loads this PC, and check that the nozzles span the belt.",
    ),
    "interrupted": (
        "The daemon last ended while it was sorting, or with an alarm that nobody had reset.",
        "Read its log, and check the lot's report for unsorted product.",
    ),
    # Checks before arming
    "model-check": ("The model failed its check. {detail}", "Then reset and start again."),
    "frame-rate": (
        "The camera gives {measured} {unit} a second, and this line needs {needed}.",
        "Shorten the exposure, choose a quicker mode, or correct the line file.",
    ),
    "calibration": ("The calibration does not fit. {detail}", "Then reset and start again."),
    "background": (
        "{percent}% of the picture differs from the empty belt that was stored.",
        "Clear the belt and clean the window, or run `sorter calibrate background`.",
    ),
    "no-light": ("The picture is black.", "Check the lamps, the lens cap and `camera.exposure_ms`."),
    "timing": ("There is no time to fire. {detail}", "Then restart the daemon."),
    "cannot-arm": ("The line could not start. {detail}", "Then reset and start again."),
}
_ONLY_DRY = "The feeder stays off, except in a dry run, which feeds all product to rework."
_WARNINGS = {
    "dry-run": ("This is a dry run: nothing is ejected, and all product goes to rework.", "Stop, and start to sort."),
    "model-untried": (
        "The model of {product} has not passed a trial on this machine as it is now calibrated, so it may not sort. "
        + _ONLY_DRY,
        "Pass a labelled sample with `sorter calibrate sensitivity`.",
    ),
    "model-simulated": (
        "The model of {product} knows only rendered items, so it only grades, with the feeder off.",
        "Teach one on real items with `sorter teach`.",
    ),
    "model-unscored": (
        "The model of {product} was imported without labelled pictures, so it only grades, with the feeder off.",
        "Import it again with `sorter import --pictures`.",
    ),
    "belt-hides-black": (
        "Black does not show on this belt, so dark defects of {product} ({grades}) would pass. The line does not arm.",
        "Fit a blue belt or backdrop, and run `sorter calibrate background`.",
    ),
    "camera-needed": (
        "The pictures are not from a camera, so the real board stays disarmed and the feeder off.",
        "Set `camera.source` to a camera, or `board.port` to `virtual`.",
    ),
    "ejectors-unmeasured": (
        "The ejectors have not been measured ({banks}), so the line may not sort. " + _ONLY_DRY,
        "Run `sorter calibrate ejectors`.",
    ),
    "encoder-needed": (
        "A line camera cannot keep its aim on a belt without an encoder, so the line may not sort. " + _ONLY_DRY,
        "Fit one, and set `board.encoder_mm_per_count` or let it trigger the camera's rows.",
    ),
    "camera-simulated": ("The pictures are not from a camera.", "Set `camera.source` before sorting real product."),
    "not-calibrated": ("No background is stored, so one is learned at each start.", "Run `sorter calibrate`."),
    "light-drift": (
        "The picture is at {percent}% of its calibrated brightness.",
        "Clean the window and the lamps, or run `sorter calibrate background`.",
    ),
    "dirt": ("Something is stuck in the picture, about {across_mm} mm across the belt.", "Clean the window."),
    "belt-speed": (
        "The product moves at {measured_m_s} m/s, not {expected_m_s} m/s.",
        "Check the drive and the belt's tension, or run `sorter calibrate motion`.",
    ),
    "busy-nozzle": (
        "Nozzle {nozzle} of bank {bank} fires {times} times as often as its neighbours.",
        "Look for a mark on the belt or the window in its lane, and for an uneven feed.",
    ),
    "reject-jump": (
        "The share that is ejected went from {before_percent}% to {percent}%.",
        "Look at the product, the rejects and the light.",
    ),
    "no-product": ("No item was seen for {seconds} s.", "Check the hopper and the feeder."),
    "still-feeding": (
        "Items kept coming after the feeder was stopped, and went by unsorted.",
        "Check that the board's feeder output stops the feeder.",
    ),
    "not-to-grade": (
        "{product} asks for sorting to grade, but no check covers this model and these sensitivities. Its thresholds "
        "stay fixed.",
        "Check a lot, and apply the thresholds that `sorter tune` proposes.",
    ),
    "records": ("Records are not being written. {detail}", "Sorting goes on."),
    "records-moved": (
        "The records' database was moved or deleted, so earlier lots and the start of this one may be missing.",
        "Keep a moved file, since it holds them. Sorting and recording go on.",
    ),
    "recording": ("A recording failed. {detail}", "Check the disk."),
    "web-down": ("The operator's page and the plant's signals are down.", "The log says why. Sorting goes on."),
}
TEXTS = _ALARMS | _WARNINGS


@dataclass(frozen=True)
class Notice:
    code: str
    parameters: dict[str, Any] = field(default_factory=dict)
    since_s: float | None = None  # a fault's beginning on the frames' clock, if it was noticed later

    @classmethod
    def of(cls, code: str, since_s: float | None = None, **parameters: Any) -> "Notice":
        return cls(code, parameters, since_s)

    def of_side(self, side: int) -> "Notice":
        """The same, of the first camera or the opposite one."""
        return replace(self, parameters=self.parameters | {"opposite": True}) if side else self

    @property
    def level(self) -> Literal["alarm", "warning"]:
        """An alarm stops the line."""
        return "alarm" if self.code in _ALARMS else "warning"

    @property
    def cause(self) -> str:
        whose = "Opposite camera: " if self.parameters.get("opposite") else ""
        return whose + TEXTS[self.code][0].format(**self.parameters).strip()

    @property
    def remedy(self) -> str:
        return TEXTS[self.code][1]

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class Refusal(SorterError):
    """A check before arming has failed."""

    def __init__(self, code: str, **parameters: Any) -> None:
        self.notice = Notice(code, parameters)
        super().__init__(str(self.notice))
