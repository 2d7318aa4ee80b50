"""`sorter teach`."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.teaching.collecting.lesson import Lesson

commands = typer.Typer()

_ENOUGH_A_GRADE = 50


@commands.command()
def teach(
    grade: Annotated[str, typer.Argument(metavar="GRADE", help="What all of these items are, such as `sound`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The teaching set. It is started, or added to.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SOURCE]...", help="Tray photos or, with --line, recordings. None: run the machine."),
    ] = None,
    line: Annotated[str | None, typer.Option(metavar="FILE", help="The line file.")] = None,
    mm_per_px: Annotated[float | None, typer.Option(metavar="X", help="The photos' scale.")] = None,
    opposite: Annotated[
        Path | None, typer.Option(metavar="RECORDING", help="The opposite camera's, unless the first holds it.")
    ] = None,
    both_sides: Annotated[
        bool, typer.Option("--both-sides", help="With two cameras: every side is of this grade, as sound ones are.")
    ] = False,
    count: Annotated[int, typer.Option(min=1, help="Stop after this many items.")] = 5000,
    idle_s: Annotated[float, typer.Option(min=0.1, help="Stop the machine when no item has come for so long.")] = 5,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The daemon's folder, whose open lot notes the unsorted time.")
    ] = None,
) -> None:
    """Collect pictures of one hand-sorted grade.

    They come from the machine, recordings or tray photos.
    """
    from sorter.progress import counting
    from sorter.teaching.collecting.lesson import Lesson

    with counting(f"Collecting {grade}") as progress:
        lesson = Lesson(out, grade.strip(), count, progress)
        try:
            with suppress(KeyboardInterrupt):  # the usual way to end a run
                _collect(lesson, sources or [], line, mm_per_px, idle_s, data, opposite, both_sides)
        finally:
            _show(lesson)
    if not lesson.kept and not lesson.problems:
        raise SorterError("No item was seen whole and alone. Check the feeder, the light and the background.")
    if lesson.problems:
        raise typer.Exit(1)


def _collect(
    lesson: "Lesson",
    sources: list[Path],
    line: str | None,
    mm_per_px: float | None,
    idle_s: float,
    data: Path | None,
    opposite: Path | None,
    both_sides: bool,
) -> None:
    from sorter.capture.pictures import PICTURE_SUFFIXES
    from sorter.photos.gathering import gather_photos
    from sorter.runtime.machine import load_machine

    if missing := [path for path in sources if not path.exists()]:
        raise SorterError(f"There is no {missing[0]}. Check the path.")
    photos = [path for path in sources if path.suffix.lower() in PICTURE_SUFFIXES]
    if opposite and (line is None or len(sources) != 1):
        raise SorterError("--opposite goes with --line and one recording.")
    if line is None:
        if not sources:
            raise SorterError("Give tray photos, or --line FILE to run the grade through the machine.")
        for path in sources:
            if (path.is_file() and path not in photos) or any(path.glob("frames*")):
                raise SorterError(f"{path} is not a photo or a folder of photos. For a recording, add --line FILE.")
        lesson.from_photos(gather_photos(sources), mm_per_px)
        return
    if photos or mm_per_px is not None:
        raise SorterError("--line is for recordings and the machine, and --mm-per-px is for photos. Leave one out.")
    machine, grade = load_machine(line), lesson.grade
    if machine.line.opposite_camera and not both_sides:
        lesson.grade = None  # a bad item may have a clean side
    for path in sources:
        if not lesson.full:
            lesson.from_recording(path, machine, opposite)
    if not sources:
        from sorter.config.records import find_data_folder
        from sorter.simulation.stand_ins import SimulatedDevices
        from sorter.teaching.collecting.live import teach_live

        notice = f"Feed {grade} only. The valves are off, so all of it goes to rework. Ctrl-C stops."
        teach_live(
            lesson, machine, SimulatedDevices(), find_data_folder(data), idle_s, lambda: print(notice, file=sys.stderr)
        )


def _show(lesson: "Lesson") -> None:
    from sorter.teaching.sets.class_folders import list_class_folders

    for problem in lesson.problems:
        print(f"sorter: {problem}", file=sys.stderr)
    left_out = ", ".join(f"{count:,} {cause}" for cause, count in lesson.left_out.most_common())
    if lesson.kept or left_out:
        limit = ", which is all that --count allows" if lesson.full else ""
        print(
            f"Kept {lesson.kept:,} of {lesson.grade or 'either side'}{limit}."
            + (f" Left out: {left_out}." if left_out else "")
        )
    folder = shlex.quote(typer.format_filename(lesson.folder))
    if lesson.kept and lesson.grade is None:
        print(f"An item's two sides may differ. Give each its own label with `sorter label {folder}`.")
    elif lesson.kept:
        print(f"{folder} now holds:")
        for name, paths in list_class_folders(lesson.folder).pictures.items():
            advice = f"  (few: {_ENOUGH_A_GRADE} or more is best)" if len(paths) < _ENOUGH_A_GRADE else ""
            print(f"{len(paths):8,}  {name}{advice}")
        print(f"Teach the next grade, or run `sorter train {folder} --out MODEL.onnx`.")
