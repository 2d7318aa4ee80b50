"""The daemon's status as Prometheus metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sorter.errors import SorterError
from sorter.items import Reason
from sorter.plant.gateway import STATES, Gateway, state_of
from sorter.plant.lot_verdicts import LotVerdict, LotVerdicts
from sorter.runtime.status import Status

_PERCENTILES = {"p50": "50", "p95": "95", "p99": "99", "p99.9": "99.9"}


async def exposition(gateway: Gateway, verdicts: LotVerdicts) -> bytes:
    try:
        status = await gateway.status()
    except SorterError:
        status = None
    lots = verdicts.latest(Path(status.data_folder)) if status else []
    return generate_latest(_Snapshot(status, gateway.problems, lots))


@dataclass(eq=False)
class _Snapshot(Collector):
    status: Status | None
    problems: Mapping[str, str | None]
    lots: list[LotVerdict]

    def collect(self) -> Iterator[Metric]:
        yield _gauge("up", "Whether the daemon answers.", self.status is not None)
        working = {name: problem is None for name, problem in self.problems.items()}
        yield _gauge("signal_up", "Whether the page, Modbus or MQTT is working.", working, "signal")
        if self.status:
            yield from _states(self.status)
            yield from _counts(self.status)
            yield from _rates(self.status)
            yield from _lots(self.lots)


def _states(status: Status) -> Iterator[Metric]:
    names = (status.line, status.product.name, status.lot or "")
    yield _gauge("info", "The line, its product and its lot.", {names: 1}, "line", "product", "lot")
    yield _gauge("start_time_seconds", "When the daemon began, and the counters with it.", status.started)
    yield _gauge("state", "1 for the present state.", {name: name == state_of(status) for name in STATES}, "state")
    for kind, notices in (("alarm", status.alarms), ("warning", status.warnings)):
        yield _gauge(kind, f"1 for each present {kind}.", {each.code: 1 for each in notices}, "code")
    devices = {"camera": status.camera.connected, "board": status.board.connected}
    yield _gauge("connected", "Whether a device is connected.", devices, "device")
    yield _gauge("feeder_on", "Whether the board runs the feeder.", status.board.feeder)
    saleable = {grade.name: grade.saleable for grade in status.product.grades}
    yield _gauge("grade_saleable", "Whether a grade of the present product is sold.", saleable, "grade")


def _counts(status: Status) -> Iterator[Metric]:
    # Each counter is there from zero, or Prometheus would miss its first rise.
    reasons = {reason.label: 0 for reason in Reason} | status.reasons
    grades = {grade.name: 0 for grade in status.product.grades} | status.grades
    shots = {(bank, str(n)): count for bank, row in status.shots_by_nozzle.items() for n, count in enumerate(row)}
    yield _counter("items", "Items by outcome.", status.outcomes, "outcome")
    yield _counter("grade_items", "Items by grade.", grades, "grade")
    yield _counter("reason_items", "Items by the reason for their outcome.", reasons, "reason")
    yield _counter("unseen_items", "Items estimated to have gone by in missing frames.", status.unseen_items)
    yield _counter("unrecorded_items", "Items missing from the records.", status.records.lost_items)
    yield _counter("frames", "Frames taken.", status.frames)
    yield _counter("dropped_frames", "Frames dropped.", status.dropped_frames)
    yield _counter("shots", "Shots by nozzle.", shots, "bank", "nozzle")


def _rates(status: Status) -> Iterator[Metric]:
    recent_ms, kg_per_h = status.recent_latency_ms, status.kg_per_h
    latency = {label: ms / 1000 for key, label in _PERCENTILES.items() if (ms := recent_ms[key]) is not None}
    yield _gauge("items_per_second", "Over the last 3 s.", status.items_per_s)
    if kg_per_h is not None:
        yield _gauge("kilograms_per_hour", "Estimated from the items' areas.", kg_per_h)
    yield _gauge("latency_seconds", "From frame to shot, over the last 5 to 10 s.", latency, "percentile")
    yield _gauge("latency_budget_seconds", "Each item's deadline.", status.budget_ms / 1000)


def _lots(lots: list[LotVerdict]) -> Iterator[Metric]:
    verdicts = {(each.lot, each.verdict): 1 for each in lots}
    yield _gauge("lot_verdict", "1 for the verdict of each of the newest lots.", verdicts, "lot", "verdict")
    yield _gauge("lot_items", "Items in each of the newest lots.", {each.lot: each.items for each in lots}, "lot")
    for name, meaning, estimates in (
        ("accepted_defect", "Defects in the accepted product", {each.lot: each.accepted_defects for each in lots}),
        ("good_lost", "Good product lost", {each.lot: each.good_lost for each in lots}),
    ):
        ratios = {
            (lot, figure): getattr(found, figure) / 100
            for lot, found in estimates.items()
            for figure in ("estimate", "low", "high")
            if found
        }
        yield _gauge(
            f"lot_{name}_ratio", f"{meaning}, in a checked lot, with its 95% interval.", ratios, "lot", "figure"
        )


def _gauge(name: str, meaning: str, values: Any, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"sorter_{name}", meaning, labels=labels), values)


def _counter(name: str, meaning: str, values: Any, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"sorter_{name}", meaning, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Any) -> Metric:
    """`values` is a number, or numbers by their label or labels."""
    for key, value in (values if isinstance(values, Mapping) else {(): values}).items():
        labels = key if isinstance(key, tuple) else (key,)
        family.add_metric([label.encode(errors="replace").decode() for label in labels], float(value))
    return family
