"""Real regression data from Debian's R packages, fetched into ./data on first use.

    X, y = load("tecator-fat")

It needs apt-get, dpkg and Rscript, but installs nothing. The data belong to their makers.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

_MEATS = "r-cran-modeldata", "meats"
_EXPRESSION = "t(attr({}, 'assayData')$exprs)"
_SAMPLES = "attr(attr({}, 'phenoData'), 'data')"
_MARKERS = "do.call(cbind, lapply({}$geno, function(each) each$data))"
# name: (package, data set, X in R, y in R)
SETS = {
    "gasoline": ("r-cran-pls", "gasoline", "unclass(gasoline$NIR)", "gasoline$octane"),
    "tecator-fat": (*_MEATS, "meats[, 1:100]", "meats$fat"),
    "tecator-protein": (*_MEATS, "meats[, 1:100]", "meats$protein"),
    "yarn": ("r-cran-pls", "yarn", "unclass(yarn$NIR)", "yarn$density"),
    "mayonnaise": (
        "r-cran-pls",
        "mayonnaise",
        "unclass(mayonnaise$NIR)",
        "mayonnaise$oil.type == 1",
    ),
    "bladder": (
        "r-bioc-bladderbatch",
        "bladderdata",
        _EXPRESSION.format("bladderEset"),
        _SAMPLES.format("bladderEset") + "$outcome %in% c('mTCC', 'sTCC+CIS')",
    ),
    "alzheimer": ("r-cran-modeldata", "ad_data", "ad_data[, 1:129]", "ad_data$Class == 'Control'"),
    "cox2": ("r-cran-caret", "cox2", "cox2Descr", "log(cox2IC50)"),
    "arabidopsis": (
        "r-cran-qtl",
        "multitrait",
        _MARKERS.format("multitrait"),
        "multitrait$pheno[, 1]",
    ),
    "listeria": ("r-cran-qtl", "listeria", _MARKERS.format("listeria"), "log(listeria$pheno[, 1])"),
    "chicago": (
        "r-cran-modeldata",
        "Chicago",
        "Chicago[1:1000, 2:49]",
        "Chicago$ridership[1:1000]",
    ),
    "golub": ("r-bioc-multtest", "golub", "t(golub)", "golub.cl"),
    "metabolites": (
        "r-bioc-pcamethods",
        "metaboliteDataComplete",
        "t(metaboliteDataComplete[-1, ])",
        "metaboliteDataComplete[1, ]",
    ),
    "sonar": ("r-cran-mlbench", "Sonar", "Sonar[, 1:60]", "Sonar$Class == 'M'"),
    "blood-brain": ("r-cran-caret", "BloodBrain", "bbbDescr", "logBBB"),
    "dhfr": ("r-cran-caret", "dhfr", "dhfr[, -1]", "dhfr$Y == 'active'"),
    "hypertension": ("r-cran-qtl", "hyper", _MARKERS.format("hyper"), "hyper$pheno[, 1]"),
    "ozone": ("r-cran-mlbench", "Ozone", "Ozone[, 5:13]", "Ozone$V4"),
}
IN_TIME_ORDER = {"chicago", "ozone"}


def load(name):
    """X, which may have missing values, and y."""
    folder = Path("data/real").absolute()
    if not (path := folder / f"{name}.npy").exists():
        package, data, x, y = SETS[name]
        with tempfile.TemporaryDirectory() as scratch:
            if not (folder / package).exists():
                folder.mkdir(parents=True, exist_ok=True)
                subprocess.run(["apt-get", "-qq", "download", package], cwd=scratch, check=True)
                archive = next(Path(scratch).glob("*.deb"))
                subprocess.run(["dpkg", "-x", archive, folder / package], check=True)
            script = (
                "library <- commandArgs(TRUE); "
                f"data({data}, package = list.files(library), lib.loc = library); "
                f"write.table(cbind(as.numeric({y}), data.matrix({x})), 'table', "
                "na = 'nan', row.names = FALSE, col.names = FALSE)"
            )
            library = folder / package / "usr/lib/R/site-library"
            subprocess.run(["Rscript", "-e", script, library], cwd=scratch, check=True)
            table = np.loadtxt(Path(scratch, "table"))
        np.save(path, table[~np.isnan(table[:, 0])])
    table = np.load(path)
    return np.ascontiguousarray(table[:, 1:]), table[:, 0]
