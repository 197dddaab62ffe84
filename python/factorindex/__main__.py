"""The `factorindex` command."""

import sys


def main() -> int:
    try:
        from factorindex.eqtl.cli import run

        return run(sys.argv[1:])
    except ModuleNotFoundError as error:
        print(f"factorindex: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
