"""What the daemon starts. It ends on SIGTERM or at the end of its input, so with the daemon however that ends."""

import argparse
import asyncio
import logging
import os
import signal
import sys
import threading
from pathlib import Path

from sorter.daemon.service import logging_to_stderr
from sorter.errors import SorterError
from sorter.web.services import serve_all

log = logging.getLogger("sorter.web")


async def _serve(socket: Path, line_file: Path) -> None:
    loop, ending = asyncio.get_running_loop(), asyncio.Event()

    def await_end_of_input() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, ending.set)
    threading.Thread(target=await_end_of_input, daemon=True).start()
    await serve_all(socket, line_file, ending)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sorter.web", description=__doc__)
    parser.add_argument("--socket", type=Path, required=True, help="the daemon's control socket")
    parser.add_argument("--line", type=Path, required=True, help="the line file")
    arguments = parser.parse_args()
    with logging_to_stderr():
        try:
            asyncio.run(_serve(arguments.socket, arguments.line))
        except SorterError as error:
            log.error("%s", error)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
