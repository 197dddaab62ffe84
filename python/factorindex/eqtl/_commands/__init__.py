"""What users call, from Python or the command line."""
