"""`sorter demo`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def demo(
    seconds: Annotated[float, typer.Option(help="How long pods are fed, from 1 to 600.")] = 8,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the video and tables go.")] = Path("sorter-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Picks the pods.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    web: Annotated[bool, typer.Option("--web", help="Serve the operator's page instead, until Ctrl-C.")] = False,
    port: Annotated[int | None, typer.Option(min=1, max=65_535, help="The page's port; 8040 if that is free.")] = None,
) -> None:
    """Sort simulated pods into five bins, with no hardware."""
    if web or port:
        from sorter.cli.web_demo import run_demo

        run_demo(port, seed)
        return

    from rich.console import Console
    from rich.live import Live

    from sorter.simulation.demo import Demo
    from sorter.simulation.demo_view import DemoDisplay, closing_notes
    from sorter.simulation.score_view import show_score

    if not 1 <= seconds <= 600:
        raise SorterError(f"--seconds is {seconds:g}. Give 1 to 600.")
    out.mkdir(parents=True, exist_ok=True)
    console = Console(stderr=as_json, markup=False, highlight=False)
    with console.status("Rendering pods"):
        run = Demo(seconds, seed)
    console.print(f"Sorting simulated pods for {seconds:g} s, by serial link to a virtual board.")
    if console.is_interactive:
        view = DemoDisplay(run)
        with Live(view, console=console, refresh_per_second=10, transient=True):
            score = run.sort(view.update)
    else:
        score = run.sort()

    if not as_json:
        console.print("", show_score(score), "", *closing_notes(run.summary), sep="\n")
    with console.status("Writing the video"):
        run.write(out)
    console.print(f"Watch {out / 'annotated.mp4'}; every pod is in {out / 'items.csv'}.", soft_wrap=True)
    if as_json:
        print(json.dumps(run.summary))
