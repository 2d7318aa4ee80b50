"""`sorter`, which hands every batch to the grading thread, where it outlasts the next frame."""

import time

from sorter.grading.classifier import Classifier
from sorter.runtime import runner
from tests.daemon.launch import main

run = Classifier.run


def slowly(*given):
    time.sleep(0.03)
    return run(*given)


runner._LEAST_HANDED_OVER, runner._BUSY_SHARE, Classifier.run = 1, 0, slowly
main()
