"""The statistics of a scan: arrays in and columns out, with no files."""
