"""Find groups for rows that come without them."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin

from shelflife._support.arrays import Floats, Ints

METHODS = ("kmeans", "kmedoids", "hierarchical")

# k-medoids and Ward's method hold all pairwise distances, so they see this many rows at most.
_SAMPLE = 3000


def cluster(points: Floats, weights: Floats, count: int, method: str, random: np.random.RandomState) -> Ints:
    """A group for each row. There are fewer than `count` groups if there are fewer distinct points."""
    points, places = np.unique(points - points.mean(axis=0), axis=0, return_inverse=True)
    places = places.ravel()
    if len(points) <= count:
        return places
    weights = np.bincount(places, weights).astype(float)
    if method == "kmeans":
        labels: Ints = KMeans(count, n_init=3, random_state=random).fit_predict(points, sample_weight=weights)
        return labels[places]

    sample = random.permutation(len(points))[: max(_SAMPLE, count)]
    if method == "kmedoids":
        anchors = points[sample[_medoids(points[sample], weights[sample], count, random)]]
        labels = np.arange(count)
    else:
        anchors = points[sample]
        labels = fcluster(linkage(anchors, "ward"), count, "maxclust") - 1
    nearest: Ints = pairwise_distances_argmin(points, anchors)
    return labels[nearest][places]


def _medoids(points: Floats, weights: Floats, count: int, random: np.random.RandomState) -> Ints:
    """Assign rows to the nearest medoid and move each to its group's most central row, until none moves."""
    distances = cdist(points, points)
    medoids: Ints = kmeans_plusplus(points, count, sample_weight=weights, random_state=random)[1]
    for _ in range(100):
        nearest, before = distances[medoids].argmin(axis=0), medoids.copy()
        for group in np.unique(nearest):
            members = np.flatnonzero(nearest == group)
            medoids[group] = members[(distances[np.ix_(members, members)] @ weights[members]).argmin()]
        if np.array_equal(before, medoids):
            break
    return medoids
