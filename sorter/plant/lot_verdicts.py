"""The newest lots' verdicts. They are read from the records in the background, so that no scrape waits for them."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.records.checking.bounds import Estimate

log = logging.getLogger(__name__)

_NEWEST_LOTS = 5
_LEAST_REST_S = 10
_REST_FOR_EACH_S = 30  # of processor time that reading took


class LotVerdict(NamedTuple):
    lot: str
    verdict: str
    items: int
    accepted_defects: "Estimate | None"
    good_lost: "Estimate | None"


class LotVerdicts:
    def __init__(self) -> None:
        self._known: list[LotVerdict] = []
        self._reading: asyncio.Task[None] | None = None

    def latest(self, data_folder: Path) -> list[LotVerdict]:
        """Those last read. It has them read again if that is due."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_and_rest(data_folder))
        return self._known

    async def _read_and_rest(self, folder: Path) -> None:
        started_s = time.process_time()
        try:
            self._known = await asyncio.to_thread(_read_verdicts, folder)
        except Exception as error:  # an old verdict must not stand in for one that cannot be read
            log.debug("The lots' verdicts cannot be read: %s", error)
            self._known = []
        await asyncio.sleep(max(_LEAST_REST_S, _REST_FOR_EACH_S * (time.process_time() - started_s)))


def _read_verdicts(folder: Path) -> list[LotVerdict]:
    from sorter.records.lots import list_lots  # slow to load, and Stop must not wait for that
    from sorter.records.report import lot_report

    verdicts = []
    for entry in list_lots(folder, _NEWEST_LOTS):
        with suppress(SorterError):  # the disk cap has removed it
            report = lot_report(folder, entry.name)
            figures = report.evidence.accepted_defects(report.by), report.evidence.good_lost(report.by)
            verdicts.append(LotVerdict(entry.name, report.verdict, report.lot.items, *figures))
    return verdicts
