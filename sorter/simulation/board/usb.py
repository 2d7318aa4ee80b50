"""A pty that stands in for an Arduino's USB port, which tells the board when a host opens it."""

import contextlib
import os
import select
import tty

READ_BYTES = 65_536


class UsbPort:
    """The board's end. A host opens `path`."""

    def __init__(self) -> None:
        self._board_end, host_end = os.openpty()
        tty.setraw(host_end)
        self.path = os.ttyname(host_end)
        os.close(host_end)
        os.set_blocking(self._board_end, False)
        self._in_use = False

    def close(self) -> None:
        os.close(self._board_end)

    def wait(self, most_s: float, *others: int) -> list[int]:
        """Until the host writes or closes, or one of `others` can be read. Returns those that can be read."""
        ours = [self._board_end] if self._in_use else []  # with no host, our end is always readable
        return select.select([*ours, *others], [], [], most_s)[0]

    def read(self) -> tuple[bool, bytes]:
        """Whether a host has opened the port since the last call, and what it has written."""
        was_in_use, self._in_use = self._in_use, True
        try:
            received = os.read(self._board_end, READ_BYTES)
        except BlockingIOError:
            received = b""
        except OSError:  # how a pty says that its other end is closed
            received, self._in_use = b"", False
        return self._in_use and not was_in_use, received

    def write(self, sent: bytes) -> None:
        if sent and self._in_use:
            with contextlib.suppress(BlockingIOError):  # the host is not reading
                os.write(self._board_end, sent)
