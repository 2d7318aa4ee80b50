import pytest

from sorter.daemon.start_requests import StartRequests
from sorter.runtime.arrivals import BEAT_S, ArrivalClock
from sorter.runtime.control import START_LIFE_S, StartRefused


class Clock:
    now_s = 100.0

    def __call__(self):
        return self.now_s

    def run(self, seconds, tick):
        for _ in range(round(seconds / BEAT_S)):
            self.now_s += 1.001 * BEAT_S
            tick()


def refusal(call, *arguments):
    with pytest.raises(StartRefused) as caught:
        call(*arguments)
    return caught.value.code


def test_a_start_must_be_fresh_later_than_the_last_stop_and_for_the_product_in_force():
    starts = StartRequests(clock := Clock())
    assert refusal(starts.admit, 99.9, None, "corn") == "expired"  # asked of an earlier daemon
    clock.now_s = 110
    assert starts.admit(110.1 - START_LIFE_S, "Corn", "corn")
    assert refusal(starts.admit, 109.9 - START_LIFE_S, None, "corn") == "expired"
    assert refusal(starts.admit, 5000, None, "corn") == "expired"
    assert refusal(starts.admit, 110, "rice", "corn") == "other-product"
    starts.note_stop()
    clock.now_s = 111
    assert refusal(starts.admit, 109.99, None, "corn") == "cancelled"
    assert starts.admit(110.01, None, "corn")


def test_an_accepted_start_outlives_slow_checks_but_not_a_pause_or_a_change_of_product():
    starts = StartRequests(clock := Clock())
    request = starts.admit(None, None, "corn")
    clock.now_s += 2
    starts.tick()
    assert not starts.caught_up
    clock.run(10, starts.tick)
    assert starts.caught_up
    starts.confirm(request, "corn")
    assert refusal(starts.confirm, request, "rice") == "other-product"
    clock.now_s += 2
    assert refusal(starts.confirm, request, "corn") == "expired"


def test_what_is_read_just_after_a_pause_is_dated_before_it():
    arrivals = ArrivalClock(10, clock := Clock())
    clock.run(1, arrivals.beat)
    paused_s = clock.now_s
    clock.now_s += 60
    for _ in range(100):  # a backlog turns the loop quickly
        arrivals.beat()
    clock.run(0.1, arrivals.beat)
    assert arrivals.earliest_s <= paused_s
    clock.run(0.2, arrivals.beat)
    assert clock.now_s - arrivals.earliest_s < 0.2
