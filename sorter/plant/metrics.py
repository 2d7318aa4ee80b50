"""The daemon's status as Prometheus metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sorter.errors import SorterError
from sorter.plant.gateway import STATES, Gateway, state_of
from sorter.runtime.status import Status

_PERCENTILES = {"p50": "50", "p95": "95", "p99": "99", "p99.9": "99.9"}


async def exposition(gateway: Gateway) -> bytes:
    try:
        status = await gateway.status()
    except SorterError:
        status = None
    return generate_latest(_Snapshot(status, gateway.problems))


@dataclass(eq=False)
class _Snapshot(Collector):
    status: Status | None
    problems: Mapping[str, str | None]

    def collect(self) -> Iterator[Metric]:
        yield _gauge("up", "Whether the daemon answers.", self.status is not None)
        working = {name: problem is None for name, problem in self.problems.items()}
        yield _gauge("signal_up", "Whether the page, Modbus or MQTT is working.", working, "signal")
        if self.status:
            yield from _states(self.status)
            yield from _counts(self.status)
            yield from _rates(self.status)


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


def _counts(status: Status) -> Iterator[Metric]:
    grades = {grade.name: 0 for grade in status.product.grades} | status.grades
    shots = {(bank, str(n)): count for bank, row in status.shots_by_nozzle.items() for n, count in enumerate(row)}
    yield _counter("items", "Items by outcome.", status.outcomes, "outcome")
    yield _counter("grade_items", "Items by grade.", grades, "grade")
    yield _counter("reason_items", "Items by the reason for their outcome.", status.reasons, "reason")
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
