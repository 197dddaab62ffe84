"""Chromosome names, as the different files spell them."""

from collections.abc import Collection

_ALIASES = {"M": "MT", "PAR1": "X", "PAR2": "X", "XY": "X"}
# PLINK's numbers for the human chromosomes that have letters.
_LETTERS = {"23": "X", "24": "Y", "25": "X", "26": "MT"}
_NUMBERS = {"X": "23", "Y": "24", "MT": "26"}
# Z and W are those of birds, and 0 is PLINK's for a variant with no place.
_DOUBTFUL = {*_LETTERS, *_NUMBERS, "Z", "W", "0"}


def plain_chromosome(name: str) -> str:
    """The spelling under which `22`, `chr22` and `Chr22` are one chromosome."""
    plain = name.strip().upper().removeprefix("CHR").removesuffix(".0")
    return plain.lstrip("0") or "0" if plain.isdecimal() else _ALIASES.get(plain, plain)


def chromosome_order(plain: str) -> tuple[int, int, str]:
    """A key that sorts numbered chromosomes first, by number."""
    return (0, int(plain), "") if plain.isdecimal() else (1, 0, plain)


def is_autosome(plain: str) -> bool:
    """Whether it is one in any species and under any numbering."""
    return plain not in _DOUBTFUL


def may_need_renaming(genes: Collection[str]) -> bool:
    """Whether `renaming` depends on the genotypes' chromosomes at all."""
    return any(name in _LETTERS or name in _NUMBERS for name in genes)


def renaming(genotyped: Collection[str], genes: Collection[str]) -> dict[str, str]:
    """New names for the genotypes' chromosomes, where only one side has PLINK's human numbers.

    In other species 23 to 26 are autosomes. So the numbers count as letters only if their side has
    no X and no higher number, and the other side has such a letter and no number past 22.
    """

    def highest(names: Collection[str]) -> int:
        return max((int(name) for name in names if name.isdecimal()), default=0)

    def is_numbered(names: Collection[str], other: Collection[str]) -> bool:
        has_letter = any(_LETTERS.get(name) in other for name in names)
        return has_letter and "X" not in names and highest(names) <= 26 and highest(other) <= 22

    if is_numbered(genotyped, genes):
        return {name: letter for name, letter in _LETTERS.items() if name in genotyped}
    if is_numbered(genes, genotyped):
        return {name: number for name, number in _NUMBERS.items() if name in genotyped}
    return {}
