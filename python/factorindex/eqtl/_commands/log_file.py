"""The log of a command, as a file that may fill its disk."""

import contextlib
import logging
import sys


class LogFile(logging.FileHandler):
    """Says once that it cannot be written, where its parent prints a traceback for each line."""

    def __init__(self, path: str) -> None:
        super().__init__(path, encoding="utf-8", errors="backslashreplace")
        self._has_failed = False

    def handleError(self, record: logging.LogRecord) -> None:
        if not self._has_failed:
            print(f"{self.baseFilename} is incomplete: {sys.exception()}", file=sys.stderr)
        self._has_failed = True

    def close(self) -> None:
        # Each line was flushed as it came, so this failure has been reported.
        with contextlib.suppress(OSError):
            super().close()
