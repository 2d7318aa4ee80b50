"""Running a daemon's recording as the line ran it: from its state, with its products and its board's answers."""

from pathlib import Path

import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Grading
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import SHOT_RESULT, Rows, ShotResult
from sorter.pipeline import Pipeline
from sorter.recording.files import STATE, RecordedProduct, RecordingManifest, model_name
from sorter.recording.state import restore_state
from sorter.runtime.open_frames import StateCopier
from sorter.runtime.runner import Runner, Step


def recorded_graders(recording: Path, products: list[RecordedProduct], settings: Grading) -> dict[int, Grader]:
    """By the frame from which each was in force."""
    graders: dict[int, Grader] = {}
    by_digest: dict[str | None, Grader] = {}
    for each in products:
        model = str(recording / model_name(each.digest)) if each.digest else None
        product = each.product.model_copy(update={"model": model})
        if each.digest not in by_digest:
            loaded = by_digest[each.digest] = Grader.load(product, settings)
            if loaded.classifier and loaded.classifier.digest != each.digest:
                raise SorterError(f"{model} is not the model that the line ran. Give a product with --product.")
        graders[each.from_frame] = by_digest[each.digest].with_rules_of(product)
    return graders


class Rerun(Runner):
    def __init__(
        self, pipeline: Pipeline, recording: Path, manifest: RecordingManifest, graders: dict[int, Grader]
    ) -> None:
        super().__init__(pipeline, _RecordedBoard(manifest.unfired), live=False, dry=manifest.dry)
        restore_state(pipeline, recording / STATE)
        self._flushed, self._graders = manifest.flushed, graders

    def start(self, frame: Frame, *, overlap: bool = True, copy_state: StateCopier | None = None) -> list[Step]:
        self._change_product()
        return super().start(frame, overlap=overlap and self.frames + 1 not in self._graders, copy_state=copy_state)

    def flush(self) -> Step:
        """What was in view at the end belongs to the frames that followed, if any did."""
        self._change_product()
        return super().flush() if self._flushed else Step(None, None, self.collect())

    def _change_product(self) -> None:
        if grader := self._graders.get(self.frames):
            self.pipeline.use(grader)


class _RecordedBoard:
    def __init__(self, unfired: dict[int, int]) -> None:
        self._unfired = unfired
        self._sent: list[int] = []

    def send(self, shots: Rows) -> None:
        self._sent += shots["item_id"].tolist()

    def results(self) -> Rows:
        sent, self._sent = self._sent, []
        return np.array([(item, self._unfired.get(item, ShotResult.FIRED)) for item in sent], SHOT_RESULT)

    def heartbeat(self) -> None:
        pass
