import numpy as np
import pytest

from sorter.pairing.matching import Matcher
from sorter.pairing.waiting import Crossings


def sightings(apart_mm, doubt_mm):
    """Of one kernel by each camera. Only the opposite one doubts its place."""
    same = {"across_mm": 50, "speed_mm_s": 1000, "half_across_mm": 5, "half_along_mm": 7, "area_mm2": 100}
    columns = {name: np.full(2, float(same.get(name, 1))) for name in Crossings._fields}
    own = {"side": [0, 1], "time_s": [0, apart_mm / 1000], "doubt_mm": [0, doubt_mm]}
    return Crossings(**columns | {name: np.array(values, float) for name, values in own.items()})


@pytest.mark.parametrize(
    ("apart_mm", "doubt_mm", "at_once"), [(1, 0, True), (4, 0, False), (4, 2, True), (7, 8, False)]
)
def test_a_pair_waits_only_while_a_better_partner_could_come(apart_mm, doubt_mm, at_once):
    seen = sightings(apart_mm, doubt_mm)
    assert len(Matcher().pair(seen, ripe=np.zeros(2, bool))[0]) == at_once
    assert len(Matcher().pair(seen, ripe=np.ones(2, bool))[0]) == 1
