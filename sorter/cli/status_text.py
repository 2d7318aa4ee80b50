"""The daemon's status in words, for a terminal."""

import time
from collections.abc import Iterator

from sorter.runtime.status import Status


def state_lines(status: Status) -> Iterator[str]:
    state = "stopping" if status.stopping else status.state
    yield f"{status.line}: {state}" + (", DRY: nothing is ejected" if status.dry else "")
    for kind, notices in (("ALARM", status.alarms), ("warning", status.warnings)):
        for notice in notices:
            yield f"{kind} {notice.code} at {_clock(notice.time)}: {notice.cause} {notice.remedy}"
            if period := notice.parameters.get("unsorted"):
                yield f"  Product went by unsorted from {_clock(period[0])} to {_clock(period[1] + 1)}."


def status_lines(status: Status) -> Iterator[str]:
    yield from state_lines(status)
    camera, board, p99_ms = status.camera, status.board, status.latency_ms["p99"]
    weight = "" if status.kg_per_h is None else f", an estimated {status.kg_per_h:g} kg/h"
    outputs = [name for name in ("armed", "feeder", "light", "divert") if getattr(board, name)]
    counted = {"grades": status.grades, "outcomes": status.outcomes, "reasons": status.reasons}
    damaged = f", {camera.damaged_frames} damaged frames dropped" if camera.damaged_frames else ""
    rows = {
        "product": status.product.name,
        "lot": status.lot or "none",
        "items": f"{status.items}, now {status.items_per_s:g} a second{weight}",
        **{
            heading: ", ".join(f"{name} {count}" for name, count in counts.items())
            for heading, counts in counted.items()
            if status.items
        },
        "latency": f"p99 {p99_ms:.1f} ms, of {status.budget_ms:g} ms allowed" if p99_ms else "",
        "frames": f"{status.frames}, dropped {status.dropped_frames}, items unseen {status.unseen_items}",
        "camera": f"{camera.identity}, {camera.rate_per_s:g} a second{damaged}"
        if camera.connected
        else "not connected",
        "board": ", ".join(outputs) if board.connected else "not connected",
    }
    yield from (f"  {heading:9}{text}" for heading, text in rows.items() if text)


def _clock(epoch_s: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(epoch_s))
