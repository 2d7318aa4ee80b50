"""`sorter`, with a pipeline that hangs, crawls or fails while a file of that name is in $HINDRANCES."""

import os
import time
from pathlib import Path

from sorter.pipeline import Pipeline
from tests.daemon.launch import main

FOLDER, sight = Path(os.environ["HINDRANCES"]), Pipeline.sight


def hindered(pipeline, frame):
    while (FOLDER / "hang").exists():
        time.sleep(0.01)
    if (FOLDER / "crawl").exists():
        time.sleep(0.3 * pipeline.line.board.heartbeat_ms / 1000)
    if (FOLDER / "fail").exists():
        raise ZeroDivisionError("a bug")
    return sight(pipeline, frame)


Pipeline.sight = hindered
main()
