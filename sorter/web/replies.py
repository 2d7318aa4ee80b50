"""What the served addresses share: who asked, answering in JSON, and doing a repeated request once."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from sorter.errors import CodedError, SorterError
from sorter.plant.gateway import Busy
from sorter.runtime.control import NoAnswer, NoDaemon
from sorter.translation import Book, Language, book_in

_REMEMBERED_REQUESTS = 64
_SENTENCE_KEYS = ("error", "problem", "detail", "what", "before", "after")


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


def language_of(request: Request) -> Language:
    wanted = request.query_params.get("language") or request.headers.get("accept-language", "")
    return "zh" if wanted.lower().startswith("zh") else "en"


def worded_reply(request: Request, value: Any, code: int = 200) -> Response:
    """JSON whose sentences are in the reader's language."""
    language = language_of(request)
    return json_reply(value if language == "en" else _translated(value, book_in(language)), code)


def refusal(request: Request, error: Exception) -> Response:
    codes: dict[type, int] = {BadRequest: 400, Busy: 429, NoDaemon: 503, NoAnswer: 504}
    reason = {"code": error.code} if isinstance(error, CodedError) else {}
    return worded_reply(request, {"error": str(error)} | reason, codes.get(type(error), 409))


def _translated(value: Any, book: Book, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _translated(each, book, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_translated(each, book) for each in value]
    return book.say(value) if isinstance(value, str) and key in _SENTENCE_KEYS else value
