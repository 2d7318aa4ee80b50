"""The addresses that are served from the records: a lot's report, and its check."""

import asyncio
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sorter.plant.gateway import Turns
from sorter.web.replies import Once, client_name, worded_reply
from sorter.web.reports import DataFolder, Reports


def record_routes(data_folder: DataFolder) -> list[Route]:
    turns, once = Turns(0), Once()

    async def serve_check(request: Request) -> Response:
        name = request.path_params["name"]
        content = await request.body() if request.method == "POST" else dict(request.query_params)

        async def work() -> Any:
            folder = await data_folder()
            async with turns.take():
                return await asyncio.to_thread(_answer, name, content, folder, client_name(request))

        return worded_reply(request, await once(request, work))

    return [
        Route("/report.{kind}", Reports(data_folder).serve),
        Route("/api/check-{name}", serve_check, methods=["GET", "POST"]),
    ]


def _answer(name: str, content: bytes | dict[str, str], folder: Path, by: str) -> Any:
    from sorter.web.check_requests import read_request  # slow to load, and Stop must not wait for that

    return read_request(name, content).answer(folder, by)
