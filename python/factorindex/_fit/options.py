"""The options of a fit, checked once."""

import numbers
from dataclasses import dataclass
from typing import Literal, TypeAlias

from factorindex._base.checks import check_choice, check_count
from factorindex._fit import bandwidths

Method: TypeAlias = Literal["likelihood", "paper", "sir", "save", "phd", "dr", "sfadr"]
IndexCount: TypeAlias = int | Literal["auto"]
Supervision: TypeAlias = float | Literal["auto"]

MOMENT_METHODS = ("sir", "save", "phd", "dr")
METHODS = ("likelihood", "paper", *MOMENT_METHODS, "sfadr")
MIN_SAMPLES = 10
MAX_FACTORS = 200
MAX_INDICES = 6
# Kernel sums in more than two indices visit every pair of samples.
MAX_SAMPLES_BEYOND_TWO_INDICES = 20_000


@dataclass(frozen=True)
class FitOptions:
    method: str = "likelihood"
    # None stands for "auto".
    n_indices: int | None = None
    bandwidth: str | bandwidths.Bandwidths = "cv"
    supervision: float | None = None
    n_slices: int = 10
    # The most indices that "auto" may choose.
    max_indices: int = MAX_INDICES

    @property
    def strength(self) -> float:
        """The multiple of the usual supervision to try."""
        return 1.0 if self.supervision is None else self.supervision

    def check_size(self, n: int) -> None:
        d = self.n_indices or 1
        if d > 2 and n > MAX_SAMPLES_BEYOND_TWO_INDICES:
            raise ValueError(
                f"n_indices={d} is limited to {MAX_SAMPLES_BEYOND_TWO_INDICES:,} samples, but X "
                f"has {n:,}; use one or two indices, or a part of the rows"
            )

    def check_factors(self, free_samples: int, q: int) -> None:
        if q > MAX_FACTORS:
            raise ValueError(f"a fit takes at most {MAX_FACTORS} factors, not {q}; lower n_factors")
        if free_samples < q + 5:
            raise ValueError(
                f"{q} factors need at least {q + 5} samples, and one more for each covariate; "
                f"there are too few samples, so lower n_factors to {free_samples - 5} or less"
            )
        if (self.n_indices or 1) > q:
            raise ValueError(
                f"n_indices={self.n_indices} is above the number of factors, {q}; "
                "lower n_indices or raise n_factors"
            )


def check_options(
    method: object, n_indices: object, bandwidth: object, supervision: object, n_slices: object
) -> FitOptions:
    d = None
    if isinstance(n_indices, str):
        check_choice(n_indices, "n_indices", ("auto",))
    else:
        d = check_count(n_indices, "n_indices", 1, MAX_INDICES)
    given = bandwidths.check(bandwidth)
    if not isinstance(given, str) and len(given) > 2:
        d = d or check_count(len(given) - 1, "the number of indices in bandwidth", 1, MAX_INDICES)
        bandwidths.fixed(given, 1, d)
    slices = check_count(n_slices, "n_slices", 2, 1000)
    return FitOptions(
        check_choice(method, "method", METHODS), d, given, _strength(supervision), slices
    )


def _strength(supervision: object) -> float | None:
    if isinstance(supervision, str) and supervision == "auto":
        return None
    if not isinstance(supervision, numbers.Real) or not 0 <= float(supervision) <= 100:
        raise (ValueError if isinstance(supervision, str | numbers.Real) else TypeError)(
            'supervision must be "auto" or a number from 0 (none) to 100, where 1 is the usual '
            f"strength, not {supervision!r}"
        )
    return float(supervision)
