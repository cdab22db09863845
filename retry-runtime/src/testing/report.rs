//! What a test learns of its waits and calls.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::test::Test;
use crate::GiveUp;
use crate::engine::CallSite;

/// The waits that were skipped, and the calls that were made. Its `Display` has a line for each call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    waits: Vec<Duration>,
    elapsed: Duration,
    calls: Vec<CallReport>,
}

impl Report {
    /// Each wait, in order.
    pub fn waits(&self) -> &[Duration] {
        &self.waits
    }

    /// The sum of the waits.
    pub fn total(&self) -> Duration {
        self.waits.iter().sum()
    }

    /// The time that the waits would have taken, plus any time from `advance`. Waits that overlap take the
    /// time of the longest.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// Each retrying call, in the order in which they began.
    pub fn calls(&self) -> &[CallReport] {
        &self.calls
    }

    /// The most attempts that any nest of these calls can make, or 0 if there was no call.
    ///
    /// It comes from their policies, so nothing has to fail. See [`CallReport::most_attempts`].
    ///
    /// ```
    /// use retry_runtime::{retry, testing::skip_waits};
    ///
    /// #[retry(network, max_attempts = 4)]
    /// async fn fetch() -> std::io::Result<()> {
    ///     Ok(())
    /// }
    ///
    /// #[retry(network, max_attempts = 4, inner_retries = false)]
    /// async fn install() -> std::io::Result<()> {
    ///     fetch().await
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// // Without `inner_retries = false` it would be 16.
    /// let (_, report) = skip_waits(install()).await;
    /// assert!(report.most_attempts() <= 4, "{report}");
    /// # }
    /// ```
    pub fn most_attempts(&self) -> u32 {
        self.calls.iter().map(CallReport::most_attempts).max().unwrap_or(0)
    }

    pub(super) fn of(test: &Test) -> Self {
        let (waits, elapsed) = test.clock.read();
        Self { waits, elapsed, calls: test.calls().iter().map(|call| call.report()).collect() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.calls.iter().try_for_each(|call| writeln!(f, "{call}"))
    }
}

/// One call of an annotated function, a block, a runner, a stream or a middleware.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallReport {
    pub(super) name: &'static str,
    pub(super) place: &'static Location<'static>,
    pub(super) inside: Vec<&'static str>,
    pub(super) attempts: u32,
    pub(super) most_attempts: u32,
    pub(super) waits: Vec<Duration>,
    pub(super) ending: Option<Result<(), GiveUp>>,
}

impl CallReport {
    pub(super) fn new(site: &CallSite) -> Self {
        let (name, place) = (site.name, site.place);
        Self {
            name,
            place,
            inside: Vec::new(),
            attempts: 0,
            most_attempts: 0,
            waits: Vec::new(),
            ending: None,
        }
    }

    /// The name that it has in events.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Where its attribute stands, or where its runner or middleware was made.
    pub fn place(&self) -> &'static Location<'static> {
        self.place
    }

    /// The names of the calls whose attempts it ran inside, the outermost first. A spawned task is inside
    /// none.
    pub fn inside(&self) -> &[&'static str] {
        &self.inside
    }

    /// How often its body has begun. That includes a hedge, and a new beginning after a `recover`.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The most attempts that it can make for one call of the outermost function: its own limit, times that
    /// of each call around it. A `recover` multiplies a limit, since it may make each attempt again.
    ///
    /// It is `u32::MAX` if one of them is `unlimited`. Progress and `reset_after` start a count again, and
    /// are left out.
    pub fn most_attempts(&self) -> u32 {
        self.most_attempts
    }

    /// The waits between its attempts.
    pub fn waits(&self) -> &[Duration] {
        &self.waits
    }

    /// Whether an attempt has succeeded.
    pub fn has_succeeded(&self) -> bool {
        self.ending == Some(Ok(()))
    }

    /// Why it gave up. There is no reason if it has succeeded, was dropped or still runs.
    pub fn reason(&self) -> Option<GiveUp> {
        self.ending?.err()
    }
}

impl fmt::Display for CallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for outer in &self.inside {
            write!(f, "{outer} > ")?;
        }
        write!(f, "{} at {}: {}, ", self.name, self.place, counted(self.attempts as usize, "attempt"))?;
        match self.most_attempts {
            u32::MAX => f.write_str("with no limit")?,
            most => write!(f, "of at most {most}")?,
        }
        if !self.waits.is_empty() {
            write!(f, "; waited {:?} in all", self.waits.iter().sum::<Duration>())?;
        }
        match self.ending {
            Some(Ok(())) => f.write_str("; succeeded"),
            Some(Err(reason)) => write!(f, "; gave up: {reason}"),
            None => f.write_str("; has not ended"),
        }
    }
}

/// A number with its noun, as in "1 attempt" and "2 attempts".
pub(super) fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
