"""Loaded before every test, and inherited by every process that one starts: no search leaves this PC."""

import os

os.environ["SORTER_GENICAM_TRANSPORTS"] = "emulated"
