"""The baselines that need no training loop: nearest neighbours and a support vector machine, on measured features."""

from typing import Literal

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from sorter.items import Ints, Pixels
from sorter.training.features import FEATURE_NAMES, measure_features

MAX_EXAMPLES = 20_000  # fitting an SVM takes time as their square, and both keep them in the model
_BATCH_PX = 1_000_000


class FeatureClassifier(nn.Module):
    """Gives logits, and the standardised features for novelty."""

    def __init__(self, middle: Tensor, spread: Tensor, classifier: nn.Module) -> None:
        super().__init__()
        self.middle, self.spread, self.classifier = _fixed(middle), _fixed(spread), classifier

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = (measure_features(crops) - self.middle) / self.spread
        return self.classifier(features), features


class NearestNeighbours(nn.Module):
    """The nearest examples vote, the nearer the more."""

    def __init__(self, examples: Tensor, labels: Ints, class_count: int, neighbours: int) -> None:
        super().__init__()
        self.examples, self.votes = _fixed(examples), _fixed(torch.eye(class_count)[torch.from_numpy(labels)])
        self._neighbours = min(neighbours, len(examples))

    def forward(self, features: Tensor) -> Tensor:
        squares, nearest = _squared_distances(features, self.examples).topk(self._neighbours, 1, largest=False)
        weights = (squares + 0.1).rsqrt()
        shares = (self.votes[nearest] * weights[:, :, None]).sum(1) / weights.sum(1, keepdim=True)
        return (shares + 0.02).log()


class SupportVectors(nn.Module):
    """A Gaussian kernel, and a machine for each class against the rest."""

    def __init__(self, examples: Tensor, labels: Ints, class_count: int, cost: float) -> None:
        super().__init__()
        self._gamma = 1 / len(FEATURE_NAMES)
        weights, offsets = np.zeros((len(examples), class_count), np.float32), np.zeros(class_count, np.float32)
        for label in range(class_count if class_count > 1 else 0):
            machine = SVC(C=cost, gamma=self._gamma).fit(examples.numpy(), labels == label)
            weights[machine.support_, label], offsets[label] = machine.dual_coef_[0], machine.intercept_[0]
        used = np.count_nonzero(weights, axis=1) > 0
        used[0] = True  # with one class there is no support vector, and a matrix cannot be empty
        self.vectors = _fixed(examples[torch.from_numpy(used)])
        self.weights, self.offsets = _fixed(torch.from_numpy(weights[used])), _fixed(torch.from_numpy(offsets))

    def forward(self, features: Tensor) -> Tensor:
        return (-self._gamma * _squared_distances(features, self.vectors)).exp() @ self.weights + self.offsets


def fit_measured(
    kind: Literal["knn", "svm"], crops: Pixels, labels: Ints, class_count: int, neighbours: int = 7, cost: float = 3
) -> FeatureClassifier:
    if len(crops) > MAX_EXAMPLES:
        members = [np.flatnonzero(labels == label) for label in range(class_count)]
        kept = np.concatenate([rows[:: -(-len(crops) // MAX_EXAMPLES)] for rows in members])
        crops, labels = crops[kept], labels[kept]
    batch = max(_BATCH_PX // (crops.shape[1] * crops.shape[2]), 1)
    features = torch.cat([measure_features(part) for part in torch.split(torch.from_numpy(crops), batch)])
    middle, spread = features.mean(0), features.std(0, correction=0) + 1e-3
    examples = (features - middle) / spread
    if kind == "knn":
        return FeatureClassifier(middle, spread, NearestNeighbours(examples, labels, class_count, neighbours))
    return FeatureClassifier(middle, spread, SupportVectors(examples, labels, class_count, cost))


def _fixed(values: Tensor) -> nn.Parameter:
    return nn.Parameter(values, requires_grad=False)


def _squared_distances(points: Tensor, others: Tensor) -> Tensor:
    return ((points**2).sum(1, keepdim=True) - 2 * points @ others.T + (others**2).sum(1)).clamp(min=0)
