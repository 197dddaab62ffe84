"""The scale of dosages on the sex chromosomes, where a file does not state the ploidy."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import special

from factorindex._base.messages import log, some
from factorindex._base.types import Flags
from factorindex.eqtl._inputs.genotypes.base import ROUNDING, Block, Dosages, Spacing
from factorindex.eqtl._inputs.genotypes.thinning import first_common

_MARKERS = 500
_MOST_LD = 0.3
# A few variants cannot prove much, so a share of samples that could be the males needs little.
_LEVEL, _LEVEL_FOR_MANY, _MANY = 1e-3, 0.25, 0.25


def double_haploid(dosages: Dosages, rows: Flags) -> None:
    """A row with a dosage above one copy is on the diploid scale already."""
    dosages[rows & ~(dosages > 1 + ROUNDING / 2).any(axis=1)] *= 2


def check_x_is_diploid(blocks: Iterable[Block], samples: Sequence[str], source: str) -> None:
    """Refuse an X on which more samples never pass one copy than chance would leave."""
    dosages = first_common(blocks, Spacing(1), _MARKERS, len(samples)).dosages
    # At its ends, in the pseudoautosomal regions, males have two copies too.
    dosages = dosages[len(dosages) // 10 : len(dosages) - len(dosages) // 10]
    is_above = dosages > 1 + ROUNDING / 2
    never = np.flatnonzero(~is_above.any(axis=0))
    if not len(dosages) or not len(never):
        return
    means = np.asarray(np.nanmean(dosages, axis=1, dtype=np.float64))
    centred = np.nan_to_num(dosages - means[:, None])
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    independent: list[int] = []
    for row in range(len(centred)):
        if not (np.square(centred[independent] @ centred[row]) > _MOST_LD).any():
            independent.append(row)
    shares = np.maximum(is_above.mean(axis=1), (means / 2) ** 2)[independent]
    names = some(samples[i] for i in never.tolist())
    text = (
        f"{source} has DS alone on X, which does not say who is haploid, and {len(never):,} of "
        f"{len(samples):,} samples never pass a dosage of 1 ({names})"
    )
    level = _LEVEL_FOR_MANY if len(never) >= _MANY * len(samples) else _LEVEL
    if special.bdtrc(len(never) - 1, len(samples), np.prod(1 - shares)) < level:
        raise ValueError(
            f"{text}, as males on a scale of 0 to 1 would. Keep GT beside DS, double the males' "
            "dosages, or import the file into PLINK 2 with each sample's sex"
        )
    log.warning(f"{text}. That may be chance, so all are taken as diploid")
