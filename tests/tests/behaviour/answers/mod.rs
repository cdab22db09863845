//! More than one answer to a failure.

mod cases;
mod deadlines;
mod effects;
mod facts;
mod progress;
mod recovery;
mod renewal;
mod streams;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use retry_runtime::{DurableError, TimedOut, Transient};
use retry_tests::Flaky;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Transient)]
enum Api {
    #[error("server")]
    #[transient]
    Server,
    #[error("rate limited")]
    #[transient(no_effect)]
    RateLimited(#[retry_after] Option<Duration>),
    #[error("unauthorized")]
    Unauthorized,
    #[error("not found")]
    NotFound,
    #[error("timed out")]
    TimedOut(#[from] TimedOut),
    #[error("store: {0}")]
    Store(String),
}

impl From<DurableError> for Api {
    fn from(error: DurableError) -> Self {
        Self::Store(error.to_string())
    }
}

const LIMITED: Api = Api::RateLimited(None);

/// Gives its errors in turn, and then succeeds.
struct Server {
    errors: Mutex<VecDeque<Api>>,
    log: &'static Flaky,
}

impl Server {
    fn new(errors: impl IntoIterator<Item = Api>) -> Self {
        Self { errors: Mutex::new(errors.into_iter().collect()), log: Flaky::down() }
    }

    fn call(&self) -> Result<usize, Api> {
        let _ = self.log.count();
        self.errors.lock().unwrap().pop_front().map_or(Ok(self.log.calls()), Err)
    }

    fn gaps(&self) -> Vec<u64> {
        self.log.gaps().iter().map(Duration::as_secs).collect()
    }
}
