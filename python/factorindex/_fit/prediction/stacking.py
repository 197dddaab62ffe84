"""One prediction from several, by weights that their held-out errors set."""

from typing import NamedTuple

import numpy as np

from factorindex._base.types import Flags, Floats
from factorindex._fit.prediction.folds import Folds

# The weights' prior is worth this many samples on which the other parts err independently and a
# plain line does not. Among few samples, a part with more freedom has to win clearly.
_PRIOR_SAMPLES = 20.0


class Leaning(NamedTuple):
    """What is known of the parts, and of y, apart from the held-out errors."""

    # The parts that the prior leans to.
    plain: Flags
    # Each part's parameters that were sought on all the samples, which flatters its held-out errors
    # as in Akaike's criterion.
    searched: Floats | float = 0.0
    # The size of each sample's noise.
    noise: Floats | float = 1.0


def weigh(held_out: Floats, y: Floats, folds: Folds, leaning: Leaning) -> tuple[Floats, Floats]:
    """Return weights for the rows of `held_out`, which are not negative and sum to one.

    Also return the blend of each fold under the weights that the other folds alone would give.
    """
    errors = (held_out - y) / leaning.noise
    own = [errors[:, folds.labels == fold] for fold in range(folds.count)]
    parts = np.array([np.einsum("an,bn->ab", each, each) for each in own])
    others = np.einsum("fg,gab->fab", 1 - np.eye(folds.count + 1, folds.count), parts)
    prior = (_PRIOR_SAMPLES * ~leaning.plain + 2 * leaning.searched) / folds.independent
    weights = _on_simplex(others, prior + 1e-10)
    return weights[-1], np.einsum("an,na->n", held_out, weights[folds.labels])


def _on_simplex(squares: Floats, ridge: Floats) -> Floats:
    """For each matrix G, the w with the least w'Gw, by Lawson and Hanson's active sets.

    That is the direction of the u that is not negative and minimises u'Gu / 2 - sum(u).
    """
    sizes = np.sqrt(squares.diagonal(axis1=1, axis2=2) + 1e-300)
    identity = np.eye(sizes.shape[1])
    system = squares / sizes[:, :, None] / sizes[:, None, :] + ridge * identity
    target = sizes.min(axis=1, keepdims=True) / sizes
    active, found = target == 1, np.zeros(sizes.shape)
    for _ in range(4 * len(identity)):
        own = np.where(active[:, :, None] & active[:, None, :], system, identity)
        trial = np.linalg.solve(own, (target * active)[..., None])[..., 0]
        # Go towards the trial as far as no weight turns negative.
        room = np.where(trial < 0, found / np.maximum(found - trial, 1e-300), 1.0)
        step = room.min(axis=1, keepdims=True)
        found = np.where((trial < 0) & (room == step), 0.0, found + step * (trial - found))
        active = found > 0
        gains = (target - np.einsum("fab,fb->fa", system, found)) * ~active * (step == 1)
        if (step == 1).all() and gains.max() < 1e-12:
            break
        active |= (gains > 1e-12) & (gains == gains.max(axis=1, keepdims=True))
    weights = found * target
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
