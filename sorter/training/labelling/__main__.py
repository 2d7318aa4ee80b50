"""The process behind the teaching page. It reads a line of JSON for each action, and writes what the page should show.

It ends with its input, or when it has been idle for long, which frees torch's memory.
"""

import argparse
import json
import logging
import os
import queue
import threading
from pathlib import Path
from typing import Any

from sorter.errors import SorterError

log = logging.getLogger("sorter.teaching")

_IDLE_S = 900


def _give_way() -> None:
    """To a line on this PC: this runs only on a core that nothing else wants, and stays off the line's GPU."""
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    os.environ.setdefault("OMP_NUM_THREADS", str(max(len(os.sched_getaffinity(0)) - 1, 1)))
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def _listen(actions: "queue.SimpleQueue[dict[str, Any]]", halting: threading.Event) -> None:
    # Not through sys.stdin, whose lock a thread must not hold when Python ends.
    for line in os.fdopen(os.dup(0), "rb", buffering=0):
        action = json.loads(line)
        if action["action"] == "halt":
            halting.set()
        else:
            halting.clear()
            actions.put(action)
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sorter.training.labelling", description=__doc__)
    parser.add_argument("--set", type=Path, help="the teaching set; without it, the running product's")
    parser.add_argument("--socket", type=Path, help="the daemon's control socket")
    parser.add_argument("--product", help="with no daemon, the product that a new model is compared with")
    arguments = parser.parse_args()
    if arguments.socket:
        _give_way()  # before any thread starts, so that all inherit it
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print

    def show(**parts: Any) -> None:
        print(json.dumps(parts, default=str), file=replies, flush=True)

    actions, halting = queue.SimpleQueue[dict[str, Any]](), threading.Event()
    threading.Thread(target=_listen, args=(actions, halting), daemon=True).start()

    from sorter.training.labelling.desk import Desk, Halted

    desk = Desk(arguments.set, arguments.socket, arguments.product, show, halting)
    while True:
        try:
            action = actions.get(timeout=_IDLE_S)
        except queue.Empty:
            return
        problem = None
        try:
            desk.do(**action)
        except Halted:
            pass
        except (SorterError, OSError) as error:
            problem = str(error)
        except ModuleNotFoundError as error:
            problem = f"Teaching needs {error.name}. In sorter's folder, run: pip install '.[train]'"
        except Exception:
            log.exception("Teaching failed.")
            problem = "That failed. The log has the details."
        show(doing=None, problem=problem)


if __name__ == "__main__":
    main()
