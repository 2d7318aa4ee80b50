"""Recording a camera while no daemon runs."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from sorter.capture.thread import CaptureThread
from sorter.config.calibration import now
from sorter.recording.files import FrameWriter, RecordingManifest, recorded_parts
from sorter.runtime.devices import StandIns, hold_devices, open_board, open_camera
from sorter.runtime.machine import Machine

_QUEUED_FRAMES = 32


def film(machine: Machine, out: Path, seconds: float, stand_ins: StandIns) -> RecordingManifest:
    """The light is switched on if the line has a board. The feeder stays off."""
    line = machine.line
    with ExitStack() as stack:
        stack.enter_context(hold_devices(line, machine.path))
        if line.board.port:
            stack.enter_context(stack.enter_context(open_board(line, stand_ins))).set_outputs(light=True)
        camera = stack.enter_context(open_camera(line, machine.path.parent, stand_ins))
        manifest = RecordingManifest(
            made_at=now(),
            why="record",
            line=recorded_parts(line),
            camera=camera.settings,
            calibration=machine.calibration_identity,
        )
        writer = stack.enter_context(FrameWriter(out))
        stack.callback(manifest.save, out)
        capture = stack.enter_context(CaptureThread(camera, live=True, depth=_QUEUED_FRAMES))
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
