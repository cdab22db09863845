//! Runs in node, on the timer and the clock that a browser has too. They are real, so only lower limits are checked.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::{Breaker, BreakerState, Control, GiveUp, Policy, Status, retry, within};
use wasm_bindgen::prelude::wasm_bindgen;
use web_time::Instant;

const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Fails until it has been called `needed` times.
fn flaky(calls: &Cell<u32>, needed: u32) -> io::Result<u32> {
    calls.set(calls.get() + 1);
    if calls.get() < needed { Err(ErrorKind::TimedOut.into()) } else { Ok(calls.get()) }
}

/// Makes the calls, and gives the jitter that it drew.
#[wasm_bindgen]
pub async fn run() -> String {
    retries().await;
    deadlines().await;
    timeouts().await;
    breaker().await;
    jitter().await
}

async fn retries() {
    static CONTROL: Control = Control::new();

    #[retry(exponential(20ms), foreground, control = &CONTROL, context = cx)]
    async fn call(calls: &Cell<u32>) -> io::Result<u32> {
        assert!(!cx.idempotency_key().is_nil());
        flaky(calls, 3)
    }

    #[retry(network)]
    async fn plain() -> io::Result<()> {
        Ok(())
    }

    let (start, calls) = (Instant::now(), Cell::new(0));
    assert_eq!((call(&calls).await.unwrap(), CONTROL.status()), (3, Status::Succeeded));
    assert!(start.elapsed() >= millis(55));
    let policy = Policy::fixed(millis(1)).foreground().build();
    assert_eq!(policy.run(async || flaky(&calls, 6)).await.unwrap(), 6);
    (Box::pin(plain()) as std::pin::Pin<Box<dyn Future<Output = io::Result<()>> + Send>>).await.unwrap();
}

async fn deadlines() {
    #[retry(fixed(20ms), foreground, max_attempts = 30, deadline = 100ms, on_give_up = |_, info| *why = Some(info.reason()))]
    async fn call(calls: &Cell<u32>, why: &mut Option<GiveUp>) -> io::Result<u32> {
        flaky(calls, 99)
    }

    let (calls, mut why) = (Cell::new(0), None);
    assert!(call(&calls, &mut why).await.is_err() && calls.take() <= 6);
    assert_eq!(why, Some(GiveUp::DeadlineExceeded));
    assert!(within(millis(5), call(&calls, &mut why)).await.is_err() && calls.get() == 1);
}

async fn timeouts() {
    #[retry(fixed(1ms), foreground, attempt_timeout = 20ms)]
    async fn call(calls: &Cell<u32>) -> io::Result<u32> {
        let Ok(calls) = flaky(calls, 2) else { return std::future::pending().await };
        Ok(calls)
    }

    let start = Instant::now();
    assert!(call(&Cell::new(0)).await.unwrap() == 2 && start.elapsed() >= millis(19));
}

async fn breaker() {
    #[retry(fixed(1ms), foreground, breaker = breaker)]
    async fn call(breaker: &Breaker, calls: &Cell<u32>) -> io::Result<u32> {
        flaky(calls, 6)
    }

    let (breaker, calls) = (Breaker::new().open_for(millis(300)), Cell::new(0));
    assert!(
        call(&breaker, &calls).await.is_err() && calls.get() == 5 && breaker.state() != BreakerState::Closed
    );
    let patiently = Policy::fixed(millis(100)).foreground().build();
    assert_eq!(patiently.run(|| call(&breaker, &calls)).await.unwrap(), 6);
    assert_eq!(breaker.state(), BreakerState::Closed);
}

async fn jitter() -> String {
    #[retry(fixed(10ms), foreground, jitter = full, max_attempts = 4, on_retry = |_, info| waits.push(info.wait()))]
    async fn call(waits: &mut Vec<Duration>) -> io::Result<u32> {
        Err(ErrorKind::TimedOut.into())
    }

    let mut waits = Vec::new();
    assert!(call(&mut waits).await.is_err() && waits[0] != waits[1]);
    format!("{waits:?}")
}

// error: `blocking` needs a thread that can sleep
#[cfg(feature = "mistakes")]
#[retry(network, blocking)]
fn blocks() -> io::Result<()> {
    Ok(())
}
