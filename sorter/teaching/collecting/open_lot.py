"""Teaching feeds product past closed valves, which is unsorted time in the line's open lot."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.records.database import FILE_NAME
from sorter.records.lots import has_open_lot_of
from sorter.records.recorder import Recorder
from sorter.runtime.devices import is_simulated

log = logging.getLogger(__name__)


@contextmanager
def open_lots_recorder(data: Path, line: Line) -> Iterator[Recorder | None]:
    """None where this line has no open lot. Records that cannot be written do not stop the teaching."""
    with ExitStack() as stack:
        recorder = None
        try:
            if (data / FILE_NAME).exists() and has_open_lot_of(data, line.name, is_simulated(line)):
                recorder = stack.enter_context(closing(Recorder(data, line.records)))
        except (SorterError, OSError) as error:
            log.warning("If a lot is open in %s, its report will not show this unsorted time. %s", data, error)
        yield recorder
