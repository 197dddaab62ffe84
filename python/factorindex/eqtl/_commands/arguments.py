"""The grammar of the command line. Defaults stay with the functions that it calls."""

import argparse
import inspect
import re
from collections.abc import Callable
from typing import Any

from factorindex._core import __version__
from factorindex.eqtl._commands.export import export_predictdb
from factorindex.eqtl._commands.prepare import prepare
from factorindex.eqtl._options import Options, TransOptions


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("factorindex", description="Map cis-eQTLs by latent factors.")
    parser.add_argument("--version", action="version", version=f"factorindex {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name, help=text, description=text, argument_default=argparse.SUPPRESS
        )
        own.add_argument("--quiet", action="store_true", default=False, help="print only warnings")
        return own

    cis = command("cis", "Test every gene, and fine-map and model the eGenes.")
    _inputs(cis, "phenotypes", "expression, in BED format")
    option = _option_adder(cis, Options)
    option("window", int, "BP", "test variants this far from each gene")
    for name, text in [
        ("models", "do not fit the index model to the eGenes"),
        ("finemap", "do not fine-map the eGenes"),
    ]:
        cis.add_argument(f"--no-{name}", dest=name, action="store_false", help=text)
    cis.add_argument("--nominal", action="store_true", help="write every variant's statistics")
    cis.add_argument("--weights", action="store_true", help="write weights that predict expression")
    cis.add_argument("--lbf", action="store_true", help="write log Bayes factors, for coloc")
    cis.add_argument("--groups", metavar="FILE", help="phenotype and group: test each group as one")
    cis.add_argument(
        "--abundance", metavar="FILE", help="expression on a linear scale, for fold changes"
    )
    cis.add_argument("--interaction", metavar="FILE", help="contexts that may change the effects")
    _scanning(cis)

    trans = command("trans", "Test every variant against distant genes, and expression's factors.")
    _inputs(trans, "phenotypes", "expression, in BED format")
    option = _option_adder(trans, TransOptions)
    option("pval_threshold", float, "P", "keep the pairs up to this p-value")
    option("window", int, "BP", "leave out the variants this near each gene")
    _scanning(trans)

    preparing = command("prepare", "Normalise expression, and work out covariates, for cis.")
    _inputs(preparing, "expression", "TPM, RPKM or counts: a BED, a GCT or a plain table")
    preparing.add_argument("--counts", metavar="FILE", help="read counts, beside TPM or RPKM")
    preparing.add_argument("--annotation", metavar="GTF", help="puts each gene at its start site")
    option = _option_adder(preparing, prepare)
    option("normalization", str, "KIND", "tmm, quantile, or auto: tmm if there are counts")
    option("min_expression", float, "X", "expression that a gene must reach")
    option("min_count", float, "X", "read count that a gene must reach")
    option("min_samples", int, "N", "in how many samples")
    option("genotype_pcs", int, "N", "principal components of the genotypes")
    option("hidden_factors", _count_or_auto, "N", "principal components of the expression")

    for name, text in [
        ("merge", "Join the chunks of cis or trans, with q-values over all genes."),
        ("report", "Write one HTML page about a finished scan."),
    ]:
        command(name, text).add_argument("prefix", metavar="PREFIX", help="as given to the scan")
    export = command("export", "Write a scan's weights in another program's format.")
    export.add_argument("kind", choices=["predictdb"], help="for PrediXcan and S-PrediXcan")
    export.add_argument("prefix", metavar="PREFIX", help="as given to cis --weights")
    option = _option_adder(export, export_predictdb)
    option("max_pval", float, "P", "leave out genes whose held-out prediction has a larger p-value")
    option("genome_size", int, "BP", "bases in the genome, for phi")
    command("demo", "Write a small simulated cohort, and scan it.").add_argument(
        "folder",
        metavar="FOLDER",
        nargs="?",
        default="factorindex-demo",
        help="(default: %(default)s)",
    )
    return parser


def _inputs(parser: argparse.ArgumentParser, expression: str, text: str) -> None:
    parser.add_argument("genotypes", metavar="GENOTYPES", help="VCF, BCF, BGEN or a PLINK prefix")
    parser.add_argument(expression, metavar=expression.upper(), help=text)
    parser.add_argument("prefix", metavar="PREFIX", help="the start of the outputs' names")
    parser.add_argument("--covariates", metavar="FILE", help="one row a covariate")
    parser.add_argument(
        "--threads", dest="n_threads", type=int, metavar="N", help="(default: every core)"
    )


def _scanning(parser: argparse.ArgumentParser) -> None:
    """What cis and trans share."""
    option = _option_adder(parser, Options)
    option("maf_threshold", float, "SHARE", "least minor allele frequency")
    option("call_rate", float, "SHARE", "least share of samples called")
    option("min_info", float, "SCORE", "least imputation score")
    option("bgen_ref", str, "WHICH", "the allele of a BGEN file that is REF: first or last")
    option("fdr", float, "RATE", "false discovery rate that defines an eGene")
    option("seed", int, "N", "for the null draws and the folds")
    option("null_model", str, "KIND", "auto learns it from the data; linear is least squares")
    parser.add_argument("--kinship", metavar="FILE", help="a matrix from GCTA, plink2 or GEMMA")
    parser.add_argument("--donors", metavar="FILE", help="sample and donor, to name the repeats")
    parser.add_argument(
        "--no-normalize",
        dest="normalize",
        action="store_false",
        help="use expression as it is, not its normal scores",
    )
    parser.add_argument(
        "--chunk", type=_chunk, metavar="I/N", help="do share I of N, counted from 1"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show a progress bar (default: on a terminal)",
    )


def _option_adder(
    parser: argparse.ArgumentParser, target: Callable[..., Any]
) -> Callable[..., None]:
    defaults = inspect.signature(target).parameters

    def add(name: str, kind: Callable[[str], Any], metavar: str, text: str) -> None:
        # tensorQTL spells its flags with underscores.
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        text = f"{text} (default: {defaults[name].default})"
        parser.add_argument(*flags, dest=name, type=kind, metavar=metavar, help=text)

    return add


def _chunk(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise argparse.ArgumentTypeError(f"write it as I/N, such as 3/20, not {text!r}")
    return int(match[1]), int(match[2])


def _count_or_auto(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)
