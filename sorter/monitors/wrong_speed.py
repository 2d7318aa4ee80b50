"""Pictures that deny the speed by which shots are timed, so that they miss."""

from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice


class WrongSpeed(Monitor):
    def observe(self, seen: Observation) -> Notice | None:
        error = self.view.speed_error(seen.frame)
        if error is None:
            return None
        return Notice.of("wrong-speed", max(error.since_s, seen.started_s), percent=round(100 * error.ratio))
