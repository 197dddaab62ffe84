"""The modules that released pickles name, and that have since moved.

`pickle.load` imports a class by its module's name, so those names must still import.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each old module's classes, which its package still exports under the same names.
_PUBLIC = {
    "factorindex._search": ("Candidate",),
    "factorindex.bandwidths": ("BandwidthSearch",),
    "factorindex.bootstrap": ("Bootstrap",),
    "factorindex.clusters": ("LoadingClusters",),
    "factorindex.estimator": ("FactorIndexRegressor",),
    "factorindex.factors": ("FactorAnalysis",),
    "factorindex.marginal": ("MarginalRegression",),
    "factorindex.overlap": ("MethodOverlap",),
    "factorindex.result": ("Choices", "Fit"),
    "factorindex.summary": ("Summary",),
    "factorindex.eqtl.options": ("Options",),
    "factorindex.eqtl.preparation": ("Prepared",),
    "factorindex.eqtl.run": ("CisResult",),
    "factorindex.eqtl.simulate": ("SimulatedCohort",),
}
# The parts of a version 1 `Fit`. Their fields go to the migration, so they need no behaviour.
_PRIVATE = {
    "factorindex._distribution": ("Distribution",),
    "factorindex._link": ("Link",),
    "factorindex._model": ("Curves", "Model"),
    "factorindex._projection": ("LinearMap", "Projection"),
    "factorindex._response": ("Ranking",),
}


class _Fields:
    pass


class _Finder:
    """Python's finder and loader of modules, for the old names alone."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        known = name in _PUBLIC or name in _PRIVATE
        return ModuleSpec(name, self) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        package = importlib.import_module(module.__name__.rpartition(".")[0])
        for name in _PUBLIC.get(module.__name__, ()):
            setattr(module, name, getattr(package, name))
        for name in _PRIVATE.get(module.__name__, ()):
            setattr(module, name, _Fields)


def install() -> None:
    sys.meta_path.append(_Finder())
