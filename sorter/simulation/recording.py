"""A simulated run on disk, to be replayed like real footage, and the score of such a replay."""

import csv
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import yaml

from sorter.capture.frame import Frame
from sorter.capture.recordings import OPPOSITE_FOLDER
from sorter.config.line import load_line
from sorter.config.product import ACCEPT_NAME, Product
from sorter.config.stored import stored_arrays
from sorter.errors import SorterError
from sorter.items import ACCEPT, ITEM
from sorter.simulation.change import BeltClock
from sorter.simulation.feed import Feed
from sorter.simulation.feed.opposite import OppositeFeed
from sorter.simulation.feed.truth import Truth
from sorter.simulation.scoring import Score, Valves, score_product

VERSION = 2
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def write_frames(frames: Iterable[Frame], folder: Path) -> None:
    """A folder of pictures with their times in frames.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "frames.csv").open("w", newline="", encoding="utf-8") as file:
        times = csv.writer(file)
        times.writerow(["file", "time_s"])
        for frame in frames:
            name = f"{frame.sequence:07}.jpg"
            (folder / name).write_bytes(cv2.imencode(".jpg", frame.image, _JPEG)[1].tobytes())
            times.writerow([name, f"{frame.time_s:.7f}"])


def write_simulation(feed: Feed, folder: Path, frames: Iterable[Frame] | None = None) -> None:
    """Writes frames/, line.yaml, truth.csv to read, and truth.npz to score by. `frames` may wrap the feed."""
    if folder.exists() and any(folder.iterdir()):
        raise SorterError(f"{folder} is not empty. Name a new folder.")
    write_frames(frames or feed, folder / "frames")
    if feed.line.opposite_camera:
        write_frames(OppositeFeed(feed), folder / OPPOSITE_FOLDER)
    parts = {"name", "camera", "opposite_camera", "transport", "ejectors"}
    typed = feed.line.model_dump(mode="json", include=parts, exclude_defaults=True)
    (folder / "line.yaml").write_text(yaml.safe_dump(typed, sort_keys=False, allow_unicode=True), encoding="utf-8")

    truth = feed.truth()
    arrivals = zip(truth.items["sprite"], *truth.passing(feed.line.ejectors[0].distance_mm), strict=True)
    with (folder / "truth.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["class", "x_mm", "arrives_s", "length_mm", "width_mm", "area_mm2", "skin_damage"])
        for index, x_mm, arrives_s in arrivals:
            sprite = feed.sprites[index]
            sizes = (f"{size:.2f}" for size in (*sprite.size_mm, sprite.area_mm2, sprite.damaged_share))
            table.writerow([sprite.label, f"{x_mm:.2f}", f"{arrives_s:.6f}", *sizes])
    np.savez(
        folder / "truth.npz",
        version=VERSION,
        items=truth.items,
        labels=truth.labels,
        acceleration_mm_s2=truth.acceleration_mm_s2,
        belt_clock=truth.clock,
    )


def read_truth(folder: Path) -> Truth:
    with stored_arrays(folder / "truth.npz", VERSION, "Give a folder that `sorter simulate` wrote.") as stored:
        clock = BeltClock(*stored["belt_clock"].tolist()) if "belt_clock" in stored else BeltClock()
        return Truth(stored["items"], tuple(stored["labels"].tolist()), float(stored["acceleration_mm_s2"]), clock)


def score_replay(simulation: Path, replay: Path, product: Product) -> Score:
    """Scores a replay's items.csv and shots.csv, as if a perfect board had fired the shots."""
    truth, line = read_truth(simulation), load_line(simulation / "line.yaml")
    banks = {bank.name.casefold(): index for index, bank in enumerate(line.ejectors)} | {ACCEPT_NAME: ACCEPT}
    try:
        items, shots = _read_rows(replay / "items.csv"), _read_rows(replay / "shots.csv")
        reported = np.zeros(len(items), ITEM)
        for name in ("x_mm", "arrives_s"):
            reported[name] = [float(item[name]) for item in items]
        reported["outlet"] = [banks[item["outlet"].casefold()] for item in items]
        first_channels = line.first_channels
        valves = Valves(
            np.array([first_channels[banks[shot["bank"].casefold()]] + int(shot["nozzle"]) for shot in shots], np.intp),
            *(np.array([float(shot[name]) for shot in shots]) for name in ("open_s", "close_s")),
        )
    except (OSError, KeyError, ValueError, csv.Error) as error:
        raise SorterError(
            f"{replay} is not as `sorter replay` wrote it for this line ({error}). Replay again."
        ) from None
    return score_product(truth, line, product, valves, reported)


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, restval=""))
