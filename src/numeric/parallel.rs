//! Private thread pools, and loops whose result does not depend on the number of threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayViewMut2, Axis};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::numeric::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How a computation may run: on several threads or one, and until when.
///
/// Callers cut their work into pieces by its size alone and combine the pieces in order, so that
/// every thread count gives the same bits.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    parallel: bool,
    stop: &'a (dyn Fn() -> bool + Sync),
}

impl Context<'_> {
    /// One thread, never interrupted.
    #[cfg(test)]
    pub const SERIAL: Context<'static> = Context { parallel: false, stop: &|| false };

    /// The same context on one thread, for work inside a loop that is already parallel.
    pub fn serial(self) -> Self {
        Self { parallel: false, ..self }
    }

    pub fn check(self) -> Result<()> {
        if (self.stop)() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// `task(0), …, task(count − 1)`, in that order.
    pub fn map<T: Send>(self, count: usize, task: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
        self.map_items((0..count).collect(), task)
    }

    /// `task` of each item, in order. Items may be disjoint mutable views of one output.
    pub fn map_items<I: Send, T: Send>(
        self,
        items: Vec<I>,
        task: impl Fn(I) -> T + Sync,
    ) -> Result<Vec<T>> {
        let checked = |item| self.check().map(|()| task(item));
        if self.parallel && items.len() > 1 {
            items.into_par_iter().with_max_len(1).map(checked).collect()
        } else {
            items.into_iter().map(checked).collect()
        }
    }

    /// A new matrix, whose columns `task` fills in runs of `size`; it is told the run's columns.
    pub fn fill_columns(
        self,
        shape: (usize, usize),
        size: usize,
        task: impl Fn(Range<usize>, ArrayViewMut2<f64>) + Sync,
    ) -> Result<Array2<f64>> {
        let mut out = Array2::zeros(shape);
        let runs = out.axis_chunks_iter_mut(Axis(1), size).enumerate().collect();
        self.map_items(runs, |(k, run)| task(k * size..k * size + run.ncols(), run))?;
        Ok(out)
    }

    pub fn join<A: Send, B: Send>(
        self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.parallel { rayon::join(first, second) } else { (first(), second()) }
    }
}

/// A private pool, or none for one thread. Rayon's global pool would hang after `fork`.
pub struct Threads(Option<Arc<ThreadPool>>);

impl Threads {
    /// Call this where no other thread can fork (under the GIL), since it takes a lock.
    pub fn new(count: usize) -> Result<Self> {
        static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
        if count <= 1 {
            return Ok(Self(None));
        }
        let process = std::process::id();
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        // A parent's pools stay in the list: their threads are gone, so they cannot be shut down.
        let known = pools.iter().find(|(id, p)| *id == process && p.current_num_threads() == count);
        if let Some((_, pool)) = known {
            return Ok(Self(Some(pool.clone())));
        }
        let pool = ThreadPoolBuilder::new().num_threads(count).build().map_err(|cause| {
            Error::Input(format!("cannot start {count} threads ({cause}); lower n_threads"))
        })?;
        let pool = Arc::new(pool);
        pools.push((process, pool.clone()));
        Ok(Self(Some(pool)))
    }

    /// Runs `job`, asking `interrupted` now and then, always on the calling thread.
    pub fn run<T: Send>(
        &self,
        interrupted: impl Fn() -> bool + Sync,
        job: impl FnOnce(Context) -> Result<T> + Send,
    ) -> Result<T> {
        let stopped = AtomicBool::new(false);
        let is_stopped = || stopped.load(Ordering::Relaxed);
        let poll = || {
            if !is_stopped() && interrupted() {
                stopped.store(true, Ordering::Relaxed);
            }
        };
        let Some(pool) = &self.0 else {
            let last_poll = Mutex::new(Instant::now());
            let stop = || {
                let mut last = last_poll.lock().unwrap_or_else(PoisonError::into_inner);
                if last.elapsed() > POLL_INTERVAL {
                    poll();
                    *last = Instant::now();
                }
                is_stopped()
            };
            return job(Context { parallel: false, stop: &stop });
        };
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            let context = Context { parallel: true, stop: &is_stopped };
            scope.spawn(move |_| drop(sender.send(job(context))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result,
                    Err(mpsc::RecvTimeoutError::Timeout) => poll(),
                    // The job panicked; the scope passes the panic on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(Error::Internal("a job ended without a result".into()));
                    }
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order() {
        for count in [1, 3] {
            let squares = Threads::new(count).unwrap().run(|| false, |c| c.map(100, |i| i * i));
            assert_eq!(squares.unwrap(), (0..100).map(|i| i * i).collect::<Vec<_>>());
        }
    }

    #[test]
    fn an_interrupt_ends_the_job() {
        for count in [1, 2] {
            let nap = |_| std::thread::sleep(Duration::from_millis(5));
            let result = Threads::new(count).unwrap().run(|| true, |c| c.map(10_000, nap));
            assert_eq!(result, Err(Error::Interrupted));
        }
    }
}
