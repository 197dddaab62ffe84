"""The options that change a scan's results, with their defaults and limits."""

import numbers
from dataclasses import dataclass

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
        For the permutations of genes with many ties, and the folds of `weights`.
    grouped : bool
        Whether the phenotypes have groups. The scan sets this from its inputs.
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

    def __post_init__(self) -> None:
        if self.bgen_ref not in ("first", "last"):
            raise ValueError(f"bgen_ref must be 'first' or 'last', not {self.bgen_ref!r}")
        check_choice(self.null_model, "null_model", ("auto", "linear"))
        # Plain types, so that equal options are written and compared alike.
        checked: dict[str, object] = {
            "window": check_count(self.window, "window", 0, MAX_WINDOW),
            "seed": check_count(self.seed, "seed", 0, 2**32 - 1),
        }
        for name, most in {"maf_threshold": 0.5, "call_rate": 1, "min_info": 1, "fdr": 1}.items():
            checked[name] = check_share(getattr(self, name), name, most)
        for name in ("normalize", "models", "nominal", "weights", "finemap", "lbf", "grouped"):
            checked[name] = check_flag(getattr(self, name), name)
        if self.lbf and not self.finemap:
            raise ValueError("lbf comes from fine-mapping; leave out --no-finemap (finemap=False)")
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def check_share(value: object, name: str, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) <= most:
        raise ValueError(f"{name} must be between 0 and {most:g}, not {value}; 0.05 means 5%")
    return float(value)
