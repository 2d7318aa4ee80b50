"""The network that learns a little after each page, and goes on from where it was."""

import hashlib
import io
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from sorter.config.stored import write_atomically
from sorter.items import Floats, Pixels
from sorter.teaching.labelling.crop_store import QUICK_AREA_PX
from sorter.teaching.recipe import Recipe, load_recipe
from sorter.training.batches import Examples
from sorter.training.loop import Progress, Trainer
from sorter.training.networks import Network, build_network
from sorter.vision.crop import CropSpec

_VERSION = 1
_STEPS_A_PAGE = 100
_MOST_PAGES_AT_ONCE = 4
_ANSWERS_A_PAGE = 100  # more at once get more steps
_BATCH = 64


def quick_recipe(steps: int, crop: CropSpec) -> Recipe:
    """The default, without what only the line needs."""
    default = load_recipe("default")
    shrink = math.sqrt(QUICK_AREA_PX / (crop.width_px * crop.height_px))
    changes = {"name": "labelling", "epochs": 1, "min_steps": steps, "max_steps": steps, "strangers": 0, "mixup": 0}
    changes |= {"rim_px": crop.rim_px, "whole_picture": crop.whole_picture, "magnify": shrink if shrink < 0.85 else 1}
    return default.model_copy(update=changes | {"augment": default.augment.model_copy(update={"rough": 0})})


def look_at(network: Network, crops: Pixels, mirrors: Sequence[tuple[int, ...]] = ((),)) -> tuple[Floats, np.ndarray]:
    """Each class's probability, as the mean over the crop mirrored in each of these axes, and the features."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    scores, features = [], []
    with torch.no_grad():
        for batch in torch.split(torch.from_numpy(crops), _BATCH):
            looks = [network(batch.to(device).flip(axes)) for axes in mirrors]
            scores.append(torch.stack([logits.softmax(1) for logits, _ in looks]).mean(0).cpu())
            features.append(looks[0][1].cpu())
    return torch.cat(scores).double().numpy(), torch.cat(features).numpy()


class PageLearner:
    def __init__(self, path: Path, crop: CropSpec) -> None:
        self._path, self._crop = path, crop
        self.classes: list[str] = []
        self.unsure_shares: list[float] = []  # of the pool, after each page that it has learnt from
        self._learnt, self._answers = "", 0
        self.network = self._fresh(1)
        with suppress(Exception):  # missing, damaged or of another version: it learns again from the answers
            self._load()

    def knows(self, taught: Mapping[Path, str]) -> bool:
        return self._learnt == _digest(taught)

    def learn(self, taught: Mapping[Path, str], classes: list[str], examples: Examples, progress: Progress) -> None:
        """`examples` are labelled by `classes`. Call `save` after it."""
        pages = np.clip(round((len(taught) - self._answers) / _ANSWERS_A_PAGE), 1, _MOST_PAGES_AT_ONCE)
        self._set_classes(classes)
        if len(classes) > 1:
            recipe = quick_recipe(_STEPS_A_PAGE * int(pages), self._crop)
            self.network = Trainer(self.network, recipe, examples, examples, len(taught), None).run(None, progress)
        self._learnt, self._answers = _digest(taught), len(taught)

    def save(self) -> None:
        stored = {"version": _VERSION, "crop": self._crop.model_dump_json(), "classes": self.classes}
        stored |= {"learnt": self._learnt, "answers": self._answers, "unsure_shares": self.unsure_shares}
        content = io.BytesIO()
        torch.save(stored | {"weights": self.network.state_dict()}, content)
        write_atomically(self._path, content.getvalue())

    def _load(self) -> None:
        stored = torch.load(self._path, "cpu", weights_only=True)
        if (stored["version"], stored["crop"]) == (_VERSION, self._crop.model_dump_json()):
            network = self._fresh(len(stored["classes"]))
            network.load_state_dict(stored["weights"])
            self.network, self.classes, self.unsure_shares = network, stored["classes"], stored["unsure_shares"]
            self._learnt, self._answers = stored["learnt"], stored["answers"]

    def _fresh(self, class_count: int) -> Network:
        torch.manual_seed(0)
        return build_network(quick_recipe(1, self._crop), max(class_count, 1), self._crop)

    def _set_classes(self, classes: list[str]) -> None:
        """It keeps what it knows of the classes that stay."""
        if classes == self.classes:
            return
        network = self._fresh(len(classes))
        if len(classes) > 1:
            network.body.load_state_dict(self.network.body.state_dict())
            old_head, new_head = self.network.head.state_dict(), network.head.state_dict()
            for name in set(classes) & set(self.classes):
                for key, rows in new_head.items():
                    rows[classes.index(name)] = old_head[key][self.classes.index(name)]
        else:
            self.unsure_shares = []
        self.network, self.classes = network, classes


def _digest(taught: Mapping[Path, str]) -> str:
    return hashlib.sha256(ascii(sorted((path.name, name) for path, name in taught.items())).encode()).hexdigest()
