"""The end of the graph: calibrated probabilities from the logits, and novelty from the features.

Both are fitted to the exported graph's own outputs, so they hold for int8 too.
"""

from statistics import NormalDist

import numpy as np
import onnx
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression

from sorter.grading.sessions import OUTPUTS
from sorter.items import Floats, Ints
from sorter.teaching.onnx_files.graphs import RAW_OUTPUTS, Appender, opset_of, set_outputs

_MAX_FEATURES = 384
_LEAST_SHRINKAGE = 0.02
_TAIL = 0.9  # novelty's unit is set at this quantile of the held-out items


def add_scoring(
    model: onnx.ModelProto,
    taught: tuple[list[np.ndarray], Ints],
    held_out: tuple[list[np.ndarray], Ints],
    strangers: np.ndarray | None,
    balance: float,
) -> None:
    """Replace the graph's raw outputs by `scores` and `novelty`.

    It is given those outputs and the labels of some crops, and the features of some made-up foreign items.
    """
    (logits, features), labels = held_out
    graph = Appender(model.graph, "scoring", opset_of(model))
    sharpened = graph.add("Mul", RAW_OUTPUTS[0], fit_sharpness(logits, labels, balance))
    graph.add("Softmax", sharpened, name=OUTPUTS[0])
    _add_novelty(graph, taught[0][1], taught[1], features, strangers)
    set_outputs(model, {OUTPUTS[0]: ["items", logits.shape[1]], OUTPUTS[1]: ["items"]})


def add_first_stage_scoring(
    model: onnx.ModelProto, good: tuple[np.ndarray, Ints], held_out_good: np.ndarray, class_count: int
) -> None:
    """Its logits are already the full model's, and its novelty is the distance from good items, given by features."""
    graph = Appender(model.graph, "scoring", opset_of(model))
    graph.add("Softmax", RAW_OUTPUTS[0], name=OUTPUTS[0])
    _add_novelty(graph, *good, held_out_good, None)
    set_outputs(model, {OUTPUTS[0]: ["items", class_count], OUTPUTS[1]: ["items"]})


def _add_novelty(
    graph: Appender, taught: np.ndarray, labels: Ints, features: np.ndarray, strangers: np.ndarray | None
) -> None:
    """From the features of taught items with these labels, of held-out ones, and of made-up ones."""
    # The Mahalanobis distance to the nearest class, as |point|^2 + min(|centre|^2 - 2 point . centre).
    middle, whitening, centres = _fit_classes(taught.astype(np.float64), labels)
    lengths = np.square(centres).sum(axis=1)
    points = graph.add("Gemm", RAW_OUTPUTS[1], whitening, -middle @ whitening)
    nearest = graph.add("ReduceMin", graph.add("Gemm", points, -2 * centres.T, lengths + 1), axes=[1])
    distance = graph.add("Log", graph.add("Add", graph.add("ReduceSumSquare", points, axes=[1]), nearest))
    seen = (features - middle) @ whitening
    distances = np.log(np.square(seen).sum(axis=1) + (lengths + 1 - 2 * seen @ centres.T).min(axis=1))

    signs, usual = distance, distances[:, None]
    if strangers is not None:
        direction = _fit_strangeness(taught, strangers)
        signs = graph.add("Concat", distance, graph.add("MatMul", RAW_OUTPUTS[1], direction), axis=1)
        usual = np.column_stack([distances, features @ direction])
    median, tail = np.quantile(usual, [0.5, _TAIL], axis=0)
    gain = NormalDist().inv_cdf(_TAIL) / np.maximum(tail - median, 0.05)
    standard = graph.add("Gemm", signs, np.diag(gain), -median * gain)
    graph.add("ReduceMax", standard, axes=[1], keepdims=0, name=OUTPUTS[1])


def fit_sharpness(logits: np.ndarray, labels: Ints, balance: float) -> float:
    """One over the temperature that makes the scores probabilities."""
    count, class_count = logits.shape
    doubt = 1 / (count + 2)  # Laplace's rule: without it, a faultless validation would make every score 0 or 1
    wanted = np.eye(class_count)[labels] * (1 - doubt) + doubt / class_count
    weights = np.bincount(labels)[labels].astype(np.float64) ** -balance

    def loss(log_sharpness: float) -> float:
        return -float(weights @ (wanted * log_softmax(logits * np.exp(log_sharpness), axis=1)).sum(axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 2), method="bounded").x))


def _fit_strangeness(real: np.ndarray, strangers: np.ndarray) -> Floats:
    """The weights of the features in a stranger's log odds, as a column."""
    features, is_made_up = np.r_[real, strangers], np.arange(len(real) + len(strangers)) >= len(real)
    spread = _spread(real)
    fitted = LogisticRegression(C=0.05, max_iter=1000).fit((features - real.mean(axis=0)) / spread, is_made_up)
    return np.asarray((fitted.coef_ / spread).T)


def _fit_classes(features: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """The features' mean, a matrix that makes the spread within classes round, and the classes' centres after it."""
    middle, scaling = features.mean(axis=0), 1 / _spread(features)
    if len(scaling) > _MAX_FEATURES:  # at random, since what is foreign lies outside the principal directions
        mixing = np.linalg.qr(np.random.default_rng(0).standard_normal((len(scaling), _MAX_FEATURES)))[0]
    else:
        mixing = np.eye(len(scaling))
    projection = scaling[:, None] * mixing
    points = (features - middle) @ projection
    present, members = np.unique(labels, return_inverse=True)
    centres = np.array([points[labels == label].mean(axis=0) for label in present])
    variances, directions = np.linalg.eigh(ledoit_wolf(points - centres[members], assume_centered=True)[0])
    rounding = directions / np.sqrt(variances.clip(0) + _LEAST_SHRINKAGE * variances.mean() + 1e-4)
    return middle, projection @ rounding, centres @ rounding


def _spread(features: np.ndarray) -> np.ndarray:
    """Each feature's, with a floor so that one that hardly varies is not blown up."""
    spread = features.std(axis=0)
    return np.asarray(spread + 0.1 * spread.mean() + 1e-6)
