"""`sorter demo --web`: the real daemon on the virtual line, in a folder that is thrown away."""

import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from sorter import shipped
from sorter.config.web import LOOPBACK, Web
from sorter.daemon.main import run_daemon
from sorter.errors import SorterError
from sorter.runtime.machine import load_machine
from sorter.simulation.stand_ins import SimulatedDevices

_PRODUCT = "peanut-pods"
_GRAMS_PER_MM2 = 0.0045  # nominal: a pod of 400 mm² weighs 1.8 g
_MIX = {"first": 0.6, "second": 0.17, "third": 0.1, "fourth": 0.05, "fifth": 0.08}


def run_demo(port: int | None, seed: int) -> None:
    web = Web(port=_free_port(port))
    line = yaml.safe_load((shipped.LINES / "virtual.yaml").read_bytes()) | {"web": {"port": web.port}}
    line["camera"]["simulation"] |= {"mix": _MIX, "lap_s": 5, "seed": 900 + seed}
    product = yaml.safe_load((shipped.PRODUCTS / f"{_PRODUCT}.yaml").read_bytes()) | {"grams_per_mm2": _GRAMS_PER_MM2}
    with TemporaryDirectory(prefix="sorter-demo-") as name:
        line_file, product_file = Path(name, "line.yaml"), Path(name, f"{_PRODUCT}.yaml")
        line_file.write_text(yaml.safe_dump(line))
        product_file.write_text(yaml.safe_dump(product))
        print(f"Open {web.url} to see simulated pods being sorted. Ctrl-C ends it, and nothing is kept.", flush=True)
        run_daemon(load_machine(line_file), str(product_file), Path(name, "data"), SimulatedDevices(), start=True)


def _free_port(chosen: int | None) -> int:
    for port in (chosen,) if chosen else (Web().port, 0):
        try:
            with socket.create_server((LOOPBACK, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            problem = error.strerror
    raise SorterError(f"The page cannot use port {chosen}: {problem}. Give another with --port.")
