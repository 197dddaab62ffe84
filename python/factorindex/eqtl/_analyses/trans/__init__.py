"""Every variant against every distant gene, and against the factors of expression."""
