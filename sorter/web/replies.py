"""What the served addresses share: who asked, answering in JSON, and doing a repeated request once."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from sorter.errors import SorterError

_REMEMBERED_REQUESTS = 64


class BadRequest(SorterError):
    pass


class Once:
    """A request that is sent again with the same key gets the first one's answer."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[Any]] = {}  # by their idempotency keys

    async def __call__(self, request: Request, work: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        key = request.headers.get("idempotency-key")
        if key is None:
            return await work()
        if key not in self._tasks:
            if len(self._tasks) >= _REMEMBERED_REQUESTS:
                del self._tasks[next(iter(self._tasks))]
            self._tasks[key] = asyncio.create_task(work())
        return await asyncio.shield(self._tasks[key])


def client_name(request: Request) -> str:
    return f"web {request.client.host}" if request.client else "web"


def json_reply(value: Any, code: int = 200) -> Response:
    """In ASCII, since a name that came from a file's name may not be valid Unicode."""
    return Response(json.dumps(value), code, media_type="application/json")
