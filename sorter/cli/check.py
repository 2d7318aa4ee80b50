"""`sorter check`."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sorter.cli.report import Data, show_verdict
from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.records.report import LotReport

commands = typer.Typer()

_BY = "command line"


@commands.command()
def check(
    lot: Annotated[str | None, typer.Argument(help="The lot's name. Left out, the newest lot.")] = None,
    count: Annotated[
        int | None, typer.Option(min=1, max=50_000, metavar="N", help="How many pictures to check. Default: 600.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="List the pictures, in place of opening a page.")] = False,
    answers: Annotated[Path | None, typer.Option(metavar="FILE", help="Take answers from CSV: id,class.")] = None,
    bin_name: Annotated[
        str | None, typer.Option("--bin", metavar="OUTLET", help="Enter a sample from this bin, such as accept.")
    ] = None,
    grams: Annotated[str | None, typer.Option(metavar="GRADE=N,...", help="The bin sample, weighed.")] = None,
    counts: Annotated[str | None, typer.Option(metavar="GRADE=N,...", help="The bin sample, counted.")] = None,
    items: Annotated[int | None, typer.Option(min=1, help="How many items a weighed sample held.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the samples of that bin.")] = False,
    teach: Annotated[Path | None, typer.Option(metavar="SET", help="Add the answers to this teaching set.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="For the page. Default: a free one.")] = 0,
    data: Data = None,
) -> None:
    """Check a random sample of a lot by eye, so that its report has evidence."""
    from sorter.config.records import find_data_folder
    from sorter.records.checking.asking import USUAL_COUNT
    from sorter.records.figures import summary_json
    from sorter.records.report import lot_report

    folder = find_data_folder(data)
    report = lot_report(folder, lot)
    name = report.lot.name
    printed: dict[str, Any] = {}
    enters_bin = any((bin_name, grams, counts, items, remove))
    if answers:
        printed |= _take_answers(folder, name, answers)
    if enters_bin:
        _take_bin_sample(folder, name, bin_name, {"grams": grams, "counts": counts}, items, remove)
    if teach:
        from sorter.teaching.collecting.checked import teach_checked

        printed["taught"] = taught = teach_checked(folder, name, teach)[1]
        typer.echo(f"Added {taught.total()} pictures to {teach}.", err=True)
    if answers or enters_bin or teach:
        report = lot_report(folder, name)
        printed |= summary_json(report) if as_json else {}
    elif not as_json:
        from sorter.web.check_page import serve_check_page

        serve_check_page(folder, name, count, port)
        report = lot_report(folder, name)
    if not as_json:
        show_verdict(report)
        return
    if count or not printed:
        printed |= _draw(folder, report, count or USUAL_COUNT)
    print(json.dumps(printed, indent=2))


def _draw(folder: Path, report: "LotReport", count: int) -> dict[str, Any]:
    from sorter.records.checking.asking import PICTURES_FOLDER, ask
    from sorter.records.export import file_stem
    from sorter.records.lots import local_time

    questions = ask(folder, report.lot.name, count, report.accepted_share)
    pictures = (folder / PICTURES_FOLDER / file_stem(report.lot.name)).resolve()
    pictures.mkdir(parents=True, exist_ok=True)
    os.utime(pictures)
    for older in sorted(pictures.parent.glob("lot-*"), key=lambda path: -path.stat().st_mtime)[3:]:
        shutil.rmtree(older, ignore_errors=True)  # they are outside the disk cap
    asked = []
    for question in questions:
        (path := pictures / f"{question.name}.png").write_bytes(question.png)
        item_id = int(question.name) if question.name.isdigit() else question.name
        asked.append({"id": item_id, "picture": str(path), "seen": local_time(question.seen_at).isoformat()})
    if len(asked) < count:
        typer.echo(f"Only {len(asked)} of this lot's sampled pictures have no answer yet.", err=True)
    classes = dict.fromkeys(name for question in questions for name in (question.sound, *question.choices))
    return {"ask": asked, "classes": list(classes)}


def _take_answers(folder: Path, lot: str, path: Path) -> dict[str, Any]:
    from sorter.records.checking.answers_file import read_answers
    from sorter.records.checking.asking import keep_answers

    kept, not_asked = keep_answers(folder, lot, read_answers(path), _BY)
    if not kept:
        raise SorterError(
            f"Lot {lot!r} has asked for none of the ids in {path}, and only a random sample counts. "
            "Draw one with `sorter check --count N --json`, and answer that."
        )
    left_out = f" Left out {len(not_asked)} for items that were not drawn, such as {not_asked[0]}." if not_asked else ""
    typer.echo(f"Kept {kept} answers.{left_out}", err=True)
    return {"answers_kept": kept, "answers_left_out": len(not_asked)}


def _take_bin_sample(
    folder: Path,
    lot: str,
    bin_name: str | None,
    typed: dict[Literal["grams", "counts"], str | None],
    items: int | None,
    remove: bool,
) -> None:
    from sorter.records.checking.bin_samples import BinSample, add_bin_sample, remove_bin_samples

    given = [(unit, text) for unit, text in typed.items() if text]
    if bin_name is None or len(given) + remove != 1:
        raise SorterError(
            "Give --bin with one of --grams, --counts and --remove: --bin accept --counts sound=990,other=4"
        )
    if remove:
        typer.echo(f"Removed {remove_bin_samples(folder, lot, bin_name)} samples of the bin {bin_name}.", err=True)
        return
    unit, text = given[0]
    held = add_bin_sample(folder, lot, BinSample(bin_name, unit, _amounts(text), items), _BY)
    typer.echo(f"Kept a sample of {'about ' * (unit == 'grams' and not items)}{held:,.0f} items.", err=True)


def _amounts(text: str) -> list[tuple[str, float]]:
    amounts = []
    for entry in filter(str.strip, re.split("[,;\uff0c]", text)):
        if not (found := re.fullmatch(r"(.+)[=:]\s*(\d+\.?\d*|\.\d+)\s*g?\s*", entry)):
            raise SorterError(f"Cannot read {entry!r:.40}. Write it as sound=495,mouldy=2.5, with decimal points.")
        amounts.append((found[1], float(found[2])))
    return amounts
