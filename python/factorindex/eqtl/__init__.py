"""Map cis-eQTLs from genotype and expression files, or from data frames."""

import importlib
from typing import TYPE_CHECKING

from factorindex._base.extras import needs_extra

with needs_extra("eqtl"):
    importlib.import_module("pandas")
    importlib.import_module("pyarrow")

if TYPE_CHECKING:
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

_MODULES = {
    "_commands.cis": ("CisResult", "map_cis", "write_cis"),
    "_commands.export": ("export_predictdb",),
    "_commands.merge": ("merge_chunks",),
    "_commands.predict": ("predict_expression",),
    "_commands.prepare": ("Prepared", "prepare"),
    "_commands.simulate": ("SimulatedCohort", "simulate_cohort"),
    "_commands.trans": ("TransResult", "map_trans", "write_trans"),
    "_options": ("Options", "TransOptions"),
}

# Each name loads on first use, so that a short command does not wait for the others' imports.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("plot", "report"):
            return importlib.import_module(f"{__name__}.{name}")
        for module, names in _MODULES.items():
            if name in names:
                with needs_extra("eqtl"):
                    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
