"""X as the fit sees it, and its factors."""
