"""Run every speed benchmark that needs no download, one after another.

The scan's part needs plink2 and bcftools, and is left out without them.
"""

import shutil
import subprocess
import sys
from pathlib import Path

SCRIPTS = {
    "fit.py": (),
    "factors.py": (),
    "tools.py": (),
    "eqtl_commands.py": ("plink2", "bcftools"),
}

if __name__ == "__main__":
    for script, programs in SCRIPTS.items():
        print(f"\n## {script}\n", flush=True)
        if missing := [program for program in programs if not shutil.which(program)]:
            print(f"Left out: it needs {' and '.join(missing)}.")
        else:
            subprocess.run([sys.executable, Path(__file__).with_name(script)], check=True)
