"""The fit, from its options to its result."""
