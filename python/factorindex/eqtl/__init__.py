"""Map cis-eQTLs from genotype and expression files, or from data frames."""

import importlib
from typing import TYPE_CHECKING

from factorindex._base.extras import needs_extra

with needs_extra("eqtl"):
    from factorindex.eqtl._commands.cis import CisResult, map_cis, write_cis
    from factorindex.eqtl._commands.export import export_predictdb
    from factorindex.eqtl._commands.merge import merge_chunks
    from factorindex.eqtl._commands.predict import predict_expression
    from factorindex.eqtl._commands.prepare import Prepared, prepare
    from factorindex.eqtl._commands.simulate import SimulatedCohort, simulate_cohort
    from factorindex.eqtl._commands.trans import TransResult, map_trans, write_trans
    from factorindex.eqtl._options import Options, TransOptions

__all__ = [
    "CisResult",
    "Options",
    "Prepared",
    "SimulatedCohort",
    "TransOptions",
    "TransResult",
    "export_predictdb",
    "map_cis",
    "map_trans",
    "merge_chunks",
    "predict_expression",
    "prepare",
    "simulate_cohort",
    "write_cis",
    "write_trans",
]

# These need the `plot` extra too, so they load on first use.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("plot", "report"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
