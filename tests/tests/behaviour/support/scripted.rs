//! A fake server that gives a list of errors in turn, and then succeeds.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use retry_runtime::{DurableError, TimedOut, Transient};
use retry_tests::Flaky;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Transient)]
pub(crate) enum Api {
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

pub(crate) const LIMITED: Api = Api::RateLimited(None);

/// Gives its errors in turn, and then succeeds.
pub(crate) struct Server {
    pub(crate) errors: Mutex<VecDeque<Api>>,
    pub(crate) log: &'static Flaky,
}

impl Server {
    pub(crate) fn new(errors: impl IntoIterator<Item = Api>) -> Self {
        Self { errors: Mutex::new(errors.into_iter().collect()), log: Flaky::down() }
    }

    pub(crate) fn call(&self) -> Result<usize, Api> {
        let _ = self.log.count();
        self.errors.lock().unwrap().pop_front().map_or(Ok(self.log.calls()), Err)
    }

    pub(crate) fn gaps(&self) -> Vec<u64> {
        self.log.gaps().iter().map(Duration::as_secs).collect()
    }
}
