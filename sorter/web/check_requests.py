"""What the Check view may ask. These work on the records alone, so they need no daemon."""

import base64
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sorter.errors import CodedError
from sorter.records.checking.asking import USUAL_COUNT, AskedPicture, answered_questions, ask, keep_answers
from sorter.records.checking.bin_samples import BinSample, add_bin_sample, read_bins, remove_bin_samples
from sorter.records.figures import summary_json
from sorter.records.lots import list_lots
from sorter.records.report import lot_report
from sorter.records.tuning.shown import option_id, proposal_json
from sorter.runtime.proposals import apply, lot_proposal
from sorter.teaching.collecting.checked import teach_checked
from sorter.web.replies import BadRequest

_MOST_PICTURES = 200
_LISTED_LOTS = 50


class CheckRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    lot: str = Field(max_length=200)

    @abstractmethod
    def answer(self, folder: Path, by: str) -> Any:
        """Does what is asked, and gives the reply. It may wait for the disk."""


class _Standing(CheckRequest):
    """An empty name means the newest lot."""

    def answer(self, folder: Path, by: str) -> Any:
        report = lot_report(folder, self.lot or None)
        products = [totals.checked for totals, _ in report.products]
        name = report.lot.name
        lots = [lot.name for lot in list_lots(folder, _LISTED_LOTS) if lot.items]
        return summary_json(report) | {
            "lots": lots if name in lots else [name, *lots],
            "answered": sum(checked.answered for checked in products),
            "pictures_left": sum(checked.pictures_left for checked in products),
            "later_items": sum(checked.later_items for checked in products),
            "usual_count": USUAL_COUNT,
            "disagreements": [each._asdict() for checked in products for each in checked.disagreements],
            "bins": read_bins(folder, name)._asdict(),
        }


class _NewPictures(CheckRequest):
    count: int = Field(ge=1, le=_MOST_PICTURES)

    def answer(self, folder: Path, by: str) -> Any:
        return _shown(ask(folder, self.lot, self.count, lot_report(folder, self.lot).accepted_share))


class _AnsweredPictures(CheckRequest):
    skip: int = Field(ge=0, le=10**9)
    count: int = Field(ge=1, le=_MOST_PICTURES)

    def answer(self, folder: Path, by: str) -> Any:
        return _shown(answered_questions(folder, self.lot, self.skip, self.count))


class _GivenAnswers(CheckRequest):
    ids: list[tuple[str, list[str]]]  # by class

    def answer(self, folder: Path, by: str) -> Any:
        answers = {item: name for name, items in self.ids for item in items}
        return {"kept": keep_answers(folder, self.lot, answers, by).kept}


class _Scoop(CheckRequest):
    bin: str
    unit: Literal["grams", "counts"]
    amounts: list[tuple[str, float]]
    items: int | None = Field(None, ge=1, le=10**7)

    def answer(self, folder: Path, by: str) -> Any:
        return {"items": add_bin_sample(folder, self.lot, BinSample(self.bin, self.unit, self.amounts, self.items), by)}


class _ScoopRemoval(CheckRequest):
    bin: str

    def answer(self, folder: Path, by: str) -> Any:
        return {"removed": remove_bin_samples(folder, self.lot, self.bin)}


class _Teaching(CheckRequest):
    def answer(self, folder: Path, by: str) -> Any:
        teaching_set, taught = teach_checked(folder, self.lot)
        return {"folder": str(teaching_set), "pictures": taught.total()}


class _Proposing(CheckRequest):
    def answer(self, folder: Path, by: str) -> Any:
        return proposal_json(lot_proposal(folder, self.lot)[1])


class _Applying(CheckRequest):
    id: str

    def answer(self, folder: Path, by: str) -> Any:
        proposal = lot_proposal(folder, self.lot)[1]
        option = next((each for each in proposal.options.values() if option_id(proposal, each) == self.id), None)
        if option is None:
            raise CodedError("The answers or the product have changed meanwhile. Propose again.", "other-proposal")
        apply(folder, proposal, option, by)
        return {"applied": self.id}


_READS: dict[str, type[CheckRequest]] = {"standing": _Standing, "answered": _AnsweredPictures, "proposal": _Proposing}
_WRITES: dict[str, type[CheckRequest]] = {
    "ask": _NewPictures,
    "answers": _GivenAnswers,
    "bin": _Scoop,
    "unbin": _ScoopRemoval,
    "teach": _Teaching,
    "thresholds": _Applying,
}


def read_request(name: str, content: bytes | dict[str, str]) -> CheckRequest:
    """From a POST's body, or from a GET's query."""
    kinds = _WRITES if isinstance(content, bytes) else _READS
    if (kind := kinds.get(name)) is None:
        raise BadRequest(f"This method takes: {', '.join(f'check-{each}' for each in kinds)}.")
    try:
        return kind.model_validate_json(content) if isinstance(content, bytes) else kind.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadRequest(f"{'.'.join(map(str, problem['loc'])) or 'The request'}: {problem['msg']}.") from None


def _shown(questions: Sequence[AskedPicture]) -> list[dict[str, Any]]:
    """In the order that they were seen in, which tells nothing of where they went."""
    return [
        {
            "id": each.name,
            "png": base64.b64encode(each.png).decode(),
            "sound": each.sound,
            "choices": each.choices,
            "answer": each.answer,
        }
        for each in sorted(questions, key=lambda each: each.seen_at)
    ]
