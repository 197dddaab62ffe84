"""Expression predicted from genotypes, with the weights of a scan."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from factorindex import _core
from factorindex._base.messages import log
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.genotypes import Region, open_genotypes
from factorindex.eqtl._inputs.phenotypes import Source
from factorindex.eqtl._inputs.tables import Numbers, read_table

_SITE = ["chrom", "pos", "ref", "alt"]
_INTERVAL = 2_000_000


def predict_expression(
    genotypes: Source,
    weights: str | os.PathLike[str] | pd.DataFrame,
    *,
    variants: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Sum each gene's weights times the ALT dosages: one row a gene, one column a sample.

    Variants are matched by position and alleles, with REF and ALT in either order. A missing call
    gets the mean of the others, and a variant that `genotypes` lacks adds nothing and is counted
    in a warning.

    Parameters
    ----------
    genotypes : path or data frame
        As for `map_cis`, and so is `variants`.
    weights : path or data frame
        PREFIX.weights.tsv.gz, or `CisResult.weights`.
    """
    weights = _read_weights(weights)
    owners, genes = pd.factorize(weights["phenotype_id"])
    terms = weights.assign(
        chrom=[plain_chromosome(str(name)) for name in weights["chrom"]], owner=owners
    )[[*_SITE, "owner", "weight"]]
    terms["term"] = np.arange(len(terms))
    swapped = terms.rename(columns={"ref": "alt", "alt": "ref"})
    terms = pd.concat([terms.assign(sign=1), swapped.assign(sign=-1)], ignore_index=True)

    source = open_genotypes(genotypes, variants, chromosomes=set(terms["chrom"]))
    columns = np.arange(len(source.samples))
    intervals = terms.groupby(["chrom", terms["pos"] // _INTERVAL])["pos"].agg(["min", "max"])
    regions = [Region(*row) for row in intervals.droplevel(1).itertuples(name=None)]
    is_seekable = source.is_seekable()
    blocks = (source.read(r, columns) for r in regions) if is_seekable else source.stream(columns)

    terms = terms.sort_values("pos", kind="stable")
    sums, is_used = np.zeros((len(genes), len(columns))), np.zeros(len(weights), bool)
    for block in filter(len, blocks):
        pos = block.variants["pos"]
        near = slice(
            terms["pos"].searchsorted(pos.min()), terms["pos"].searchsorted(pos.max(), "right")
        )
        sites = block.variants[_SITE].assign(row=np.arange(len(block)))
        matched = terms.iloc[near].merge(sites, on=_SITE).sort_values("sign", ascending=False)
        matched = matched[~is_used[matched["term"]]].drop_duplicates("term")
        is_used[matched["term"]] = True
        summary = _core.summarize_dosages(block.dosages, 1)
        means = summary["sum"] / np.maximum(summary["called"], 1)
        for _, own in matched.groupby("owner"):
            rows, signs = own["row"].to_numpy(), own["sign"].to_numpy()[:, None]
            dosages = np.where(
                np.isnan(block.dosages[rows]), means[rows, None], block.dosages[rows]
            )
            sums[own["owner"].iloc[0]] += own["weight"].to_numpy() @ (1 - signs + signs * dosages)
    if len(weights) and not is_used.any():
        raise ValueError(f"{source.source} has no variant of the weights; check the genome build")
    if absent := np.count_nonzero(~is_used):
        log.warning(f"{absent:,} of {len(weights):,} weights have no variant in {source.source}")
    return pd.DataFrame(sums, index=pd.Index(genes, name="phenotype_id"), columns=source.samples)


def _read_weights(source: Source) -> pd.DataFrame:
    name = "weights" if isinstance(source, pd.DataFrame) else str(source)
    if not isinstance(source, pd.DataFrame):
        table = read_table(Path(source))
        header = [heading.lower().replace(" ", "_") for heading in table.header]
        source = pd.DataFrame((cells for _, cells in table.rows), columns=header)
    if lacking := [key for key in ["phenotype_id", *_SITE, "weight"] if key not in source]:
        raise ValueError(f"{name} has no column {lacking[0]!r}; give the table of cis --weights")
    for key in ("pos", "weight"):
        numbers = Numbers(name)
        values, _ = numbers.parse(1, [str(cell) for cell in source[key]])
        numbers.check_commas()
        is_valid = np.isfinite(values) & ((key == "weight") | (values == np.rint(values)))
        for row in np.flatnonzero(~is_valid):
            raise ValueError(
                f"{name}: {source[key].iloc[row]!r} in row {row + 1} is no {key}; mend or drop it"
            )
        source = source.assign(**{key: values})
    return source.astype({"pos": np.int64})
