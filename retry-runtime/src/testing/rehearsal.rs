//! Runs a scenario once for each point at which an attempt can be cut.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_timer::Delay;

use super::clock::Clock;
use super::cuts::{Cut, Run};
use super::report::{Report, counted};
use super::test::Test;
use super::{SkipGuard, message};
use crate::platform::Stopwatch;

/// Past this many points, it takes a sample.
const MOST_POINTS: usize = 200;
/// The runs that it gives to a point which is not reached, since real sockets wake a task differently each time.
const TRIES: u32 = 3;
/// A run with a cut may take this long, and ten times as long as the first run on top.
const PATIENCE: Duration = Duration::from_secs(10);

/// Shows whether the functions that `scenario` calls are safe to repeat.
///
/// It runs the scenario as it is, and notes each time that an attempt of a retrying call is woken. Then it runs the scenario
/// again for each of those points. There it drops the attempt in place of polling it, so the peer has acted and its reply
/// is lost, and makes the attempt again. The scenario's own assertions then find the damage.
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
/// [`skip_all_waits`](super::skip_all_waits). `docs/testing.md`, in the repository, says what it cannot show.
///
/// # Panics
///
/// If the scenario panics, returns an error, or does not end after a cut. The message names the cut, and says how to run
/// only that one. It also panics if it has found nothing to cut.
#[track_caller]
pub fn rehearse<V: Verdict>(scenario: impl AsyncFnMut() -> V) -> impl Future<Output = Rehearsal> {
    let place = Location::caller();
    async move {
        let rehearsal = Scenario { body: scenario, clock: Clock::default(), patience: None }.rehearse().await;
        let rehearsal = rehearsal.unwrap_or_else(|why| panic!("the rehearsal at {place} has failed: {why}"));
        if !rehearsal.is_complete() {
            eprintln!("the rehearsal at {place} {rehearsal}");
        }
        rehearsal
    }
}

/// What a scenario returns: `()`, or a `Result` whose error is a failure.
#[diagnostic::on_unimplemented(
    message = "a scenario returns `()` or a `Result`, and not `{Self}`; assert on that value, and end the line with `;`"
)]
pub trait Verdict {
    #[doc(hidden)]
    fn into_failure(self) -> Option<String>;
}

impl Verdict for () {
    fn into_failure(self) -> Option<String> {
        None
    }
}

impl<E: fmt::Debug> Verdict for Result<(), E> {
    fn into_failure(self) -> Option<String> {
        self.err().map(|error| format!("{error:?}"))
    }
}

/// What a rehearsal has tried. Its `Display` says that in a sentence.
#[derive(Clone, Debug)]
pub struct Rehearsal {
    points: usize,
    cuts: Vec<Cut>,
    missed: Vec<Cut>,
    report: Report,
}

impl Rehearsal {
    /// How many points it has found.
    pub fn points(&self) -> usize {
        self.points
    }

    /// The cuts that it has made. The scenario has passed after each.
    pub fn cuts(&self) -> &[Cut] {
        &self.cuts
    }

    /// The points of the first run that no later run came to, as happens with real sockets.
    pub fn missed(&self) -> &[Cut] {
        &self.missed
    }

    /// Whether it has cut at every point, with no sample taken and none missed.
    pub fn is_complete(&self) -> bool {
        self.cuts.len() == self.points
    }

    /// The waits and the calls of the first run, which had no cut.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl fmt::Display for Rehearsal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "has cut at {} of {}", self.cuts.len(), counted(self.points, "point"))?;
        if self.cuts.len() + self.missed.len() < self.points {
            f.write_str(", as a sample")?;
        }
        if !self.missed.is_empty() {
            let missed: Vec<_> = self.missed.iter().map(Cut::to_string).collect();
            write!(f, "; no later run came to {}", missed.join(", "))?;
        }
        Ok(())
    }
}

/// A scenario, and what its runs share.
struct Scenario<S> {
    body: S,
    /// A breaker in a `static` outlives a run, so the clock must not go back.
    clock: Clock,
    /// The longest that a run may take. It is known after the first.
    patience: Option<Duration>,
}

/// How one run has gone.
struct Outcome {
    /// Every point, or if the run had a cut to make, that one if it was made.
    reached: Vec<Cut>,
    failure: Option<String>,
    test: Arc<Test>,
}

impl<S: AsyncFnMut() -> V, V: Verdict> Scenario<S> {
    async fn rehearse(mut self) -> Result<Rehearsal, String> {
        if Test::of_future().is_some() || Test::of_thread().is_some_and(|test| test.run.is_some()) {
            return Err(message::NESTED.into());
        }
        let stopwatch = Stopwatch::start(true, Duration::ZERO);
        let Outcome { reached: points, failure, test } = self.run(None).await;
        self.patience = Some(PATIENCE + stopwatch.elapsed() * 10);
        let report = Report::of(&test);
        if let Some(failure) = failure {
            return Err(message::fails_with_no_cut(&failure));
        }
        let mut rehearsal = Rehearsal { points: points.len(), cuts: Vec::new(), missed: Vec::new(), report };
        let chosen = std::env::var("RETRY_REHEARSE").ok().filter(|text| !text.is_empty());
        let (targets, beyond) = match chosen.and_then(|text| Cut::parse(&text, &points)) {
            Some(chosen) => (vec![chosen], VecDeque::new()),
            None => (sample(&points), beyond_each_attempt(&points)),
        };
        for target in targets {
            match self.cut(&target, TRIES, &points).await? {
                Some(cut) => rehearsal.cuts.push(cut),
                None => rehearsal.missed.push(target),
            }
        }
        self.look_further(beyond, &points, &mut rehearsal).await?;
        if rehearsal.cuts.is_empty() { Err(message::nothing_cut(&rehearsal)) } else { Ok(rehearsal) }
    }

    /// An attempt may be woken more often than it was in the first run, and its last wake-up matters most.
    async fn look_further(
        &mut self,
        mut targets: VecDeque<Cut>,
        points: &[Cut],
        rehearsal: &mut Rehearsal,
    ) -> Result<(), String> {
        while let Some(target) = targets.pop_front().filter(|_| rehearsal.points < MOST_POINTS) {
            if let Some(cut) = self.cut(&target, 1, points).await? {
                targets.push_back(Cut { wake_up: cut.wake_up + 1, ..target });
                rehearsal.cuts.push(cut);
                rehearsal.points += 1;
            }
        }
        Ok(())
    }

    /// Runs the scenario until it comes to `target`, so many `tries` at most. Gives the cut if it was made.
    async fn cut(&mut self, target: &Cut, tries: u32, points: &[Cut]) -> Result<Option<Cut>, String> {
        for _ in 0..tries {
            let Outcome { mut reached, failure, .. } = self.run(Some(target.clone())).await;
            match (reached.pop(), failure) {
                (None, None) => {}
                (Some(cut), None) => return Ok(Some(cut)),
                (None, Some(failure)) => return Err(message::fails_when_run_again(&failure)),
                (Some(cut), Some(failure)) => {
                    // The cut is to blame only if the scenario can still pass.
                    let passes_again = self.run(None).await.failure.is_none();
                    return Err(message::fails_after_cut(&cut, points, &failure, passes_again));
                }
            }
        }
        Ok(None)
    }

    async fn run(&mut self, target: Option<Cut>) -> Outcome {
        let run = Arc::new(Run::new(target));
        let guard = SkipGuard::new(Test::new(self.clock.clone(), Some(Arc::clone(&run))));
        // It is not tokio's timer, which a paused clock would fire at once.
        let mut limit = self.patience.map(|patience| (patience, Delay::new(patience)));
        let mut scenario = pin!(async { (self.body)().await.into_failure() });
        let failure = poll_fn(|cx| {
            let polled = catch_unwind(AssertUnwindSafe(|| scenario.as_mut().poll(cx)));
            match (polled, &mut limit) {
                (Err(panic), _) => Poll::Ready(Some(text_of(&*panic))),
                (Ok(Poll::Pending), Some((patience, timer))) => {
                    Pin::new(timer).poll(cx).map(|()| Some(format!("it has not ended after {patience:.0?}")))
                }
                (Ok(poll), _) => poll,
            }
        });
        let failure = failure.await;
        Outcome { reached: run.end(), failure, test: Arc::clone(&guard.test) }
    }
}

/// At most [`MOST_POINTS`] of them, evenly spread, with the first and the last.
fn sample(points: &[Cut]) -> Vec<Cut> {
    if points.len() <= MOST_POINTS {
        return points.to_vec();
    }
    (0..MOST_POINTS).map(|index| points[index * (points.len() - 1) / (MOST_POINTS - 1)].clone()).collect()
}

/// For each attempt, the wake-up after its last.
fn beyond_each_attempt(points: &[Cut]) -> VecDeque<Cut> {
    let last: HashMap<_, _> = points.iter().map(|point| (point.attempt_id(), point.wake_up)).collect();
    let last_points = points.iter().filter(|point| last[&point.attempt_id()] == point.wake_up);
    last_points.map(|point| Cut { wake_up: point.wake_up + 1, ..point.clone() }).collect()
}

fn text_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it has panicked").to_owned()
}
