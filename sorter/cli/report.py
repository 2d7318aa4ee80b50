"""`sorter report` and `sorter lots`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from sorter.records.report import LotReport
    from sorter.translation import Language

commands = typer.Typer()

Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The daemon's data folder, if it is not the usual one.")]


@commands.command()
def report(
    lot: Annotated[str | None, typer.Argument(help="The lot's name. Left out, the newest lot.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For the CSV file and the HTML page.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON. Files are written only with --out.")] = False,
    items: Annotated[bool, typer.Option("--items", help="Write a CSV file of every item too.")] = False,
    product: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Take tolerances and grams_per_mm2 from this product.")
    ] = None,
    language: Annotated[Literal["en", "zh"], typer.Option(help="Of the HTML page: English or Chinese.")] = "en",
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="The daemon's data folder. Repeat it to join a lot from several lines."),
    ] = None,
) -> None:
    """Write a lot's report, as CSV and as one HTML page."""
    from sorter.config.product import load_product
    from sorter.config.records import find_data_folder
    from sorter.records.figures import report_json
    from sorter.records.joined import joined_report
    from sorter.records.report import lot_report

    folders = [find_data_folder(each) for each in data] if data else [find_data_folder()]
    judge = load_product(product) if product else None
    found = joined_report(folders, lot, judge) if len(folders) > 1 else lot_report(folders[0], lot, judge)
    if as_json:
        print(json.dumps(report_json(found), indent=2))
    else:
        show_verdict(found)
    if out or items or not as_json:
        for written in _write_files(folders[0], found, out or Path(), items, language):
            typer.echo(written, err=as_json)


def show_verdict(report: "LotReport") -> None:
    from sorter.records.figures import spoken

    entry, evidence = report.lot, report.evidence
    print(f"Lot {entry.name}: {report.verdict}. {entry.items} items, {entry.ejected} ejected, {entry.escaped} escaped.")
    for folder, line in report.lines.items():
        print(f"  {folder}: {line.verdict}. {line.lot.items} items.")
    if (defects := evidence.accepted_defects(report.by)) is not None:
        print(f"  Defects in the accepted product: {spoken(defects)}, from {evidence.rests_on(True)}.")
        print(f"  Good product lost: {spoken(evidence.good_lost(report.by))}; rejects: {evidence.rests_on(False)}.")
    for check in (check for _, checks in report.products for check in checks if check.result != "pass"):
        found = [] if check.found is None else [f"found {check.found:.5g}"]
        if check.at_most is not None:
            found.append(f"one-sided 95% bounds {check.at_least:.3g} and {check.at_most:.3g}")
        print("; ".join(filter(None, [f"  {check.result}: {check.what} must be {check.limit}", *found, check.note])))
    if changed := dict.fromkeys(setup.sensitivities for setup in report.in_force if setup.sensitivities):
        print(f"  Sensitivities other than 1: {'; then '.join(changed):.400}.")
    for warning in report.warnings:
        print(f"  {warning}")


def _write_files(folder: Path, found: "LotReport", out: Path, items: bool, language: "Language") -> Iterator[str]:
    """Says what it has written."""
    from sorter.records.export import file_stem, report_csv, write_items
    from sorter.records.page import report_html
    from sorter.spreadsheet import FOR_EXCEL

    stem = file_stem(found.lot.name)
    out.mkdir(parents=True, exist_ok=True)
    page, table = out / f"{stem}.html", out / f"{stem}.csv"
    page.write_text(report_html(found, language), "utf-8", newline="")
    table.write_text(report_csv(found), FOR_EXCEL, newline="")

    yield f"Wrote {page} and {table}"
    if not items:
        return
    for number, (source, line) in enumerate((found.lines or {folder: found}).items(), 1):
        entry = line.lot
        path = out / (f"{stem}.line-{number}.items.csv" if found.lines else f"{stem}.items.csv")
        with path.open("w", encoding=FOR_EXCEL, newline="") as file:
            written = write_items(source, entry.name, file)
        short = f"; the disk cap removed the other {entry.items - written}" if written < entry.items else ""
        yield f"Wrote {written} items to {path}{short}"


@commands.command()
def lots(
    last: Annotated[int, typer.Option(min=0, metavar="N", help="How many to list; 0 for all.")] = 50,
    events: Annotated[bool, typer.Option("--events", help="List alarms and changes instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with times in seconds since 1970.")] = False,
    data: Data = None,
) -> None:
    """List the recorded lots, newest first."""
    from sorter.config.records import find_data_folder
    from sorter.records.lots import list_lots, local_time, recent_events

    folder = find_data_folder(data)
    if as_json:
        rows = recent_events(folder, last) if events else list_lots(folder, last)
        print(json.dumps({"events" if events else "lots": [row._asdict() for row in rows]}, indent=2))
    elif events:
        for at, kind, what, detail, lot in recent_events(folder, last):
            print(f"{local_time(at):%Y-%m-%d %H:%M:%S}  {kind:7}  {what}: {detail}" + (f" (lot {lot})" if lot else ""))
    else:
        entries = list_lots(folder, last)
        print(f"{'started':16}  {'state':11}  {'items':>11}  {'ejected':>11}  {'escaped':>11}  lot")
        for entry in entries:
            counts = entry.items, entry.ejected, entry.escaped
            figures = "  ".join(f"{'-' if entry.state == 'removed' else count:>11}" for count in counts)
            notes = f"  ({', '.join(entry.notes)})" if entry.notes else ""
            print(f"{local_time(entry.started_at):%Y-%m-%d %H:%M}  {entry.state:11}  {figures}  {entry.name}{notes}")
