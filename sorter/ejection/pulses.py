"""What each valve does once shots that overlap on it are merged, as the board merges them."""

import numpy as np

from sorter.items import Rows

PULSE = np.dtype([("channel", np.int16), ("open_s", np.float64), ("close_s", np.float64)])


def pulses_of(shots: Rows) -> Rows:
    """One row for each valve of each shot."""
    counts = shots["channels"].astype(np.intp)
    pulses = np.empty(counts.sum(), PULSE)
    pulses["channel"] = np.arange(len(pulses)) + (shots["first_channel"] - counts.cumsum() + counts).repeat(counts)
    pulses["open_s"], pulses["close_s"] = shots["open_s"].repeat(counts), shots["close_s"].repeat(counts)
    return pulses


def merge(pulses: Rows) -> Rows:
    """The union on each channel, in order of opening."""
    # With the openings and the closings each sorted, a valve is shut wherever a closing precedes the next opening.
    merged = pulses[np.lexsort((pulses["open_s"], pulses["channel"]))]
    close_s = pulses["close_s"][np.lexsort((pulses["close_s"], pulses["channel"]))]
    starts = np.ones(len(merged), bool)
    starts[1:] = (merged["channel"][1:] != merged["channel"][:-1]) | (merged["open_s"][1:] > close_s[:-1])
    merged = merged[starts]
    merged["close_s"] = close_s[np.roll(starts, -1)]
    return merged[merged["open_s"].argsort(kind="stable")]
