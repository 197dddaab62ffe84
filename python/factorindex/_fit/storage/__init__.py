"""Saved models and pickles."""
