"""Fit simulated data with no options, and print the result."""

import time

import numpy as np

import factorindex as fi

# 500 variables hold six factors, and y is the square of one combination of them, plus noise.
data = fi.datasets.factor_design(n=400, p=500, link="square", null_share=0.5, rng=0)
train, test = slice(300), slice(300, None)

began = time.perf_counter()
fit = fi.fit(data.X[train], data.y[train])
took = time.perf_counter() - began

agreement = abs(np.corrcoef(fit.transform(data.X[test])[:, 0], data.indices[test, 0])[0, 1])
explained = 1 - np.mean((fit.predict(data.X[test]) - data.y[test]) ** 2) / data.y[test].var()
print(fit.summary(top=5))
print(f"\nFitted in {1000 * took:.0f} ms. On 100 new samples, the index has correlation")
print(f"{agreement:.3f} with the true one, and predicts y with R² = {explained:.2f}.\n")
