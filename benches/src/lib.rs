//! One body under one policy, retried in each way, and the means to drive it.

pub mod callgrind;
pub mod options;
pub mod subjects;

use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// The first wait of every subject.
const FIRST: Duration = Duration::from_secs(30);
/// The longest.
const CAP: Duration = Duration::from_secs(5 * 3600);

/// The error that is worth retrying.
#[derive(Debug, thiserror::Error)]
#[error("503")]
pub struct TransientHttpError;

/// The body's error.
#[derive(Debug, thiserror::Error, retry_runtime::Transient)]
pub enum UploadError {
    /// Retried.
    #[error("the server is unwell")]
    #[transient(no_effect)]
    Transient(#[from] TransientHttpError),
    /// Needed by `attempt_timeout`.
    #[error("no reply")]
    TimedOut(#[from] retry_runtime::TimedOut),
}

/// Needed by `breaker` and `cooldown`. A variant of its own would change what every subject returns.
impl From<retry_runtime::Refused> for UploadError {
    fn from(_: retry_runtime::Refused) -> Self {
        TransientHttpError.into()
    }
}

fn is_transient(error: &UploadError) -> bool {
    matches!(error, UploadError::Transient(_))
}

/// How long the server has asked us to wait.
#[inline(never)]
fn hint_of(error: &UploadError) -> Option<Duration> {
    black_box(error);
    black_box(None)
}

/// A recovery.
async fn renew() -> Result<(), UploadError> {
    black_box(Ok(()))
}

/// A condition that is met.
async fn online() {
    if !black_box(true) {
        std::future::pending().await
    }
}

/// A signal that never comes.
async fn shutdown() {
    if black_box(true) {
        std::future::pending().await
    }
}

/// What every subject returns.
pub type Reply = Result<u32, UploadError>;

/// A dependency that holds the number of calls that are still to fail.
#[derive(Default)]
pub struct Api(pub AtomicU32);

impl Api {
    /// The tiny body.
    pub async fn put(&self) -> Reply {
        self.answer()
    }

    #[inline(never)]
    fn answer(&self) -> Reply {
        let Some(left) = self.0.load(Relaxed).checked_sub(1) else { return Ok(black_box(200)) };
        self.0.store(left, Relaxed);
        Err(black_box(TransientHttpError.into()))
    }
}

/// Something to do with each subject. Their futures differ in type, so it cannot be a closure.
pub trait Measure {
    /// Measures one.
    fn measure<F: Future<Output = Reply> + Send + 'static>(
        &mut self,
        name: &'static str,
        call: impl Fn(&'static Api) -> F + Copy,
    );
}

/// Makes a call that succeeds at once, as an executor would: the future is really built and really polled.
#[inline(never)]
pub fn first_try<F: Future<Output = Reply>>(api: &'static Api, call: impl Fn(&'static Api) -> F) {
    let future = pin!(call(black_box(api)));
    assert!(matches!(black_box(future).poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(_))));
}

/// Whether the subject of this name retries on a clock that can be paused.
pub fn waits_on_tokio(name: &str) -> bool {
    !matches!(name, "bare_call" | "blocking")
}

/// Makes a call that fails `failures` times and then succeeds.
pub async fn with_retries<F: Future<Output = Reply>>(
    api: &'static Api,
    failures: u32,
    call: impl Fn(&'static Api) -> F,
) {
    api.0.store(failures, Relaxed);
    assert!(black_box(pin!(call(black_box(api)))).await.is_ok());
}

/// A runtime whose clock jumps over waits.
pub fn paused_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime starts")
}
