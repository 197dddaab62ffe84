"""Readers of genotypes, and the choice among them."""

import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from factorindex._base.extras import needs_extra
from factorindex._base.messages import refuse_repeats
from factorindex.eqtl._inputs.genotypes.base import Block, Genotypes, Region
from factorindex.eqtl._inputs.genotypes.frame import Frame

__all__ = ["Block", "Genotypes", "Region", "open_genotypes"]

# For each kind of set, the endings that each of its files may have.
_PGEN = ((".pgen",), (".pvar", ".pvar.zst", ".bim", ".bim.zst"), (".psam", ".fam"))
_BED = ((".bed",), (".bim", ".bim.zst"), (".fam",))


def open_genotypes(
    source: str | os.PathLike[str] | pd.DataFrame,
    variants: pd.DataFrame | None = None,
    *,
    read_info: bool = False,
    chromosomes: Collection[str] = (),
    bgen_ref: str = "first",
) -> Genotypes:
    """Open a data frame; a VCF, BCF or BGEN file; or a PLINK set, by its prefix or any file.

    `chromosomes` are the plain names of those that the genes lie on.
    """
    genotypes: Genotypes
    if isinstance(source, pd.DataFrame):
        genotypes = Frame(source, variants)
    elif not isinstance(source, str | os.PathLike):
        raise TypeError(f"genotypes must be a path or a pandas DataFrame, not {type(source)}")
    elif variants is not None:
        raise ValueError("variants goes with a data frame; a file describes its own variants")
    else:
        genotypes = _open_file(os.fspath(source), read_info, bgen_ref)
    refuse_repeats(genotypes.samples, "sample", genotypes.source)
    genotypes.align(chromosomes)
    return genotypes


def _open_file(name: str, read_info: bool, bgen_ref: str) -> Genotypes:
    # Each library is imported only for its own format, to save the others its time.
    if files := _plink_files(name):
        with needs_extra("eqtl"):
            from factorindex.eqtl._inputs.genotypes.plink import Plink
        return Plink(files, read_info)
    is_prefix = not Path(name).is_file() or name.endswith(".sample")
    path = Path(name.removesuffix(".sample") + ".bgen" if is_prefix else name)
    if not path.is_file():
        raise FileNotFoundError(
            f"{name} is neither a VCF, BCF or BGEN file nor the prefix of a PLINK set "
            "(.pgen or .bed)"
        )
    with path.open("rb") as file:
        is_bgen = file.read(20)[16:] == b"bgen" or path.suffix == ".bgen"
    if not is_bgen:
        from factorindex.eqtl._inputs.genotypes.vcf import Vcf

        return Vcf(path, read_info)
    with needs_extra("eqtl"):
        from factorindex.eqtl._inputs.genotypes.bgen import Bgen
    return Bgen(path, bgen_ref)


def _plink_files(name: str) -> list[Path]:
    """The three files of a set. One that is named is the one read."""
    ending = ""
    if Path(name).is_file():
        ending = next((end for ends in (*_PGEN, *_BED) for end in ends if name.endswith(end)), "")
        if not ending:
            return []
    prefix = name.removesuffix(ending)
    # A .bim or .fam beside a .bed names that set, not a .pgen of the same prefix.
    kinds = [kind for kind in (_BED, _PGEN) if any(ending in ends for ends in kind)]
    present = [kind for kind in kinds or (_PGEN, _BED) if Path(prefix + kind[0][0]).is_file()]
    files = []
    for ends in next(iter(present or kinds), ()):
        choices = [Path(prefix + end) for end in ([ending] if ending in ends else ends)]
        if not (found := [path for path in choices if path.is_file()]):
            raise FileNotFoundError(f"the PLINK set {prefix} lacks {choices[0]}")
        files.append(found[0])
    return files
