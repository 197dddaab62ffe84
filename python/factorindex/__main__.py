"""The `factorindex` command."""

import gc
import os
import sys

from factorindex._base.extras import needs_extra


def main() -> int:
    # The commands keep BLAS to one thread, and its others would spin once it is loaded.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        # What the imports create lives to the end, so searching it for garbage only costs time.
        gc.disable()
        with needs_extra("eqtl"):
            from factorindex.eqtl._commands.cli import run

        gc.freeze()
        gc.enable()
        return run(sys.argv[1:])
    except ModuleNotFoundError as error:
        print(f"factorindex: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
