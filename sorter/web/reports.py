"""A lot's report, made by `sorter report` in a process of its own so that the page stays live meanwhile."""

import asyncio
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

from sorter.errors import SorterError
from sorter.plant.gateway import Gateway, Turns

_LONGEST_NAME = 200


class Reports:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._turns = gateway, Turns(0.5)

    async def files(self, lot: str) -> dict[str, tuple[str, bytes]]:
        """The name and content of the `html` and of the `csv`."""
        if "\0" in lot or len(lot) > _LONGEST_NAME:
            raise SorterError("No lot has such a name.")
        data = (await self._gateway.status()).data_folder
        async with self._turns.take():
            with TemporaryDirectory(prefix="sorter-report-") as out:
                await _sorter("report", "--data", data, "--out", out, "--", lot)
                return {path.suffix[1:]: (path.name, path.read_bytes()) for path in Path(out).iterdir()}


async def _sorter(*arguments: str) -> None:
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "sorter", *arguments, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE
    )
    try:
        errors = (await process.communicate())[1].decode(errors="replace").strip()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise SorterError(errors.rpartition("\n")[2] or "The report could not be made. Try `sorter report`.")
