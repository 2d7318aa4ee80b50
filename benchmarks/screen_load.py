"""Does watching the line slow it? The real daemon sorts rendered kernels under a crowd of clients.

    python -m benchmarks.screen_load [--seconds 60] [--browsers 5] [--poll-hz 100] [--normal-priority]
                                     [--training SET]

The last browser is frozen with SIGSTOP, and one more connection asks for pictures and never reads them.
"""

import argparse
import http.client
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import yaml
from playwright.sync_api import sync_playwright

from sorter import shipped
from sorter.runtime.control import SOCKET_NAME, Control
from tests.web.stations import fetch, free_port, listens, wait_for

MOST_P99_MS = 20
MOST_UNGRADED = 0.001
POLLED = ("/api/status", "/metrics", "/api/picture", "/health")


def launch(folder, port, options):
    line = yaml.safe_load((shipped.LINES / "reference.yaml").read_bytes())
    mix = {"sound": 0.9, "mouldy": 0.05, "skin-damaged": 0.05}
    simulation = {"items": "kernels", "items_per_s": options.items_per_s, "belt": "blue", "mix": mix, "lap_s": 1}
    line["camera"] |= {"source": "simulator", "simulation": simulation}
    line |= {"board": {"port": "virtual"}, "web": {"port": port}}
    line["supervision"] = {"real_time": not options.normal_priority}
    (folder / "line.yaml").write_text(yaml.safe_dump(line))
    files = ["--line", folder / "line.yaml", "--product", "peanut-kernels", "--data", folder]
    return subprocess.Popen([sys.executable, "-m", "sorter", "run", *files], start_new_session=True)


def open_browser(playwright, port):
    """Gives the page and the browser's processes."""
    others = set(psutil.Process().children(recursive=True))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(f"http://127.0.0.1:{port}/")
    page.wait_for_selector("#picture")
    processes = [each for each in set(psutil.Process().children(recursive=True)) - others if "chrom" in each.name()]
    return page, processes


def poll(port, rate_hz, ending, codes):
    started_s = time.monotonic()
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for path in cycle(POLLED):
            if ending.wait(started_s + len(codes) / rate_hz - time.monotonic()):
                return
            connection.request("GET", path)
            reply = connection.getresponse()
            reply.read()
            codes.append(reply.status)


def begin_training(teaching_set, folder, port):
    """As the Teach view does. Returns when the networks are at work."""

    def when(condition):
        while not condition(state := fetch(port, "/api/teach").json()):
            time.sleep(0.5)
        return state

    shutil.copytree(teaching_set, folder / "teaching" / "peanut-kernels")
    fetch(port, "/api/teach/train", {"turn": when(lambda state: not state["doing"])["turn"]})
    when(lambda state: state["doing"] == "training" and (state["share"] or 0) > 0.035)


def cpu_s(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def measure(options):
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(TemporaryDirectory())), free_port()
        daemon = stack.enter_context(launch(folder, port, options))
        stack.callback(daemon.kill)
        ask = Control(folder / SOCKET_NAME).ask
        wait_for(lambda: listens(port))
        playwright = stack.enter_context(sync_playwright())
        browsers = [open_browser(playwright, port) for _ in range(options.browsers)]
        ask("start")
        if options.training:
            begin_training(options.training, folder, port)

        ending, codes = threading.Event(), []
        stack.callback(ending.set)
        if options.poll_hz:
            threading.Thread(target=poll, args=(port, options.poll_hz, ending, codes)).start()
        if browsers:
            deaf = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            deaf.sendall(b"GET /api/picture HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
            for process in browsers[-1][1]:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    stack.callback(process.resume)
        own = psutil.Process(daemon.pid)
        web = next(each for each in own.children() if "sorter.web" in each.cmdline())
        groups = {"daemon": [own], "web": [web], "browsers": [each for _, some in browsers for each in some]}
        groups["teaching"] = web.children()
        first, used_s = ask("status"), {name: cpu_s(group) for name, group in groups.items()}
        time.sleep(options.seconds)
        cores = {name: round((cpu_s(group) - used_s[name]) / options.seconds, 2) for name, group in groups.items()}
        last, polls = ask("status"), codes.count(200)
        ending.set()
        return {
            "state": fetch(port, "/health").json()["state"],
            "items": last["items"],
            "items_per_s": last["items_per_s"],
            "latency_ms": last["latency_ms"],
            "ungraded": last["reasons"].get("no-time", 0) / max(last["items"], 1),
            "escaped": last["outcomes"]["escaped"],
            "dropped_frames": last["dropped_frames"] - first["dropped_frames"],
            "polls_per_s": round(polls / options.seconds, 1),
            "browsers_show": [page.inner_text("#state") for page, _ in browsers[:-1]],
            "cores": cores,
            "web_memory_mb": round(web.memory_info().rss / 1e6),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--items-per-s", type=float, default=1000)
    parser.add_argument("--browsers", type=int, default=5)
    parser.add_argument("--poll-hz", type=float, default=100)
    parser.add_argument("--normal-priority", action="store_true", help="as a user with no right to real-time priority")
    parser.add_argument("--training", type=Path, metavar="SET", help="train on this set of `sorter label` meanwhile")
    figures = measure(parser.parse_args())
    print(json.dumps(figures))
    kept_up = figures["state"] == "running" and not figures["dropped_frames"] and figures["ungraded"] <= MOST_UNGRADED
    return 0 if kept_up and figures["latency_ms"]["p99"] <= MOST_P99_MS else 1


if __name__ == "__main__":
    sys.exit(main())
