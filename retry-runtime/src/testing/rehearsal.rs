//! Runs a scenario once for each point at which an attempt can be cut.

use std::panic::Location;
use std::time::Duration;

use super::coverage::Rehearsal;
use super::cuts::Cut;
use super::message;
use super::scenario::{Scenario, Verdict};
use super::test::Test;
use crate::platform::Stopwatch;

/// The longest that the first run may take.
const FIRST_TIME_LIMIT: Duration = Duration::from_secs(60);
/// A later run may take this long, plus ten times as long as the first run.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The most extra rounds that are made when runs may differ from each other.
const ROUNDS: u32 = 40;
/// The extra rounds stop after this many if they all find the same points.
const STEADY_ROUNDS: u32 = 12;
/// The extra rounds may take this long, plus as long as the rehearsal took before them.
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(3);

/// Shows whether the functions that `scenario` calls are safe to repeat.
///
/// It runs the scenario as it is, and notes each time that an attempt of a retrying call is woken. Then it
/// runs the scenario again for each of those points. There it drops the attempt in place of polling it, so
/// the peer has acted and its reply is lost, and makes the attempt again. The scenario's own assertions then
/// find the damage.
///
/// ```
/// use retry_runtime::{retry, testing::rehearse};
/// use std::collections::BTreeSet;
///
/// // With a `Vec` and `push`, the rehearsal would fail.
/// #[retry(network)]
/// async fn subscribe(list: &mut BTreeSet<&'static str>, name: &'static str) -> std::io::Result<()> {
///     list.insert(name);
///     tokio::task::yield_now().await; // The reply is on its way.
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// rehearse(async || {
///     let mut list = BTreeSet::new();
///     subscribe(&mut list, "ada").await.unwrap();
///     assert_eq!(list.len(), 1);
/// })
/// .await;
/// # }
/// ```
///
/// Make all state inside the scenario, so that each run starts afresh. Waits are skipped, as by
/// [`skip_all_waits`](super::skip_all_waits). The manual says
/// [what it cannot show](crate::manual::testing#what-it-cannot-show).
///
/// # Panics
///
/// If the scenario panics, returns an error, or does not end. The message names the cut, and says how to run
/// only that one. It also panics if it has found nothing to cut.
#[track_caller]
pub fn rehearse<V: Verdict>(scenario: impl AsyncFnMut() -> V) -> impl Future<Output = Rehearsal> {
    let place = Location::caller();
    async move {
        let rehearsal = Scenario::new(scenario, FIRST_TIME_LIMIT).rehearse().await;
        let rehearsal = rehearsal.unwrap_or_else(|why| panic!("the rehearsal at {place} has failed: {why}"));
        if !rehearsal.is_complete() || !rehearsal.uncut_names().is_empty() {
            eprintln!("the rehearsal at {place} {rehearsal}");
        }
        rehearsal
    }
}

impl<S: AsyncFnMut() -> V, V: Verdict> Scenario<S> {
    async fn rehearse(mut self) -> Result<Rehearsal, String> {
        if Test::of_future().is_some() || Test::of_thread().is_some_and(|test| test.run.is_some()) {
            return Err(message::NESTED.into());
        }
        let stopwatch = Stopwatch::start(true, Duration::ZERO);
        let first = self.run(None).await;
        self.time_limit = TIME_LIMIT + stopwatch.elapsed() * 10;
        if let Some(failure) = &first.failure {
            return Err(message::fails_with_no_cut(failure));
        }
        let (report, points) = (first.report(), first.reached);
        let mut rehearsal = Rehearsal::new(points, report);
        for target in rehearsal.targets() {
            self.cut(target, &mut rehearsal).await?;
        }
        if self.has_other_threads || !rehearsal.missed().is_empty() || rehearsal.cuts().is_empty() {
            self.try_again(&mut rehearsal, TIME_FOR_ROUNDS + stopwatch.elapsed()).await?;
        }
        if rehearsal.cuts().is_empty() { Err(message::nothing_cut(&rehearsal)) } else { Ok(rehearsal) }
    }

    /// Another thread, such as SQLite's or that of `tokio::fs`, may have its reply ready before the attempt
    /// waits for it. That run has no point there, and numbers the later points differently. So more runs look
    /// for points, and the attempts that differ between them are cut again and again.
    async fn try_again(&mut self, rehearsal: &mut Rehearsal, time: Duration) -> Result<(), String> {
        let stopwatch = Stopwatch::start(true, Duration::ZERO);
        let has_time = || stopwatch.elapsed() < time;
        for round in (1..=ROUNDS).take_while(|_| has_time()) {
            let outcome = self.run(None).await;
            if let Some(failure) = outcome.failure {
                return Err(message::fails_when_run_again(&failure));
            }
            rehearsal.note_run(outcome.reached);
            let targets = rehearsal.unsteady_targets();
            if round >= STEADY_ROUNDS && targets.is_empty() && !rehearsal.cuts().is_empty() {
                break;
            }
            for target in targets.into_iter().take_while(|_| has_time()) {
                self.cut(target, rehearsal).await?;
            }
        }
        Ok(())
    }

    /// Runs the scenario once, and cuts it if it comes to `target`.
    async fn cut(&mut self, target: Cut, rehearsal: &mut Rehearsal) -> Result<(), String> {
        let mut outcome = self.run(Some(&target)).await;
        match (outcome.reached.pop(), outcome.failure) {
            (cut, None) => {
                rehearsal.note_try(target, cut.is_some());
                Ok(())
            }
            (None, Some(failure)) => Err(message::fails_when_run_again(&failure)),
            (Some(cut), Some(failure)) => {
                // The cut is to blame only if the scenario can still pass.
                let passes_again = self.run(None).await.failure.is_none();
                Err(message::fails_after_cut(&cut, rehearsal.wake_ups_of(&cut), &failure, passes_again))
            }
        }
    }
}
