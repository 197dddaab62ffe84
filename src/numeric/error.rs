//! The ways in which a computation can fail.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// The data cannot be used. The text names the place and the mend.
    Input(String),
    /// A numerical method broke down on data that passed the checks.
    Numerical(String),
    /// An invariant of this code is broken. No data should cause it.
    Internal(String),
    /// The caller asked to stop.
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(text) | Self::Numerical(text) => f.write_str(text),
            Self::Internal(text) => {
                write!(f, "internal error in factorindex, please report it: {text}")
            }
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}
