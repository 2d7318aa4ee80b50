"""Running a model with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from sorter.config.line import Grading
from sorter.errors import SorterError
from sorter.grading.card import CARD_KEY, Card
from sorter.items import Pixels

Scores = NDArray[np.float32]


class Classifier:
    def __init__(self, path: Path, settings: Grading | None = None) -> None:
        settings = settings or Grading()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = settings.threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:
            raise SorterError(f"{path} is damaged or is not an ONNX model ({error}). Copy it again.") from None
        self.provider = "cpu"
        self.card = Card.model_validate_json(self._session.get_modelmeta().custom_metadata_map[CARD_KEY])

    def run(self, crops: Pixels) -> tuple[Scores, Scores]:
        """Class probabilities and novelty."""
        scores, novelty = self._session.run(["scores", "novelty"], {"crops": crops})
        return scores, novelty
