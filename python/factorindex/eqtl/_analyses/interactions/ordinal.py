"""A gene with many equal values, as ordered classes of a normal variable that is not seen.

Effects add up to an index. The variable's mean is a curve in that index, from a line as under a
floor to an exponential as with counts. Its log variance is linear, and the cuts between the classes
are free. Some samples may also fall into the commonest class whatever their index, as dropouts do.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from factorindex._base.types import Floats, Integers

# The share of samples that follow no model, so that no single one decides the fit.
_STRAY = 1e-3


class State(NamedTuple):
    indices: Floats
    #: Each index times the bend.
    bent: Floats
    spreads: Floats
    dropout: float
    #: (classes - 1, n): the cuts in each sample's own standard units.
    cuts: Floats
    #: (classes, n): each class's chance without dropouts and strays, and with them.
    plain: Floats
    chances: Floats
    likelihood: float


class _ByIndex(NamedTuple):
    """For each sample's index: its score, its information, and that shared with the others."""

    scores: Floats
    information: Floats
    with_others: Floats


class OrdinalModel:
    """A point holds the slopes of `rows` and `shapes`, the cuts, the bend and the dropouts."""

    def __init__(self, classes: Integers, rows: Floats, shapes: Floats) -> None:
        self.rows, self._shapes = rows, shapes
        self.shares = np.bincount(classes) / len(classes)
        self._seen = classes, np.arange(len(classes))
        self._commonest = 1.0 * (np.arange(len(self.shares)) == self.shares.argmax())[:, None]

    def at(self, point: Floats) -> State:
        first, second = len(self.rows), len(self.rows) + len(self._shapes)
        index = point[:first] @ self.rows
        bent = (point[-2] * index).clip(-10, 10)
        means = index * special.exprel(bent)
        spreads = np.exp((point[first:second] @ self._shapes / 2).clip(-10, 10))
        dropout, cuts = min(max(point[-1], 0), 1), (point[second:-2, None] - means) / spreads
        plain = _between(special.ndtr(cuts), 1)
        mixed = (1 - dropout) * plain + dropout * self._commonest
        chances = (1 - _STRAY) * mixed + _STRAY * self.shares[:, None]
        is_ordered = (np.diff(point[second:-2]) > 0).all()
        likelihood = np.log(chances[self._seen]).sum() if is_ordered else -np.inf
        return State(index, bent, spreads, dropout, cuts, plain, chances, likelihood)

    def derivatives(self, state: State) -> tuple[Floats, Floats, _ByIndex]:
        """The scores and Fisher's information."""
        dropout, inverse = state.dropout, 1 / state.chances
        kept = (1 - _STRAY) * (1 - dropout)
        densities = np.exp(-(state.cuts**2) / 2) * (kept / np.sqrt(2 * np.pi))
        of_cuts = densities / state.spreads
        # How each class's chance moves with a sample's mean, its log variance and the dropouts.
        moves = np.array(
            [
                -_between(of_cuts, 0),
                -_between(densities * state.cuts / 2, 0),
                (1 - _STRAY) * (self._commonest - state.plain),
            ]
        )
        relative = moves * inverse
        own = relative[(slice(None), *self._seen)]
        inner = np.einsum("aki,bki->abi", relative, moves)
        with_cuts = of_cuts * (relative[:, :-1] - relative[:, 1:])
        seen = np.zeros(inverse.shape)
        seen[self._seen] = inverse[self._seen]
        cut_scores = (of_cuts * (seen[:-1] - seen[1:])).sum(axis=1)
        beside = np.diag(-(of_cuts[:-1] * of_cuts[1:] * inverse[1:-1]).sum(axis=1), 1)
        among_cuts = np.diag((of_cuts**2 * (inverse[:-1] + inverse[1:])).sum(axis=1))

        slope, bent = np.exp(state.bent), np.where(np.abs(state.bent) < 1e-6, 1e-6, state.bent)
        rows, shapes = self.rows * slope, self._shapes
        of_bend = state.indices**2 * (np.exp(bent) - special.exprel(bent)) / bent
        shared = [
            np.vstack([shapes * each[1], of_cut, of_bend * each[0], each[2]])
            for each, of_cut in zip(inner, with_cuts, strict=True)
        ]
        for_cuts = [with_cuts[1] @ shapes.T, among_cuts + beside + beside.T]
        for_cuts += [with_cuts[0] @ of_bend, with_cuts[2].sum(axis=1)]
        last = [shared[0] @ of_bend, shared[2].sum(axis=1)]
        rest = np.vstack([shapes @ shared[1].T, np.column_stack(for_cuts), *last])
        across = rows @ shared[0].T
        information = np.block([[(rows * inner[0, 0]) @ rows.T, across], [across.T, rest]])
        scores = [rows @ own[0], shapes @ own[1], cut_scores, [of_bend @ own[0], own[2].sum()]]
        by_index = _ByIndex(own[0] * slope, inner[0, 0] * slope**2, shared[0] * slope)
        return np.concatenate(scores), information, by_index


def _between(at_cuts: Floats, top: float) -> Floats:
    """Each class's difference of a function that is 0 below all the cuts, and `top` above."""
    return np.concatenate([at_cuts[:1], at_cuts[1:] - at_cuts[:-1], top - at_cuts[-1:]])
