//! The sum of single effects.
