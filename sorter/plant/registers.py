"""The Modbus register map, as docs/plant.md gives it. PLC programs rely on it: only ever add to it."""

import struct
import time
from collections.abc import Sequence

from sorter.plant.gateway import STATES, state_of
from sorter.runtime.status import Status

VERSION = 1
COMMAND, PRODUCT, SIZE = 200, 201, 202
_COUNTS, _GRADES, _MOST_GRADES, _NAMES, _NAME_BYTES = 16, 40, 40, 120, 80
_UNLISTED = 63

# Alarms and warnings, numbered from 1.
CODES = (
    *("heartbeat", "emergency-stop", "door", "air", "watchdog", "link-lost", "board-reset", "camera-lost"),
    *("camera-stalled", "camera-frozen", "light-failed", "nothing-seen", "board-missing", "pipeline-hung"),
    *("pipeline-failed", "too-late", "too-many-escaped", "interrupted", "model-check", "frame-rate", "calibration"),
    *("background", "no-light", "timing", "cannot-arm", "dry-run", "model-untried", "model-simulated"),
    *("camera-simulated", "not-calibrated", "light-drift", "dirt", "belt-speed", "busy-nozzle", "reject-jump"),
    *("no-product", "still-feeding", "records", "recording", "web-down", "belt-stopped"),
    *("camera-needed", "ejectors-unmeasured", "records-moved", "model-unscored"),
    *("camera-moved", "blurred", "light-colour"),
    *("wrong-speed", "encoder-silent", "frames-lost", "encoder-needed", "not-to-grade", "belt-hides-black"),
    *("sides-unpaired", "model-too-slow"),
)


def registers_of(status: Status, products: Sequence[str], command: int, writable: bool) -> list[int]:
    board, product, outcomes = status.board, status.product, status.outcomes
    flags = (status.camera.connected, board.connected, board.armed, board.feeder, board.divert)
    grades = [status.grades.get(grade.name, 0) for grade in product.grades[:_MOST_GRADES]]
    p99_ms = status.recent_latency_ms["p99"] or 0
    blocks = {
        0: [
            VERSION,
            int(time.monotonic()) % 2**16,
            STATES.index(state_of(status)) + 1,
            _number(status.alarms[0].code) if status.alarms else 0,
            sum(flag << bit for bit, flag in enumerate((*flags, writable))),
            product_number(status, products),
            len(grades),
            len(status.warnings),
            *_words(struct.pack(">Q", sum({1 << _number(warning.code) for warning in status.warnings}))),
            *(
                min(round(figure), 2**16 - 1)
                for figure in (status.items_per_s, status.kg_per_h or 0, 10 * p99_ms, 10 * status.budget_ms)
            ),
        ],
        _COUNTS: _wide(
            status.items,
            *(outcomes[name] for name in ("passed", "ejected", "escaped")),
            status.unseen_items,
            status.frames,
            status.dropped_frames,
            sum(map(sum, status.shots_by_nozzle.values())),
            int(status.started),
        ),
        _GRADES: _wide(*grades),
        _NAMES: _text(product.name) + _text(status.lot or ""),
        COMMAND: [command, product_number(status, products)],
    }
    registers = [0] * SIZE
    for address, words in blocks.items():
        registers[address : address + len(words)] = words
    return registers


def product_number(status: Status, products: Sequence[str]) -> int:
    name = status.product.name.casefold()
    return next((number for number, listed in enumerate(products, 1) if listed.casefold() == name), 0)


def _number(code: str) -> int:
    return CODES.index(code) + 1 if code in CODES else _UNLISTED


def _wide(*counts: int) -> list[int]:
    return [word for count in counts for word in divmod(count % 2**32, 2**16)]


def _text(name: str) -> list[int]:
    whole_letters = name.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
    return _words(whole_letters.encode().ljust(_NAME_BYTES, b"\0"))


def _words(content: bytes) -> list[int]:
    return list(struct.unpack(f">{len(content) // 2}H", content))
