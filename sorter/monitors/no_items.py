"""No item for a while: an empty hopper or, on a dark belt, perhaps a failed light."""

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice

_NO_PRODUCT_S = 30


class NoItems(Monitor):
    every_s = ROUND_S

    def observe(self, seen: Observation) -> Notice | None:
        empty_s = seen.time_s - seen.last_item_s
        due_s = max(seen.last_item_s, seen.started_s + self.line.run_out_s)
        overdue = seen.duty.expects_items and seen.time_s - due_s > self.limits.dark_belt_empty_s
        if overdue and self.view.has_dark_belt:
            return Notice.of("nothing-seen", seen.last_item_s, seconds=round(empty_s))
        return Notice.of("no-product", seconds=round(empty_s)) if empty_s > _NO_PRODUCT_S else None
