"""The area tracker on centroids from a real sorter's belt (KIT-ISAS/TrackSort_Neural_Public), in pixels and frames.

Usage: python benchmarks/particle_tracks.py FOLDER
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from sorter.config.line import Transport
from sorter.tracking.flow import Flow
from sorter.tracking.tracks import WHOLE, Sightings, Tracks, motion_memory_mm

AHEAD = 5
LONG_TRACK = 15
# The data has neither scale, frame rate nor sizes. These are assumed, for every material.
MM_PER_PX, FRAME_S, HALF_SIZE_PX, STEP_PX = 0.1, 0.005, 20, 85


def read_points(path, first_column):
    rows = [line.split(",")[first_column:] for line in path.read_text().splitlines()[1:]]
    return [np.array([float(cell or "nan") for cell in row]).reshape(-1, 2) for row in rows]


def follow(frames):
    """For each point that the tracker was shown, its track's serial and where that was predicted to be."""
    frames = [points[~np.isnan(points[:, 0])] for points in frames]
    view_mm = MM_PER_PX * max(points[:, 1].max(initial=0) for points in frames)
    flow = Flow(Transport(speed_m_s=STEP_PX * MM_PER_PX / FRAME_S / 1000), noise_mm=0.4 * MM_PER_PX)
    tracks = Tracks(flow, view_mm, motion_memory_mm(AHEAD * STEP_PX * MM_PER_PX))
    followed = {}
    for number, points in enumerate(frames):
        count, centres = len(points), points * MM_PER_PX
        half = np.full((count, 2), HALF_SIZE_PX * MM_PER_PX)
        seen = Sightings(centres, centres, half, np.ones(count), np.full(count, WHOLE), np.zeros(count, bool))
        tracks.update(seen, number * FRAME_S)
        table, ahead_s = tracks.table, AHEAD * FRAME_S
        table.decided[:] = True
        predicted = table.position + table.velocity * ahead_s + (0, flow.acceleration_mm_s2 * ahead_s**2 / 2)
        for row in np.flatnonzero(table.sighting[:, 0] >= 0):
            followed[key(points[table.sighting[row, 0]])] = table.serial[row], predicted[row] / MM_PER_PX
    return followed


def key(point):
    return tuple(point.round(2))


def measure(folder, material):
    followed = follow(read_points(folder / f"{material}-detections.csv", 2))
    tracks = np.stack(read_points(folder / f"{material}-tracks.csv", 0), axis=1)
    tracks = [track[~np.isnan(track[:, 0])] for track in tracks]
    tracks = [track for track in tracks if len(track) >= LONG_TRACK]
    serials = [{followed[key(point)][0] for point in track if key(point) in followed} for track in tracks]
    uses = Counter(serial for each in serials for serial in each)
    one_item = np.mean([len(each) == 1 and uses[next(iter(each))] == 1 for each in serials])

    past = np.array([track[-AHEAD - 6 : -AHEAD] for track in tracks])
    step = np.median(np.concatenate([np.diff(track, axis=0) for track in tracks]), axis=0)
    slope, start = np.polyfit(np.arange(6), past.transpose(1, 0, 2).reshape(6, -1), 1)
    predictions = {
        "sorter": np.array([followed[key(points[-1])][1] for points in past]),
        "fixed speed": past[:, -1] + AHEAD * step,
        "line through six": (start + slope * (5 + AHEAD)).reshape(-1, 2),
    }
    print(f"{material}: {one_item:.2%} of {len(tracks)} tracks are one item; p95 error across and along, in px:")
    for name, predicted in predictions.items():
        across, along = np.percentile(np.abs(predicted - [track[-1] for track in tracks]), 95, axis=0)
        print(f"  {name:18}{across:6.1f}{along:6.1f}")


if __name__ == "__main__":
    for name in ("wheat", "cylinders", "spheres"):
        measure(Path(sys.argv[1]), name)
