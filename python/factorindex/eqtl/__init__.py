"""Map cis-eQTLs from genotype and expression files, or from data frames."""

from factorindex._extras import needs_extra

with needs_extra("eqtl"):
    from factorindex.eqtl.merge import merge_chunks
    from factorindex.eqtl.options import Options
    from factorindex.eqtl.prediction import predict_expression
    from factorindex.eqtl.preparation import Prepared, prepare
    from factorindex.eqtl.run import CisResult, map_cis, write_cis
    from factorindex.eqtl.simulate import SimulatedCohort, simulate_cohort

__all__ = [
    "CisResult",
    "Options",
    "Prepared",
    "SimulatedCohort",
    "map_cis",
    "merge_chunks",
    "predict_expression",
    "prepare",
    "simulate_cohort",
    "write_cis",
]
