//! A first-try success through `RetryLayer`, beside `tower::retry`. It runs itself under callgrind.

use std::alloc::System;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::io;
use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::{Context as _, Result};
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, Budget, Policy, Transient};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use tower::retry::backoff::{Backoff, ExponentialBackoff, ExponentialBackoffMaker, MakeBackoff};
use tower::retry::budget::{Budget as _, TpsBudget};
use tower::util::rng::HasherRng;
use tower::{Layer, Service, service_fn};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const CALLS: u32 = 2000;
const FIRST_WAIT: Duration = Duration::from_secs(30);
const POLICY: Policy = Policy::exponential(FIRST_WAIT).max_attempts(8).build();

/// The same policy as tower's users write it: a count, and a way to wait.
#[derive(Clone)]
struct ByHand<B> {
    retries_left: u32,
    backoff: B,
}

/// The least that can stand for tower's `ExponentialBackoff`: no cap and no jitter.
#[derive(Clone)]
struct Doubling(Duration);

impl Backoff for Doubling {
    type Future = tokio::time::Sleep;

    fn next_backoff(&mut self) -> Self::Future {
        self.0 *= 2;
        tokio::time::sleep(self.0 / 2)
    }
}

impl<B: Backoff> tower::retry::Policy<u32, u32, io::Error> for ByHand<B> {
    type Future = B::Future;

    fn retry(&mut self, _: &mut u32, result: &mut io::Result<u32>) -> Option<B::Future> {
        result.as_ref().err().filter(|error| error.is_transient())?;
        self.retries_left = self.retries_left.checked_sub(1)?;
        Some(self.backoff.next_backoff())
    }

    fn clone_request(&mut self, request: &u32) -> Option<u32> {
        Some(*request)
    }
}

#[derive(Clone)]
struct Budgeted(ByHand<ExponentialBackoff>, Arc<TpsBudget>);

impl tower::retry::Policy<u32, u32, io::Error> for Budgeted {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, request: &mut u32, result: &mut io::Result<u32>) -> Option<Self::Future> {
        if result.is_ok() {
            self.1.deposit();
        }
        self.0.retry(request, result).filter(|_| self.1.withdraw())
    }

    fn clone_request(&mut self, request: &u32) -> Option<u32> {
        Some(*request)
    }
}

#[inline(never)]
fn answer(request: u32) -> Ready<io::Result<u32>> {
    ready(Ok(black_box(request)))
}

/// As an executor would: the future is really built and really polled.
#[inline(never)]
fn first_try(service: &mut impl Service<u32>) {
    let mut cx = Context::from_waker(Waker::noop());
    assert!(matches!(service.poll_ready(&mut cx), Poll::Ready(Ok(()))));
    let future = pin!(service.call(black_box(200)));
    assert!(matches!(black_box(future).poll(&mut cx), Poll::Ready(Ok(_))));
}

/// Makes `calls` calls, and gives their allocations and the size of a future.
fn run<S: Service<u32>>(mut service: S, calls: u32) -> (usize, usize) {
    let region = Region::new(HEAP);
    (0..calls).for_each(|_| first_try(black_box(&mut service)));
    (region.change().allocations, size_of::<S::Future>())
}

fn backoff() -> ByHand<ExponentialBackoff> {
    let maker = ExponentialBackoffMaker::new(FIRST_WAIT, FIRST_WAIT * 600, 0.0, HasherRng::default());
    ByHand { retries_left: 7, backoff: maker.expect("the limits are in order").make_backoff() }
}

type Subject = (&'static str, fn(u32) -> (usize, usize));

const SUBJECTS: [Subject; 7] = [
    ("a bare service", |calls| run(service_fn(answer), calls)),
    ("RetryLayer", |calls| run(RetryLayer::new(POLICY).layer(service_fn(answer)), calls)),
    ("tower::retry, its backoff", |calls| {
        run(tower::retry::Retry::new(backoff(), service_fn(answer)), calls)
    }),
    ("tower::retry, bare doubling", |calls| {
        let policy = ByHand { retries_left: 7, backoff: Doubling(FIRST_WAIT) };
        run(tower::retry::Retry::new(policy, service_fn(answer)), calls)
    }),
    ("RetryLayer, budget", |calls| {
        run(RetryLayer::new(POLICY).budget(Budget::new(100)).layer(service_fn(answer)), calls)
    }),
    ("tower::retry, its budget", |calls| {
        run(tower::retry::Retry::new(Budgeted(backoff(), Arc::default()), service_fn(answer)), calls)
    }),
    ("RetryLayer, breaker", |calls| {
        run(RetryLayer::new(POLICY).breaker(Breaker::new()).layer(service_fn(answer)), calls)
    }),
];

fn main() -> Result<()> {
    if let [subject, calls] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        SUBJECTS[subject.parse::<usize>()?].1(calls.parse()?);
        return Ok(());
    }
    println!("{:28} {:>12} {:>12} {:>12}", "a first try", "instructions", "allocations", "future bytes");
    for (index, (name, run)) in SUBJECTS.iter().enumerate() {
        // The difference of two runs, so that starting the process cancels out.
        let instructions = (count(index, 2 * CALLS)? - count(index, CALLS)?) / f64::from(CALLS);
        let (allocations, bytes) = run(1);
        println!("{name:28} {instructions:12.0} {allocations:12} {bytes:12}");
    }
    Ok(())
}

fn count(subject: usize, calls: u32) -> Result<f64> {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(std::env::current_exe()?)
        .args([subject.to_string(), calls.to_string()])
        .output()
        .context("cannot start valgrind")?;
    let report = String::from_utf8(output.stderr)?;
    anyhow::ensure!(output.status.success(), "{report}");
    let (_, rest) = report.split_once("Collected : ").context("callgrind printed no count")?;
    Ok(rest.lines().next().unwrap_or_default().parse()?)
}
