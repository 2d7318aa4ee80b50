import numpy as np
import pytest

from sorter.ejection.clock import ClockFit


@pytest.mark.parametrize(("error", "drift_per_s"), [(0.005, -20e-6), (-0.005, 20e-6)])
def test_the_fit_follows_a_drifting_clock_through_wraps_and_stalls(error, drift_per_s):
    tick_hz, random = 200_000_000, np.random.default_rng(0)  # wraps every 21 s

    def true_tick(time_s):
        return round(time_s * (1 + error + drift_per_s * time_s / 2) * tick_hz) + 2**31

    fit, errors_s, heard_s = ClockFit(tick_hz), [], 0
    for sent_s in np.arange(0, 60, 0.01):
        heard_s = max(heard_s, sent_s + random.uniform(0, 0.001) + (0.1 if random.random() < 0.01 else 0))
        assert fit.add(1e6 + sent_s, true_tick(heard_s) % 2**32) == true_tick(heard_s)
        if fit.ready:
            errors_s.append(abs(fit.ticks(np.array([1e6 + sent_s + 0.3]))[0] - true_tick(sent_s + 0.3)) / tick_hz)
    assert len(errors_s) > 5900
    assert np.percentile(errors_s, 99) < 0.0002 and max(errors_s) < 0.0005
