"""The null model: what makes samples alike, or noisy, when no nearby variant acts."""
