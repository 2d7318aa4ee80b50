"""The model card, which is stored inside the ONNX file.

A model takes `crops` (uint8, items x rows x columns x BGR) and gives `scores` (float32 probabilities, items x classes)
and `novelty` (float32, one an item: roughly how many standard deviations stranger it is than what was taught).
"""

import base64
import hashlib
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from sorter.items import Ints, Pixels
from sorter.vision.crop import CropSpec

CARD_KEY = "sorter.card"
# 3 has no `blur_limit`, `weights_sha256`, `imported_from`, `backdrop_bgr`, `longest_mm`, `looks_within` or
# `first_stage`; 2 no `four_looks_below`, and 1 no `rim_px` or `second_look_below` either.
CARD_VERSION = 4
MADE_UP = -1

_SMEAR_SIGMAS = 12**0.5  # a smear's length over its standard deviation

Scores = NDArray[np.float32]


class Answers(BaseModel):
    """What the model said of some crops, packed as base64 of little-endian float32."""

    model_config = ConfigDict(frozen=True)

    packed: str = Field(repr=False)
    labels: tuple[int, ...] = Field((), repr=False)  # each crop's true class, where it has one

    @classmethod
    def of(cls, scores: Scores, novelty: Scores, labels: Ints | None = None) -> Self:
        packed = base64.b64encode(np.column_stack([scores, novelty]).astype("<f4").tobytes()).decode()
        return cls(packed=packed, labels=() if labels is None else tuple(labels.tolist()))

    def unpack(self, class_count: int) -> tuple[Scores, Scores]:
        table = np.frombuffer(base64.b64decode(self.packed), "<f4").reshape(-1, class_count + 1)
        return table[:, :-1], table[:, -1]


class BlurLimit(BaseModel):
    """How much blur may be added to crops before their grades suffer, in the crops' pixels."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    defocus_px: float = Field(gt=0)  # a Gaussian's sigma
    motion_px: float = Field(gt=0)  # a smear's length

    @property
    def sigmas_px(self) -> tuple[float, float]:
        """Across and along the travel."""
        return self.defocus_px, max(self.defocus_px, self.motion_px / _SMEAR_SIGMAS)


class FirstStage(BaseModel):
    """A tiny model, with the same input and outputs, that may pass plainly good items without the full one."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    onnx: bytes = Field(repr=False)
    time_share: float = Field(gt=0)  # of the full model's, where it was trained
    known: Answers
    held_out: Answers  # on held-out items and on made-up foreign ones, whose label is MADE_UP
    full_held_out: Answers  # the full model's, on the same crops
    sha256: str = ""

    def checksum(self) -> str:
        """Of the answers too, since they set how far its exit opens."""
        tables = (self.known, self.held_out, self.full_held_out)
        answers = ascii([(each.packed, each.labels) for each in tables])
        return hashlib.sha256(self.onnx + answers.encode()).hexdigest()


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: int = CARD_VERSION
    classes: tuple[str, ...] = Field(min_length=1)
    crop: CropSpec
    photo_mm_per_px: float | None = None  # of the pictures that it was taught on
    typical_length_mm: float | None = None
    longest_mm: float | None = None  # in a photo with no scale, a longer item is taken to be nearer the camera
    simulated: bool = False  # taught on rendered items alone
    taught_on_machine: str | None = None  # the identity of the machine whose crops it was taught on
    imported_from: str | None = None  # the library that trained it, if that was not sorter
    accepted_on: str | None = None  # the `pictures_identity` of a machine on whose own checks it passed a trial
    precision: Literal["fp32", "int8"] = "fp32"
    second_look_below: float = Field(0, ge=0, le=1)  # the top score under which an item is graded twice
    four_looks_below: float = Field(0, ge=0, le=1)  # and, if it is then under this, four times
    looks_within: float | None = Field(None, gt=0)  # on a line, only so near to a threshold, in log odds
    blur_limit: BlurLimit | None = None  # measured on the held-out items
    notes: str = ""
    credit: str = ""
    data: dict[str, Any] = {}
    recipe: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    held_out: Answers | None = None  # on items that it was not trained on; a product's thresholds come from these
    known: Answers | None = None  # on `known_crops`, where it was exported
    weights_sha256: str | None = None
    first_stage: FirstStage | None = None

    @model_validator(mode="after")
    def _answers_fit(self) -> Self:
        count = len(self.classes)
        if self.known and len(self.known.unpack(count)[0]) != len(_KNOWN_COLOURS):
            raise ValueError("its known answers are incomplete")
        if (held := self.held_out) and len(held.unpack(count)[0]) != sum(0 <= label < count for label in held.labels):
            raise ValueError("its held-out answers do not match their labels")
        if stage := self.first_stage:
            rows = [len(each.unpack(count)[0]) for each in (stage.known, stage.held_out, stage.full_held_out)]
            labels = stage.held_out.labels
            if rows != [len(_KNOWN_COLOURS), len(labels), len(labels)] or not set(labels) <= {MADE_UP, *range(count)}:
                raise ValueError("its first stage's answers are incomplete")
        return self


_KNOWN_COLOURS = ((190, 215, 240), (60, 80, 150), (255, 255, 255), (70, 160, 90))


def known_crops(crop: CropSpec) -> Pixels:
    """Speckled ovals, made with whole numbers only so that they are the same on every machine."""
    height, width = crop.height_px, crop.width_px
    rows, columns = np.mgrid[:height, :width]
    inside = (200 * rows // height - 100) ** 2 + (200 * columns // width - 100) ** 2 < 80**2
    shade = inside * (255 - (rows * rows * 7 + columns * columns * 13 + rows * columns) % 41)
    return np.asarray(shade[:, :, None] * np.array(_KNOWN_COLOURS)[:, None, None] // 255, np.uint8)
