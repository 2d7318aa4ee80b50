"""`sorter`, whose virtual board is the one on $VIRTUAL_BOARD, so that a test can watch and trouble it."""

import os
from contextlib import nullcontext

from sorter.cli.app import main
from sorter.simulation.stand_ins import SimulatedDevices

SimulatedDevices.board_port = lambda self, line: nullcontext(os.environ["VIRTUAL_BOARD"])

if __name__ == "__main__":
    main()
