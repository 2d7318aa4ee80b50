"""`sorter record` and `sorter cameras`."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.run import Data, operator
from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def record(
    seconds: Annotated[float, typer.Option(min=0.01, max=3600)] = 10,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder, from which nothing is pruned.")] = None,
    line: Annotated[
        str | None, typer.Option(metavar="FILE", help="With no daemon: record this line's camera, into --out.")
    ] = None,
    data: Data = None,
) -> None:
    """Record what the daemon sees and decides, for replay."""
    import shutil

    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SorterError(f"{out} is not an empty folder. Name a new one.")
    if line:
        from sorter.recording.filming import film
        from sorter.runtime.machine import load_machine
        from sorter.simulation.stand_ins import SimulatedDevices

        if out is None:
            raise SorterError("Without a daemon there is no folder for recordings. Give one with --out.")
        manifest = film(load_machine(line), out, seconds, SimulatedDevices())
        frames, cut_short = manifest.frames, manifest.cut_short
    else:
        from sorter.runtime.control import TIMEOUT_S, Control, find_socket

        if out:
            out.parent.mkdir(parents=True, exist_ok=True)  # a wrong path should fail before the wait
        made = Control(find_socket(data), seconds + TIMEOUT_S).ask("record", seconds=seconds, by=operator())
        frames, cut_short = made["frames"], made["cut_short"]
        out = shutil.copytree(made["path"], out, dirs_exist_ok=True) if out else Path(made["path"])
    print(f"{frames} frames are in {out}" + (f"\nIt is not complete. {cut_short}" if cut_short else ""))


@commands.command()
def cameras() -> None:
    """List the cameras, each with its `camera.source`."""
    from sorter.capture.cameras import list_cameras
    from sorter.capture.genicam import INSTALL_ADVICE

    found = [f"source: {camera.source}   # {camera.name}" for camera in list_cameras()]
    print("\n".join(found) or f"No camera was found. Check the cable. For a GenICam camera: {INSTALL_ADVICE}")
