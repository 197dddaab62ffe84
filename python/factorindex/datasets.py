"""Simulated data whose factors, directions and effects are known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from factorindex._base.checks import check_choice, check_count, read_only
from factorindex._base.types import Floats, Integers, Seed

__all__ = ["LINKS", "Genotypes", "Simulation", "factor_design", "genotype_design", "paper_design"]

Shape: TypeAlias = Literal["normal", "skewed"]

# name: (number of indices, the response from indices a and b of unit variance and the noise e)
_LINKS: dict[str, tuple[int, Callable[[Floats, Floats, Floats], Any]]] = {
    "linear": (1, lambda a, b, e: a + e),
    "square": (1, lambda a, b, e: a**2 + e),
    "absolute": (1, lambda a, b, e: np.abs(a) + e),
    "sine": (1, lambda a, b, e: np.sin(2 * a) + e),
    "exponential": (1, lambda a, b, e: np.exp(a / 2) + e),
    "variance": (1, lambda a, b, e: np.exp(a / 2) * e),
    "binary": (1, lambda a, b, e: a + e > 0),
    "count": (1, lambda a, b, e: np.floor(np.exp((a + e) / 2))),
    "none": (1, lambda a, b, e: e),
    "ratio": (2, lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + e),
    "product": (2, lambda a, b, e: a * b + e),
    "mean_variance": (2, lambda a, b, e: a + np.exp(b / 2) * e),
}
LINKS = tuple(_LINKS)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A data set, and the truth behind it.

    Attributes
    ----------
    X, y : (n, p) and (n,) arrays
    factors : (n, q) array
        H, centred, with ``H.T @ H / n`` the identity.
    loadings : (p, q) array
        B, with orthogonal columns of decreasing length. X is ``H @ B.T`` plus a mean and noise.
    directions : (q, d) array
        Orthonormal: y depends on X through ``factors @ directions`` alone.
    effects : (p, d) array
        ``B @ inv(B.T @ B) @ directions``, and zero if y does not depend on X. Compare estimates
        with these or with `indices`: estimated factors, and so directions, may be rotated.
    """

    X: NDArray[Any]
    y: Floats
    factors: Floats
    loadings: Floats
    directions: Floats
    effects: Floats

    def __post_init__(self) -> None:
        read_only(self.factors, self.loadings, self.directions, self.effects)

    @property
    def indices(self) -> Floats:
        """The true (n, d) indices, each of unit variance."""
        return self.factors @ self.directions

    def __repr__(self) -> str:
        (n, p), (q, d) = self.X.shape, self.directions.shape
        return f"<{type(self).__name__}: n = {n}, p = {p}, q = {q}, d = {d}>"


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes(Simulation):
    """A `Simulation` whose X holds int8 counts of an allele.

    Attributes
    ----------
    positions : (p,) array
        Each variant's position in base pairs, increasing.
    blocks : (p,) array
        The number of each variant's linkage block.
    """

    positions: Integers
    blocks: Integers


def paper_design(
    n: int = 300, p: int = 500, *, n_indices: int = 1, factors: Shape = "normal", rng: Seed = None
) -> Simulation:
    """Simulate the design of the method's authors, which has six factors.

    With a = h'(1, 0, 1, 1, 1, 1) and b = h'(0, 1, -1, 1, -1, 1), the response is
    ``a / (0.5 + (a + 1.5)**2) + a**2 * noise`` for one index, and has b in the denominator for two.

    Parameters
    ----------
    n, p : int
        The numbers of samples and of variables.
    n_indices : 1 or 2
    factors : "normal" or "skewed"
        The skewed factors are this package's own: three of the six are skewed or discrete.
    rng : int or numpy.random.Generator, optional
    """
    n, p = check_count(n, "n", 8), check_count(p, "p", 6)
    d = check_count(n_indices, "n_indices", 1, 2)
    random = np.random.default_rng(rng)
    z = np.sqrt(p) * _autoregressive(random, n, p)
    # Z'E, for E the leading eigenvectors of ZZ', from the smaller side.
    values, vectors = np.linalg.eigh(z @ z.T if n <= p else z.T @ z)
    values, vectors = values[:-7:-1], vectors[:, :-7:-1]
    loadings = _signed(z.T @ vectors if n <= p else vectors * np.sqrt(values)) / np.sqrt(n)
    h = _factors(random, n, 6, factors)
    x = h @ loadings.T + (12 * p) ** -0.25 * random.standard_normal((n, p))
    truth = np.array([[1.0, 0, 1, 1, 1, 1], [0, 1, -1, 1, -1, 1]]).T[:, :d]
    a, b = (h @ truth)[:, [0, -1]].T
    y = a / (0.5 + (b + 1.5) ** 2) + a**2 * random.standard_normal(n)
    directions = truth / np.sqrt(5)
    return Simulation(x, y, h, loadings, directions, _effects(loadings, directions))


def factor_design(
    n: int = 300,
    p: int = 500,
    *,
    n_factors: int = 6,
    link: str = "linear",
    noise: float = 0.5,
    x_noise: float = 1.0,
    null_share: float = 0.0,
    factors: Shape = "normal",
    rng: Seed = None,
) -> Simulation:
    """Simulate factors with standard normal loadings, and a response along random directions.

    Parameters
    ----------
    n, p, n_factors : int
        The numbers of samples, variables and factors.
    link : str
        With indices a and b and noise e: "linear" a + e, "square" a² + e, "absolute" |a| + e,
        "sine" sin 2a + e, "exponential" exp(a/2) + e, "variance" exp(a/2) e, "binary" a + e > 0,
        "count" floor(exp((a + e)/2)), "none" e, "ratio" a/(0.5 + (b + 1.5)²) + e,
        "product" ab + e, or "mean_variance" a + exp(b/2) e.
    noise, x_noise : float
        The standard deviations of e, and of the noise in X.
    null_share : float
        The share of variables, the last ones, that load on no factor and so have no effect.
    factors : "normal" or "skewed"
    rng : int or numpy.random.Generator, optional
    """
    d = _LINKS[check_choice(link, "link", LINKS)][0]
    q = check_count(n_factors, "n_factors", d)
    n, p = check_count(n, "n", q + 2), check_count(p, "p", q)
    loaded = p - round(p * _check_size(null_share, "null_share", (p - q) / p))
    random = np.random.default_rng(rng)
    left, lengths, _ = np.linalg.svd(random.standard_normal((loaded, q)), full_matrices=False)
    loadings = np.zeros((p, q))
    loadings[:loaded] = _signed(left * lengths)
    h = _factors(random, n, q, factors)
    x = random.standard_normal((n, p))
    x *= _check_size(x_noise, "x_noise")
    x += h @ loadings.T
    directions = np.linalg.qr(random.standard_normal((q, d)))[0]
    y = _response(random, h @ directions, link, noise)
    return Simulation(x, y, h, loadings, directions, _effects(loadings, directions, link))


def genotype_design(
    n: int = 300,
    p: int = 500,
    *,
    n_blocks: int = 6,
    link: str = "linear",
    noise: float = 1.0,
    rng: Seed = None,
) -> Genotypes:
    """Simulate genotypes in linkage blocks, and a response to the haplotypes of one or two blocks.

    Each block has two ancestral haplotypes, and its factor is a sample's count of the rarer. A
    variant tags that haplotype, with an error rate of its own between 1% and 20%.

    Parameters
    ----------
    n, p, n_blocks : int
        The numbers of samples, variants and blocks.
    link, noise
        As in `factor_design`.
    rng : int or numpy.random.Generator, optional
    """
    d = _LINKS[check_choice(link, "link", LINKS)][0]
    q = check_count(n_blocks, "n_blocks", d)
    n, p = check_count(n, "n", 2 * q + 10), check_count(p, "p", q)
    random = np.random.default_rng(rng)
    sizes = 1 + random.multinomial(p - q, random.dirichlet(np.full(q, 8.0)))
    blocks = np.repeat(np.arange(q), sizes)
    errors = random.uniform(0.01, 0.2, p)
    flipped = random.random(p) < 0.25
    x, counts = np.zeros((n, p), dtype=np.int8), np.zeros((n, q))
    for block, end in enumerate(np.cumsum(sizes)):
        own = slice(end - sizes[block], end)
        carriers = round(2 * n * random.uniform(0.15, 0.5))
        for haplotype in (random.permutation(2 * n) < carriers).reshape(2, n):
            wrong = random.random((n, sizes[block]), dtype=np.float32) < errors[own]
            x[:, own] += haplotype[:, None] ^ wrong ^ flipped[own]
            counts[:, block] += haplotype
    counts -= counts.mean(axis=0)
    slopes = np.zeros((p, q))
    slopes[np.arange(p), blocks] = (1 - 2 * errors) * np.where(flipped, -1, 1)
    # The same signal, counts @ slopes.T, with factors and loadings that are orthogonal.
    white = _whiten(counts)
    left, lengths, right = np.linalg.svd(slopes @ (counts.T @ white / n), full_matrices=False)
    loadings = _signed(left * lengths)
    h = white @ right.T * np.sign((loadings * left).sum(axis=0))
    causal = h.T @ counts[:, random.choice(q, d, replace=False)]
    directions, triangle = np.linalg.qr(causal)
    directions *= np.sign(np.diag(triangle))
    y = _response(random, h @ directions, link, noise)
    positions = 1_000_000 + np.cumsum(random.geometric(1 / 300, p))
    effects = _effects(loadings, directions, link)
    return Genotypes(x, y, h, loadings, directions, effects, positions, blocks)


def _autoregressive(random: "np.random.Generator", n: int, p: int) -> Floats:
    """Rows that are normal with covariance 0.5^|i - j|."""
    z = random.standard_normal((p, n))
    for j in range(1, p):
        z[j] = 0.5 * z[j - 1] + np.sqrt(0.75) * z[j]
    return z.T


def _factors(random: "np.random.Generator", n: int, q: int, shape: str) -> Floats:
    h = _autoregressive(random, n, q)
    if check_choice(shape, "factors", ("normal", "skewed")) == "skewed":
        h[:, -1] = random.exponential(size=n)
        if q >= 3:
            h[:, -2] = random.binomial(2, 0.3, n) + 0.2 * h[:, -2]
        if q >= 5:
            h[:, 2] = np.abs(h[:, 0] + h[:, 1]) + np.abs(h[:, 0]) * h[:, 2]
    return _whiten(h)


def _whiten(h: Floats) -> Floats:
    left, _, right = np.linalg.svd(h - h.mean(axis=0), full_matrices=False)
    return np.asarray(np.sqrt(len(h)) * left @ right)


def _signed(loadings: Floats) -> Floats:
    """Make each factor's largest loading positive, as in an estimate."""
    largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=0)[None], axis=0)
    return np.asarray(loadings * np.sign(largest))


def _effects(loadings: Floats, directions: Floats, link: str = "") -> Floats:
    return np.asarray(loadings / (loadings**2).sum(axis=0) @ directions * (link != "none"))


def _response(random: "np.random.Generator", indices: Floats, link: str, noise: float) -> Floats:
    errors = _check_size(noise, "noise") * random.standard_normal(len(indices))
    return np.asarray(_LINKS[link][1](indices[:, 0], indices[:, -1], errors), dtype=np.float64)


def _check_size(value: float, name: str, most: float = 1e100) -> float:
    if not 0 <= value <= most:
        raise ValueError(f"{name} must be between 0 and {most:g}, not {value!r}")
    return value
