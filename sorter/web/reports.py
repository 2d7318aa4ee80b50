"""A lot's report, made by `sorter report` in a process of its own so that the page stays live meanwhile."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from sorter.errors import SorterError
from sorter.plant.gateway import Turns
from sorter.translation import Language
from sorter.web.replies import BadRequest, language_of, refusal

DataFolder = Callable[[], Awaitable[Path]]

_LONGEST_NAME = 200
# The screen shows it in a frame, and prints it. No script runs in it.
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'; "
    "sandbox allow-same-origin allow-modals"
)
_MAY_BE_FRAMED = {"Content-Security-Policy": _POLICY, "X-Frame-Options": "SAMEORIGIN"}


class Reports:
    def __init__(self, data_folder: DataFolder) -> None:
        self._data_folder, self._turns = data_folder, Turns(0.5)

    async def serve(self, request: Request) -> Response:
        kind, lot = request.path_params["kind"], request.query_params.get("lot")
        if kind not in ("html", "csv") or not lot:
            raise BadRequest("Ask for report.html?lot=NAME or report.csv?lot=NAME.")
        try:
            file_name, content = (await self._files(lot, language_of(request)))[kind]
        except SorterError as error:
            refused = refusal(request, error)
            refused.headers.update(_MAY_BE_FRAMED)  # so that the screen can read why
            return refused
        disposition = f"{'attachment' if kind == 'csv' else 'inline'}; filename*=UTF-8''{quote(file_name)}"
        headers = {"Content-Disposition": disposition} | _MAY_BE_FRAMED
        return Response(content, headers=headers, media_type=f"text/{kind}")

    async def _files(self, lot: str, language: Language) -> dict[str, tuple[str, bytes]]:
        """The name and content of the `html` and of the `csv`."""
        if "\0" in lot or len(lot) > _LONGEST_NAME:
            raise SorterError("No lot has such a name.")
        data = str(await self._data_folder())
        async with self._turns.take():
            with TemporaryDirectory(prefix="sorter-report-") as out:
                await _sorter("report", "--data", data, "--out", out, "--language", language, "--", lot)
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
        raise SorterError(
            errors.rpartition("\n")[2].removeprefix("sorter: ") or "The report could not be made. Try `sorter report`."
        )
