"""A score as a table for the terminal."""

from math import isnan

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sorter.simulation.scoring import Score


def show_score(score: Score) -> Group:
    bins = list(dict.fromkeys(name for row in score.confusion.values() for name in row))[::-1]
    landings = Table("True class", title="Where the air sent them (simulated)", box=box.SIMPLE_HEAD, min_width=40)
    for name in bins:
        landings.add_column(Text(name), justify="right")
    for label, row in score.confusion.items():
        most = max(row.values())
        landings.add_row(Text(label), *(Text(str(row[name] or "-"), "bold" * (row[name] == most)) for name in bins))

    measures = Table.grid(padding=(0, 2), pad_edge=True)
    measures.add_column()
    measures.add_column(justify="right")
    measures.add_column(style="dim")
    for name, share, detail in (
        ("Hit rate", score.hit_rate, f"{score.hits:,} of {score.meant_to_eject:,} meant for ejection"),
        ("Count error", score.count_error, f"{score.missed:,} missed and {score.extra:,} extra, of {score.items:,}"),
        ("Accepted items blown", score.accepted_blown, ""),
        ("Defects removed", score.defects_removed, ""),
        ("Good product lost", score.good_lost, ""),
    ):
        measures.add_row(name, "-" if isnan(share) else f"{share:.2%}", detail)
    return Group(landings, measures)
