"""Whatever a file holds, a parser gives its values or a plain error."""

import contextlib

import cyvcf2
import numpy as np
import pytest
from eqtl.inputs.reading import read_all, vcf_of
from eqtl.inputs.targets import parsers
from eqtl.study import Study
from hypothesis import given, settings
from hypothesis import strategies as st

NAMES = "vcf bcf index plink psam sample covariates map bed gct gtf weights"
PIECES = [bytes([x]) for x in b'\0\xff\x0f\xf7\t\n\r ,;:|/."#-09e'] + [b"", b"NA", "é".encode()]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(PIECES)), max_size=5)


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    return parsers(tmp_path_factory.mktemp("parsers"))


@pytest.mark.parametrize("name", NAMES.split())
@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(edits=EDITS)
def test_a_changed_file_is_read_or_refused_by_name(targets, name, edits):
    read, seeds = targets[name]
    for data in seeds:
        for share, length, piece in edits:
            at = int(len(data) * (1 - share**2))
            data = data[:at] + piece + data[at + length :]
        try:
            read(data)
        except ValueError as error:
            assert edits and type(error) is ValueError
            assert "input" in str(error) or "indexed.bcf" in str(error)


ALLELES = st.lists(st.sampled_from(["0", "1", "2", "."]), min_size=1, max_size=3)
CELLS = st.tuples(ALLELES, st.sampled_from("/|"))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(CELLS, min_size=1, max_size=9), st.lists(st.floats(0, 2), min_size=9, max_size=9))
def test_calls_and_numbers_are_those_of_htslib(tmp_path_factory, cells, numbers):
    study = Study(tmp_path_factory.mktemp("calls"), n=2, p=2, n_genes=1)
    calls = " ".join(mark.join(alleles) for alleles, mark in cells)
    dosages = " ".join(f"{x:.{k + 1}g}" for k, x in enumerate(numbers[: len(cells)]))
    binary = study.bcf(vcf_of(("1 G,T", f"GT {calls}"), f"DS {dosages}"))
    with contextlib.closing(cyvcf2.VCF(binary)) as file:
        called = [np.array(call[:-1]) for call in next(file).genotypes]
        expected = [
            [np.nan if x.min() < 0 else 2 * np.mean(x == k) for x in called] for k in (1, 2)
        ]
        expected.append(next(file).format("DS")[:, 0].tolist())
    for path in (binary, study.folder / "calls.vcf"):
        np.testing.assert_allclose(read_all(path).dosages, expected, rtol=2e-7)
