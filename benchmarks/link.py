"""The figures of firmware_protocol/README.md. Run from the checkout: `python -m benchmarks.link --help`."""

import csv
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import typer

from sorter.config.line import load_line
from sorter.ejection.driver import BoardLink
from sorter.items import ShotResult
from sorter.simulation.board.virtual import VirtualBoard
from tests.firmware import boards
from tests.firmware.bridge import Bridge, connection_waits_s
from tests.firmware.fuzz import fuzz_board, fuzz_host
from tests.firmware.hosts import DrivenBoard, RawHost, edge_errors_s, make_line, random_shots, valve_pulses

app = typer.Typer(add_completion=False)

RUN_TOGETHER_S = 0.001  # pulses nearer than this may merge when the clock fit moves between them


def start(name: str = "mega2560") -> boards.Board:
    return boards.start(name, boards.build(boards.FIRMWARE / "build" / "500000"))


def show(**figures: object) -> None:
    print(json.dumps(figures, default=lambda number: number.tolist()))


def spread_us(seconds: np.ndarray) -> dict[str, float]:
    return dict(zip(("p50", "p99", "max"), np.percentile(seconds * 1e6, (50, 99, 100)).round(), strict=True))


def tally(results: np.ndarray) -> dict[str, int]:
    return {result.label: (results == result).sum() for result in ShotResult}


@app.command()
def edges(seconds: float = 30, shots_per_s: int = 1000, chip: str = "mega2560") -> None:
    """A simulated chip's pins against the ticks asked for."""
    with start(chip) as board:
        host = RawHost(board)
        shots = host.feed(np.random.default_rng(0), seconds, shots_per_s)
        errors_s = edge_errors_s(valve_pulses(shots), board.pulses, gap_s=200e-6)
        masked_us = board.masked_cycles / 16
        show(shots=len(shots), counters=host.poll()[1], error_us=spread_us(errors_s), interrupts_off_us=masked_us)


@app.command()
def capacity(chip: str, shots_per_s: int, seconds: float = 30) -> None:
    """Whether a chip keeps up with the driver at a rate, which may be beyond the one that it reports."""
    with start(chip) as board:
        reported = RawHost(board).identity.shots_per_s
        line = make_line(board.channels, shots_per_s=min(shots_per_s, reported), max_duty=1)
        driven = DrivenBoard(board, line, reply_delay_s=0.016).start()
        driven.run(seconds, shots_per_s)
        show(reported=reported, **tally(driven.finish()[1]), stack_room_bytes=board.stack_room_bytes)


@app.command()
def connect(arduino: str) -> None:
    """How long the driver takes to connect behind the bootloader of `mega`, `uno` or `nano-old`, in real time."""
    with start(arduino) as board:
        waits_s = connection_waits_s(board, hardware_watchdog=arduino != "nano-old")
    show(**{after: round(wait_s, 1) for after, wait_s in waits_s.items()})


@app.command()
def clock(seconds: float = 30, error: float = 0.005, drift_per_s: float = 20e-6) -> None:
    """Its pins against the host's times, with a poor resonator and replies held for 0-16 ms, in simulated time."""
    drive(seconds, clock_error=error, drift_per_s=drift_per_s, reply_delay_s=0.016)


@app.command()
def noise(seconds: float = 30, chance: float = 0.001) -> None:
    """Its pins against the shots reported as fired, with bytes dropped, flipped and inserted both ways."""
    drive(seconds, noise=chance)


def drive(seconds: float, **cable: float) -> None:
    with start() as board:
        driven = DrivenBoard(board, **cable).start()
        driven.run(seconds, shots_per_s=1000)
        shots, results = driven.finish()
    errors_s = edge_errors_s(valve_pulses(shots[results == ShotResult.FIRED]), driven.host_pulses(), RUN_TOGETHER_S)
    show(**tally(results), error_us=spread_us(errors_s), counters=driven.session.status.counters)


@app.command()
def fuzz(parser: str, frames: int = 1_000_000) -> None:
    """Random and mutated frames into `driver`, or into the board `virtual` or `host` (the C core, with sanitizers)."""
    if parser == "driver":
        show(frames=frames, fired_refused_unconfirmed=fuzz_host(frames))
        return
    with start(parser) as board:
        show(frames=frames, counters_modulo_65536=fuzz_board(board, frames))


@app.command()
def kill(times: int = 10) -> None:
    """From SIGKILL of the host in mid-pulse until the simulated Mega's valves are closed and its feeder is off."""
    waits_s = []
    with start() as board, Bridge(board) as bridge:
        for _ in range(times):
            killed_s = bridge.kill_host_in_mid_pulse(after_s=random.uniform(0.02, 0.1))
            while board.open_valves or board.outputs[-1][1]:
                bridge.pump()
            waits_s.append(bridge.host_s(max(board.pulses[-1][2], board.outputs[-1][0])) - killed_s)
    show(kills=times, least_ms=round(min(waits_s) * 1000, 1), most_ms=round(max(waits_s) * 1000, 1))


def feed(port: str, seconds: float, shots_per_s: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Through BoardLink in real time. Returns the shots, their results and how long each `send` took."""
    draw, count, batches, sends_s = np.random.default_rng(0), shots_per_s // 100, [], []
    with BoardLink(make_line(shots_per_s=shots_per_s), port) as link:
        link.arm()
        start_s = time.monotonic()
        for index in range(round(seconds * 100)):
            time.sleep(max(start_s + index / 100 - time.monotonic(), 0))
            batches.append(random_shots(draw, index * count, count, time.monotonic() + 0.06))
            link.heartbeat()
            before_s = time.monotonic()
            link.send(batches[-1])
            sends_s.append(time.monotonic() - before_s)
        link.drain()
    return np.concatenate(batches), np.sort(link.results(), order="item_id")["result"], np.array(sends_s)


@app.command()
def live(seconds: float = 10, error: float = 0.005) -> None:
    """As `clock`, but through pyserial and a pty in real time."""
    with start() as board, Bridge(board, error, reply_delay_s=0.016) as bridge, ThreadPoolExecutor() as pool:
        feeding = pool.submit(feed, bridge.port, seconds, 1000)
        while not feeding.done():
            bridge.pump()
    shots, results, _ = feeding.result()
    show(**tally(results), error_us=spread_us(edge_errors_s(valve_pulses(shots), bridge.host_pulses(), RUN_TOGETHER_S)))


@app.command()
def cost(seconds: float = 5, shots_per_s: int = 3000) -> None:
    """What the driver costs the host, against the virtual board. The share of a core includes making the shots."""
    with VirtualBoard() as board:
        before_s = time.process_time()
        _, results, sends_s = feed(board.port, seconds, shots_per_s)
        share = (time.process_time() - before_s) / seconds
    show(**tally(results), send_us=spread_us(sends_s), share_of_a_core=round(share, 3))


@app.command()
def serve(arduino: str = "mega") -> None:
    """Puts a simulated Arduino on a pty until Ctrl-C, and prints its pulses as channel, open_s, close_s."""
    with start(arduino) as board, Bridge(board) as bridge:
        print(bridge.port, flush=True)
        while True:
            bridge.pump()
            for pulse in bridge.host_pulses():
                print(*pulse, sep=",", flush=True)
            board.pulses.clear()


@app.command()
def replay(recording: Path, line: str, product: str, out: Path) -> None:
    """`sorter replay` into the simulated Mega, and its pins against shots.csv."""
    with start() as board, Bridge(board) as bridge:
        options = ("--line", line, "--product", product, "--out", str(out), "--port", bridge.port)
        with subprocess.Popen([sys.executable, "-m", "sorter", "replay", str(recording), *options]) as replaying:
            while replaying.poll() is None:
                bridge.pump()
    if replaying.returncode:
        raise typer.Exit(replaying.returncode)
    machine = load_line(line)
    first_channel = dict(zip((bank.name for bank in machine.ejectors), machine.first_channels, strict=True))
    with (out / "shots.csv").open() as file:
        rows = list(csv.DictReader(file))
    asked = [(first_channel[r["bank"]] + int(r["nozzle"]), float(r["open_s"]), float(r["close_s"])) for r in rows]
    offset_s = json.loads((out / "summary.json").read_text())["monotonic_offset_s"]
    seen = [(channel, open_s - offset_s, close_s - offset_s) for channel, open_s, close_s in bridge.host_pulses()]
    errors_s = edge_errors_s(asked, seen, RUN_TOGETHER_S)
    show(rows=len(asked), pulses=len(seen), error_us=spread_us(errors_s))


if __name__ == "__main__":
    app()
