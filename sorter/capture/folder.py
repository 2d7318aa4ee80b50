"""A folder of pictures as a recording."""

import os
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.capture.frame_clock import fit_stamps
from sorter.capture.pictures import full_scale, in_eight_bits, list_pictures, read_picture
from sorter.capture.times import FrameTime, read_times
from sorter.config.camera import Camera
from sorter.errors import SorterError
from sorter.items import Pixels

_MAX_DECODERS = 8
_DEPTH_SAMPLES = 16


class UntimedError(SorterError):
    pass


class FrameFolder:
    """With `keep_times`, the table's times are not put on the frame clock."""

    def __init__(self, folder: Path, camera: Camera, *, keep_times: bool = False) -> None:
        self._sensor = camera.sensor
        self._pictures = list_pictures(folder)
        if not self._pictures:
            inner = [path.name for path in sorted(folder.iterdir()) if path.is_dir() and list_pictures(path)]
            advice = f"Did you mean {folder / inner[0]}?" if inner else "Give a folder of frames or a video file."
            raise SorterError(f"{folder} holds no pictures. {advice}")
        table = next((path for path in folder.iterdir() if path.name.lower() == "frames.csv"), None)
        self._times = self._match(_in_order(table, keep_times), table) if table else []
        if not self._times and not self._sensor.rate_per_s:
            raise UntimedError(
                f"The frames in {folder} have no times. Add frames.csv with the columns file,time_s, "
                "or set `camera.frames_per_s` in the line file."
            )

    def __len__(self) -> int:
        return len(self._pictures)

    def __iter__(self) -> Iterator[Frame]:
        exposures, sequence, times = 0, -1, self._times
        period_s = statistics.median([b.time_s - a.time_s for a, b in pairwise(times)] or [0])
        sensor, shape = self._sensor, None
        for index, (path, image) in enumerate(_decoded(self._pictures)):
            size = image.shape[1], sensor.view_rows(len(image))
            if size != (shape := shape or size):
                raise SorterError(f"{path} is not the size of {self._pictures[0].name}. Move it out of the recording.")
            if not times:
                yield Frame(image, exposures / (sensor.rate_per_s or 1), index)
            else:
                entry = times[index]
                periods = round((entry.time_s - times[index - 1].time_s) / period_s) if index else 1
                sequence = sequence + max(periods, 1) if entry.sequence is None else entry.sequence
                yield Frame(image, entry.time_s, sequence, entry.conditions)
            exposures += sensor.exposures(len(image))
            period_s = sensor.span_s(len(image)) or period_s

    def _match(self, times: list[FrameTime], table: Path) -> list[FrameTime]:
        """Keep the pictures that the table lists, in its order."""
        by_name = {path.name.casefold(): path for path in self._pictures}
        if not times:
            raise SorterError(f"{table} lists no frames. Add a row for each picture, or remove the file.")
        for entry in times:
            if entry.name.casefold() not in by_name:
                raise SorterError(f"{table} lists {entry.name}, which is not there. Restore it or remove its row.")
        for before, after in pairwise(times):
            if before.time_s == after.time_s:
                raise SorterError(
                    f"{table} gives {before.name} and {after.name} the same time, {after.time_s} s. "
                    "Remove a repeated row, or save the times with more decimals."
                )
        listed = [by_name[entry.name.casefold()] for entry in times]
        if len(set(listed)) < len(listed):
            raise SorterError(f"{table} lists a picture twice. Give each one row.")
        # A stray picture is left out, but one named like the frames is a frame whose row is missing.
        patterns = {_pattern(path) for path in listed}
        if unlisted := [path for path in set(self._pictures) - set(listed) if _pattern(path) in patterns]:
            raise SorterError(f"{table} has no time for {min(unlisted).name}. Add its row, or move the picture away.")
        self._pictures = listed
        return times


def _in_order(table: Path, keep_times: bool) -> list[FrameTime]:
    times = sorted(read_times(table), key=lambda entry: (entry.time_s, entry.sequence or 0))
    if keep_times:
        return times
    sequences = [entry.sequence for entry in times if entry.sequence is not None]
    fitted_s = fit_stamps([entry.time_s for entry in times], sequences if len(sequences) == len(times) else None)
    return [entry._replace(time_s=time_s) for entry, time_s in zip(times, fitted_s, strict=True)]


def _decoded(paths: list[Path]) -> Iterator[tuple[Path, Pixels]]:
    """A few at a time, on several cores."""
    threads = min(os.cpu_count() or 1, _MAX_DECODERS)
    white = 0.0
    with ThreadPoolExecutor(threads, "decode") as pool:
        for start in range(0, len(paths), threads):
            some = paths[start : start + threads]
            for path, image in zip(some, list(pool.map(_decode, some)), strict=True):
                if image.dtype != np.uint8:
                    # One scale for all, or an empty frame would be brightened more than a full one.
                    white = white or max(map(full_scale, map(_decode, paths[:: len(paths) // _DEPTH_SAMPLES + 1])))
                    image = in_eight_bits(image, white)
                yield path, image


def _decode(path: Path) -> np.ndarray:
    """At the file's own depth. OpenCV is twice as quick as `read_picture`, and frames have no transparency."""
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if content.size else None
    return read_picture(path) if image is None else image


def _pattern(path: Path) -> str:
    return "".join(character for character in path.name if not character.isdigit())
