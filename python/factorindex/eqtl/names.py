"""Chromosome names and sample IDs, as the different files spell them."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

log = logging.getLogger("factorindex")

_ALIASES = {"M": "MT", "PAR1": "X", "PAR2": "X", "XY": "X"}


def plain_chromosome(name: str) -> str:
    """The spelling under which `22`, `chr22` and `Chr22` are one chromosome."""
    plain = name.strip().upper().removeprefix("CHR").removesuffix(".0")
    return str(int(plain)) if plain.isdecimal() else _ALIASES.get(plain, plain)


def chromosome_order(plain: str) -> tuple[int, int, str]:
    """A key that sorts numbered chromosomes first, by number."""
    return (0, int(plain), "") if plain.isdecimal() else (1, 0, plain)


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = [repr(str(name)) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def refuse_repeats(names: Sequence[str], kind: str, source: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(
            f"{source}: the {kind} {some(repeated)} appears more than once; "
            "remove or rename the copies"
        )
