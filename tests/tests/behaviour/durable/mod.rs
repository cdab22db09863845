//! One suite for both stores. The database's clock cannot be paused, so these tests move stored times.

mod budget;
mod call;
mod database;
mod enqueue;
mod input;
mod keys;
mod open;
mod schedule;
mod test_clock;
mod worker;

use std::io;

use retry_runtime::durable::{Record, Store};
use retry_runtime::{Policy, retry};
use retry_tests::Flaky;
use serde::Serialize;

const QUICK: &str = "fixed(20ms), foreground, max_attempts = 3";

#[retry(policy = policy.parse::<Policy>().unwrap(), on = io::Error, name = "task", durable(store, key, input = &()))]
async fn task(store: &Store, key: String, policy: &str, flaky: &Flaky) -> anyhow::Result<usize> {
    Ok(flaky.call().await?)
}

/// Makes one failed attempt, and leaves the record waiting for the next.
#[retry(policy = policy.parse::<Policy>().unwrap(), name = "task", durable(store, key, input), cancel = async {})]
async fn try_once(store: &Store, key: &str, policy: &str, input: &impl Serialize) -> io::Result<()> {
    Err(io::ErrorKind::TimedOut.into())
}

async fn leave_pending(store: &Store, key: &str, policy: &str, input: impl Serialize) {
    assert_eq!(try_once(store, key, policy, &input).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

async fn record(store: &Store, key: &str) -> Record {
    store.get("task", key).await.unwrap().expect("there is a record")
}
