"""Expression on a variant, a context and their products, for all the variants of a window."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.null.space import Space, products
from factorindex.eqtl._inputs.genotypes.base import Dosages

# Dosages are whitened this many at a time, to stay in the cache.
_SLAB_CELLS = 2**16
# A column with less than this share of its square left is explained by the others.
_EXPLAINED = 1e-9
_SMALLEST_PVALUE = 1e-300


@dataclass(frozen=True)
class Moments:
    """Of each variant's 1 + q whitened columns: the dosage, and its product with each term."""

    #: (variants, 1 + q, 1 + q), with the covariates removed.
    gram: Floats
    #: (variants, 1 + q): the squares before that.
    squares: Floats
    #: (variants, 1 + q, rows): the products with the rows that were asked for.
    products: Floats


def moments(dosages: Dosages, terms: Floats, space: Space, rows: Floats) -> Moments:
    """`rows` are in whitened coordinates."""
    count, n = dosages.shape
    factors = np.vstack([np.ones(n), terms])
    width, rank = len(factors), len(space.basis)
    # Whitening and the terms move to the other side of the product, which is then the only one.
    right = (factors[:, None] * space.pull_back(np.vstack([space.basis, rows]))).reshape(-1, n)
    sums = np.ascontiguousarray(products(dosages, right).T).reshape(count, width, -1)
    if space.is_diagonal:
        pairs = factors[:, None] * factors * space.whiten(np.ones(n)) ** 2
        gram = products(dosages, pairs, squared=True).T
    else:
        size = max(_SLAB_CELLS // n, 64)
        slabs = (dosages[first : first + size, None] * factors for first in range(0, count, size))
        whites = (space.whiten(slab.reshape(-1, n)).reshape(slab.shape) for slab in slabs)
        gram = np.concatenate([_inner(white) for white in whites])
    inside, asked = np.split(sums, [rank], axis=2)
    squares = np.einsum("vaa->va", gram).copy()
    return Moments(gram - _inner(inside), squares, asked)


@dataclass(frozen=True)
class Products:
    """What each variant's products with the terms add to its main effect."""

    scores: Floats
    information: Floats
    #: (variants, q): the products' slopes on the dosage.
    overlap: Floats
    #: The sum of squares that the main effect leaves, and its degrees of freedom.
    left: Floats
    free: Floats
    is_estimable: Flags


def beyond_main_effect(
    gram: Floats, squares: Floats, scores: Floats, residual: Floats, dimension: int
) -> Products:
    """A main effect that the model already holds is not fitted twice."""
    total = residual @ residual
    is_new = gram[:, 0, 0] > _EXPLAINED * squares[:, 0]
    inverse = is_new / np.where(is_new, gram[:, 0, 0], 1)
    overlap = gram[:, 0, 1:] * inverse[:, None]
    information = gram[:, 1:, 1:] - overlap[:, :, None] * gram[:, :1, 1:]
    units = 1 / np.sqrt(np.maximum(squares[:, 1:], np.finfo(np.float64).tiny))
    least = np.linalg.eigvalsh(information * units[:, :, None] * units[:, None])[:, 0]
    is_estimable = least > _EXPLAINED
    information[~is_estimable] = np.eye(overlap.shape[1])
    left = np.maximum(total - scores[:, 0] ** 2 * inverse, np.finfo(np.float64).eps * total)
    own = scores[:, 1:] - overlap * scores[:, :1]
    return Products(own, information, overlap, left, dimension - 1.0 * is_new, is_estimable)


@dataclass(frozen=True)
class Estimates:
    """The coefficients of the products, (variants, q), and what their test needs."""

    slopes: Floats
    covariance: Floats
    free: Floats

    @functools.cached_property
    def statistics(self) -> Floats:
        """Wald's, which is q times an F with q and `free` degrees of freedom."""
        solved = np.linalg.solve(self.covariance, self.slopes[..., None])[..., 0]
        return np.asarray(np.einsum("va,va->v", self.slopes, solved))

    @functools.cached_property
    def pvalues(self) -> Floats:
        q = self.slopes.shape[1]
        return np.maximum(special.fdtrc(q, self.free, self.statistics / q), _SMALLEST_PVALUE)


def least_squares(given: Products, turn: Floats | None = None) -> Estimates:
    """`turn` takes scores whose covariance is not the model's to ones whose covariance is."""
    inverse = np.linalg.inv(given.information)
    slopes = np.einsum("vab,vb->va", inverse, given.scores)
    explained = np.einsum("va,va->v", slopes, given.scores)
    free = given.free - slopes.shape[1]
    left = np.maximum(given.left - explained, np.finfo(np.float64).eps * given.left)
    if turn is not None:
        back = np.linalg.inv(turn)
        inverse, left = inverse @ back @ given.information @ back.T @ inverse, given.left
    return Estimates(slopes, inverse * (left / free)[:, None, None], free)


def slopes_of(others: Floats, given: Products) -> Floats:
    """(variants, q, k): the coefficients of k other responses, from their `Moments.products`."""
    scores = others[:, 1:] - given.overlap[:, :, None] * others[:, :1]
    return np.asarray(np.linalg.solve(given.information, scores))


def context_rows(space: Space, terms: Floats, others: Floats) -> Floats:
    """Whitened rows whose products with a response are its coefficients for the terms.

    The terms and the `others` make up the space's covariates.
    """
    without = replace(space.parent or space, covariates=others).without(~space.present)
    return np.asarray(np.linalg.pinv(without.adjust(terms).T))


def _inner(columns: Floats) -> Floats:
    if columns.shape[1] > 3:
        return np.asarray(columns @ columns.transpose(0, 2, 1))
    return np.asarray(np.einsum("vak,vbk->vab", columns, columns))
