"""Writes docs/pictures/calibration.jpg: rendered scenes, with what the real calibration steps show and say of them.

Run: python -m docs.tools.calibration_pictures
"""

import textwrap
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from matplotlib.figure import Figure
from rich.console import Console

from sorter.calibration.background import measure_background
from sorter.calibration.camera import measure_camera
from sorter.calibration.operator import Given
from sorter.calibration.rig import Recorded
from sorter.calibration.scale import measure_scale
from sorter.calibration.session import Session
from sorter.calibration.terminal import Terminal
from sorter.config.line import load_line
from sorter.simulation.feed import Feed
from sorter.simulation.practice.props import target_sheet
from sorter.simulation.produce import render_sprites
from sorter.simulation.recording import write_frames
from sorter.simulation.scene import scene_for

OUT = Path(__file__).parents[1] / "pictures/calibration.jpg"
SIZE_PX = 640, 400
LINE = """
camera: {kind: area, mm_per_px: 0.25, frames_per_s: 20}
transport: {speed_m_s: 0.5}
ejectors: [{name: reject, distance_mm: 300, first_nozzle_mm: 5, pitch_mm: 10, nozzles: 16}]
"""
COLOURS = {"good": "#17692f", "warning": "#8a5a00", "bad": "#b3261e"}


def target_photo(folder, blur_px=0.6, curl_px=0):
    sheet = target_sheet(mirrored=False).views[0][..., :3]
    sheet = np.rot90(sheet) if len(sheet) > sheet.shape[1] else sheet
    shrink = SIZE_PX[0] / sheet.shape[1]
    sheet = cv2.resize(sheet, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    rows, columns = np.indices(SIZE_PX[::-1], np.float32)
    rows += (len(sheet) - SIZE_PX[1]) / 2 + curl_px * np.sin(columns / 70)
    photo = cv2.remap(sheet, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    cv2.imwrite(str(path := folder / f"target-{blur_px}-{curl_px}.png"), cv2.GaussianBlur(photo, None, blur_px))
    return path


def belt_recording(folder, belt):
    line, sprites = load_line(folder / "line.yaml"), render_sprites("kernels", per_class=4)
    scene = replace(scene_for(line, sprites), size_px=SIZE_PX, belt=belt, items_per_s=50)
    write_frames(Feed(line, sprites, scene, seconds=1), folder / belt)
    return folder / belt


def show(axes, name, finding, subject):
    """The step's picture, over its sentence on the subject."""
    level, text = next(check for check in finding.checks if subject in check.text)
    axes.imshow(finding.draw()[..., ::-1])
    axes.set(xticks=[], yticks=[])
    axes.set_title(f"{name}: {level.upper()}", color=COLOURS[level], loc="left", fontweight="bold")
    axes.set_xlabel(textwrap.fill(text, 52), loc="left", multialignment="left")


def main():
    figure = Figure((12.6, 7.4), layout="constrained")
    with TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("line.yaml").write_text(LINE)
        sharp = target_photo(folder)
        steps = (
            ("camera", measure_camera, "Focus", sharp, target_photo(folder, blur_px=4)),
            ("scale", measure_scale, "corners fit", sharp, target_photo(folder, curl_px=7)),
            ("background", measure_background, "Black", *(belt_recording(folder, belt) for belt in ("blue", "black"))),
        )
        for column, (step, measure, subject, *scenes) in zip(figure.subplots(2, 3).T, steps, strict=True):
            for axes, scene in zip(column, scenes, strict=True):
                operator = Given({}, Terminal(Console(quiet=True)), person=False)
                show(axes, step, measure(Session(folder / "line.yaml", Recorded([scene]), operator)), subject)
    figure.savefig(OUT, dpi=90, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    main()
