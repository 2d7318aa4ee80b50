"""The warnings that stand, each with the time at which it began. New ones go to the log and the records."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping

from sorter.daemon.device_watch import DeviceWatch
from sorter.daemon.runs import Runs
from sorter.daemon.states import StateMachine
from sorter.monitors.notices import Notice
from sorter.records.recorder import Recorder
from sorter.runtime.devices import has_real_board, has_real_camera
from sorter.runtime.machine import Machine
from sorter.runtime.status import NoticeStatus

log = logging.getLogger(__name__)

_REPEAT_S = 60  # a warning that comes and goes is logged no oftener


class Warnings:
    """`problems` has, by a warning's code, a function that says what is wrong with some part, if anything."""

    def __init__(
        self,
        machine: Machine,
        states: StateMachine,
        devices: DeviceWatch,
        runs: Runs,
        records: Recorder,
        problems: Mapping[str, Callable[[], str | None]],
    ) -> None:
        self._machine, self._states, self._devices, self._runs = machine, states, devices, runs
        self._records, self._problems = records, problems
        self._began_at: dict[str, float] = {}
        self._logged_s: dict[str, float] = {}

    def update(self) -> list[NoticeStatus]:
        present = {notice.code: notice for notice in self._present()}
        for code, notice in present.items():
            if code not in self._began_at:
                self._log(notice)
        self._began_at = {code: self._began_at.get(code, time.time()) for code in present}
        return [notice_status(notice, self._began_at[code]) for code, notice in present.items()]

    def _present(self) -> Iterator[Notice]:
        states, run, line = self._states, self._states.run, self._machine.line
        if not run:
            alarm_code = states.alarm.code if states.alarm else None
            yield from (obstacle for obstacle in self._devices.obstacles() if obstacle.code != alarm_code)
        reasons = self._runs.reasons_not_to_sort(self._runs.product)
        yield from [Notice.of("dry-run")] if run and run.dry and (run.armed or not reasons) else reasons
        if has_real_camera(line) and not all(side.calibration.background for side in self._machine.sides):
            yield Notice.of("not-calibrated")
        if not (has_real_camera(line) or has_real_board(line)):
            yield Notice.of("camera-simulated")
        if (grader := self._runs.product.grader).lacks_evidence:
            yield Notice.of("not-to-grade", product=grader.product.name)
        for code, find_problem in self._problems.items():
            if problem := find_problem():
                yield Notice.of(code, detail=problem)
        if self._records.has_moved:
            yield Notice.of("records-moved")
        if states.stop_warning:
            yield states.stop_warning
        if run:
            yield from (notice for notice in run.runner.monitors.notices if notice.level == "warning")

    def _log(self, notice: Notice) -> None:
        now_s = time.monotonic()
        if now_s - self._logged_s.get(notice.code, -math.inf) > _REPEAT_S:
            self._logged_s[notice.code] = now_s
            self._records.alarm(notice.code, notice.cause, notice.remedy, warning=True)
            log.warning("Warning %s: %s", notice.code, notice)


def notice_status(notice: Notice, at: float) -> NoticeStatus:
    return NoticeStatus(
        code=notice.code, parameters=notice.parameters, time=at, cause=notice.cause, remedy=notice.remedy
    )
