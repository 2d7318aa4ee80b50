"""What a measured lot gives: rows, a summary, and their files. It is quick to import."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from sorter.rows import PhotoItem, PhotoRow, ReplayItem, ReplayNotice, SummaryRow

if TYPE_CHECKING:
    from sorter.sizing.summary import Summary

Item = TypeVar("Item", PhotoItem, ReplayItem)
PathName = str | PathLike[str]


@dataclass(frozen=True)
class Results(Generic[Item]):
    name: str
    items: list[Item] = field(repr=False)
    warnings: list[str]
    _sizes: "Summary" = field(repr=False)
    _columns: tuple[str, ...] = field(repr=False)  # for a table with no rows

    @property
    def summary(self) -> list[SummaryRow]:
        """A row for each photo, and then the lot's."""
        return self._sizes.rows

    @property
    def grades(self) -> dict[str, int]:
        """Counts, the commonest first. There are none without a product, or if its model does not know this one."""
        return dict(self._sizes.lot.grades)

    def write_csv(self, path: PathName) -> None:
        """A row for each item."""
        from sorter.spreadsheet import write_table

        write_table(Path(path), self.items, self._columns)

    def write_summary(self, path: PathName) -> None:
        from sorter.spreadsheet import write_table

        write_table(Path(path), self.summary)

    def write_page(self, path: PathName) -> None:
        """One HTML file, with its charts inside."""
        from sorter.pages import write_page
        from sorter.sizing.page import summary_page

        write_page(Path(path), summary_page(self._sizes, self.name, self.warnings))


@dataclass(frozen=True)
class PhotoResults(Results[PhotoItem]):
    fines: list[PhotoItem] = field(repr=False)
    photos: list[PhotoRow] = field(repr=False)


@dataclass(frozen=True)
class ReplayResults(Results[ReplayItem]):
    notices: list[ReplayNotice]
