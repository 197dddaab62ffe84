//! Runs a job with the GIL released, Ctrl-C honoured, and failures turned into exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use pyo3::exceptions::{PyArithmeticError, PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::{Context, Threads};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(text) => PyValueError::new_err(text),
            Error::Numerical(text) => PyArithmeticError::new_err(text),
            Error::Internal(_) => PyRuntimeError::new_err(error.to_string()),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce(Context) -> Result<T> + Send,
) -> PyResult<T> {
    let threads = Threads::new(threads)?;
    let signal = OnceLock::new();
    let interrupted = || match Python::attach(|py| py.check_signals()) {
        Ok(()) => false,
        Err(error) => signal.set(error).is_ok(),
    };
    // pyo3's own PanicException would escape `except Exception`.
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(|| threads.run(interrupted, job))));
    if let Some(error) = signal.into_inner() {
        return Err(error);
    }
    let result = outcome.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("unknown");
        Error::Internal(text.into())
    })?;
    Ok(result?)
}
