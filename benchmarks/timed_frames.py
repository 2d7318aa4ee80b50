"""For peers.py: sorts the same frames once for each line of its input, and prints the items a second of compute.

python timed_frames.py LINE FRAMES ONE_THREAD

It runs on whichever release is on the import path. FRAMES is a folder, or a pickle of pictures, times and numbers.
"""

import pickle
import sys
import time
from pathlib import Path

from sorter.capture.frame import Frame
from sorter.capture.recordings import open_recording
from sorter.config.line import Grading, load_line
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.pipeline import Pipeline
from sorter.runtime.playback import Playback

try:
    from sorter.vision.belt.learning import learn_background
except ImportError:
    from sorter.vision.learning import learn_background

SETTLE_S = 0.2  # for threads that setting up has left spinning


def main():
    line, path, one_thread = load_line(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    if path.is_dir():
        frames = list(open_recording(path, line.camera))
    else:
        frames = [Frame(*each) for each in pickle.loads(path.read_bytes())]
    grader = Grader.load(load_product("peanut-kernels"), Grading(threads=1) if one_thread else line.grading)
    background = learn_background(frames[len(frames) // 10 :], line)
    clock = time.process_time if one_thread else time.perf_counter
    print("ready", flush=True)
    for _ in sys.stdin:
        playback = Playback(frames, Pipeline(line, grader, background))
        time.sleep(SETTLE_S)
        started_s = clock()
        items = sum(len(decisions.items) for step in playback for decisions in step.final)
        print(items / (clock() - started_s), flush=True)


if __name__ == "__main__":
    main()
