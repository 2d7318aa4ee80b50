"""Puffing valves, to hear that each works and to find where the nozzles are in the picture."""

import re
from functools import partial
from typing import Any

import cv2
import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.finding import Check, NotSeen, check
from sorter.calibration.operator import Question, Task, agrees, number
from sorter.calibration.session import Session
from sorter.calibration.watching import persisting, still_picture
from sorter.errors import SorterError
from sorter.items import SHOT, Floats, ShotResult
from sorter.tracking.travel import Travel
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.shapes import centroids

_PUFF_S, _BETWEEN_PUFFS_S, _FIRST_PUFF_S = 0.03, 0.3, 0.5
_POINTING_PUFFS = 4
_GO_AHEAD = "fire"
_MOST_PITCH_ERROR, _MARKER_ERROR_MM = 0.05, 5
_MOST_SKEW_MM = 6


def ask_go_ahead(session: Session) -> None:
    def parse(typed: str) -> bool:
        if typed.lower() not in (_GO_AHEAD, "no", "n"):
            raise ValueError(f"Type `{_GO_AHEAD}` in full, or `no`.")
        return typed.lower() == _GO_AHEAD

    session.operator.tell(
        "The valves will fire and the feeder will run at times until this step ends. Compressed air throws nuts "
        "hard: wear goggles, close the guards, and keep everyone's hands and face away from the nozzles."
    )
    if not session.operator.can_answer("go_ahead"):
        raise SorterError("Nothing was fired. Make the machine safe, and add --fire.")
    if not session.operator.ask(Question("go_ahead", f"Type `{_GO_AHEAD}` to go ahead, or `no`", parse)):
        raise SorterError("Nothing was fired. Run `sorter calibrate ejectors` when the machine is safe.")


def try_valves(session: Session, index: int) -> Check:
    bank, operator = session.line.ejectors[index], session.operator
    operator.tell(
        f"Valves 0 to {bank.nozzles - 1} of `{bank.name}` now puff in turn. Listen, or watch a strip of tissue."
    )
    _puff(session, index, list(range(bank.nozzles)))
    if not operator.can_answer("silent"):
        return Check("warning", f"The board switched all {bank.nozzles} valves of `{bank.name}`. Nobody listened.")

    def parse(typed: str) -> list[int]:
        words = [] if typed.lower() in ("none", "no") else re.split(r"[\s,;]+", typed)
        if not all(word.isdecimal() and int(word) < bank.nozzles for word in words):
            raise ValueError(f"Type `none`, or numbers from 0 to {bank.nozzles - 1}.")
        return [int(word) for word in words]

    if silent := operator.ask(Question("silent", "Which valves gave no air?", parse, "none")):
        listed = ", ".join(map(str, silent))
        return Check("bad", f"No air came from valve {listed} of `{bank.name}`. Check its wires, its hose and the air.")
    in_order = agrees(operator, "in_order", "Did the puffs move steadily from one end to the other?", "yes")
    fact = f"All {bank.nozzles} valves of `{bank.name}` puffed" + (", in order." if in_order else ", but out of order.")
    return check(fact, in_order, "Wire them to the board in the order that they lie.")


def map_nozzles(session: Session, index: int) -> tuple[dict[str, Any], list[Check]]:
    """The bank's keys, from an item laid in line with two of its nozzles. They are inner ones, to be within view."""
    bank = session.line.ejectors[index]
    nozzles = sorted({bank.nozzles // 4, bank.nozzles - 1 - bank.nozzles // 4})
    across_mm, distances_mm = np.array([persisting(session, partial(_locate, session, index, n)) for n in nozzles]).T
    apart_mm, expected_mm = abs(across_mm[-1] - across_mm[0]), (nozzles[-1] - nozzles[0]) * bank.pitch_mm
    mirrored, skew_mm = bool(across_mm[-1] < across_mm[0]), float(np.ptp(distances_mm))
    checks = [
        check(
            f"Nozzles {nozzles[0]} and {nozzles[-1]} of `{bank.name}` are {apart_mm:.0f} mm apart in the picture.",
            abs(apart_mm - expected_mm) <= _MARKER_ERROR_MM + _MOST_PITCH_ERROR * expected_mm,
            f"By `pitch_mm` it should be {expected_mm:.0f}. Check that, and lay the item with a straight edge.",
        ),
        check(
            f"They are {distances_mm[0]:.0f} and {distances_mm[-1]:.0f} mm from where items come into view.",
            skew_mm <= _MOST_SKEW_MM,
            "Measure again, and set the bank square to the belt.",
            "warning" if skew_mm <= 3 * _MOST_SKEW_MM else "bad",
        ),
    ]
    first_nozzle_mm = float(across_mm.mean() - bank.pitch_mm * (bank.nozzles - 1) / 2)
    return {"first_nozzle_mm": first_nozzle_mm, "distance_mm": float(distances_mm.mean()), "mirrored": mirrored}, checks


def _locate(session: Session, index: int, nozzle: int) -> tuple[float, float]:
    bank = session.line.ejectors[index]
    session.operator.tell(f"\nNozzle {nozzle} of `{bank.name}` now puffs {_POINTING_PUFFS} times. Note which it is.")
    _puff(session, index, [nozzle] * _POINTING_PUFFS)
    where = kind_of(session.line).place
    session.do(
        Task.MARKER,
        f"The valves are off. Stop the belt and lay one item {where}, straight upstream of that nozzle. "
        "On a chute, hold it with a loop of tape. Nothing else may be in view.",
    )
    across_mm, along_mm = _marker_mm(session)
    text = "Measure along the travel, from the middle of that item to the nozzle"
    return across_mm, along_mm + session.operator.ask(number("marker_mm", text, "mm", 10, 10_000))


def _marker_mm(session: Session) -> Floats:
    line, background, picture = session.line, session.need_background(), still_picture(session)
    segmenter = Segmenter(line, background)
    segmenter.check_size(picture)
    blobs = sorted(trace(segmenter.segment(picture, 0)[1]), key=cv2.contourArea, reverse=True)
    areas = [*map(cv2.contourArea, blobs), 0, 0]
    if areas[0] < 4 or areas[1] > areas[0] / 3:
        raise NotSeen("The camera must see exactly one item. Clear the belt, and lay one well inside the view.")
    centre_px = centroids(segmenter.outlines(blobs[:1]))[0]
    centre_px[:, 1] = np.minimum(centre_px[:, 1], background.height_px)  # a scan line has no height
    return np.asarray(Travel(line, background.width_px, background.height_px).locate(centre_px)[0])


def _puff(session: Session, index: int, nozzles: list[int]) -> None:
    line = session.line
    shots = np.zeros(len(nozzles), SHOT)
    with session.rig.armed(line, feeder=False) as board:
        shots["item_id"], shots["channels"] = np.arange(len(shots)), 1
        shots["first_channel"] = line.first_channels[index] + np.array(nozzles)
        shots["open_s"] = board.now_s() + _FIRST_PUFF_S + _BETWEEN_PUFFS_S * np.arange(len(shots))
        shots["close_s"] = shots["open_s"] + _PUFF_S
        board.send(shots)
        fired = np.count_nonzero(board.finish()["result"] == ShotResult.FIRED)
    if fired < len(shots):
        raise NotSeen(f"The board fired only {fired} of {len(shots)} puffs. Check its cable, and `board.max_pulse_ms`.")
