"""What the readers give, without a scan."""

import numpy as np
from eqtl.study import HEADER

from factorindex.eqtl._inputs.genotypes import Block, open_genotypes


def read_all(source, **options):
    genotypes = open_genotypes(source, **options)
    n = len(genotypes.samples)
    return Block.join(list(genotypes.stream(np.arange(n))), n)


def vcf_of(*records, header=HEADER):
    """Each record is its FORMAT and its samples' cells, with spaces between; or a pair of its
    chromosome and ALT, and then that."""
    lines = []
    for pos, record in enumerate(records, 1):
        place, cells = ("1 G", record) if isinstance(record, str) else record
        chrom, alt = place.split()
        lines.append([chrom, str(1000 * pos), ".", "A", alt, ".", ".", ".", *cells.split()])
    names = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()  # noqa: SIM905
    names += [f"s{i}" for i in range(len(lines[0]) - 9)]
    return header + "".join("\t".join(line) + "\n" for line in [names, *lines])
