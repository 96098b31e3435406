//! Notices a pass that does not end.
//!
//! Only time can show that, and no thread can be stopped from outside. So the watchdog only reports, on a thread of its
//! own, and its user ends the process.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// The tasks that are running, each described by a `T`.
pub struct Watchdog<T> {
    running: Mutex<BTreeMap<u64, (Instant, T)>>,
    started: AtomicU64,
}

impl<T: Send> Watchdog<T> {
    /// Runs `work`. `on_hang` is called with the first of its tasks that takes longer than `limit`, while that still runs.
    pub fn watch<R>(limit: Duration, on_hang: impl FnOnce(T) + Send, work: impl FnOnce(&Self) -> R) -> R {
        let watchdog = &Self { running: Mutex::default(), started: AtomicU64::new(0) };
        std::thread::scope(|scope| {
            // The channel closes when the work is done.
            let (_working, done) = channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(limit / 8) == Err(RecvTimeoutError::Timeout) {
                    let oldest = watchdog
                        .running()
                        .first_entry()
                        .filter(|task| task.get().0.elapsed() > limit)
                        .map(|task| task.remove());
                    if let Some((_, task)) = oldest {
                        return on_hang(task);
                    }
                }
            });
            work(watchdog)
        })
    }

    /// Runs one task.
    pub fn task<R>(&self, description: T, task: impl FnOnce() -> R) -> R {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        self.running().insert(number, (Instant::now(), description));
        let result = task();
        self.running().remove(&number);
        result
    }

    fn running(&self) -> std::sync::MutexGuard<'_, BTreeMap<u64, (Instant, T)>> {
        self.running.lock().expect("no thread panics with the lock")
    }
}
