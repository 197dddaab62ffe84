"""The log, and lists of names for messages."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

log = logging.getLogger("factorindex")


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
