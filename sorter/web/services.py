"""The page, Modbus and MQTT side by side. One that cannot start does not take the others with it."""

import asyncio
import errno
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, suppress
from pathlib import Path

from sorter.config.line import Line, load_line
from sorter.errors import SorterError
from sorter.plant.gateway import Gateway

log = logging.getLogger(__name__)

_RETRY_S = 3


async def serve_all(socket: Path, line_file: Path, ending: asyncio.Event) -> None:
    """Raises if none can start, so that the daemon warns of it."""
    line, gateway = load_line(line_file), Gateway(socket)
    waiting = [name for name, on in (("web", line.web.enabled), ("modbus", line.modbus), ("mqtt", line.mqtt)) if on]
    wanted = len(waiting)
    async with AsyncExitStack() as stack:
        stack.callback(asyncio.create_task(gateway.keep_time()).cancel)
        while not ending.is_set():
            for name in list(waiting):
                try:
                    with _explained(name):
                        await stack.enter_async_context(_service(name, line, line_file.parent, gateway))
                except SorterError as error:
                    if wanted == 1:
                        raise
                    gateway.report(name, str(error))
                else:
                    waiting.remove(name)
            if len(waiting) == wanted:
                raise SorterError("Neither the page nor any signal could start.")
            with suppress(TimeoutError):
                await asyncio.wait_for(ending.wait(), _RETRY_S)


def _service(name: str, line: Line, folder: Path, gateway: Gateway) -> AbstractAsyncContextManager[None]:
    """Each is imported only if it is wanted: two need extras."""
    if name == "modbus" and line.modbus:
        from sorter.plant.modbus import serving_modbus

        return serving_modbus(line.modbus, line.supervision.control_group, gateway)
    if name == "mqtt" and line.mqtt:
        from sorter.plant.mqtt import publishing

        return publishing(line.mqtt, line.name, folder, gateway)
    from sorter.web.server import serving_page

    return serving_page(line.web, line.supervision.control_group, gateway)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SorterError(f"`{name}` needs a package ({error}). Run: pip install 'sorter[{name}]'") from None
    except OSError as error:
        key = "host" if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT) else "port"
        cause = os.strerror(error.errno or errno.EIO)
        raise SorterError(f"`{name}` cannot listen: {cause}. Change `{name}.{key}` in the line file.") from None
