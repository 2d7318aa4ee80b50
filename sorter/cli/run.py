"""`sorter run`, and the commands that drive it."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.runtime.status import Status

commands = typer.Typer()

_STOP_ANSWER_S = 1.5
_NOT_STOPPED = (
    "The daemon has not confirmed the Stop, so the line may be running. Use the emergency stop. Still waiting."
)

Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The daemon's folder: $SORTER_DATA, or else ~/.local/state/sorter."),
]
Dry = Annotated[bool, typer.Option("--dry", help="Feed, grade and record, but fire nothing.")]


@commands.command()
def run(
    line: Annotated[str, typer.Option(metavar="FILE", help="The line file; `virtual` needs no hardware.")],
    product: Annotated[str, typer.Option(metavar="NAME|FILE", help="A shipped product or a product file.")],
    start: Annotated[bool, typer.Option("--start", help="Start the feeder too, unless an alarm is latched.")] = False,
    dry: Annotated[bool, typer.Option("--dry", help="Start as `sorter start --dry` does.")] = False,
    data: Data = None,
) -> None:
    """Run the line until Ctrl-C or SIGTERM. It waits, stopped, for `sorter start`."""
    from sorter.config.records import data_folder
    from sorter.daemon.main import run_daemon
    from sorter.runtime.machine import load_machine
    from sorter.simulation.stand_ins import SimulatedDevices

    run_daemon(
        load_machine(line), product, data_folder(data).absolute(), SimulatedDevices(), start=start or dry, dry=dry
    )
    # All is closed, but a thread may still be inside a camera's driver, which aborts an interpreter that shuts down.
    os._exit(0)


@commands.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Everything, as JSON.")] = False, data: Data = None
) -> None:
    """Show the running daemon's state, alarms and counts."""
    from sorter.cli.status_text import status_lines

    found = _status(data)
    print(json.dumps(found.model_dump(), indent=2, ensure_ascii=False) if as_json else "\n".join(status_lines(found)))


@commands.command()
def start(dry: Dry = False, data: Data = None) -> None:
    """Check the line, arm the board and start the feeder."""
    _show_state(_tell(data, "start", dry=dry))


@commands.command()
def stop(data: Data = None) -> None:
    """Stop the feeder, sort what is still in flight, and disarm."""
    from sorter.runtime.control import Control, NoAnswer, find_socket

    try:
        found = Control(find_socket(data), _STOP_ANSWER_S).status("stop", by=operator(), wait=False)
    except NoAnswer:
        print(_NOT_STOPPED, file=sys.stderr, flush=True)
        found = None
    if found is None or found.stopping:
        found = _tell(data, "stop")
    _show_state(found)


@commands.command()
def reset(data: Data = None) -> None:
    """Clear the alarm. The line stays stopped."""
    _show_state(_tell(data, "reset"))


@commands.command()
def product(
    name: Annotated[str | None, typer.Argument(metavar="[NAME|FILE]", help="Without one, they are listed.")] = None,
    data: Data = None,
) -> None:
    """Change the running daemon's product, or read its file again."""
    if name is None:
        current = _status(data).product.name
        print("\n".join(f"{'*' if each == current else ' '} {each}" for each in _ask(data, "products")))
        for unusable in _ask(data, "unusable_products"):
            typer.echo(f"{unusable['name']} cannot be used. {unusable['problem']}", err=True)
        return
    path = Path(name).expanduser()
    chosen = {"file": str(path.resolve())} if path.is_file() or "/" in name else {"name": name}
    print(f"The product is {_tell(data, 'product', **chosen).product.name}.")


@commands.command()
def sensitivity(
    grade: Annotated[str | None, typer.Argument(help="A defect's grade. Without one, they are listed.")] = None,
    value: Annotated[float | None, typer.Argument(help="0.01 to 100. Above 1 removes more, at more loss.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Only say what it would do to the last items.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Undo the last change of tuning or product.")] = False,
    data: Data = None,
) -> None:
    """Show or change how readily each defect is ejected."""
    if (grade is None) != (value is None) or (undo and grade) or (preview and not grade):
        raise SorterError("Give a grade and a value, as in `sorter sensitivity mouldy 2`, or only --undo.")
    if preview:
        _print_effect(_ask(data, "preview", grade=grade, value=value))
        return
    if grade:
        found = _tell(data, "sensitivity", grade=grade, value=value)
    else:
        found = _tell(data, "undo") if undo else _status(data)
    listed = [f"{each.name} {each.sensitivity:g}" for each in found.product.grades if each.adjustable]
    print(f"{found.product.name}: {', '.join(listed) or 'no sensitivity to set'}")


@commands.command()
def limit(
    name: Annotated[str | None, typer.Argument(help="Such as spots or too-dark. Without one, they are listed.")] = None,
    value: Annotated[str | None, typer.Argument(help="A number, or off.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Only say what it would do to the last items.")] = False,
    data: Data = None,
) -> None:
    """Show or change the limits on lightness, colour and spots."""
    if (name is None) != (value is None) or (preview and not name):
        raise SorterError("Give a limit and a value, as in `sorter limit spots 4` or `sorter limit spots off`.")
    asked = {"name": name, "value": None if value and value.casefold() == "off" else value}
    if preview:
        _print_effect(_ask(data, "preview_limit", **asked))
        return
    product = (_tell(data, "limit", **asked) if name else _status(data)).product
    listed = [f"{each.name} {'off' if each.value is None else format(each.value, 'g')}" for each in product.limits]
    print(f"{product.name}: {', '.join(listed)}")


def _print_effect(effect: dict[str, Any]) -> None:
    print(
        f"Of the last {effect['items']} items, {effect['changed']} would change grade, and "
        f"{effect['ejected_after']} would be ejected in place of {effect['ejected_before']}."
    )


@commands.command()
def lot(
    name: Annotated[str | None, typer.Argument(help="Start this lot, ending the open one.")] = None,
    end: Annotated[bool, typer.Option("--end", help="End the open lot. With a name, only if it is that one.")] = False,
    continues: Annotated[bool, typer.Option("--continue", help="Add to the earlier lot of this name.")] = False,
    data: Data = None,
) -> None:
    """Show, start or end the running daemon's lot."""
    if continues and (end or name is None):
        raise SorterError("--continue takes the name of an earlier lot, and no --end.")
    if end:
        found = _tell(data, "lot_end", name=name)
    elif name is not None:
        found = _tell(data, "lot_start", name=name, continues=continues)
    else:
        found = _status(data)
    print(f"The open lot is {found.lot}." if found.lot else "No lot is open.")


def _ask(data: Path | None, command: str, **arguments: Any) -> Any:
    from sorter.runtime.control import Control, find_socket

    return Control(find_socket(data)).ask(command, **arguments)


def _tell(data: Path | None, command: str, **arguments: Any) -> "Status":
    return _status(data, command, by=operator(), **arguments)


def _status(data: Path | None, command: str = "status", **arguments: Any) -> "Status":
    from sorter.runtime.control import Control, find_socket

    return Control(find_socket(data)).status(command, **arguments)


def operator() -> str:
    return os.environ.get("SUDO_USER") or os.environ.get("USER") or f"uid {os.getuid()}"


def _show_state(found: "Status") -> None:
    from sorter.cli.status_text import state_lines

    print("\n".join(state_lines(found)))
