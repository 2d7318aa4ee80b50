"""Replay's `items.csv` and `shots.csv`, written as the items come, in the recording's own seconds."""

import csv
from pathlib import Path
from typing import Self

import numpy as np

from sorter.config.line import Line
from sorter.config.product import ACCEPT_NAME
from sorter.ejection.pulses import PULSE, merge, pulses_of
from sorter.items import Decisions, Outcome, Reason, Rows
from sorter.spreadsheet import as_text

_ITEM_COLUMNS = "id,x_mm,arrives_s,length_mm,width_mm,area_mm2,grade,confidence,outlet,outcome,reason,seen_s"
_BATCHES_A_WRITE = 256
_OUTCOMES, _REASONS = [outcome.label for outcome in Outcome], [reason.label for reason in Reason]


class Tables:
    def __init__(self, folder: Path, line: Line) -> None:
        self._outlets = [*(as_text(bank.name) for bank in line.ejectors), ACCEPT_NAME]  # ACCEPT is index -1
        self._nozzles = [(as_text(bank.name), nozzle) for bank in line.ejectors for nozzle in range(bank.nozzles)]
        self._files = [(folder / name).open("w", newline="", encoding="utf-8") for name in ("items.csv", "shots.csv")]
        self._items, self._shots = (csv.writer(file, lineterminator="\n") for file in self._files)
        self._items.writerow(_ITEM_COLUMNS.split(","))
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
        items = decisions.items.tolist()
        unfired = []
        for number, seen_s, x, arrives_s, length, width, area, _, grade, confidence, outlet, outcome, reason in items:
            place = (number, f"{x:.2f}", f"{arrives_s - offset_s:.6f}", f"{length:.2f}", f"{width:.2f}", f"{area:.1f}")
            verdict = (as_text(decisions.grades[grade]), f"{confidence:.4f}", self._outlets[outlet])
            self._items.writerow((*place, *verdict, _OUTCOMES[outcome], _REASONS[reason], f"{seen_s - offset_s:.6f}"))
            if outcome == Outcome.ESCAPED:
                unfired.append(number)
        shots = decisions.shots
        self._new_shots.append(shots[~np.isin(shots["item_id"], unfired)] if unfired else shots)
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
