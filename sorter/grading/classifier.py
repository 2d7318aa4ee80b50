"""Running a model with ONNX Runtime."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sorter.config.line import Grading
from sorter.config.stored import read_versioned
from sorter.errors import SorterError
from sorter.grading.card import CARD_KEY, Answers, Card, Scores, known_crops
from sorter.grading.integrity import weights_are_whole
from sorter.grading.looks import UNHURRIED, Hurry, Look, with_more_looks
from sorter.grading.sessions import CUDA_BATCHES, INPUT, OUTPUTS, FixedBatches, cpu_session, cuda_batches, require_cuda
from sorter.items import Pixels

MAX_MODEL_BYTES = 2**31  # protobuf's own limit
_MAX_BATCH = 64
_MAX_BATCH_PX = 8 * 227 * 227  # so that memory does not grow with a burst of items
_SCORE_TOLERANCE = 0.05
_NOVELTY_TOLERANCE = 0.1  # relative, and absolute near zero


class Classifier:
    """A model, warmed up. `provider` is `cpu` or `cuda`, `content` the file as loaded, and `digest` its SHA-256."""

    def __init__(self, path: Path, settings: Grading | None = None) -> None:
        settings = settings or Grading()
        self.path = path
        self.content = model = _read(path)
        self.digest = hashlib.sha256(model).hexdigest()
        self._session = _session_of(model, path, settings.threads)
        self.card = _checked_card(self._session, model, path)
        has_spare = settings.threads > 1 and self.card.crop.is_quick
        self._beside = _session_of(model, path, settings.threads - 1) if has_spare else self._session
        # Waking a second thread takes longer than it saves on so small a network.
        self._first = _session_of(self.card.first_stage.onnx, path, 1) if self.card.first_stage else None
        self._batch = min(_MAX_BATCH, max(1, _MAX_BATCH_PX // (self.card.crop.width_px * self.card.crop.height_px)))
        self._gpu: FixedBatches | None = None
        self.check()
        if settings.provider == "cuda" or (settings.provider == "auto" and self.card.precision == "fp32"):
            self._move_to_gpu(model, settings)

    @property
    def provider(self) -> str:
        return "cuda" if self._gpu else "cpu"

    def run(self, crops: Pixels, hurry: Hurry = UNHURRIED) -> tuple[Scores, Scores]:
        """Class probabilities and novelty. Items that the first stage passes keep its answers."""
        look = partial(self._look, beside=hurry.beside)
        if hurry.passes is None or not len(crops):
            return with_more_looks(look, self.card, crops, hurry)
        scores, novelty = self.glance(crops)
        if len(rest := (~hurry.passes(scores, novelty)).nonzero()[0]):
            scores[rest], novelty[rest] = with_more_looks(look, self.card, crops.take(rest, axis=0), hurry)
        return scores, novelty

    def glance(self, crops: Pixels) -> tuple[Scores, Scores]:
        """The first stage's answers, of a model that has one."""
        assert self._first
        scores, novelty = self._first.run(OUTPUTS, {INPUT: crops})
        return scores, novelty

    def _look(self, crops: Pixels, beside: bool = False) -> tuple[Scores, Scores]:
        if not len(crops):
            return np.empty((0, len(self.card.classes)), np.float32), np.empty(0, np.float32)
        if len(crops) > (most := CUDA_BATCHES[-1] if self._gpu else self._batch):
            parts = [self._look(crops[start : start + most], beside) for start in range(0, len(crops), most)]
            return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        if self._gpu:
            return self._gpu.run(crops)
        scores, novelty = (self._beside if beside else self._session).run(OUTPUTS, {INPUT: crops})
        return scores, novelty

    def check(self) -> None:
        """Refuse a model that does not give, here and now, the answers that it gave where it was exported."""
        self._check_stage(self._look, self.card.known)
        if self._beside is not self._session:
            self._check_stage(partial(self._look, beside=True), self.card.known)
        if self.card.first_stage:
            self._check_stage(self.glance, self.card.first_stage.known)

    def _check_stage(self, look: Look, known: Answers | None) -> None:
        crops, count = known_crops(self.card.crop), len(self.card.classes)
        try:
            scores, novelty = look(crops)
        except Exception as error:
            raise SorterError(f"{self.path} does not run as its card says ({error}). Train it again.") from None
        if scores.shape != (len(crops), count) or novelty.shape != (len(crops),):
            raise SorterError(f"{self.path} does not give a score for each of its card's classes. Train it again.")
        if known is None:
            return
        known_scores, known_novelty = known.unpack(count)
        if not (
            np.allclose(scores, known_scores, 0, _SCORE_TOLERANCE)
            and np.allclose(novelty, known_novelty, _NOVELTY_TOLERANCE, _NOVELTY_TOLERANCE)
        ):
            raise SorterError(
                f"{self.path} gives wrong answers to its known inputs on this PC ({self.provider}). "
                "Copy it again; if that does not help, train it on this PC."
            )

    def _move_to_gpu(self, model: bytes, settings: Grading) -> None:
        try:
            require_cuda()
            # ONNX Runtime has no int8 convolution for CUDA. Shared with the CPU, such a model is slow and may be wrong.
            if self.card.precision == "fp32":
                self._gpu = cuda_batches(model, self.card, settings.threads)
                self.check()
        except (RuntimeError, SorterError) as error:
            self._gpu = None
            if settings.provider == "cuda":
                raise SorterError(
                    f"The line asks for CUDA, which does not work here ({error}). Install NVIDIA's driver and "
                    "`sorter[cuda]`, or set `grading: {provider: cpu}`."
                ) from None


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size >= MAX_MODEL_BYTES:
            raise SorterError(f"{path} is over 2 GB, too large for an ONNX model. Check the path.")
        return path.read_bytes()
    except OSError as error:
        raise SorterError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None


def _session_of(model: bytes, path: Path, threads: int) -> Any:
    try:
        return cpu_session(model, threads)
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise SorterError(f"{path} is damaged or is not an ONNX model ({error}). Copy it again.") from None


def _checked_card(session: Any, model: bytes, path: Path) -> Card:
    text = session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
    if text is None:
        raise SorterError(f"{path} has no card, so its classes and scale are unknown. Add one with `sorter import`.")
    card = read_versioned(text, Card, f"The card in {path}", "Copy the model again.")
    stage_is_whole = card.first_stage is None or card.first_stage.checksum() == card.first_stage.sha256
    if not (stage_is_whole and weights_are_whole(model, text, card.weights_sha256)):
        raise SorterError(f"{path} is damaged: its weights are not as they were saved. Copy it or train it again.")
    return card
