"""Serving a command's own page with no daemon: on loopback, to this user alone, until Ctrl-C."""

import asyncio
import socket
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from sorter.config.web import LOOPBACK, Web
from sorter.errors import SorterError
from sorter.web.guard import Guard
from sorter.web.page import STATIC
from sorter.web.replies import refusal
from sorter.web.server import serving

MAX_BODY_BYTES = 65_536


def serve_standalone(routes: Sequence[BaseRoute], port: int = 0, open_browser: bool = True) -> None:
    """Serves `routes` and /static, and prints the address. Port 0 takes a free one.

    A SorterError in a route is answered as on the operator's screen.
    """
    app = Starlette(
        routes=[*routes, Mount("/static", StaticFiles(directory=STATIC))],
        middleware=[Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)],
        exception_handlers={SorterError: refusal},
    )
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise SorterError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    settings = Web(port=listener.getsockname()[1])

    async def serve() -> None:
        async with serving(Guard(app, settings, control_group=None), listener):
            print(f"The page is at {settings.url} until you press Ctrl-C.", flush=True)
            if open_browser:  # a text browser would not return until it is closed
                threading.Thread(target=webbrowser.open, args=(settings.url,), daemon=True).start()
            await asyncio.Event().wait()

    with listener, suppress(KeyboardInterrupt):
        asyncio.run(serve())
