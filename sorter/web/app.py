"""The addresses that are served: the page, what it asks, metrics and health."""

import base64
import json
import time
from functools import partial
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from sorter.errors import SorterError
from sorter.plant.gateway import Gateway, Shared, state_of
from sorter.plant.lot_verdicts import LotVerdicts
from sorter.plant.metrics import exposition
from sorter.web.page import STATIC, page_response
from sorter.web.record_routes import record_routes
from sorter.web.replies import BadRequest, Once, client_name, json_reply, refusal, worded_reply
from sorter.web.teaching import TeachingPage

MAX_BODY_BYTES = 4096

# What a browser may send on. The daemon checks the values. It takes more, such as a path, from the command line.
_QUERIES = {
    "preview": {"grade", "value"},
    "preview_limit": {"name", "value"},
    "preview_undo": set(),
    "review": {"grade"},
    "labelled": {"skip"},
}
_LISTS = ("trend", "lots", "products", "unusable_products")
_COMMANDS = {
    "start": {"dry", "asked_s", "product", "feeds"},
    "reset": set(),
    "product": {"name"},
    "sensitivity": {"grade", "value"},
    "limit": {"name", "value"},
    "undo": {"step"},
    "relabel": {"id", "label"},
    "unlabel": {"id"},
    "lot_start": {"name", "continues", "ends"},
    "lot_end": {"name"},
}


def build_app(gateway: Gateway) -> Starlette:
    pages = _Pages(gateway)
    routes = [
        Route("/", lambda _: page_response()),
        Route("/health", pages.health),
        Route("/metrics", pages.metrics),
        *record_routes(pages.data_folder),
        Route("/api/status", pages.status),
        Route("/api/picture", pages.picture),
        Route("/api/stop", pages.stop, methods=["POST"]),
        *TeachingPage(gateway).routes(),
        Route("/api/{name}", pages.ask, methods=["GET", "POST"]),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)],
        exception_handlers={SorterError: refusal, ClientDisconnect: refusal},
    )


class _Pages:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._lists: dict[str, Shared[Any]] = {name: getattr(gateway, name) for name in _LISTS}
        self._metrics = Shared(partial(exposition, gateway, LotVerdicts()), 0.2)
        self._once = Once()

    async def data_folder(self) -> Path:
        return Path((await self._gateway.status()).data_folder)

    async def health(self, _: Request) -> Response:
        try:
            state = state_of(await self._gateway.status())
        except SorterError:
            state = "offline"
        healthy = state not in ("offline", "faulted")
        return json_reply({"healthy": healthy, "state": state}, 200 if healthy else 503)

    async def metrics(self, _: Request) -> Response:
        return Response(await self._metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def status(self, request: Request) -> Response:
        status = await self._gateway.status()
        # The daemon's clock is this PC's, and its status may be some tenths of a second old.
        own = {"shown_state": state_of(status), "signals": self._gateway.problems, "clock_s": time.monotonic()}
        return worded_reply(request, status.model_dump() | own | {"utc_offset_s": _utc_offset_s(time.time())})

    async def picture(self, _: Request) -> Response:
        jpeg = (await self._gateway.picture())["jpeg"]
        return Response(base64.b64decode(jpeg), media_type="image/jpeg") if jpeg else Response(status_code=204)

    async def stop(self, request: Request) -> Response:
        """The body is not read, so it stops the line also if the client has left or stalled."""
        return json_reply((await self._gateway.stop(client_name(request))).model_dump())

    async def ask(self, request: Request) -> Response:
        arrived_s = self._gateway.arrivals.earliest_s
        name = request.path_params["name"]
        allowed = _COMMANDS if request.method == "POST" else _QUERIES | {name: set() for name in self._lists}
        if name not in allowed:
            return json_reply({"error": f"{request.method} takes: {', '.join(allowed)}."}, 404)
        arguments = await _arguments(request)
        if not arguments.keys() <= allowed[name]:
            raise BadRequest(f"`{name}` takes {', '.join(sorted(allowed[name])) or 'nothing'}.")
        if name == "lots":
            return json_reply([_with_offsets(lot) for lot in await self._gateway.lots()])
        if name in self._lists:
            return worded_reply(request, await self._lists[name]())
        if name in _QUERIES:
            return worded_reply(request, await self._gateway.query(name, **arguments))
        if name == "start" and arguments.get("asked_s") is None:
            arguments["asked_s"] = arrived_s
        obey = self._gateway.start if name == "start" else partial(self._gateway.command, name)
        return json_reply(await self._once(request, partial(obey, client_name(request), **arguments)))


def _utc_offset_s(at: float) -> int:
    """The screen shows this PC's local times, as reports and lots' names do, whatever zone a phone is set to."""
    return time.localtime(at).tm_gmtoff


def _with_offsets(lot: dict[str, Any]) -> dict[str, Any]:
    return lot | {"utc_offsets_s": [_utc_offset_s(lot[key] or time.time()) for key in ("started_at", "ended_at")]}


async def _arguments(request: Request) -> dict[str, Any]:
    if request.method != "POST":
        return dict(request.query_params)
    try:
        arguments = json.loads(await request.body() or b"{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict) or any(isinstance(value, dict | list) for value in arguments.values()):
        raise BadRequest("Send a JSON object of plain values.")
    return arguments
