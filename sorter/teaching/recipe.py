"""A recipe: the network and how it is trained. Every recipe runs through the same loop."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sorter import shipped
from sorter.config.files import Section, fold_case, load_yaml
from sorter.vision.crop import MAX_RIM_PX

Side = Annotated[int, Field(ge=16, le=1024)]


class Augmentation(Section):
    """The most that a crop is changed, each time that it is shown."""

    flips: bool = True
    turn_deg: float = Field(8, ge=0, le=180)
    shift: float = Field(0.03, ge=0, le=0.5)  # a share of the crop
    zoom: float = Field(0.04, ge=0, le=0.5)  # small, because size is part of a grade
    stretch: float = Field(0, ge=0, le=0.5)  # of length against width
    warp: float = Field(0, ge=0, le=0.2)  # how far parts of the item stray, as a share of the height
    brightness: float = Field(0.15, ge=0, le=1)
    contrast: float = Field(0.1, ge=0, le=1)
    tint: float = Field(0.03, ge=0, le=1)  # of each channel's gain
    blur_px: float = Field(0.7, ge=0, le=5)
    noise: float = Field(3, ge=0, le=50)  # grey levels
    retrace: float = Field(0.3, ge=0, le=1)  # the share of crops that get a coarse outline on another belt
    rough: float = Field(0, ge=0, le=1)  # the share that is smeared and compressed
    blurred: float = Field(0, ge=0, le=1)  # the share that is far out of focus or smeared, to raise the blur limit


class Recipe(Section):
    version: int = 1
    name: str = "recipe"
    notes: str = ""
    credit: str = ""

    network: str = "mobile"  # one of sorter's own, or any timm model
    pretrained: bool = True
    weights: str | None = None  # a file of starting weights
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = Field((), max_length=4)  # dense layers before the last
    dropout: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = ()  # before each dense layer, in order
    drop_path: float = Field(0, ge=0, lt=1)  # timm models: the chance that the last residual block is skipped
    frozen: tuple[str, ...] = ()  # parts of the body by name, or `all`
    removed: tuple[str, ...] = ()  # parts of a timm model that are left out
    normalisation: Literal["after", "before", "local"] = "after"  # AlexNets: batch norm and ReLU, or local response
    leak: float = Field(0, ge=0, lt=1)  # AlexNets: ReLU's slope below zero
    start_sigma: float | None = Field(None, gt=0)  # start from a truncated normal of this spread

    size_px: tuple[Side, Side] | None = None  # width and height; without it they follow the items' shape
    area_px: int = Field(96 * 64, ge=256, le=1024 * 1024)
    rim_px: int = Field(0, ge=0, le=MAX_RIM_PX)  # of the background, kept around the item
    blue_belt_rim_px: int = Field(0, ge=0, le=MAX_RIM_PX)  # the rim for a teaching set from one blue belt
    backdrop_reference: bool = False  # correct the light by the backdrop, if all classes share a pale one
    whole_picture: bool = False
    magnify: float = Field(1, ge=0.1, le=4)  # the network scales its input by this
    augment: Augmentation = Augmentation()
    relight: bool = False  # also vary the light by as much as it differs between the set's photos or runs
    mixed_setups: bool = False  # the more that light differs, the more are focus and texture varied too
    validation_share: float = Field(0.15, gt=0, le=0.5)

    epochs: int = Field(30, ge=1, le=10_000)
    min_steps: int = Field(0, ge=0)  # a small set is gone through several times an epoch
    max_steps: int | None = Field(None, ge=1)  # and a large one gets fewer epochs
    batch: int = Field(64, ge=2, le=4096)
    optimiser: Annotated[Literal["adamw", "adam", "sgd"], BeforeValidator(fold_case)] = "adamw"
    rate: float = Field(0.002, gt=0)
    head_rate_factor: float = Field(1, gt=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: float = Field(0, ge=0)
    decay: float | None = Field(None, gt=0, le=1)  # of the rate, every `decay_epochs`; without it, a cosine
    decay_epochs: int = Field(1, ge=1)
    averaging: float | None = Field(None, gt=0, lt=1)  # the weights' moving average, by its decay a step
    patience: int | None = Field(None, ge=1)  # stop after so many epochs without a lower validation loss
    smoothing: float = Field(0, ge=0, lt=1)
    mixup: float = Field(0, ge=0, le=1)  # the share of crops that take on some of another's surface
    confusion: float = Field(0, ge=0)  # the weight of the pairwise confusion loss
    balance: float = Field(0, ge=0, le=1)  # 0 expects classes as often as in the folders, 1 equally often
    strangers: float = Field(0, ge=0, le=0.5)  # made-up foreign items, as a share of a batch
    teacher: str | None = None  # a recipe that is trained first and distilled from, unless `weights` are given
    transfer_steps: int = Field(0, ge=0)  # distil for so many first, in place of pretraining, and then train alone
    repeat_steps: int | None = Field(None, ge=1)  # batches come again after so many, and a teacher sees each once
    second_look_below: float = Field(0, ge=0, le=1)  # grade an item again, turned, if its top score is under this
    four_looks_below: float = Field(0, ge=0, le=1)  # and twice more, mirrored, if it is then under this
    looks_within: float | None = Field(None, gt=0)  # a line takes them only this near to a threshold, in log odds
    first_stage_steps: int = Field(0, ge=0)  # distil a tiny network that passes plainly good items, if that pays
    int8: bool = False  # try it, and keep it if it is faster and as accurate

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.version != 1:
            raise ValueError(f"this sorter reads recipes of version 1, not {self.version}. Update sorter.")
        if len(self.dropout) > len(self.hidden) + 1:
            raise ValueError("`dropout` has more entries than there are dense layers. Remove some.")
        if self.rim_px and self.whole_picture:
            raise ValueError("a whole picture has no rim. Remove `rim_px`.")
        if self.mixed_setups and not self.relight:
            raise ValueError("`mixed_setups` goes by how the light differs. Add `relight: true`.")
        if self.four_looks_below > self.second_look_below:
            raise ValueError("`four_looks_below` is over `second_look_below`, which comes first. Lower it.")
        if self.repeat_steps and (self.transfer_steps or not self.teacher):
            raise ValueError("`repeat_steps` only spares a `teacher` that stays to the end. Remove it.")
        return self


def load_recipe(name_or_path: str | Path) -> Recipe:
    """The recipe, named after its file, with the files that it names as absolute paths."""
    path = shipped.find_file(name_or_path, shipped.RECIPES, ".yaml")
    recipe = load_yaml(path, Recipe)
    found = {} if "name" in recipe.model_fields_set else {"name": path.stem}
    if recipe.weights:
        found["weights"] = str(shipped.find_file(recipe.weights, shipped.MODELS, ".safetensors", path.parent))
    if recipe.teacher:
        found["teacher"] = str(shipped.find_file(recipe.teacher, shipped.RECIPES, ".yaml", path.parent))
    return recipe.model_copy(update=found)
