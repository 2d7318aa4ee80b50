"""`sorter calibrate`."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.calibration.terminal import Terminal

commands = typer.Typer()

_DEFAULT_LINE = "line.yaml"
_BOOKKEEPING = ("history", "diff", "rollback")
_INTERRUPTED = 130


@commands.command()
def calibrate(
    step: Annotated[
        str | None,
        typer.Argument(
            metavar="[STEP]",
            help="start, camera, scale, background, motion, colour, ejectors, weight or sensitivity; by default all, "
            "in that order. A second camera has opposite-camera, opposite-background, opposite-colour and opposite. "
            "Or: target (writes the PDF), history, diff, rollback.",
        ),
    ] = None,
    line: Annotated[
        str | None, typer.Option(metavar="FILE", help=f"The line file.  [default: {_DEFAULT_LINE}]")
    ] = None,
    product: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="For weight and sensitivity.")] = None,
    sources: Annotated[
        list[Path] | None,
        typer.Option("--from", "--photo", "--recording", help="A photo, recording or class folders, for the camera."),
    ] = None,
    opposite: Annotated[
        list[Path] | None, typer.Option(metavar="RECORDING", help="The opposite camera's, made with that of --from.")
    ] = None,
    coin_mm: Annotated[str | None, typer.Option(metavar="MM", help="Use a coin of this diameter.")] = None,
    answers: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Answer a question.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, and save what is good.")] = False,
    fire: Annotated[bool, typer.Option("--fire", help="The go-ahead for the valves.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Ask nothing, and print JSON. Saves only with --yes.")
    ] = False,
    simulate: Annotated[int | None, typer.Option(metavar="SEED", min=0, help="Practise on a hidden machine.")] = None,
    camera: Annotated[str | None, typer.Option(metavar="area|line", help="With --simulate; else by the seed.")] = None,
    cameras: Annotated[int, typer.Option(min=1, max=2, help="With --simulate: how many it has.")] = 1,
    to: Annotated[int | None, typer.Option(metavar="REVISION", min=0, help="For rollback and diff.")] = None,
    out: Annotated[Path, typer.Option(metavar="PDF", help="For target.")] = Path("target.pdf"),
) -> None:
    """Take a machine from unknown to hitting, step by step."""
    step = step and step.lower().replace("color", "colour")
    if step in _BOOKKEEPING:
        return _keep_books(step, line or _DEFAULT_LINE, to, as_json)
    if step == "target":
        from sorter.vision.target import target_pdf

        if out.suffix.lower() != ".pdf":
            raise SorterError(f"--out is {out}. Give the name of a file that ends in .pdf.")
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(target_pdf())
        return print(f"Wrote {out}. Print it at 100%, on matt paper, and glue it to flat card.")

    from rich.console import Console

    from sorter.calibration.steps import STEPS
    from sorter.calibration.terminal import Terminal

    if step and step not in STEPS:
        raise SorterError(f"There is no step `{step}`. Choose from: {', '.join([*STEPS, 'target', *_BOOKKEEPING])}.")
    given = _by_key([*(answers or []), *[f"coin_mm={coin_mm}"] * bool(coin_mm), *["go_ahead=fire"] * fire])
    if "coin_mm" in given:
        given.setdefault("reference", ["coin"])
    terminal, person = Terminal(Console(stderr=as_json, highlight=False)), not (yes or as_json)
    try:
        if simulate is None:
            if camera or cameras > 1:
                raise SorterError("--camera and --cameras are for --simulate. Real ones are in the line file.")
            if opposite and not sources:
                raise SorterError("--opposite goes with --from, which gives the first camera's recording.")
            report = _run(
                step, line, product, sources or [], opposite or [], given, terminal, person, save=yes or person
            )
        else:
            if sources or product or answers or coin_mm:
                raise SorterError("--simulate brings its own camera, product and answers. Leave those options out.")
            report = _practise(step, line, simulate, camera, cameras, None if as_json else terminal, person)
    except KeyboardInterrupt:
        kept = "The valves are off, and what was saved is kept." if simulate is None else "That was only practice."
        print(f"\nStopped. {kept}", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    if as_json:
        print(json.dumps(report, indent=2))
    raise typer.Exit(not report["good"])


def _by_key(pairs: list[str]) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise SorterError(f"`--set {pair}` has no value. Write it as KEY=VALUE.")
        given.setdefault(key.strip().lower().replace("-", "_"), []).append(value)
    return given


def _run(
    step: str | None,
    line: str | None,
    product: str | None,
    sources: list[Path],
    opposite: list[Path],
    given: dict[str, list[str]],
    terminal: "Terminal",
    person: bool,
    save: bool,
) -> dict[str, Any]:
    from sorter import shipped
    from sorter.calibration.live_rig import LiveRig
    from sorter.calibration.operator import Given
    from sorter.calibration.rig import Recorded
    from sorter.calibration.session import Session, find_line_file
    from sorter.calibration.steps import check_keys, run_steps, steps_of
    from sorter.config.product import load_product
    from sorter.simulation.stand_ins import SimulatedDevices

    check_keys(given)
    if sources and not step:
        raise SorterError("Say which step the photo or recording is for, as in `sorter calibrate scale --from FILE`.")
    line_file = Path(line or _DEFAULT_LINE).expanduser()
    if step not in (None, "start") and (line or not sources):
        line_file = find_line_file(line_file)
    elif not line_file.is_file() and (example := shipped.LINES / f"{line_file}.yaml").is_file():
        raise SorterError(f"`{line}` is a shipped example, which cannot keep a calibration. Copy {example} first.")
    with ExitStack() as stack:
        rig = Recorded(sources, opposite) if sources else stack.enter_context(LiveRig(line_file, SimulatedDevices()))
        operator = Given(given, terminal, person=person)
        session = Session(line_file, rig, operator, load_product(product) if product else None)
        if isinstance(rig, LiveRig) and session.has_line:
            rig.hold(session.line)
        for sentence in session.machine.overruled:
            terminal.tell(sentence)
        results = run_steps(session, [step] if step else steps_of(session.line), walk=not step, save_good=save)
    for misfit in (misfit for side in session.machine.sides for misfit in side.misfits()):
        terminal.tell(misfit.sentence)
    return (
        {"step": step, **results[step]}
        if step
        else {"good": all(r["good"] for r in results.values()), "steps": results}
    )


def _practise(
    step: str | None,
    line: str | None,
    seed: int,
    camera: str | None,
    cameras: int,
    terminal: "Terminal | None",
    person: bool,
) -> dict[str, Any]:
    import tempfile

    from sorter.simulation.practice.trial import compare, run_trial
    from sorter.simulation.practice.truth import HiddenTruth

    if camera and camera.lower() not in ("area", "line"):
        raise SorterError(f"There is no camera kind `{camera}`. Write `area` or `line`.")
    if line:
        raise SorterError("Practice makes its own line file, so that it cannot spoil a real one. Leave out --line.")
    with tempfile.TemporaryDirectory(prefix="sorter-practice-") as folder:
        if terminal:
            terminal.tell(
                "This machine is simulated, and is thrown away at the end. What you would see is in brackets."
            )
        truth = HiddenTruth.draw(seed, camera and camera.lower(), cameras)
        report = run_trial(truth, Path(folder) / "practice.yaml", terminal, person=person, step=step)
    if terminal:
        terminal.tell(compare(report))
    return report


def _keep_books(action: str, line: str, to: int | None, as_json: bool) -> None:
    from sorter import shipped
    from sorter.calibration.history import brief, changes, list_revisions
    from sorter.config.calibration import CalibrationStore

    store = CalibrationStore(shipped.find_file(line, shipped.LINES, ".yaml"))
    report: dict[str, Any]
    if action == "rollback":
        saved = store.roll_back(to)
        report = {"revision": saved.revision, "change": saved.change}
        lines = [f"Revision {saved.revision} is a {saved.change}. Restart the sorter to use it."]
    elif action == "history":
        report = {"revisions": list_revisions(store)}
        lines = [f"{each['revision']:4}  {each['saved_at']}  {each['change']}" for each in report["revisions"]]
    else:
        current = store.current()
        before = store.read([0, 0, *store.revisions()][-2] if to is None else to)
        report = {"from": before.revision, "to": current.revision, "changes": changes(before, current)}
        lines = [f"From revision {before.revision} to {current.revision}:"]
        lines += [f"  {key}: {brief(old)} -> {brief(new)}" for key, (old, new) in report["changes"].items()]
    print(json.dumps(report, indent=2) if as_json else "\n".join(lines) or "Nothing has been calibrated.")
