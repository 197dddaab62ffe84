"""Users' files and data frames, read and matched by sample."""
