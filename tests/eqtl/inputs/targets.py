"""Each parser as a function of bytes, with valid inputs to change."""

import gzip
import struct
from pathlib import Path

import numpy as np
from eqtl.inputs.reading import read_all, vcf_of
from eqtl.study import Study, bgzf

from factorindex.eqtl._inputs import maps
from factorindex.eqtl._inputs.annotation import Annotation
from factorindex.eqtl._inputs.covariates import read_covariates
from factorindex.eqtl._inputs.expression import read_expression
from factorindex.eqtl._inputs.genotypes import Region, open_genotypes, pvar
from factorindex.eqtl._inputs.genotypes.bgen import read_sample_file
from factorindex.eqtl._inputs.phenotypes import read_phenotypes
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.weights import read_weights

IDS = Roster(["s0", "s1", "s2", "3"])
GTF = '1\tx\tgene\t5\t9\t.\t-\t.\tgene_id "g.1"; gene_name "A";\nX\tx\texon\t5\t9\t.\t+\t.\tID=g2\n'


def parsers(folder):
    """By name: the function, and its valid inputs."""
    study = Study(folder, n=4, p=6, n_genes=1, spacing=9000)
    text = vcf_of(
        "GT 0/1 1|1 ./. 0/0",
        ("1 G,T", "GT:DS:GP 1/2:0.9,1.1 1:0.9,0 .:.:0,1,0 0/0:.:1,0,0,0,0,0"),
        ("2 G", "HDS:DS 0.1,0.2 0.9 .:1e-3 ."),
    ).replace(".\tHDS", "R2=0.5\tHDS")
    indexed = study.write("indexed")
    index = gzip.decompress(Path(f"{indexed}.csi").read_bytes())

    def on_file(read):
        return lambda data: read(study.save("input", data))

    def genotypes(path):
        dosages = read_all(path, read_info=True, chromosomes=["X"]).dosages
        assert not ((dosages < 0) | (dosages > 2)).any()

    def by_index(data):
        study.save(f"{indexed.name}.csi", bgzf(data[:60_000]) + bgzf(b""))
        source = open_genotypes(indexed)
        source.extents()
        source.read(Region("1", 20_000, 40_000), np.arange(4))

    def variants(path):
        file = pvar.VariantFile(path, True)
        assert sum(map(len, file.read(file.pieces))) == file.n_alleles()

    tabix = b"TBI\1" + struct.pack("<8i", 1, 2, 1, 2, 0, 35, 0, 2) + b"1\0"
    tabix += struct.pack("<iIiQQiQ", 1, 4681, 1, 0, 0, 1, 0)
    found = {
        "vcf": (on_file(genotypes), [text]),
        "bcf": (on_file(genotypes), [gzip.decompress(study.bcf(text).read_bytes())]),
        "index": (by_index, [index, tabix]),
        "plink": (
            on_file(variants),
            [
                "1 a 0 5 G A\nX b 0 7 T C\n",
                "##x\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n1\t5\t.\tA\tG,T\tR2=.5,1\n",
            ],
        ),
        "psam": (on_file(pvar.read_samples), ["#FID IID\nf a\ng a\n", "f a 0 0 1 -9\n"]),
        "sample": (on_file(lambda path: read_sample_file(path, 2)), ["ID_1 ID_2\n0 0\nf a\nf b\n"]),
        "covariates": (
            on_file(lambda path: read_covariates(path, IDS)),
            [
                "A title\nid\ts0\ts1\ts2\t3\nage\t1,5\t2\tNA\t4\n# site\ta b\tc\tc\tc\n",
                '"","FID","IID","age"\n"1",f,s0,1\n"2",f,s1,-9\n"3",g,3,2.5\n',
                "f s0 0.5\nf s1 1\nf s2 2\n",
            ],
        ),
        "map": (on_file(lambda path: maps.read_groups(path, IDS)), ["a,group\ns0,x\ns1,x\n3,y\n"]),
        "bed": (
            on_file(read_phenotypes),
            [
                "#chr\tstart\tend\tid\tgid\tstrand\ts0\ts1\n1\t9\t1e+05\tg\tG\t+\t1.5\tNA\nX\t1\t2\th\tG\t-\t2\t3\n"
            ],
        ),
        "gct": (
            on_file(lambda path: read_expression(path, "", IDS)),
            [
                "#1.2\n2\t2\nName\tDescription\ts0\ts1\ng\tA\t1\t2\nh\tB\t3\t4\n",
                "s0;s1\ng;1,5;2\nh;3;4\n",
            ],
        ),
        "gtf": (on_file(lambda path: Annotation(path).loci("g")), [GTF]),
        "weights": (
            on_file(read_weights),
            ["phenotype_id chrom pos ref alt weight\ng 1 5 A G 0.5\n"],
        ),
    }
    return {
        name: (read, [x if isinstance(x, bytes) else x.encode() for x in seeds])
        for name, (read, seeds) in found.items()
    }
