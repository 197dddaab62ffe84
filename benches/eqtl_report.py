"""The size of the report with many eGenes, and how fast Debian's Chromium opens and searches it.

    python benches/eqtl_report.py [FOLDER]

The tables of GEUVADIS chromosome 22 are repeated under new names until they have 10,000 eGenes.
FOLDER keeps the page and a screenshot.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc
from eqtl_data import chromosome_22

from factorindex import eqtl
from factorindex.eqtl import report
from factorindex.eqtl._outputs import registry, saved
from factorindex.eqtl._outputs.columns import with_column

EGENES = 10_000
# Each step ends by asking for a size, which makes the browser lay the page out.
PROBE = """<script>
const times = {}, find = document.querySelector("#find");
const timed = (name, step) => {
  const began = performance.now();
  step();
  document.body.offsetHeight;
  times[name] = Math.round(performance.now() - began);
};
const type = text => () => { find.value = text; find.dispatchEvent(new Event("input")); };
document.body.offsetHeight;
times.open = Math.round(performance.now());
timed("first search", type("ensg000001"));
timed("sort", () => document.querySelectorAll("#genes th")[3].click());
timed("next search", type("GENE"));
document.title = JSON.stringify(times);
</script>"""


def main(folder: Path) -> None:
    genotypes, phenotypes, covariates = chromosome_22()
    eqtl.write_cis(genotypes, phenotypes, folder / "one", covariates, models=False)
    scan = saved.open_scan(str(folder / "one"))
    genes = scan.table("genes").to_pandas()
    egenes = int((genes["qval"] <= 0.05).sum())
    copies = -(-EGENES // egenes)

    def repeated(name: str):
        table = scan.table(name)
        for k in range(copies if name != "pairs" else 0):
            names = pc.binary_join_element_wise(table["phenotype_id"], str(k), "_")
            yield with_column(table, "phenotype_id", names)

    tables = {table: repeated(table.name) for table in registry.wanted_tables(scan.options)}
    saved.write_scan(str(folder / "many"), tables, scan.record)
    began = time.process_time()
    path = report.write_report(folder / "many")
    print(
        f"{copies * egenes:,} eGenes among {copies * len(genes):,} genes: "
        f"{path.stat().st_size / 1e6:.1f} MB, written in {time.process_time() - began:.1f} s"
    )

    script = PROBE.replace("GENE", genes["phenotype_id"][genes["n_signals"].idxmax()] + "_7")
    probed = folder / "probed.html"
    probed.write_text(path.read_text("utf-8").replace("</body>", script + "</body>"), "utf-8")
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={folder / 'browser'}", "--window-size=1300,1250"]
    command = [*browser, f"--screenshot={folder / 'page.png'}", "--dump-dom", probed.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    print("Milliseconds:", re.search("<title>(.*?)</title>", page)[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary).resolve())
