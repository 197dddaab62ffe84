"""`load`: read a saved fit."""

from factorindex._fit.result import Fit
from factorindex._fit.storage.convert import from_record
from factorindex._fit.storage.file import PathLike, read
from factorindex._fit.storage.migrations import migrate
from factorindex._fit.storage.record import Damaged


def load(path: PathLike) -> Fit:
    """Read a model written by `Fit.save`. The file holds no pickle, so this runs none of it.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer factorindex.
    """
    try:
        return Fit(**from_record(migrate(*read(path))))
    except Damaged as error:
        raise ValueError(f"{path} is damaged: {error}; copy or save it again") from None
