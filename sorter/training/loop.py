"""The one training loop."""

import copy
import hashlib
import math
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sorter.allocator import keep_freed_memory
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.teaching.recipe import Recipe
from sorter.training.batches import Batch, Batches, Examples
from sorter.training.networks import Network, Staged

Progress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and of how much

_CHECKPOINT_VERSION = 1
_KEPT_BYTES = 2**30
_WARM_UP_SHARE = 0.08
_TEACHER_SHARE = 0.9
_TEACHER_TEMPERATURE = 2
_STRANGER_WEIGHT = 0.5


class Trainer:
    checkpoint_every_s: float = 10

    def __init__(
        self, network: Network, recipe: Recipe, taught: Examples, held_out: Examples, seed: int, teacher: Network | None
    ) -> None:
        self._recipe, self._taught, self._held_out, self._seed = recipe, taught, held_out, seed
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = _placed(network, self._device)
        self._teacher = _placed(teacher, self._device).eval() if teacher else None
        self._average = copy.deepcopy(network) if recipe.averaging else None
        self._optimiser = _optimiser(network, recipe)
        self._bf16 = bf16_is_faster(network, self._device)
        self._teacher_bf16 = teacher is not None and bf16_is_faster(teacher, self._device)
        self._batches = Batches(taught, recipe, seed)
        self._steps, self._steps_an_epoch = len(self._batches), self._batches.steps_an_epoch
        if isinstance(network.body, Staged):
            network.body.disparity = self._batches.disparity
        sizes = self._batches.class_sizes
        self._handicap = torch.tensor(recipe.balance / 2 * np.log(sizes / sizes.max())).float().to(self._device)
        self._advice_given: dict[int, Tensor] = {}
        self._state: dict[str, Any] = {"step": 0, "best_loss": math.inf, "best_step": 0, "best": None}

    def run(self, checkpoint: Path | None, progress: Progress) -> Network:
        """Train to the end, going on from the checkpoint if it is of these crops, this recipe and this seed."""
        keep_freed_memory(_KEPT_BYTES)
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
        identity = self._identity() if checkpoint else ""
        if checkpoint:
            self._resume(checkpoint, identity)
        started_s = saved_s = time.monotonic()
        state = self._state
        batches = self._batches.from_step(state["step"], self._device)
        while not self._finished():
            self._train_epoch(batches, progress)
            if self._recipe.patience and (loss := self._held_out_loss()) < state["best_loss"]:
                state.update(best_loss=loss, best_step=state["step"], best=copy.deepcopy(self._kept.state_dict()))
            unsaved_s = time.monotonic() - (started_s if self._finished() else saved_s)
            if checkpoint and unsaved_s >= self.checkpoint_every_s:
                self._save(checkpoint, identity)
                saved_s = time.monotonic()
        if state["best"]:
            self._kept.load_state_dict(state["best"])
        return self._kept.cpu().eval()

    @property
    def _kept(self) -> Network:
        return self._average or self._network

    def _finished(self) -> bool:
        step, patience = self._state["step"], self._recipe.patience or math.inf
        return bool(step >= self._steps or step - self._state["best_step"] >= patience * self._steps_an_epoch)

    def _train_epoch(self, batches: Iterator[Batch], progress: Progress) -> None:
        recipe, first = self._recipe, self._state["step"]
        # Seeded afresh each epoch, so that a resumed run is the same as an unbroken one.
        torch.manual_seed(int(np.random.default_rng([self._seed, first]).integers(2**31)))
        self._network.train()
        for layer in self._network.modules():
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()
        for step, batch in enumerate(islice(batches, self._steps_an_epoch), first):
            for group in self._optimiser.param_groups:
                group["lr"] = group["full_rate"] * self._rate_share(step)
            loss = self._loss(batch, step)
            self._optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
            self._update_average(step)
            if not math.isfinite(value := loss.item()):
                raise SorterError(f"Training diverged at step {step}. Lower the recipe's `rate`.")
            self._state["step"] = step + 1
            progress(f"Training {recipe.name}, loss {value:.2f}", step + 1, self._steps)

    def _rate_share(self, step: int) -> float:
        if self._recipe.decay:
            return self._recipe.decay ** (step // (self._steps_an_epoch * self._recipe.decay_epochs))
        return min(1, (step + 1) / (_WARM_UP_SHARE * self._steps)) * (1 + math.cos(math.pi * step / self._steps)) / 2

    def _loss(self, batch: Batch, step: int) -> Tensor:
        recipe, count = self._recipe, len(batch.wanted)
        clear, pictures, wanted = (each.to(self._device, non_blocking=True) for each in batch)
        # The student gets the rough pictures, and must say of them what the teacher says of the clear ones.
        advice = self._advice(clear, self._batches.showing(step)[1])
        with torch.autocast(self._device.type, torch.bfloat16, self._bf16):
            all_logits, features = self._network(pictures)
        logits = all_logits[:count].float()
        loss = functional.cross_entropy(logits + self._handicap, wanted, label_smoothing=recipe.smoothing)
        if advice is not None:
            loss = loss.lerp(_distance(logits, advice), _TEACHER_SHARE)
        if recipe.confusion:
            loss = loss + recipe.confusion * pairwise_confusion(logits.softmax(1), wanted.argmax(1))
        if self._network.stranger:
            odds = self._network.stranger(features.float())[:, 0]
            is_made_up = (torch.arange(len(odds), device=self._device) >= count).float()
            loss = loss + _STRANGER_WEIGHT * functional.binary_cross_entropy_with_logits(odds, is_made_up)
        return loss

    def _advice(self, pictures: Tensor, step: int) -> Tensor | None:
        if self._teacher is None or step in self._advice_given:
            return self._advice_given.get(step)
        with torch.no_grad(), torch.autocast(self._device.type, torch.bfloat16, self._teacher_bf16):
            logits: Tensor = self._teacher(pictures)[0].float()
        if self._recipe.repeat_steps:
            self._advice_given[step] = logits
        return logits

    def _update_average(self, step: int) -> None:
        if self._average and self._recipe.averaging:
            decay = min(self._recipe.averaging, (1 + step) / (10 + step))
            for mean, now in zip(self._average.state_dict().values(), self._network.state_dict().values(), strict=True):
                if mean.is_floating_point():
                    mean.lerp_(now, 1 - decay)

    def _held_out_loss(self) -> float:
        logits = predict(self._kept, self._held_out.crops, self._device)
        return functional.cross_entropy(logits, torch.from_numpy(self._held_out.labels)).item()

    def _identity(self) -> str:
        digest = hashlib.sha256(f"{_CHECKPOINT_VERSION} {self._seed} {self._recipe.model_dump_json()}".encode())
        for array in (self._taught.crops, self._taught.labels):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _parts(self) -> dict[str, Any]:
        return {"network": self._network, "optimiser": self._optimiser, "kept": self._kept}

    def _save(self, path: Path, identity: str) -> None:
        unfinished = path.with_name(f"{path.name}.part")
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        torch.save({"identity": identity, "state": self._state, **parts}, unfinished)
        unfinished.replace(path)

    def _resume(self, path: Path, identity: str) -> None:
        if not path.exists():
            return
        try:
            stored = torch.load(path, self._device, weights_only=True)
        except Exception:  # a broken archive or pickle fails in many ways
            raise SorterError(f"The checkpoint {path} is damaged. Delete it, and training starts afresh.") from None
        if stored["identity"] == identity:
            self._state.update(stored["state"])
            for name, part in self._parts().items():
                part.load_state_dict(stored[name])


def predict(network: nn.Module, crops: Pixels, device: torch.device | None = None) -> Tensor:
    """The logits."""
    network.eval()
    with torch.no_grad():
        return torch.cat([network(batch.to(device))[0].cpu() for batch in torch.split(torch.from_numpy(crops), 32)])


def pairwise_confusion(probabilities: Tensor, labels: Tensor) -> Tensor:
    """The mean squared distance between the predictions for two items, counted where their classes differ."""
    distances = (probabilities - probabilities.roll(1, 0)).square().sum(1)
    return (distances * (labels != labels.roll(1, 0))).mean()


def _distance(logits: Tensor, advice: Tensor) -> Tensor:
    own, advised = ((each / _TEACHER_TEMPERATURE).log_softmax(1) for each in (logits, advice))
    return _TEACHER_TEMPERATURE**2 * functional.kl_div(own, advised, reduction="batchmean", log_target=True)


def _placed(network: Network, device: torch.device) -> Network:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    groups = []
    for in_body, rate in ((True, recipe.rate), (False, recipe.rate * recipe.head_rate_factor)):
        own = [each for name, each in network.named_parameters() if name.startswith("body.") == in_body]
        for is_weight in (True, False):
            chosen = [each for each in own if each.requires_grad and (each.dim() > 1) == is_weight]
            groups.append({"params": chosen, "full_rate": rate, "weight_decay": recipe.weight_decay * is_weight})
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, recipe.rate, recipe.momentum)
    return (torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam)(groups, recipe.rate, fused=True)


def bf16_is_faster(network: nn.Module, device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Without instructions for it bf16 is many times slower, and even with them for depthwise convolutions.
    depthwise = any(isinstance(layer, nn.Conv2d) and layer.groups > 2 for layer in network.modules())
    return bool(torch.cpu._is_avx512_bf16_supported()) and not depthwise
