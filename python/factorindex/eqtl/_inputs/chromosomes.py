"""Chromosome names, as the different files spell them."""

_ALIASES = {"M": "MT", "PAR1": "X", "PAR2": "X", "XY": "X"}


def plain_chromosome(name: str) -> str:
    """The spelling under which `22`, `chr22` and `Chr22` are one chromosome."""
    plain = name.strip().upper().removeprefix("CHR").removesuffix(".0")
    return str(int(plain)) if plain.isdecimal() else _ALIASES.get(plain, plain)


def chromosome_order(plain: str) -> tuple[int, int, str]:
    """A key that sorts numbered chromosomes first, by number."""
    return (0, int(plain), "") if plain.isdecimal() else (1, 0, plain)
