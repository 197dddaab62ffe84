"""Find the code blocks of a Markdown page, and run them in order in the current folder.

    python tests/pages.py PAGE [--real-data]

Python blocks share their names. Shell blocks share their variables and folder, with each other
and with Python.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import types
from dataclasses import dataclass
from pathlib import Path

REAL_DATA, SET_UP = "real data", "set-up"
_FENCE = re.compile(
    r"^(?:[ \t]*<!-- *(?P<mark>real data|set-up) *-->\s*\n)?"
    r"[ \t]*(?P<fence>`{3,}|~{3,}) *(?P<language>[\w-]*)[^`\n]*\n"
    r"(?P<code>.*?)^[ \t]*(?P=fence)[ \t]*$",
    re.MULTILINE | re.DOTALL,
)
_SAVE_STATE = (
    "import json, os, sys; json.dump([os.getcwd(), {**os.environ}], open(sys.argv[1], 'w'))"
)


@dataclass(frozen=True)
class Block:
    language: str
    mark: str | None
    line: int
    code: str

    def runs(self, real_data):
        wanted = self.mark is None or (real_data and self.mark == REAL_DATA)
        return wanted and self.language in ("python", "sh")


def blocks(page):
    text = Path(page).read_text(encoding="utf-8")
    return [
        Block(
            m["language"],
            m["mark"],
            text.count("\n", 0, m.start("code")),
            textwrap.dedent(m["code"]),
        )
        for m in _FENCE.finditer(text)
    ]


def run_shell(code):
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state.json")
        script = f'{code}\n"$1" -c "$2" "$3"'
        command = [
            "bash",
            "-aeuo",
            "pipefail",
            "-c",
            script,
            "sh",
            sys.executable,
            _SAVE_STATE,
            state,
        ]
        if status := subprocess.run(command).returncode:
            raise SystemExit(f"the block above failed with status {status}")
        cwd, variables = json.loads(state.read_text())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)


def run(page, real_data):
    # What a page defines can then be pickled, as in a user's script.
    names = sys.modules["__main__"] = types.ModuleType("__main__")
    for block in blocks(page):
        if block.runs(real_data):
            print(f"--- {page}:{block.line}", flush=True)
            if block.language == "sh":
                run_shell(block.code)
            else:
                exec(compile("\n" * block.line + block.code, page, "exec"), vars(names))


if __name__ == "__main__":
    run(str(Path(sys.argv[1]).absolute()), "--real-data" in sys.argv[2:])
