"""Readers of genotypes, and the choice among them."""

import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from factorindex._base.extras import needs_extra
from factorindex._base.messages import refuse_repeats
from factorindex.eqtl._inputs.genotypes.base import Block, Genotypes, Region
from factorindex.eqtl._inputs.genotypes.frame import Frame
from factorindex.eqtl._inputs.genotypes.plink import Plink

__all__ = ["Block", "Genotypes", "Region", "open_genotypes"]

# For each kind of PLINK set, the endings that its three files may have.
_PLINK_SETS = (
    ((".pgen",), (".pvar", ".pvar.zst", ".bim"), (".psam", ".fam")),
    ((".bed",), (".bim",), (".fam",)),
)


def open_genotypes(
    source: str | os.PathLike[str] | pd.DataFrame,
    variants: pd.DataFrame | None = None,
    *,
    read_info: bool = False,
    chromosomes: Collection[str] = (),
) -> Genotypes:
    """Open a data frame, a VCF or BCF file, or a PLINK set given by its prefix or any file."""
    genotypes: Genotypes
    if isinstance(source, pd.DataFrame):
        genotypes = Frame(source, variants)
    elif not isinstance(source, str | os.PathLike):
        raise TypeError(f"genotypes must be a path or a pandas DataFrame, not {type(source)}")
    elif variants is not None:
        raise ValueError("variants goes with a data frame; a file describes its own variants")
    elif files := _plink_files(os.fspath(source)):
        genotypes = Plink(files, read_info, chromosomes)
    elif Path(source).is_file():
        # cyvcf2 is slow to import, and a run from PLINK has no use for it.
        with needs_extra("eqtl"):
            from factorindex.eqtl._inputs.genotypes.vcf import Vcf

        genotypes = Vcf(Path(source), read_info)
    else:
        raise FileNotFoundError(
            f"{source} is neither a VCF or BCF file nor the prefix of a PLINK set (.pgen or .bed)"
        )
    refuse_repeats(genotypes.samples, "sample", genotypes.source)
    return genotypes


def _plink_files(name: str) -> list[Path]:
    is_file = Path(name).is_file()
    for kinds in _PLINK_SETS:
        named = [end for endings in kinds for end in endings if is_file and name.endswith(end)]
        # A .bim or .fam beside a .bed names that set, not a .pgen of the same prefix.
        if is_file and (not named or (kinds[0] == (".pgen",) and named[0] in (".bim", ".fam"))):
            continue
        prefix = name.removesuffix(named[0]) if is_file else name
        found = [[Path(prefix + e) for e in ends if Path(prefix + e).is_file()] for ends in kinds]
        if is_file or found[0]:
            for paths, endings in zip(found, kinds, strict=True):
                if not paths:
                    raise FileNotFoundError(f"the PLINK set {prefix} lacks {prefix}{endings[0]}")
            return [paths[0] for paths in found]
    return []
