"""`sorter doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.calibration.doctor import Doctor
    from sorter.calibration.finding import Check
    from sorter.config.line import Line

commands = typer.Typer()


@commands.command()
def doctor(
    line: Annotated[str, typer.Option(metavar="FILE", help="The line file.")] = "line.yaml",
    product: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="Today's product.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Check the whole line at the start of a shift.

    It tries the camera, light, link, model and timing, and fires nothing.
    """
    import json

    from rich.console import Console

    from sorter.calibration.doctor import Doctor
    from sorter.calibration.finding import Check
    from sorter.calibration.live_rig import LiveRig
    from sorter.calibration.session import find_line_file
    from sorter.calibration.terminal import Terminal
    from sorter.config.product import load_product
    from sorter.runtime.machine import load_machine
    from sorter.simulation.stand_ins import SimulatedDevices

    machine = load_machine(find_line_file(line))
    visit = Doctor(machine)
    visit.examine("model", lambda: visit.model(load_product(product) if product else None))
    with LiveRig(machine.path, SimulatedDevices()) as rig:
        try:
            rig.hold(machine.line)
        except SorterError as error:  # nor may the feed rate be tried, which would make a running line late
            visit.checks["devices"] = [Check("bad", f"{error} Camera, light, link and feed rate were not checked.")]
        else:
            visit.examine("link", lambda: visit.link(rig.link(machine.line).status))
            visit.examine("camera", lambda: visit.camera(rig))
            if machine.line.opposite_camera:
                visit.examine("opposite camera", lambda: visit.opposite_camera(rig))
    visit.examine("calibration", visit.calibration)
    visit.examine("timing", visit.timing)
    if visit.grader and "devices" not in visit.checks:
        visit.examine("feed rate", lambda: _feed_rate(visit, machine.line))

    if as_json:
        checks = {part: [each._asdict() for each in found] for part, found in visit.checks.items()}
        print(json.dumps({"good": visit.good, **visit.figures, "checks": checks}, indent=2))
    else:
        terminal = Terminal(Console())
        for part, found in visit.checks.items():
            terminal.tell(part.capitalize())
            terminal.list_checks(found)
        levels = {each.level for found in visit.checks.values() for each in found}
        verdict = (
            "Nothing is broken, but read the warnings before you sort." if "warning" in levels else "Ready to sort."
        )
        terminal.tell("\n" + (verdict if visit.good else "Not ready: put right what is marked BAD."))
    raise typer.Exit(not visit.good)


def _feed_rate(visit: "Doctor", line: "Line") -> list["Check"]:
    from sorter.calibration.finding import Check
    from sorter.simulation.capacity import highest_feed_rate

    assert visit.grader
    size_px = (visit.readings["width_px"], visit.readings["height_px"]) if "height_px" in visit.readings else None
    if rate := visit.figures.get("rate"):
        line = line.at_frame_rate(rate)
    found = highest_feed_rate(line, visit.grader, size_px)
    visit.figures |= {"max_items_per_s": found.items_per_s, "limited_by": "belt" if found.belt_is_full else "pc"}
    cost = f"(simulated: {found.load:.0%} busy, 99% graded within {found.latency_p99_ms:.1f} ms)"
    if not found.items_per_s:
        return [Check("bad", f"This PC cannot keep up {cost}. Close other programs, or use a smaller picture.")]
    limit = ", which is all that the belt carries without items touching" if found.belt_is_full else ""
    return [Check("good", f"This PC holds {found.items_per_s} items a second{limit} {cost}.")]
