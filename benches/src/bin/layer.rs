//! A first-try success through `RetryLayer`, beside `tower::retry`. It runs itself under callgrind.

use std::alloc::System;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::Result;
use retry_benches::callgrind;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, Budget, Policy, Transient};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use tower::retry::backoff::{Backoff, ExponentialBackoff, ExponentialBackoffMaker, MakeBackoff};
use tower::retry::budget::{Budget as _, TpsBudget};
use tower::util::rng::HasherRng;
use tower::{Layer, Service, service_fn};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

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

/// Has its calls counted, and gives their allocations and the size of a future.
fn run<S: Service<u32>>(mut service: S) -> (usize, usize) {
    let region = Region::new(HEAP);
    callgrind::count(|| first_try(black_box(&mut service)));
    (region.change().allocations, size_of::<S::Future>())
}

fn backoff() -> ByHand<ExponentialBackoff> {
    let maker = ExponentialBackoffMaker::new(FIRST_WAIT, FIRST_WAIT * 600, 0.0, HasherRng::default());
    ByHand { retries_left: 7, backoff: maker.expect("the limits are in order").make_backoff() }
}

type Subject = (&'static str, fn() -> (usize, usize));

const SUBJECTS: [Subject; 7] = [
    ("a bare service", || run(service_fn(answer))),
    ("RetryLayer", || run(RetryLayer::new(POLICY).layer(service_fn(answer)))),
    ("tower::retry, its backoff", || run(tower::retry::Retry::new(backoff(), service_fn(answer)))),
    ("tower::retry, bare doubling", || {
        let policy = ByHand { retries_left: 7, backoff: Doubling(FIRST_WAIT) };
        run(tower::retry::Retry::new(policy, service_fn(answer)))
    }),
    ("RetryLayer, budget", || {
        run(RetryLayer::new(POLICY).budget(Budget::new(100)).layer(service_fn(answer)))
    }),
    ("tower::retry, its budget", || {
        run(tower::retry::Retry::new(Budgeted(backoff(), Arc::default()), service_fn(answer)))
    }),
    ("RetryLayer, breaker", || {
        run(RetryLayer::new(POLICY).breaker(Breaker::new()).layer(service_fn(answer)))
    }),
];

fn main() -> Result<()> {
    let measured = SUBJECTS.map(|(name, run)| (name, run()));
    if callgrind::is_running() {
        return Ok(());
    }
    println!("{:28} {:>12} {:>12} {:>12}", "a first try", "instructions", "allocations", "future bytes");
    for ((name, (allocations, bytes)), instructions) in measured.into_iter().zip(callgrind::run_self()?) {
        println!("{name:28} {instructions:12} {allocations:12} {bytes:12}");
    }
    Ok(())
}
