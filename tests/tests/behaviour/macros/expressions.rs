//! The expression of an option stands in the function itself, and not in a closure.

use std::future::{pending, ready};
use std::io;
use std::time::Duration;

use retry_runtime::{Budget, retry};
use retry_tests::{Flaky, secs};
use tokio::time::Instant;

struct Token;

impl Token {
    async fn cancelled(&self) {
        pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn an_option_may_await_and_may_return_an_error() {
    static BUDGETS: [Budget; 1] = [Budget::new(5)];

    fn a_minute(_: &usize) -> Option<Duration> {
        Some(secs(60))
    }

    #[retry(
        fixed(10s),
        when = |_| true,
        until = |calls| *calls > 2,
        poll_after = ready(a_minute).await,
        seed = ready(7).await,
        budget = &BUDGETS[index.parse::<usize>().map_err(io::Error::other)?],
        cancel = ready(token).await.ok_or(io::ErrorKind::NotFound)?.cancelled()
    )]
    async fn call(index: &str, token: Option<&Token>, flaky: &Flaky) -> io::Result<usize> {
        flaky.call().await
    }

    let start = Instant::now();
    assert_eq!(call("0", Some(&Token), Flaky::failing(1)).await.unwrap(), 3);
    assert!(start.elapsed() >= secs(70));
    assert_eq!(call("0", None, Flaky::failing(1)).await.unwrap_err().kind(), io::ErrorKind::NotFound);
}
