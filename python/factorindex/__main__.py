"""The `factorindex` command."""

import gc
import sys


def main() -> int:
    try:
        # What the imports create lives to the end, so searching it for garbage only costs time.
        gc.disable()
        from factorindex.eqtl._commands.cli import run

        gc.freeze()
        gc.enable()
        return run(sys.argv[1:])
    except ModuleNotFoundError as error:
        print(f"factorindex: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
