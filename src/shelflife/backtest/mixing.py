"""The weights of a blend."""

import numpy as np

from shelflife._support.arrays import Floats

_NEGLIGIBLE = 0.05


def least_squares_mix(products: Floats, prior: Floats, shrinkage: float) -> Floats:
    """The weights, none negative and one in all, that make `mix @ products @ mix` least, drawn toward `prior`."""
    from scipy.optimize import nnls

    products = products / (prior @ products @ prior + 1e-300)
    root = np.linalg.cholesky(products + shrinkage * np.eye(len(prior)))
    heavy = 1e3  # makes the last equation, that the weights sum to one, all but exact
    mix = nnls(
        np.vstack([root.T, np.full(len(prior), heavy)]),
        np.append(np.linalg.solve(root, shrinkage * prior), heavy),
    )[0]
    mix[mix < _NEGLIGIBLE] = 0
    return np.asarray(mix / mix.sum())
