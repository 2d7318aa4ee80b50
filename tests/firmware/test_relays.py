"""Relays that are on when their input is low, on images built for them and on images that were not."""

import subprocess
from itertools import pairwise

import pytest

from sorter.ejection.wire import Interlock
from tests.firmware import boards
from tests.firmware.hosts import DrivenBoard, RawHost

pytestmark = pytest.mark.firmware

ALL_OFF, ALL_ON = (False, True, False), (True, False, True)  # feeder, divert, light


@pytest.fixture(scope="module")
def built_for_low(built, tmp_path_factory):
    return boards.build(tmp_path_factory.mktemp("low"), "ACTIVE_LOW=feeder light")


@pytest.mark.parametrize("arduino", ["mega", "uno"])
def test_they_are_on_only_when_asked_through_boots_faults_and_hangs(built_for_low, arduino):
    with boards.start(arduino, built_for_low) as board:
        board.wire_relays(active_low=("feeder", "light"))
        driven = DrivenBoard(board)
        for stop in (
            lambda: board.set_interlocks(Interlock.DOOR),
            lambda: board.hang(with_interrupts_off=False),
            board.reset,
        ):
            driven.run_until(lambda: driven.session.connected)
            assert board.outputs[-1][1:3] == ALL_OFF[:2]
            driven.session.clear_fault()
            driven.start()
            assert board.outputs[-1][1:] == ALL_ON
            stop()
            driven.run(0.05)
            board.set_interlocks(0)
        driven.run(1)
    feeder = [change[1] for change in board.outputs]
    assert board.outputs[0][1:] == ALL_OFF
    assert sum(after and not before for before, after in pairwise(feeder)) == 3
    assert not feeder[-1]


@pytest.mark.parametrize("chip", boards.CHIPS)
@pytest.mark.parametrize("relays", ["low", "high"])
def test_an_image_built_for_the_other_kind_of_relay_never_starts_the_feeder(built, built_for_low, chip, relays):
    with boards.start(chip, built if relays == "low" else built_for_low) as board:
        board.wire_relays(active_low=("feeder", "light") if relays == "low" else ())
        host = RawHost(board)
        host.start(heartbeat_s=0.05)
        host.wait(0.1)
    assert [change[1:] for change in board.outputs] == [ALL_OFF, (False, False, False), ALL_OFF]


@pytest.mark.parametrize("option", ["ACTIVE_LOW=feeder,light", "BOARD=leonardo"])
def test_a_mistyped_option_stops_the_build(built, option):
    made = subprocess.run(["make", "-n", "-C", boards.FIRMWARE, option], capture_output=True, text=True)
    assert made.returncode and option.split("=")[0] in made.stderr
