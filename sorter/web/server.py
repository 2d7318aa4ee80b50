"""The HTTP server, and its limits."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from sorter.config.web import Web
from sorter.plant.gateway import Gateway
from sorter.web.app import build_app
from sorter.web.guard import Guard

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
MAX_HEAD_BYTES = 16_384
_LONGEST_EXCHANGE_S = 120


class _Connection(H11Protocol):
    """Uvicorn would wait for ever on a client that stalls in mid-request, or stops reading."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(_LONGEST_EXCHANGE_S, transport.abort)

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(_LONGEST_EXCHANGE_S, self.transport.abort)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the whole process's


@asynccontextmanager
async def serving_page(settings: Web, control_group: str | None, gateway: Gateway) -> AsyncIterator[None]:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with socket.create_server((settings.host, settings.port), family=family) as listener:
        async with serving(Guard(build_app(gateway), settings, control_group), listener):
            gateway.report("web", None)
            log.info("The operator's page is at %s", settings.url)
            yield


@asynccontextmanager
async def serving(app: Guard, listener: socket.socket) -> AsyncIterator[None]:
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms for an ack
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,  # the guard must see the real peer
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
