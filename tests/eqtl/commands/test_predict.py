"""Weights find their variants as a geneticist would match them."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from factorindex import eqtl

CALLS = np.array([[0, 1, 2, 2], [1, 0, 0, 2], [2, 2, 1, 0]], float)
WEIGHTS = np.array([0.5, -0.3, 0.2])


def predict(weighted, written, calls=CALLS):
    """Each argument has the alleles of three variants, such as "A>G C>T A>T"."""

    def sites(alleles):
        ref, alt = zip(*(pair.split(">") for pair in alleles.split()), strict=True)
        return pd.DataFrame({"chrom": "1", "pos": [10, 20, 30], "ref": ref, "alt": alt})

    genotypes = pd.concat([sites(written), pd.DataFrame(calls, columns=list("abcd"))], axis=1)
    weights = sites(weighted).assign(phenotype_id="g", weight=WEIGHTS, chrom="chr1")
    return eqtl.predict_expression(genotypes, weights)


@pytest.mark.parametrize(
    ("weighted", "written", "signs"),
    [
        ("A>G C>T A>T", "a>g c>t a>t", [1, 1, 1]),
        ("A>G C>T A>C", "T>C G>A G>T", [1, 1, -1]),
        ("A>G C>T A>T", "T>C G>A A>T", [1, 1, 0]),
        ("A>G C>T C>G", "T>C G>A G>C", [1, 1, 0]),
        ("A>G C>T A>T", "A>G C>T T>A", [1, 1, 0]),
        ("A>G C>T A>T", "G>A C>T T>A", [-1, 1, -1]),
        ("A>G A>AT A>AT", "A>G AT>A AT>ATT", [1, 0, 1]),
        ("A>G A>G AC>GT", "A>G A>C GT>AC", [1, 0, -1]),
    ],
)
def test_alleles(weighted, written, signs):
    signs = np.array(signs)
    found = predict(weighted, written)
    expected = (WEIGHTS * signs**2) @ np.where(signs[:, None] < 0, 2 - CALLS, CALLS)
    np.testing.assert_allclose(found.loc["g"], expected)
    assert found.attrs["weight_found"] == {"g": pytest.approx(np.abs(WEIGHTS) @ signs**2)}


def test_a_variant_that_is_never_called_is_absent(log):
    found = predict("A>G A>G A>G", "G>A A>G A>G", np.r_[np.full((1, 4), np.nan), CALLS[1:]])
    np.testing.assert_allclose(found.loc["g"], WEIGHTS[1:] @ CALLS[1:])
    assert "1 of 3 weights have no variant" in log.text and "'g 50%'" in log.text


@pytest.mark.reference("plink2")
def test_plink2_scores_both_alt_alleles_of_a_site_with_no_id(study):
    alleles = np.random.default_rng(2).integers(0, 3, (80, 2))
    study.expression[0] += 3 * (alleles == 2).sum(axis=1) - 2 * (alleles == 1).sum(axis=1)
    study.sites["variant_id"] = "."
    records = study.records()
    records[7][4], records[7][9:] = "T,G", [f"{a}/{b}" for a, b in alleles]
    weights = study.scan(study.vcf(records), weights=True).weights.query("phenotype_id == 'g0'")
    assert set(weights.query("pos == 31000")["alt"]) == {"T", "G"}
    study.save("gene.txt", weights.to_csv(sep="\t", index=False, header=False))
    command = "plink2 --vcf calls.vcf --set-missing-var-ids @:#:$r:$a --silent --memory 700"
    command += " --score gene.txt 2 6 7 cols=scoresums"
    subprocess.run(command.split(), cwd=study.folder, check=True)
    scores = pd.read_csv(study.folder / "plink2.sscore", sep="\t")["SCORE1_SUM"]
    predicted = eqtl.predict_expression(study.folder / "calls.vcf", weights)
    np.testing.assert_allclose(scores, predicted.loc["g0"], rtol=1e-5, atol=1e-5)
