"""Recording a camera while no daemon runs."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from sorter.config.calibration import now
from sorter.recording.files import FrameWriter, RecordingManifest, recorded_parts
from sorter.runtime.devices import StandIns, capture_all, hold_devices, open_board
from sorter.runtime.machine import Machine

_QUEUED_FRAMES = 32


def film(machine: Machine, out: Path, seconds: float, stand_ins: StandIns) -> RecordingManifest:
    """The light is switched on if the line has a board. The feeder stays off."""
    line = machine.line
    with ExitStack() as stack:
        stack.enter_context(hold_devices(line, machine.path))
        if line.board.port:
            stack.enter_context(stack.enter_context(open_board(line, stand_ins))).set_outputs(light=True)
        cameras, capture = stack.enter_context(capture_all(line, machine.path.parent, stand_ins, _QUEUED_FRAMES))
        manifest = RecordingManifest(
            made_at=now(),
            why="record",
            line=recorded_parts(line),
            camera=cameras[0].settings,
            calibration=machine.calibration_identity,
        )
        writer = stack.enter_context(FrameWriter(out, len(cameras)))
        stack.callback(manifest.save, out)
        until_s = None
        for frame in capture:
            until_s = until_s or frame.time_s + seconds
            if frame.time_s >= until_s:
                break
            if shutil.disk_usage(out).free < line.records.keep_free_mb * 1e6 + frame.image.nbytes:
                manifest.cut_short = "The disk is nearly full."
                break
            writer.add(frame, hurry=True)
            manifest.frames = writer.count
        if capture.dropped and not manifest.cut_short:
            manifest.cut_short = f"{capture.dropped} frames were lost; the times of the others are right."
    return manifest
