//! `testing::rehearse`.

mod drivers;
mod messages;
mod planted;
mod points;
mod reports;

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::FutureExt;
use retry_runtime::testing::Rehearsal;

/// The message of a rehearsal that must fail.
async fn failure(rehearsal: impl Future<Output = Rehearsal>) -> String {
    match AssertUnwindSafe(rehearsal).catch_unwind().await {
        Ok(rehearsal) => panic!("the rehearsal has passed: it {rehearsal}"),
        Err(panic) => *panic.downcast().unwrap(),
    }
}

/// A mock that acts, and then takes a turn to reply.
#[derive(Clone, Default)]
struct Counter(Arc<AtomicU32>);

impl Counter {
    async fn add(&self) -> io::Result<u32> {
        let count = self.0.fetch_add(1, Relaxed) + 1;
        tokio::task::yield_now().await;
        Ok(count)
    }

    fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}
