"""Expression predicted from genotypes, with the weights of a scan."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import pandas as pd

from factorindex._base.messages import log, some
from factorindex._base.types import Flags, Floats, Integers
from factorindex.eqtl._inputs.genotypes import Block, Genotypes, Region, open_genotypes
from factorindex.eqtl._inputs.tables import Source
from factorindex.eqtl._inputs.weights import (
    Match,
    is_palindromic,
    match_alleles,
    read_weights,
    shows_strand,
)

_INTERVAL = 2_000_000
# Up to this share of variants on the other strand are strays, and say nothing of the rest.
_STRAY_FLIPS = 0.01


def predict_expression(
    genotypes: Source,
    weights: Source,
    *,
    variants: pd.DataFrame | None = None,
    bgen_ref: str = "first",
) -> pd.DataFrame:
    """Sum each gene's weights times the ALT dosages: one row a gene, one column a sample.

    Variants are matched by position and alleles, in either order and on either strand; an
    insertion is no deletion. A/T and C/G are used only where the other variants show how they are
    written. A missing call gets the mean of the others. A variant that is absent or never called
    adds nothing, and ``attrs["weight_found"]`` maps each gene to the share of its absolute weight
    that was used.

    Parameters
    ----------
    genotypes : path or data frame
        As for `map_cis`, and so are `variants` and `bgen_ref`.
    weights : path or data frame
        PREFIX.weights.tsv.gz, or `CisResult.weights`.
    """
    terms = read_weights(weights)
    owners, genes = pd.factorize(terms["phenotype_id"])
    terms = terms.assign(gene=owners).sort_values("pos", kind="stable", ignore_index=True)
    source = open_genotypes(genotypes, variants, chromosomes=set(terms["chrom"]), bgen_ref=bgen_ref)
    alleles = list(zip(terms["ref"], terms["alt"], strict=True))
    is_unclear = np.array([is_palindromic(*pair) for pair in alleles], bool)

    # A/T and C/G are summed apart, as written and as swapped, until the strand is known.
    sums = np.zeros((3, len(genes), len(source.samples)))
    matches = np.full(len(terms), Match.NONE.value)
    for block in filter(len, _blocks(source, terms)):
        found = _match(terms, block, matches == Match.NONE)
        matches[found["term"]] = found["match"]
        found["sum"] = is_unclear[found["term"]] * (1 + found["match"])
        _add_weighted(sums, found, block)

    telling = matches[[shows_strand(*pair) for pair in alleles]] if alleles else matches
    trusted = _trusted(telling[telling != Match.NONE])
    is_used = (matches != Match.NONE) & (~is_unclear | np.isin(matches, trusted))
    total = sums[[0, *(1 + match for match in trusted)]].sum(axis=0)
    result = pd.DataFrame(total, pd.Index(genes, name="phenotype_id"), list(source.samples))
    shares = _shares(terms, is_used)
    result.attrs["weight_found"] = dict(zip(genes, shares.tolist(), strict=True))
    _account(source.source, matches, is_used, pd.Series(shares, genes))
    return result


def _blocks(source: Genotypes, terms: pd.DataFrame) -> Iterator[Block]:
    columns = np.arange(len(source.samples))
    if not source.is_seekable():
        return source.stream(columns)
    spans = terms.groupby(["chrom", terms["pos"] // _INTERVAL])["pos"]
    return (
        source.read(Region(str(chrom), pos.min(), pos.max()), columns, pos.to_numpy())
        for (chrom, _), pos in spans
    )


def _match(terms: pd.DataFrame, block: Block, is_left: Flags) -> pd.DataFrame:
    """For each term that is left, the called variant of the block that matches it best."""
    pos = block.variants["pos"]
    first, end = terms["pos"].searchsorted(pos.min()), terms["pos"].searchsorted(pos.max(), "right")
    near = terms.iloc[first:end][is_left[first:end]].reset_index(names="term")
    sites = block.variants[["chrom", "pos", "ref", "alt"]].assign(row=np.arange(len(block)))
    pairs = near.merge(sites, on=["chrom", "pos"], suffixes=("", "_own"))
    alleles = pairs[["ref", "alt", "ref_own", "alt_own"]].itertuples(index=False)
    pairs["match"] = np.array([match_alleles(*four) for four in alleles], np.int64)
    is_called = np.asarray(~np.isnan(block.dosages[pairs["row"]]).all(axis=1))
    pairs = pairs[(pairs["match"] != Match.NONE) & is_called]
    return pairs.sort_values("match", kind="stable").drop_duplicates("term")


def _add_weighted(sums: Floats, terms: pd.DataFrame, block: Block) -> None:
    rows, weights = terms["row"].to_numpy(), terms["weight"].to_numpy()
    is_swapped = terms["match"].isin([Match.SWAPPED, Match.OTHER_STRAND_SWAPPED]).to_numpy()
    for place, own in terms.groupby(["sum", "gene"]).indices.items():
        dosages = block.dosages[rows[own]].astype(np.float64)
        if (gaps := np.isnan(dosages)).any():
            dosages = np.where(gaps, np.nanmean(dosages, axis=1, keepdims=True), dosages)
        dosages[is_swapped[own]] = 2 - dosages[is_swapped[own]]
        sums[cast(tuple[int, int], place)] += weights[own] @ dosages


def _trusted(telling: Integers) -> list[Match]:
    """The ways in which A/T or C/G may match, given the ways in which the other variants did."""
    if np.count_nonzero(telling >= Match.OTHER_STRAND) > _STRAY_FLIPS * len(telling):
        return []
    return [Match.SAME, Match.SWAPPED] if Match.SWAPPED in telling else [Match.SAME]


def _shares(terms: pd.DataFrame, is_used: Flags) -> Floats:
    sizes = terms["weight"].abs().to_numpy()
    total, lost = (np.bincount(terms["gene"], own) for own in (sizes, sizes * ~is_used))
    return np.asarray(1 - lost / np.where(total > 0, total, 1))


def _account(source: str, matches: Integers, is_used: Flags, shares: "pd.Series[float]") -> None:
    is_absent = matches == Match.NONE
    if len(matches) and is_absent.all():
        raise ValueError(
            f"{source} has no called variant with the position and alleles of any weight; check "
            "the genome build"
        )
    if flipped := np.count_nonzero(is_used & (matches >= Match.OTHER_STRAND)):
        log.info(f"{flipped:,} weights were matched on the other strand of {source}")
    if absent := np.count_nonzero(is_absent):
        log.warning(
            f"{absent:,} of {len(matches):,} weights have no variant in {source}, or one that is "
            "never called"
        )
    if unclear := np.count_nonzero(~is_absent & ~is_used):
        log.warning(
            f"{unclear:,} weights of A/T or C/G variants are left out, as their strand in {source} "
            "is ambiguous; align it to the reference to use them"
        )
    if len(short := shares[shares < 1].sort_values(kind="stable")):
        listed = some(f"{gene} {share:.0%}" for gene, share in short.items())
        log.warning(f"{len(short):,} genes lack some of their weight; the share found: {listed}")
