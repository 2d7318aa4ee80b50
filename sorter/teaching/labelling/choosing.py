"""Which pictures to ask about, and which of them look alike. Rows are those of the features given."""

import warnings

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from sorter.items import Floats, Ints

_ODD_SHARE = 0.1  # of the pool
_MOST_CLUSTERED = 600
_SHORTLIST = 2  # close calls for each one that is asked about
_A_GROUP = 5


def standardised(features: np.ndarray) -> Floats:
    spread = features.std(axis=0)
    return np.asarray((features - features.mean(axis=0)) / (spread + 0.1 * spread.mean() + 1e-6), np.float64)


def common_and_odd(features: Floats, count: int, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Before anything is known: half from all over the bulk, and half from all around it."""
    oddest_first = np.argsort(-np.square(features).sum(axis=1))
    outer, bulk = np.split(oddest_first, [max(round(_ODD_SHARE * len(features)), count // 2)])
    odd = _varied(features, random.permutation(outer), count // 2, random)
    return _varied(features, random.permutation(bulk)[:_MOST_CLUSTERED], count - len(odd), random), odd


def close_calls(features: Floats, worths: Floats, count: int, random: np.random.Generator) -> Ints:
    """The most worth asking of each kind, since a page of one kind would teach little more than one picture of it."""
    return _varied(features, np.argsort(-worths)[: _SHORTLIST * count], count, random)


def least_known(features: Floats, known: Floats, count: int) -> Ints:
    """The farthest from every known picture and from each other. A network is sure, and wrong, of a new defect."""
    distances, chosen = cdist(features, known, "sqeuclidean").min(axis=1), []
    for _ in range(min(count, len(features))):
        chosen.append(row := int(distances.argmax()))
        distances = np.minimum(distances, np.square(features - features[row]).sum(axis=1))
        distances[row] = -1
    return np.array(chosen, np.intp)


def look_alikes(features: Floats) -> list[Ints]:
    """Groups of about five, with like beside like."""
    if len(features) < 2:
        return [np.arange(len(features))]
    tree = linkage(features, "ward")
    order = leaves_list(tree)
    groups = fcluster(tree, max(round(len(features) / _A_GROUP), 1), "maxclust")[order]
    return np.split(order, np.flatnonzero(np.diff(groups)) + 1)


def _varied(features: Floats, best_first: Ints, count: int, random: np.random.Generator) -> Ints:
    """The best of each of `count` clusters, and then the next best if some cluster is empty."""
    if not 0 < count < len(best_first):
        return best_first[:count]
    # A little noise keeps copies of one picture apart, which the clustering needs.
    points = features[best_first] + random.normal(0, 1e-3, features[best_first].shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an empty cluster
        clusters = kmeans2(points, count, minit="++", seed=random)[1]
    leads = np.isin(np.arange(len(best_first)), np.unique(clusters, return_index=True)[1])
    return np.concatenate([best_first[leads], best_first[~leads]])[:count]
