"""Each item's one outcome, which is final only when the board has answered for its shot."""

from collections import deque

import numpy as np

from sorter.items import Decisions, Outcome, Reason, Rows, ShotResult

_REASON_OF_RESULT = {ShotResult.REFUSED: Reason.REFUSED, ShotResult.UNCONFIRMED: Reason.UNCONFIRMED}


class Outcomes:
    """Holds decisions back until all their shots are settled, and releases them in order."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Decisions, list[int]]] = deque()
        self._results: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def expect(self, decisions: Decisions, sent: bool) -> None:
        self._waiting.append((decisions, decisions.shots["item_id"].tolist() if sent else []))

    def release(self, results: Rows | None = None) -> list[Decisions]:
        if results is not None:
            self._results.update(results.tolist())
        final = []
        while self._waiting and all(item_id in self._results for item_id in self._waiting[0][1]):
            decisions, item_ids = self._waiting.popleft()
            for item_id in item_ids:
                if (result := self._results.pop(item_id)) != ShotResult.FIRED:
                    escape(decisions, np.array([item_id]), _REASON_OF_RESULT[ShotResult(result)])
            final.append(decisions)
        return final


def escape(decisions: Decisions, item_ids: np.ndarray, reason: Reason) -> None:
    items = decisions.items
    rows = item_ids - items["id"][0]
    items["outcome"][rows], items["reason"][rows] = Outcome.ESCAPED, reason
