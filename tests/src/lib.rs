//! What the behaviour tests share.

pub mod log;
#[cfg(doctest)]
mod manual;

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
/// For generated programs, which link this crate alone.
pub use {retry_runtime, tokio};

/// Marks a build of this crate that has the feature, for the generated programs to find.
#[cfg(feature = "testing")]
pub const WITH_TESTING: &str = concat!("retry-tests has the feature ", "testing");

/// A dependency that fails a set number of times, and notes when it is called.
#[derive(Debug)]
pub struct Flaky {
    failures: usize,
    calls: Mutex<Vec<Instant>>,
}

impl Flaky {
    /// It is leaked, so that a spawned task can borrow it.
    pub fn failing(failures: usize) -> &'static Self {
        Box::leak(Box::new(Self { failures, calls: Mutex::default() }))
    }

    /// One that never recovers.
    pub fn down() -> &'static Self {
        Self::failing(usize::MAX)
    }

    /// The number of this call: as an error while failures are left, and then as a value.
    pub fn count(&self) -> Result<usize, usize> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(Instant::now());
        if calls.len() > self.failures { Ok(calls.len()) } else { Err(calls.len()) }
    }

    /// Fails with a transient error that names the call.
    pub fn step(&self) -> io::Result<usize> {
        self.count().map_err(|call| io::Error::new(io::ErrorKind::TimedOut, format!("failure {call}")))
    }

    /// The same, after an await that really suspends.
    pub async fn call(&self) -> io::Result<usize> {
        tokio::task::yield_now().await;
        self.step()
    }

    /// The calls so far.
    pub fn calls(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    /// The time between each call and the next.
    pub fn gaps(&self) -> Vec<Duration> {
        self.calls.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

/// The waits of a call that was not retried.
pub const NO_WAITS: [Duration; 0] = [];

/// Seconds, briefly.
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Milliseconds, briefly.
pub const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Checks that a call fails twice and then gives `$expected`, inside `tokio::spawn` unless it is `local`.
#[macro_export]
macro_rules! recovers {
    (local, |$flaky:ident| $call:expr, $expected:expr) => {{
        let $flaky = $crate::Flaky::failing(2);
        assert_eq!($call.await.unwrap(), $expected);
        assert_eq!($flaky.calls(), 3);
    }};
    (|$flaky:ident| $call:expr, $expected:expr) => {{
        let $flaky = $crate::Flaky::failing(2);
        tokio::spawn(async move { assert_eq!($call.await.unwrap(), $expected) }).await.unwrap();
        assert_eq!($flaky.calls(), 3);
    }};
}

/// The waits of a function with these options whose body always fails. It needs a paused clock.
#[macro_export]
macro_rules! waits {
    ($($options:tt)*) => {{
        #[retry_runtime::retry($($options)*)]
        async fn fail(flaky: &$crate::Flaky) -> std::io::Result<usize> {
            flaky.step()
        }
        let flaky = $crate::Flaky::down();
        assert!(fail(flaky).await.is_err());
        flaky.gaps()
    }};
}

/// Whether a function with these options retries `$error`.
#[macro_export]
macro_rules! retries {
    ($ty:ty = $error:expr $(, $($options:tt)*)?) => {{
        #[retry_runtime::retry(local_io $(, $($options)*)?)]
        async fn fail(calls: &mut u32) -> std::result::Result<(), $ty> {
            *calls += 1;
            Err($error)
        }
        let mut calls = 0;
        assert!(fail(&mut calls).await.is_err());
        calls > 1
    }};
}
