"""Industrial area and line-scan cameras: Basler's through pypylon where it is installed, all others through Aravis."""

import importlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from sorter.capture.frame import Frame
from sorter.capture.genicam_device import Damage, DeviceError, FoundDevice, Grab, Transport, chosen_transports
from sorter.capture.genicam_features import Features
from sorter.capture.live import FoundCamera, StampClock, require_settings
from sorter.config.camera import Camera
from sorter.errors import SorterError

INSTALL_ADVICE = (
    "Run `sudo apt install gir1.2-aravis-0.8 libgirepository1.0-dev libcairo2-dev python3-dev gcc pkg-config`, then "
    "`pip install '.[genicam]'` in sorter's folder."
)
# A camera that both find goes to the first, so that installing Aravis changes no Basler's delay or colours.
_LIBRARIES = ("pylon", "aravis")
_PATIENCE_S = 2.0  # without a whole frame
_POLL_S = 0.1
_GIGE_FRAME_IDS = 65_535  # they run from 1 to this, and round again

Finder = Callable[[list[Transport] | None], list[FoundDevice]]


def list_genicam_cameras() -> list[FoundCamera]:
    return [FoundCamera(f"genicam:{found.serial}", found.name) for found in _find(_installed_finders())]


class GenicamCamera:
    real = True

    def __init__(self, camera: Camera) -> None:
        self.damaged_frames = 0
        self._camera = camera
        found = _find_one(camera)
        with ExitStack() as on_failure:
            try:
                self._device = found.open()
                on_failure.callback(self.close)
                features = Features(self._device, camera)
                features.configure()
                self._device.start()
                self._whole_frame()
                self.settings = {"identity": f"genicam:{found.serial}"} | features.read_back()
            except DeviceError as error:
                raise self._failure(f"cannot be set up ({error}). Check its settings and who else has it.") from None
            require_settings(camera, self.settings)
            on_failure.pop_all()

    def __iter__(self) -> Iterator[Frame]:
        clock, sensor = StampClock(), self._camera.sensor
        sequence, last_id = -1, None
        while True:
            damaged_before = self.damaged_frames
            grab = self._whole_frame()
            # The camera's own count shows what never arrived, but some leave it at 0.
            counted = 1 if last_id is None else _frames_between(last_id, grab.frame_id)
            sequence += max(counted, 1 + self.damaged_frames - damaged_before)
            last_id = grab.frame_id
            scan_s = sensor.span_s(len(grab.image) - 1)
            yield Frame(grab.image, clock.place(grab.stamp_s, grab.arrived_s - scan_s), sequence)

    def close(self) -> None:
        self._device.close()

    def _whole_frame(self) -> Grab:
        deadline_s, damage = time.monotonic() + _PATIENCE_S, None
        while True:
            try:
                grab = self._device.grab(_POLL_S)
            except DeviceError as error:
                raise self._failure(f"gives no pictures ({error}). Check its cable and its power.") from None
            if isinstance(grab, Grab):
                return grab
            if isinstance(grab, Damage):
                self.damaged_frames, damage = self.damaged_frames + 1, grab
            if time.monotonic() > deadline_s:
                break
        if damage is None:
            raise self._failure("gives no pictures. Check its cable, its power, its trigger and any firewall.")
        raise self._failure(
            f"sends only damaged frames ({damage.reason.rstrip('. ')}). Check its cable, and lower its rate or size. "
            "On USB, raise usbfs_memory_mb; on a network, check the packet size. See docs/genicam.md."
        )

    def _failure(self, what: str) -> SorterError:
        return SorterError(f"The camera `{self._camera.source}` {what}")


def _frames_between(last_id: int, frame_id: int) -> int:
    wrapped = last_id <= _GIGE_FRAME_IDS and last_id - frame_id > _GIGE_FRAME_IDS // 2
    return frame_id - last_id + (_GIGE_FRAME_IDS if wrapped else 0)


def _installed_finders() -> dict[str, Finder]:
    finders = {}
    for library in _LIBRARIES:
        with suppress(ImportError):
            finders[library] = importlib.import_module(f"sorter.capture.genicam_{library}").find_devices
    return finders


def _find(finders: dict[str, Finder], serial: str = "") -> list[FoundDevice]:
    """All cameras, or those with this serial number."""
    found: list[FoundDevice] = []
    for find_devices in finders.values():
        try:
            devices = find_devices(chosen_transports())
        except DeviceError as error:
            raise SorterError(f"The search for GenICam cameras failed ({error}). Check their cables.") from None
        taken = {each.serial for each in found}
        found += [each for each in devices if each.serial not in taken and serial in ("", each.serial)]
        if serial and found:
            break
    return found


def _find_one(camera: Camera) -> FoundDevice:
    finders = _installed_finders()
    if not finders:
        raise SorterError(f"`{camera.source}` needs a GenICam library, and none is installed. {INSTALL_ADVICE}")
    found = _find(finders, camera.address)
    if len(found) == 1:
        return found[0]
    problem = (
        f"{len(found) or 'No'} cameras answer to `{camera.source}`. Check the cable and, on USB, the udev rules. "
        "Copy one camera's source from `sorter cameras`."
    )
    if not found and "aravis" not in finders:
        problem += f" Any make but Basler needs Aravis, which is not installed. {INSTALL_ADVICE}"
    raise SorterError(problem)
