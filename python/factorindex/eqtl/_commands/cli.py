"""What each command does, and how it reports."""

import contextlib
import logging
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from factorindex._base.messages import log
from factorindex._core import __version__
from factorindex.eqtl._commands.arguments import make_parser
from factorindex.eqtl._commands.cis import write_cis
from factorindex.eqtl._commands.export import export_predictdb
from factorindex.eqtl._commands.log_file import LogFile
from factorindex.eqtl._commands.merge import merge_chunks
from factorindex.eqtl._commands.prepare import prepare, prepared_paths
from factorindex.eqtl._commands.simulate import simulate_cohort
from factorindex.eqtl._commands.trans import write_trans
from factorindex.eqtl._outputs import files as outputs
from factorindex.eqtl._outputs.saved import open_scan
from factorindex.eqtl._run.chunks import chunk_prefix

_SCANS = (write_cis, write_trans)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    given = vars(make_parser().parse_args(arguments))
    command = _COMMANDS[given.pop("command")]
    screen = logging.StreamHandler(sys.stderr)
    screen.setLevel(logging.WARNING if given.pop("quiet") else logging.INFO)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_logging_to(screen))
        started = time.perf_counter()
        try:
            if path := _log_path(command, given):
                stack.enter_context(_logging_to(LogFile(path)))
                log.info(f"factorindex {__version__}: {shlex.join(arguments)}")
            command(**given)
        except (ValueError, OSError) as error:
            log.error(f"error: {error}")
            return 1
        except (RuntimeError, ArithmeticError) as error:
            log.error(f"error: {error}")
            return 2
        except MemoryError:
            log.error("error: out of memory; narrow the --window, or use a larger machine")
            return 1
        except KeyboardInterrupt:
            log.error("stopped" + "; the same command resumes the scan" * (command in _SCANS))
            return 130
        log.info(f"Done in {time.perf_counter() - started:.1f} s")
    return 0


@contextlib.contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        handler.close()


def _log_path(command: Callable[..., None], given: dict[str, Any]) -> str | None:
    """Logs are appended to, since a resumed run continues one, and PLINK may own PREFIX.log."""
    if command not in (*_SCANS, _prepare):
        return None
    prefix = chunk_prefix(outputs.check_prefix(given["prefix"]), given.get("chunk"))
    return f"{prefix}.trans.log" if command is write_trans else f"{prefix}.log"


def _prepare(prefix: str, **given: Any) -> None:
    inputs = [given[name] for name in ("expression", "covariates", "counts") if name in given]
    for path in prepared_paths(prefix):
        if any(path.exists() and os.path.exists(each) and path.samefile(each) for each in inputs):
            raise ValueError(f"{path} is an input, and would be overwritten; use another PREFIX")
    prepare(**given).write(prefix)


def _report(prefix: str) -> None:
    from factorindex.eqtl.report import write_report

    log.info(f"Wrote {write_report(prefix)}")


def _export(kind: str, **given: Any) -> None:
    {"predictdb": export_predictdb}[kind](**given)


def _demo(folder: str) -> None:
    cohort, prefix = simulate_cohort(rng=0), str(Path(folder, "demo"))
    genotypes, phenotypes, covariates = map(str, cohort.write(prefix))
    command = ["factorindex", "cis", genotypes, phenotypes, prefix, "--covariates", covariates]
    log.info(f"Simulated a cohort. Now running: {shlex.join(command)}")
    write_cis(genotypes, phenotypes, prefix, covariates)
    genes = outputs.to_frame(open_scan(prefix).table("genes"))
    shown = ["phenotype_id", "qval", "variant_id", "slope", "slope_se", "n_factors", "n_indices"]
    print(genes.nsmallest(8, "qval")[shown].to_string(index=False, float_format="{:.3g}".format))
    found = genes["phenotype_id"][genes["qval"] <= 0.05]
    print(
        f"{len(found)} eGenes at 5% FDR, of which {found.isin(cohort.egenes).sum()} are among "
        f"the {len(cohort.egenes)} that were simulated"
    )


_COMMANDS: dict[str, Callable[..., None]] = {
    "cis": write_cis,
    "trans": write_trans,
    "prepare": _prepare,
    "merge": merge_chunks,
    "report": _report,
    "export": _export,
    "demo": _demo,
}
