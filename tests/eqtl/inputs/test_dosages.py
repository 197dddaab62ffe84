"""Each sample's dosage, as the VCF specification and the imputation programs define it."""

import numpy as np
import pytest
from eqtl.inputs.reading import read_all, vcf_of
from eqtl.study import HEADER, assert_same, statistics

NAN = np.nan
CASES = {
    "plink2 leaves out a DS that equals the call": (
        "GT:DS 0/1 0/1:0.93 1/1:. ./.:0.4 ./.",
        [[1, 0.93, 2, 0.4, NAN]],
    ),
    "each sample takes the best that it has": (
        "GT:GP:HDS:DS 0/1:0,1,0:0.5,0.25:1.25 0/1:0,1,0:0.5,0.25 0/1:0.5,0.5,0:.:. 0/1:.,.,.",
        [[1.25, 0.75, 0.5, 1]],
    ),
    "HDS alone": ("HDS 0.045,0.101 0.9 0.25,. .", [[0.146, 1.8, 0.5, NAN]]),
    "HDS beside GT": ("GT:HDS 0|0:0.1,0.2 1:0.9 0|1:0.1,.", [[0.3, 1.8, 1]]),
    "GP alone": ("GP 0.1,0.2,0.7 0.25,0.75 0,0,0 0.33,0.33,0.33", [[1.6, 1.5, NAN, 1]]),
    "GP as Phred scores": ("GP 0,300,300 300,3.0103,3.0103 300,0", [[0, 1.5, 2]]),
    "GP of two ALT alleles": (
        ("1 G,T", "GP 0,0.5,0,0,0.25,0.25 0.5,0.2,0.3"),
        [[0.75, 0.4], [0.75, 0.6]],
    ),
    "DS of two ALT alleles": (("1 G,T", "GT:DS 1/2:0.9,1.1 0/2"), [[0.9, 0], [1.1, 1]]),
    "one DS for two ALT alleles is of neither": (("1 G,T", "GT:DS 1/2:2 0/2:1"), [[1, 0], [1, 1]]),
    "an uncertain male": ("GT:DS 1:0.99 .:0.418 .|.:0.32 0|1:1.1", [[1.98, 0.836, 0.32, 1.1]]),
    "no male is certain": ("GT:DS .:0.418 ./.:0.32 0/1:1.1", [[0.836, 0.32, 1.1]]),
    "a lone dot among diploid calls": ("GT:DS .:0.418 0/0:0.1 0/1:1.1", [[0.418, 0.1, 1.1]]),
    "a lone dot that has two copies": ("GT:DS .:1.4 1:0.9 0/1:1.1", [[1.4, 1.8, 1.1]]),
    "males that were doubled already": ("GT:DS 1:1.9 0:0.2 .:0.8 0/1:1", [[1.9, 0.2, 0.8, 1]]),
    "the ploidy of DS from GP": ("DS:GP 0.75:0.25,0.75 0.75:0.25,0.75,0", [[1.5, 0.75]]),
    "DS alone on Y": (("chrY G", "DS 0.9 0.1 ."), [[1.8, 0.2, NAN]]),
    "four copies": ("GT:DS 0/0/0/1 0/1/1/1:2.8 0/1:1", [[0.5, 1.4, 1]]),
    "rounding past the ends": ("GT:DS 0/0:-0.001 1/1:2.001 1:1.001 0/1:1e-0", [[0, 2, 2, 1]]),
    "a few typed calls against their dosages": (
        "GT:DS" + " 0/0:2" * 3 + " 0/1:1" * 10,
        [[2] * 3 + [1] * 10],
    ),
    "a variant that could not be imputed": (
        "GT:DS" + " 0|0:0.98 1|1:1 0|1:1.01" * 4,
        [[0.98, 1, 1.01] * 4],
    ),
}


def both_formats(study, text):
    header = text.replace("##contig=<ID=2>", "##contig=<ID=chrY>")
    return study.bcf(header), study.save("calls.vcf", text)


@pytest.mark.parametrize("case", CASES)
def test_dosages(study, case):
    record, expected = CASES[case]
    for path in both_formats(study, vcf_of(record)):
        np.testing.assert_allclose(read_all(path).dosages, expected, atol=1e-6)


def test_ds_with_a_value_for_ref(study):
    header = HEADER.replace("DS,Number=A", "DS,Number=R")
    text = vcf_of("DS 1.75,0.25 0,2", ("1 G,T", "DS 1,0.75,0.25 0,0,2"), header=header)
    for path in both_formats(study, text):
        assert read_all(path).dosages.tolist() == [[0.25, 2], [0.75, 0], [0.25, 2]]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("GT:DS" + " 0/0:2 0/1:1 1/1:0" * 3, "DS contradicts GT in 6 of 9"),
        ("GT:DS" + " 0/0:0 0/1:0.5 1/1:1" * 3, "DS contradicts GT in 3 of 9"),
        ("GT:DS" + " 0/0:0 0/1:0" * 3, "DS contradicts GT"),
        ("GT:GP" + " 0/0:0,0,1 1/1:1,0,0" * 3, "GP contradicts GT"),
        ("DS 1.5,0.5 2,0", "declare it as Number=R"),
        ("GP -0.1,-1,-5 0,-3,-9", "GP is negative"),
        ("GT 0/2 0/1", "allele 2, but ALT has only 1"),
        ("DS 2.1 0", "a dosage of 2.1"),
    ],
)
def test_what_is_no_dosage_is_refused(study, record, message):
    for path in both_formats(study, vcf_of(record)):
        with pytest.raises(ValueError, match=rf"{path.name}.* at 1:1000 .*{message}"):
            read_all(path)


def test_text_that_is_no_record_is_refused(study):
    for text, message in [
        (vcf_of("GT 0/0 0/1", "GT 0/0"), "1 samples, where the header has 2"),
        (vcf_of("GT A/G 0/1"), '"A/G" is no GT'),
        (vcf_of("DS NA 1"), '"NA" is no DS'),
        (vcf_of("GT 0/0") + "1 5 . A G\n", "not valid VCF"),
        (vcf_of("GT 0/0") + vcf_of("GT 0/0").replace("s0", "t0"), "second #CHROM line"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_all(study.save("calls.vcf", text))


def on_x(study, male_scale):
    random = np.random.default_rng(4)
    study.sites["chrom"] = study.genes["chr"] = "X"
    study.dosages = random.binomial(2, 0.4, study.dosages.shape).astype(float)
    study.dosages[4:, ::2] = male_scale * random.binomial(1, 0.4, (56, 40))
    return study.write("vcf", "DS")


def test_ds_alone_on_x_is_refused_if_males_are_haploid(study):
    with pytest.raises(ValueError, match=r"DS alone on X.* 40 of 80 samples never pass"):
        study.scan(on_x(study, 1))
    path = on_x(study, 2)
    assert_same(study.scan(), study.scan(path))


def test_positions_have_64_bits(study):
    study.sites["pos"] += 2**32
    study.genes[["start", "end"]] += 2**32
    for kind in ("vcf", "bed"):
        gene = study.scan(study.write(kind)).genes.iloc[0]
        assert (gene["pos"], gene["num_var"]) == (2**32 + 31_000, 60)
        assert statistics(gene) == pytest.approx(study.oracle(0, study.dosages[7]))
