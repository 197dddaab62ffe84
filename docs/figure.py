"""Draw the README's figure from simulated data: python docs/figure.py"""

from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import factorindex as fi

data = fi.datasets.factor_design(n=400, p=300, link="sine", noise=0.25, null_share=0.6, rng=0)
fit = fi.fit(data.X, data.y)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.4), dpi=110, layout="constrained")
fi.plot.scree(fit, ax=left).set_title("A few factors")
fi.plot.link(fit, ax=middle).set_title("A link of any shape")
fi.plot.profile(fit, ax=right).set_title("An interval for every variable")

path = Path(__file__).with_suffix(".png")
figure.savefig(path)
# A palette makes the file a third of the size.
Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)
