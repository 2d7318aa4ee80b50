"""One recording under two products. The items are tracked once, so both judge the very same views."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sorter.capture.frame import Conditions
from sorter.capture.recordings import Recording
from sorter.capture.slices import sliced
from sorter.capture.thread import CaptureThread
from sorter.config.product import ACCEPT_NAME
from sorter.grading.grader import Grader
from sorter.items import Decisions, Pixels, Reason
from sorter.pipeline import Pipeline, outlets_on
from sorter.recording.replay import prepare
from sorter.runtime.machine import Machine
from sorter.runtime.runner import Step
from sorter.teaching.collecting.close_ups import line_close_ups
from sorter.tracking.settled import Settled

REPORT_VERSION = 1
PICTURES_A_MOVE = 60


@dataclass
class Comparison:
    names: tuple[str, str]
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)  # items by their two outlets, equal ones too
    changes: list[dict[str, Any]] = field(default_factory=list)
    pictures: dict[int, Pixels] = field(default_factory=dict)  # of the first changes of each move, by id

    def report(self) -> dict[str, Any]:
        outlets: dict[str, dict[str, int]] = {}
        for move, count in self.moves.items():
            for side, outlet in zip(("before", "after"), move, strict=True):
                outlets.setdefault(outlet, {"before": 0, "after": 0})[side] += count
        moved = [(move, count) for move, count in self.moves.most_common() if move[0] != move[1]]
        return {
            "version": REPORT_VERSION,
            "before": self.names[0],
            "after": self.names[1],
            "items": self.moves.total(),
            "changed": len(self.changes),
            "outlets": dict(sorted(outlets.items())),
            "moves": [{"before": before, "after": after, "items": count} for (before, after), count in moved],
            "changes": self.changes,
        }


def compare(
    recording: Recording,
    machine: Machine,
    graders: tuple[Grader, Grader],
    names: tuple[str, str],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Every item gets time to be graded, whatever deadlines the line missed while it was recorded."""
    outlets_on(machine.line, graders[1])
    pipeline = prepare(recording, machine.line.without_opposite, graders[0], machine.stored_belts[:1])
    outlet_names = [*(bank.name for bank in machine.line.ejectors), ACCEPT_NAME]  # ACCEPT is index -1
    comparison = Comparison(names)
    for step, settled in _tracked(recording, pipeline, max(grader.product.views for grader in graders), progress):
        first_id = comparison.moves.total()
        sides = [_decided_by(grader, settled, pipeline) for grader in graders]
        for row, outlets in enumerate(zip(*(side.items["outlet"].tolist() for side in sides), strict=True)):
            move = outlet_names[outlets[0]], outlet_names[outlets[1]]
            comparison.moves[move] += 1
            if move[0] == move[1]:
                continue
            comparison.changes.append(_change(first_id + row, row, sides, move))
            if comparison.moves[move] <= PICTURES_A_MOVE:
                [(picture, *_)] = line_close_ups(step, np.array([row]), pipeline.view)
                comparison.pictures[first_id + row] = picture
    return comparison


def _tracked(
    recording: Recording, pipeline: Pipeline, views: int, progress: Callable[[int, int], None]
) -> Iterator[tuple[Step, Settled]]:
    total = len(recording)
    with CaptureThread(recording, live=False) as frames:
        for done, frame in enumerate(frames, 1):
            for part in sliced([frame], pipeline.line.sensor):
                pipeline.view.serve(views, pipeline.grader.crop)
                if settled := pipeline.track(part):
                    yield Step(part, None, [], settled), settled
            progress(done, total)
    pipeline.view.serve(views, pipeline.grader.crop)
    if settled := pipeline.flush():
        yield Step(None, None, [], settled), settled


def _decided_by(grader: Grader, settled: Settled, pipeline: Pipeline) -> Decisions:
    if (owners := settled.owners) is not None:
        earlier_views = np.tril(owners[:, None] == owners, -1).sum(axis=1)
        own = np.flatnonzero(earlier_views < grader.product.views)
        images = [settled.images[view] for view in own]
        settled = replace(settled, images=images, outlines=settled.outlines.take(own), owners=owners[own])
    pipeline.use(grader)
    return pipeline.decide(settled, Conditions())


def _change(number: int, row: int, sides: list[Decisions], move: tuple[str, str]) -> dict[str, Any]:
    item = sides[0].items[row]
    change: dict[str, Any] = {"id": number, "seen_s": round(float(item["seen_s"]), 4)}
    change |= {name: round(float(item[name]), 2) for name in ("x_mm", "length_mm", "width_mm")}
    for name, side, outlet in zip(("before", "after"), sides, move, strict=True):
        change[name] = {
            "outlet": outlet,
            "grade": side.grades[side.items["grade"][row]],
            "confidence": round(float(side.items["confidence"][row]), 4),
            "reason": Reason(side.items["reason"][row]).label,
        }
    return change
