"""Fuzz the parsers with atheris: python benches/fuzz_inputs.py NAME[,NAME...] [SECONDS]

The names are those of tests/eqtl/inputs/targets.py. Anything but a plain error that names the
file stops the run, and its input is saved in the working folder.
"""

import logging
import sys
import tempfile
import time
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["factorindex"]):
    from eqtl.inputs.targets import parsers


def main(names: list[str], seconds: int) -> None:
    logging.disable(logging.WARNING)
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    targets = [parsers(folder)[name] for name in names]
    (corpus := folder / "corpus").mkdir()
    for k, (_, seeds) in enumerate(targets):
        for j, seed in enumerate(seeds):
            (corpus / f"{k}-{j}").write_bytes(bytes([k]) + seed)
    reported = [0.0]

    def one_input(data: bytes) -> None:
        if time.process_time() > reported[0] + 10:
            reported[0] = time.process_time()
            print(f"{reported[0]:.0f} CPU seconds", file=sys.stderr)
        try:
            targets[sum(data[:1]) % len(targets)][0](data[1:])
        except ValueError as error:
            if type(error) is not ValueError or str(folder) not in str(error):
                raise

    options = [f"-max_total_time={seconds}", "-max_len=2048", "-timeout=120", "-seed=1"]
    atheris.Setup([sys.argv[0], str(corpus), *options], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1].split(","), int(sys.argv[2]) if len(sys.argv) > 2 else 600)
