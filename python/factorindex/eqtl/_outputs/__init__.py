"""The tables of a scan, and their files."""
