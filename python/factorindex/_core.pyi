from factorindex._stubs.fit import *  # noqa: F403
from factorindex._stubs.genotypes import *  # noqa: F403
from factorindex._stubs.prediction import *  # noqa: F403
from factorindex._stubs.scan import *  # noqa: F403
from factorindex._stubs.single_effects import *  # noqa: F403

__version__: str

def instruction_set() -> str: ...
