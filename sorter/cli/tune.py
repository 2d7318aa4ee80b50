"""`sorter tune`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from sorter.cli.report import Data
from sorter.cli.run import operator

commands = typer.Typer()

_FINDINGS = {
    "met": "These thresholds meet the contract.",
    "narrow": "These thresholds meet the contract narrowly, so a lot may fail by chance. Checking more would tell.",
    "conflict": "Both limits cannot be met in one pass. Hold the defects, and sort the rejects again to win good "
    "product back; or hold the loss, and sort the accepted product again.",
    "out-of-reach": "No thresholds meet the contract in one pass. These come nearest. Teach the model the checked "
    "pictures with `sorter check --teach SET`.",
}
_TITLES = {"both": "Proposed", "nearest": "Nearest", "defects": "--hold defects", "loss": "--hold loss"}
_TO_GRADE = {
    "yes": "With these it sorts to grade, and moves the minor defects' thresholds as the feed changes.",
    "few-defects": "It will not sort to grade: too few defects were checked. Check more pictures.",
    "bin-found-more": "It will not sort to grade while the bin sample and the pictures disagree.",
}


@commands.command()
def tune(
    lot: Annotated[str | None, typer.Argument(help="A checked lot. Left out, the newest lot.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Put the thresholds in force in the running daemon.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a product file that has them.")] = None,
    hold: Annotated[
        Literal["defects", "loss"] | None, typer.Option(help="The limit to keep, if both cannot be met.")
    ] = None,
    product: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="For this product's contract. It must have the lot's model.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data: Data = None,
) -> None:
    """Propose the thresholds that meet the contract, from a lot's checked pictures."""
    from sorter.config.product import load_product
    from sorter.config.records import find_data_folder
    from sorter.records.tuning.shown import proposal_json
    from sorter.runtime import proposals

    folder = find_data_folder(data)
    name, proposal = proposals.lot_proposal(folder, lot, load_product(product) if product else None)
    shown = {"lot": name} | proposal_json(proposal)
    print(json.dumps(shown, indent=2) if as_json else "\n".join(_lines(shown)), flush=True)
    if out:
        proposals.write_tuned_product(out, proposal, proposal.chosen(hold))
        typer.echo(f"Wrote {out}.", err=as_json)
    if apply:
        proposals.apply(folder, proposal, proposal.chosen(hold), operator())
        typer.echo("They are in force. `sorter sensitivity --undo` takes them back.", err=as_json)
    if not (out or apply or as_json):
        print("Nothing is changed yet. Add --apply, or --out FILE.")


def _lines(shown: dict[str, Any]) -> Iterator[str]:
    yield f"Lot {shown['lot']}, {shown['product']}: {shown['checked']} checked pictures."
    yield _FINDINGS[shown["finding"]]
    columns = [shown["now"], *shown["options"]]
    table = [
        [f"% by {shown['by']} (95% interval)", "Limit", "Now", *(_TITLES[each["hold"]] for each in shown["options"])]
    ]
    table += _rows(columns, shown["critical_checked"])
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for cells in table:
        yield "  " + "   ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()
    for name in dict.fromkeys(name for each in shown["options"] for name in each["too_tight_to_show"]):
        yield f"No {name} was among the accepted pictures, but they are too few to show that its limit is met."
    if shown["bin_found_more"]:
        yield "The bin sample held more defects than these figures, which see neither the air nor the hidden side."
    for reason in dict.fromkeys(each["sorts_to_grade"] for each in shown["options"] if each["sorts_to_grade"]):
        yield _TO_GRADE[reason]


def _rows(columns: list[dict[str, Any]], critical_checked: int) -> Iterator[list[str]]:
    yield _limit_row("Good product lost", [each["good_lost_percent"] for each in columns])
    for name in columns[0]["percent_in_accepted"]:
        yield _limit_row(f"{name} in the accepted", [each["percent_in_accepted"][name] for each in columns])
    yield ["All defects in the accepted", "", *(_figure(each["accepted_defect_percent"]) for each in columns)]
    if columns[0]["defects_removed_percent"] is not None:
        yield ["Defects removed", "", *(f"{each['defects_removed_percent']:.0f}" for each in columns)]
    passed = [f"{each['critical_passed']} of {critical_checked} checked" for each in columns]
    yield ["Mould and foreign matter passed", "", *passed]
    if columns[0]["held_out_critical_passed_percent"] is not None:
        yield [
            "  and of the model's held-out",
            "",
            *(f"{each['held_out_critical_passed_percent']:g}" for each in columns),
        ]
    thresholds = {name: [each["thresholds"][name] for each in columns] for name in columns[0]["thresholds"]}
    for name, values in [*thresholds.items(), ("novelty", [each["novelty_threshold"] for each in columns])]:
        if len(set(values)) > 1:
            yield [f"Threshold of {name}", "", *(f"{value:g}" for value in values)]


def _limit_row(title: str, figures: list[dict[str, Any]]) -> list[str]:
    return [title, f"{figures[0]['limit']:g}", *(_figure(each) + ("" if each["met"] else " over") for each in figures)]


def _figure(found: dict[str, Any]) -> str:
    return f"{found['estimate']:.2f} ({found['low']:.2f}-{found['high']:.2f})"
