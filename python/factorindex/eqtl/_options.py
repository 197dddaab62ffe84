"""The options that change a scan's results, with their defaults and limits."""

import numbers
from dataclasses import dataclass
from typing import Any

from factorindex._base.checks import check_choice, check_count, check_flag

MAX_WINDOW = 10**9


@dataclass(frozen=True)
class Options:
    """What `map_cis` and `factorindex cis` take.

    Attributes
    ----------
    window : int
        Variants up to this many bases from the gene are tested.
    maf_threshold, call_rate, min_info : float
        A variant needs at least this minor allele frequency, share of samples called, and
        imputation score.
    bgen_ref : "first" or "last"
        Which allele of a BGEN file is REF: first for UK Biobank, last for plink2's default.
    normalize : bool
        Whether each gene's expression is replaced by the normal scores of its ranks.
    null_model : "auto" or "linear"
        Whether relatives, ancestry, each sample's spread and hidden factors are learned from the
        data, or the model is least squares.
    fdr : float
        A gene with a q-value up to this is an eGene.
    models : bool
        Whether the index model is fitted to each eGene.
    finemap : bool
        Whether each eGene is fine-mapped, which gives its credible sets and signals.
    lbf : bool
        Whether to give every variant's log Bayes factors, for colocalisation.
    nominal, weights : bool
        Whether to give the statistics of every variant, and weights that predict expression.
    seed : int
        For the draws that calibrate the gene test, and the folds of `weights`.
    grouped : bool
        Whether the phenotypes have groups. The scan sets this from its inputs.
    contexts : tuple of str
        The names of the contexts in `interaction`. The scan sets these too.
    """

    window: int = 1_000_000
    maf_threshold: float = 0.01
    call_rate: float = 0.95
    min_info: float = 0.0
    normalize: bool = True
    fdr: float = 0.05
    models: bool = True
    nominal: bool = False
    weights: bool = False
    seed: int = 0
    bgen_ref: str = "first"
    null_model: str = "auto"
    finemap: bool = True
    lbf: bool = False
    grouped: bool = False
    contexts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.bgen_ref not in ("first", "last"):
            raise ValueError(f"bgen_ref must be 'first' or 'last', not {self.bgen_ref!r}")
        check_choice(self.null_model, "null_model", ("auto", "linear"))
        # Plain types, so that equal options are written and compared alike.
        checked: dict[str, object] = {
            "window": check_count(self.window, "window", 0, MAX_WINDOW),
            "seed": check_count(self.seed, "seed", 0, 2**32 - 1),
            "contexts": tuple(self.contexts),
        }
        for name, most in {"maf_threshold": 0.5, "call_rate": 1, "min_info": 1, "fdr": 1}.items():
            checked[name] = check_share(getattr(self, name), name, most)
        for name in ("normalize", "models", "nominal", "weights", "finemap", "lbf", "grouped"):
            checked[name] = check_flag(getattr(self, name), name)
        if self.lbf and not self.finemap:
            raise ValueError("lbf comes from fine-mapping; leave out --no-finemap (finemap=False)")
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class TransOptions:
    """What `map_trans` and `factorindex trans` take.

    Attributes
    ----------
    pval_threshold : float
        Pairs, and variants against the factors, are kept up to this p-value.
    window : int
        A gene is not tested against the variants up to this many bases from it.
    maf_threshold, call_rate, min_info, bgen_ref, normalize, null_model, fdr, seed
        As in `Options`.
    """

    pval_threshold: float = 1e-5
    window: int = 5_000_000
    maf_threshold: float = Options.maf_threshold
    call_rate: float = Options.call_rate
    min_info: float = Options.min_info
    bgen_ref: str = Options.bgen_ref
    normalize: bool = Options.normalize
    null_model: str = Options.null_model
    fdr: float = Options.fdr
    seed: int = Options.seed

    def __post_init__(self) -> None:
        checked = Options(**self.shared())
        for name in self.shared():
            object.__setattr__(self, name, getattr(checked, name))
        threshold = check_share(self.pval_threshold, "pval_threshold", 1)
        if not threshold:
            raise ValueError("pval_threshold must be above 0, such as 1e-5")
        object.__setattr__(self, "pval_threshold", threshold)

    def shared(self) -> dict[str, Any]:
        """Those that `Options` has too."""
        return {name: value for name, value in vars(self).items() if name != "pval_threshold"}


def check_share(value: object, name: str, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) <= most:
        raise ValueError(f"{name} must be between 0 and {most:g}, not {value}; 0.05 means 5%")
    return float(value)
