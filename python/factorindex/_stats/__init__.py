"""Statistics that the fit and the scan share."""
