"""Replay's `items.csv` and `shots.csv`, written as the items come, in the recording's own seconds."""

import csv
from pathlib import Path
from typing import Self

import numpy as np

from sorter.config.line import Line
from sorter.config.product import ACCEPT_NAME
from sorter.ejection.pulses import PULSE, merge, pulses_of
from sorter.items import Decisions, Outcome, Reason, Rows
from sorter.spreadsheet import as_text, fixed

_ITEM_COLUMNS = (
    *("id", "x_mm", "arrives_s", "length_mm", "width_mm", "area_mm2"),
    *("grade", "confidence", "outlet", "outcome", "reason", "seen_s"),
)
_BATCHES_A_WRITE = 256
_OUTCOMES, _REASONS = [outcome.label for outcome in Outcome], [reason.label for reason in Reason]


class Tables:
    def __init__(self, folder: Path, line: Line) -> None:
        self._outlets = [*(as_text(bank.name) for bank in line.ejectors), ACCEPT_NAME]  # ACCEPT is index -1
        self._nozzles = [(as_text(bank.name), nozzle) for bank in line.ejectors for nozzle in range(bank.nozzles)]
        self._files = [(folder / name).open("w", newline="", encoding="utf-8") for name in ("items.csv", "shots.csv")]
        self._items, self._shots = (csv.writer(file, lineterminator="\n") for file in self._files)
        self._items.writerow(_ITEM_COLUMNS)
        self._shots.writerow(("bank", "nozzle", "open_s", "close_s"))
        self._new_shots: list[Rows] = []
        self._pulses = np.empty(0, PULSE)  # a later shot may still lengthen these
        self._offset_s = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._write_pulses(np.inf)
        for file in self._files:
            file.close()

    def add(self, decisions: Decisions, offset_s: float = 0.0) -> None:
        self._offset_s = offset_s
        items, shots = decisions.items, decisions.shots
        columns = {
            "id": items["id"].tolist(),
            "x_mm": fixed(items["x_mm"], 2),
            "arrives_s": fixed(items["arrives_s"] - offset_s, 6),
            "length_mm": fixed(items["length_mm"], 2),
            "width_mm": fixed(items["width_mm"], 2),
            "area_mm2": fixed(items["area_mm2"], 1),
            "grade": [as_text(decisions.grades[grade]) for grade in items["grade"].tolist()],
            "confidence": fixed(items["confidence"], 4),
            "outlet": [self._outlets[outlet] for outlet in items["outlet"].tolist()],
            "outcome": [_OUTCOMES[outcome] for outcome in items["outcome"].tolist()],
            "reason": [_REASONS[reason] for reason in items["reason"].tolist()],
            "seen_s": fixed(items["seen_s"] - offset_s, 6),
        }
        self._items.writerows(zip(*(columns[name] for name in _ITEM_COLUMNS), strict=True))
        unfired = items["id"][items["outcome"] == Outcome.ESCAPED]
        self._new_shots.append(shots[~np.isin(shots["item_id"], unfired)] if len(unfired) else shots)
        if len(self._new_shots) >= _BATCHES_A_WRITE:
            self._write_pulses(decisions.items["seen_s"].min())

    def _write_pulses(self, until_s: float) -> None:
        """No shot that is still to come opens before `until_s`."""
        if self._new_shots:
            self._pulses = merge(np.concatenate((self._pulses, pulses_of(np.concatenate(self._new_shots)))))
            self._new_shots = []
        done = np.count_nonzero(np.maximum.accumulate(self._pulses["close_s"]) < until_s)
        self._shots.writerows(
            (*self._nozzles[channel], f"{open_s - self._offset_s:.6f}", f"{close_s - self._offset_s:.6f}")
            for channel, open_s, close_s in self._pulses[:done].tolist()
        )
        self._pulses = self._pulses[done:]
