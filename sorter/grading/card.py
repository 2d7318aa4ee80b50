"""The model card, which is stored inside the ONNX file.

A model takes `crops` (uint8, items x rows x columns x BGR) and gives `scores` (float32 probabilities, items x classes)
and `novelty` (float32, one an item, higher for what is less like anything that was taught).
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from sorter.vision.crop import CropSpec

CARD_KEY = "sorter.card"
CARD_VERSION = 1


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: int = CARD_VERSION
    classes: tuple[str, ...] = Field(min_length=1)
    crop: CropSpec
    photo_mm_per_px: float | None = None  # of the pictures that it was taught on
    typical_length_mm: float | None = None
    simulated: bool = False  # taught on rendered items alone
    taught_on_machine: str | None = None  # the identity of the machine whose crops it was taught on
    notes: str = ""
    credit: str = ""
    data: dict[str, Any] = {}
    recipe: dict[str, Any] = {}
    scores: dict[str, Any] = {}
