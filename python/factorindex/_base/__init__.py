"""Types, checks of input, labels, messages and files: what every other folder uses."""
