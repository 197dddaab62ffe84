"""A kinship or donors that are given: every format, every fault, and agreement with GEMMA."""

import gzip
import subprocess

import numpy as np
import pandas as pd
import pytest
from eqtl.cohorts import assert_level, cohort, plant, relationship, scan
from oracles.gene_test import generalized_least_squares

from factorindex.eqtl._commands.cli import run


@pytest.fixture
def related(tmp_path):
    study = cohort(tmp_path, "siblings", n=80, p=400, n_genes=4)
    study.kinship = relationship(study)
    return study


def lines(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def write(study, form):
    """In another order than the genotypes' wherever the format has IDs."""
    order = np.random.default_rng(0).permutation(80)
    ids, matrix = np.array(study.samples)[order], study.kinship[np.ix_(order, order)]
    frame, lower = pd.DataFrame(matrix, ids, ids), np.tril_indices(80)
    study.save("k.grm.id", lines(("family", name) for name in ids))
    study.save("k.rel.id", "#IID\n" + lines([name] for name in ids))
    pairs = list(zip(*lower, matrix[lower], strict=True))
    name, content = {
        "gcta": ("k.grm.bin", matrix[lower].astype("<f4").tobytes()),
        "gcta text": (
            "k.grm.gz",
            gzip.compress(lines((i + 1, j + 1, 9, x) for i, j, x in pairs).encode()),
        ),
        "gcta sparse": ("k.grm.sp", lines(pairs)),
        "triangle": ("k.rel", lines(row[: i + 1] for i, row in enumerate(matrix))),
        "square0": ("k.rel", lines(np.tril(matrix))),
        "binary": ("k.rel.bin", matrix.tobytes()),
        "gemma": ("k.cXX.txt", lines(0.3 * study.kinship)),
        "csv": ("k.csv", frame.iloc[::-1].to_csv()),
        "r": ("k.txt", frame.to_csv(sep=" ", index_label=False)),
    }[form]
    return study.save(name, content)


@pytest.mark.parametrize(
    "form",
    ["gcta", "gcta text", "gcta sparse", "triangle", "square0", "binary", "gemma", "csv", "r"],
)
def test_every_format_gives_generalised_least_squares(related, form):
    result = scan(related, kinship=write(related, form), nominal=True, normalize=False)
    pairs = result.nominal.query("start_distance == 0")
    matrix = related.kinship / related.kinship.diagonal().mean()
    assert result.genes["heritability"].max() > 0.5
    for k, h in enumerate(result.genes["heritability"]):
        x, noise = related.dosages[related.causal[k]], h * matrix + (1 - h) * np.eye(80)
        expected = generalized_least_squares(related.expression[k], x, related.covariates.T, noise)
        found = pairs[["slope", "slope_se", "pval_nominal"]].iloc[k]
        np.testing.assert_allclose(found, expected, 1e-4)


def test_a_prefix_a_frame_and_the_command_line_serve_too(related):
    path, frame = write(related, "gcta"), pd.DataFrame(related.kinship, *[related.samples] * 2)
    expected = scan(related, kinship=frame[::-1]).genes["slope"]
    for source in (related.kinship, path.parent / "k", path.parent / "k.grm.id"):
        np.testing.assert_allclose(scan(related, kinship=source).genes["slope"], expected, 1e-4)
    assert run([*related.command(), "--kinship", str(path), "--window", "100000"]) == 0
    found = pd.read_table(related.folder / "out.genes.tsv.gz")["slope"]
    np.testing.assert_allclose(found, expected, 1e-4)


@pytest.mark.reference("plink2")
@pytest.mark.parametrize("flags", ["rel", "rel bin4 triangle", "grm-bin", "grm-list", "king"])
def test_what_plink_writes_is_read(related, log, flags):
    prefix, kind = related.write("bed"), flags.split()[0]
    command = ["plink2", "--bfile", prefix, *f"--make-{flags}".split(), "--out", prefix, "--silent"]
    subprocess.run(command, check=True)
    path = next(x for x in related.folder.glob(f"one.{kind[:3]}*") if x.suffixes[-1] != ".id")
    expected = scan(related, kinship=related.kinship).genes["heritability"]
    assert np.abs(scan(related, kinship=path).genes["heritability"] - expected).max() < 0.3
    # From so few variants, KING's estimates join some families.
    assert log.text.count("80 samples in 20 families") == 2 or kind == "king"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda k: k - 0.6 * np.eye(80), "not positive semi-definite"),
        (lambda k: (1 - k) * (1 - np.eye(80)), "not positive semi-definite"),
        (lambda k: k.iloc[1:, 1:], "lacks 1 of the 80 samples: 's000'"),
        (lambda k: k.to_numpy()[1:, 1:], "79 rows and no IDs"),
        (lambda k: k.iloc[1:], "not a square matrix"),
        (lambda k: k + np.tri(80), "not symmetric"),
        (lambda k: k.mask(k > 1.05), "missing or infinite"),
    ],
)
def test_a_bad_kinship_is_refused(related, change, message):
    with pytest.raises(ValueError, match=message):
        scan(related, kinship=change(pd.DataFrame(related.kinship, *[related.samples] * 2)))


def test_a_bad_file_is_refused(related):
    path = write(related, "gcta")
    with pytest.raises(ValueError, match="no use for a kinship"):
        scan(related, kinship=path, null_model="linear")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="may be cut short"):
        scan(related, kinship=path)
    with pytest.raises(ValueError, match="line 2: 'x' is not a number"):
        scan(related, kinship=related.save("bad.txt", "1 0 0\n0 1 x\n0 0 1\n"))
    path.with_suffix(".id").unlink()
    with pytest.raises(FileNotFoundError, match=r"k\.grm\.id"):
        scan(related, kinship=path)


def test_donors_serve_where_the_variants_are_too_few_to_tell(tmp_path, log):
    study = cohort(tmp_path, "twice", p=180, n_genes=360)
    donors = dict(zip(study.samples, map(str, study.groups), strict=True))
    assert_level(scan(study, donors=donors).genes["pval_gene"], least=0.4)
    assert "Too few common variants" in log.text and "80 repeat another's donor" in log.text


@pytest.mark.reference("gemma")
def test_strong_variants_agree_with_gemma(tmp_path):
    study = cohort(tmp_path, "siblings", n=200, p=400, n_genes=3)
    plant(study, np.array([[0.6], [1], [3]]))
    prefix, known = study.write("bed"), np.column_stack([np.ones(200), study.covariates.T])
    files = {"-k": relationship(study), "-p": study.expression.T, "-c": known}
    inputs = [x for flag, rows in files.items() for x in (flag, study.save(flag[1], lines(rows)))]
    ours = scan(study, kinship=tmp_path / "k", nominal=True, normalize=False).nominal
    for k, (_, own) in enumerate(ours.groupby("phenotype_id")):
        command = ["gemma", "-bfile", prefix, *inputs, "-n", str(k + 1), "-lmm", "1", "-o", "g"]
        subprocess.run(command, check=True, cwd=tmp_path, capture_output=True)
        theirs = pd.read_table(tmp_path / "output/g.assoc.txt").query("p_wald < 1e-3")
        both = own.merge(theirs, left_on="variant_id", right_on="rs")
        assert len(both)
        np.testing.assert_allclose(both["log10_pval_nominal"], np.log10(both["p_wald"]), 0.01)
        np.testing.assert_allclose(both["slope"], both["beta"], 0.01)
