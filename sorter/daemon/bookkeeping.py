"""The supervisor's slower round: counts, overload, warnings and the status that clients are given."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from sorter.daemon import watchers
from sorter.daemon.products import is_adjustable
from sorter.daemon.review import Review, labels_of
from sorter.daemon.run import Run
from sorter.daemon.states import Parts, StateMachine
from sorter.daemon.statistics import rates
from sorter.monitors.notices import Notice
from sorter.runtime.loaded_product import LoadedProduct

log = logging.getLogger(__name__)

_ROUND_S, _WATCH_S = 0.2, 2.0
_REPEAT_S = 60  # a warning that comes and goes is logged no oftener


class Bookkeeper:
    def __init__(self, parts: Parts, states: StateMachine, review: Review, web_down: Callable[[], bool]) -> None:
        self._parts, self._states, self._review, self._web_down = parts, states, review, web_down
        self._line = parts.machine.line
        self._started = time.time()
        self._round_s = self._watched_s = time.monotonic()
        self._blind: tuple[Run | None, float] = None, 0.0
        self._slow_warnings: list[Notice] = []
        self._warnings: dict[str, Notice] = {}
        self._logged_s: dict[str, float] = {}
        self._choice = parts.products.current
        self._product: tuple[LoadedProduct | None, dict[str, Any]] = None, {}
        self.status = self.refresh()

    def tick(self) -> None:
        now_s, parts, run = time.monotonic(), self._parts, self._states.run
        if now_s - self._round_s < _ROUND_S:
            return
        choice, last = parts.products.current, parts.frames.run
        if choice is not self._choice:
            self._choice = choice
            parts.statistics.forget()
        final = [parts.frames.final.popleft() for _ in range(len(parts.frames.final))]
        counted_s = self._blind[1] if self._blind[0] is last else 0.0
        self._blind = last, last.blind_s if last else 0.0
        parts.statistics.add(
            final, now_s - self._round_s, self._blind[1] - counted_s, choice.grader.product.grams_per_mm2
        )
        self._review.add(final, choice.grader)
        self._round_s = now_s
        if run and (notice := watchers.overload(self._line, parts.statistics, now_s)):
            self._states.fault(notice)
        elif not run:
            self._slow_warnings = []
        elif now_s - self._watched_s >= _WATCH_S:
            self._watched_s = now_s
            self._slow_warnings = list(watchers.warnings_of(self._line, run, parts.statistics, now_s))
        self.refresh()

    def refresh(self) -> dict[str, Any]:
        """Any thread may call it, to see the effect of a command at once."""
        with self._states.changed:
            self._note_warnings()
            self.status = self._describe()
            return self.status

    def _note_warnings(self) -> None:
        now_s, present = time.monotonic(), {}
        for notice in self._present_warnings():
            if earlier := self._warnings.get(notice.code):
                notice = replace(notice, time=earlier.time)
            elif now_s - self._logged_s.get(notice.code, -math.inf) > _REPEAT_S:
                self._logged_s[notice.code] = now_s
                self._parts.records.alarm(notice.code, notice.cause, notice.remedy, warning=True)
                log.warning("Warning %s: %s", notice.code, notice)
            present[notice.code] = notice
        self._warnings = present

    def _present_warnings(self) -> Iterator[Notice]:
        parts, states, run = self._parts, self._states, self._states.run
        if not run:
            yield from (each for each in states.obstacles() if not states.alarm or each.code != states.alarm.code)
        doubt = states.distrust(parts.products.current)
        if run and run.runner.dry and (run.armed or not doubt):
            yield Notice.of("dry-run")
        elif doubt:
            yield doubt
        if not parts.camera.real:
            yield Notice.of("camera-simulated")
        elif parts.machine.calibration.background is None:
            yield Notice.of("not-calibrated")
        for code, problem in (("records", parts.records.status()["problem"]), ("recording", parts.tapes.problem)):
            if problem:
                yield Notice.of(code, detail=problem)
        if self._web_down():
            yield Notice.of("web-down")
        yield from filter(None, (states.stop_warning, *self._slow_warnings))

    def _describe(self) -> dict[str, Any]:
        parts, states, line = self._parts, self._states, self._line
        statistics, choice, board, run = parts.statistics, parts.products.current, parts.link.status, states.run
        records, shots, rate = parts.records.status(), statistics.shots.tolist(), parts.camera.rate_per_s
        if self._product[0] is not choice:
            self._product = choice, _product_status(choice)
        return {
            "state": states.state.value,
            "stopping": states.stopping_since_s is not None,
            "dry": bool(run and run.runner.dry),
            "line": line.name,
            "started": self._started,
            "clock_s": time.monotonic(),
            "pid": os.getpid(),
            "alarms": [states.alarm.as_json()] if states.alarm else [],
            "warnings": [notice.as_json() for notice in self._warnings.values()],
            **statistics.tally.summary(),
            **rates(statistics.lately(), choice.grader.product.grams_per_mm2),
            "latency_ms": statistics.latency.percentiles_ms(),
            "recent_latency_ms": statistics.recent_latency_ms(),
            "budget_ms": line.grading.budget_ms,
            "frames": parts.frames.frames,
            "dropped_frames": parts.frames.dropped,
            "unseen_items": math.ceil(statistics.unseen_items),
            "shots_by_nozzle": {
                bank.name: shots[first : first + bank.nozzles]
                for bank, first in zip(line.ejectors, line.first_channels, strict=True)
            },
            "product": self._product[1],
            "can_undo": parts.products.can_undo,
            "lot": records["lot"],
            "records": records,
            "calibration": parts.machine.calibration_identity,
            "camera": parts.camera.settings
            | {"connected": rate is not None, "rate_per_s": rate and round(rate, 1), "problem": parts.camera.problem},
            "board": {
                name: getattr(board, name)
                for name in ("connected", "armed", "feeder", "light", "divert", "open_interlocks", "firmware")
            }
            | {"speed_m_s": board.speed_m_s, "problem": board.problem, "counters": dict(board.counters)},
            "data_folder": str(parts.data),
        }


def _product_status(choice: LoadedProduct) -> dict[str, Any]:
    grader = choice.grader
    first_rules = {rule.name: rule for rule in reversed(grader.product.grades)}
    grades = [
        {
            "name": name,
            "outlet": outlet,
            "saleable": name in first_rules and first_rules[name].is_saleable,
            "sensitivity": first_rules[name].sensitivity if name in first_rules else 1.0,
            "adjustable": name in first_rules and is_adjustable(grader, first_rules[name]),
        }
        for name, outlet in zip(grader.rules.grades, grader.rules.outlet_names, strict=True)
    ]
    return {
        "name": choice.name,
        "model": grader.classifier.digest if grader.classifier else None,
        "provider": grader.classifier.provider if grader.classifier else None,
        "grades": grades,
        "classes": labels_of(grader),
        "forecast": grader.rules.forecast()._asdict(),
    }
