"""The Check view as a page of its own, with or without a daemon."""

from pathlib import Path

from starlette.routing import Route

from sorter.web.page import STATIC, page_response
from sorter.web.record_routes import record_routes
from sorter.web.replies import json_reply
from sorter.web.standalone import serve_standalone


def serve_check_page(folder: Path, lot: str, count: int | None, port: int) -> None:
    """Until Ctrl-C."""

    async def data_folder() -> Path:
        return folder

    names = {"view": "check", "command": "check", "heading": "check-title"}
    routes = [
        Route("/", lambda _: page_response(STATIC, "alone.html", **names)),
        Route("/api/wanted", lambda _: json_reply({"lot": lot, "count": count})),
        *record_routes(data_folder),
    ]
    serve_standalone(routes, port)
