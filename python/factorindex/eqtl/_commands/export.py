"""A scan's weights as a PredictDB database, with the covariances that S-PrediXcan takes."""

import contextlib
import gzip
import itertools
import os
import shlex
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from factorindex._base.checks import check_count
from factorindex._base.files import whole_files
from factorindex._base.messages import log, some
from factorindex._stats.pvalues import bh_adjusted
from factorindex.eqtl._options import check_share
from factorindex.eqtl._outputs.files import to_frame
from factorindex.eqtl._outputs.registry import all_tables
from factorindex.eqtl._outputs.saved import SavedScan, open_scan

#: The bases of the human autosomes.
HUMAN_GENOME = 2_900_000_000


def export_predictdb(
    prefix: str | os.PathLike[str], *, max_pval: float = 1.0, genome_size: int = HUMAN_GENOME
) -> tuple[Path, Path]:
    """Write PREFIX.predictdb.db and PREFIX.predictdb.txt.gz, and return their paths.

    This is `factorindex export predictdb`. The scan must have been run with `--weights`.

    Parameters
    ----------
    max_pval : float
        Leave out genes whose held-out prediction has a larger p-value. PredictDB uses 0.05.
    genome_size : int
        In bases, for `phi`.
    """
    prefix, max_pval = os.fspath(prefix), check_share(max_pval, "max_pval", 1)
    genome_size = check_count(genome_size, "genome_size", 1, 10**12)
    scan = open_scan(prefix)
    if not scan.has("covariances"):
        lacks = "is from an earlier release, which kept no" if scan.has("weights") else "has no"
        raise ValueError(
            f"the scan at {prefix} {lacks} covariances of weights; run it again with --weights"
        )
    genes = to_frame(scan.table("genes"))
    genes["cv_qval"] = bh_adjusted(genes["cv_pval"].to_numpy())
    pieces = itertools.chain([all_tables()["covariances"].whole([])], scan.pieces("covariances"))
    weights = _named(to_frame(pa.concat_tables(x.drop_columns("covariances") for x in pieces)))
    chosen = genes["phenotype_id"][genes["cv_pval"].fillna(1) <= max_pval]
    weights["is_kept"] = weights["phenotype_id"].isin(chosen) & weights["rsid"].notna()

    database, covariances = Path(f"{prefix}.predictdb.db"), Path(f"{prefix}.predictdb.txt.gz")
    kept = weights[weights["is_kept"]]
    with whole_files([database, covariances]) as drafts:
        _write_database(drafts[0], kept, genes, genome_size)
        _write_covariances(drafts[1], scan, weights)

    log.info(f"Wrote {database}, {covariances}: {kept['gene'].nunique():,} genes")
    weak = genes["phenotype_id"].isin(kept["phenotype_id"]) & ~(genes["cv_pval"] <= 0.05)
    if weak.any():
        log.info(f"  {weak.sum():,} predict no better than chance; --max-pval 0.05 leaves them out")
    command = ["SPrediXcan.py", "--model_db_path", str(database), "--covariance", str(covariances)]
    command += ["--keep_non_rsid"] * (not kept["rsid"].str.startswith("rs").all())
    log.info(f"Next, with your GWAS file's options: {shlex.join(command)}")
    return database, covariances


def _named(weights: pd.DataFrame) -> pd.DataFrame:
    """Adds the names that PredictDB's files can hold: without spaces, and once in each gene."""
    chrom = "chr" + weights["chrom"].str.replace("(?i)^chr", "", regex=True)
    place = chrom.str.cat(weights[["pos", "ref", "alt"]].astype(str), sep="_")
    gene, rsid, place = (
        names.str.replace(r'[\s"]', "_", regex=True)
        for names in (weights["phenotype_id"], weights["variant_id"], place)
    )
    named = weights.assign(gene=gene, rsid=rsid, varID=place)
    firsts = named.drop_duplicates("phenotype_id")
    if len(alike := firsts["phenotype_id"][firsts["gene"].duplicated(keep=False)]):
        raise ValueError(
            f"PredictDB's names cannot hold spaces or quotes, and with _ in their place the genes "
            f"{some(alike.tolist())} would share one; rename them"
        )
    # The alleles of one site may share an ID. It goes to the one with the greatest weight.
    order = named["weight"].abs().sort_values(ascending=False, kind="stable").index
    repeats = named.loc[order].duplicated(["gene", "rsid"]).sort_index()
    named["rsid"] = rsid.mask(repeats, place)
    # A record that the genotypes list twice is one variant.
    named["weight"] = named.groupby(["gene", "varID"])["weight"].transform("sum")
    named["rsid"] = named["rsid"].mask(named.loc[order].duplicated(["gene", "varID"]).sort_index())
    return named


def _write_database(path: Path, weights: pd.DataFrame, genes: pd.DataFrame, size: int) -> None:
    counts = weights.groupby(["phenotype_id", "gene"], sort=False).size().reset_index(name="count")
    own = counts.merge(genes, on="phenotype_id")
    extra = {
        "gene": own["gene"],
        "genename": own["phenotype_id"],
        "n.snps.in.model": own["count"],
        "pred.perf.R2": own["cv_r2"],
        "pred.perf.pval": own["cv_pval"],
        "pred.perf.qval": own["cv_qval"],
        # The share of a polygenic trait's heritability that the prediction tags.
        "phi": own["tagged_bases"] / size,
    }
    weights = weights.rename(columns={"ref": "ref_allele", "alt": "eff_allele"})
    weights = weights[["gene", "rsid", "varID", "ref_allele", "eff_allele", "weight"]]
    try:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            weights.to_sql("weights", database, index=False)
            pd.DataFrame(extra).to_sql("extra", database, index=False)
            for table, column in [("weights", "rsid"), ("weights", "gene"), ("extra", "gene")]:
                database.execute(f"CREATE INDEX {table}_{column} ON {table} ({column})")
    except (sqlite3.OperationalError, pd.errors.DatabaseError) as error:
        raise OSError(f"cannot write the database in {path.parent}: {error}") from None


def _write_covariances(path: Path, scan: SavedScan, weights: pd.DataFrame) -> None:
    """A variant's list runs from itself to its gene's last variant."""
    gene, rsid = (pa.array(weights[name], pa.string()) for name in ("gene", "rsid"))
    is_kept, done = weights["is_kept"].to_numpy(), 0
    plain = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) as file:
        file.write(b"GENE RSID1 RSID2 VALUE\n")
        for piece in (
            part for each in scan.pieces("covariances") for part in each.to_batches(2**14)
        ):
            lengths = pc.list_value_length(piece["covariances"]).to_numpy()
            first = done + np.arange(len(piece)).repeat(lengths)
            second = first + np.arange(len(first)) - (np.cumsum(lengths) - lengths).repeat(lengths)
            columns = [gene.take(first), rsid.take(first), rsid.take(second)]
            lines = pa.table([*columns, piece["covariances"].flatten()], names=list("abcd"))
            pyarrow.csv.write_csv(lines.filter(is_kept[first] & is_kept[second]), file, plain)
            done += len(piece)
