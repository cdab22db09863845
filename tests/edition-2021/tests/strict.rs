//! Generated code trips no lint, hides none of the body's, and finds a renamed or re-exported crate.
#![deny(warnings, unused, unused_qualifications, unused_results, rust_2018_idioms)]
#![deny(clippy::pedantic, clippy::nursery)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)]
#![forbid(unsafe_code, unused_variables)]

use std::io;

use again::{Budget, Control, Transient, retry};
use retry_tests::Flaky;

/// A crate that passes the dependency on.
pub mod facade {
    pub use again as retries;
}

#[derive(Debug, Transient)]
#[transient(crate = again)]
enum Error {
    #[transient(forward)]
    Io(io::Error),
}

#[retry(exponential(30s), max_attempts = 8, crate = again)]
async fn renamed(flaky: &Flaky) -> Result<usize, Error> {
    flaky.call().await.map_err(Error::Io)
}

#[facade::retries::retry(network, on = io::ErrorKind::TimedOut, crate = facade::retries)]
async fn re_exported(flaky: &Flaky, text: String) -> io::Result<Vec<u8>> {
    flaky.call().await.map(|_| text.into_bytes())
}

#[retry(fixed(1ms), foreground, blocking, crate = again)]
fn consuming(flaky: &Flaky, text: String) -> io::Result<Vec<u8>> {
    flaky.step().map(|_| text.into_bytes())
}

struct Client {
    budget: Budget,
    control: Control,
    hooks: u32,
}

impl Client {
    #[retry(
        network, jitter, deadline = 1h, attempt_timeout = 5s, context = cx, inner_retries = false,
        on = transient(io::Error), when = |error| error.raw_os_error().is_none(), until = |attempt| *attempt > 1,
        retry_after = |_| None, budget = &self.budget, control = &self.control,
        cancel = std::future::pending::<()>(), on_retry = async |_, _| self.hooks += 1,
        on_give_up = |_, _| self.hooks = 0, crate = again,
    )]
    async fn with_every_option(&mut self, flaky: &Flaky) -> io::Result<u32> {
        flaky.call().await.map(|_| cx.attempt())
    }
}

// An expectation that is not met is itself a warning.
#[expect(unused_parens, clippy::cast_possible_truncation)]
#[retry(network, crate = again)]
async fn with_real_findings(flaky: &Flaky) -> io::Result<u8> {
    let call = (flaky.call().await?);
    Ok(call as u8)
}

#[expect(missing_docs, clippy::missing_errors_doc)]
#[retry(network, crate = again)]
pub async fn undocumented(flaky: &Flaky) -> io::Result<usize> {
    flaky.call().await
}

#[tokio::test(start_paused = true)]
async fn each_recovers() {
    let flaky = || Flaky::failing(2);
    assert_eq!(renamed(flaky()).await.ok(), Some(3));
    assert_eq!(re_exported(flaky(), "a".into()).await.ok(), Some(b"a".to_vec()));
    assert_eq!(consuming(flaky(), "a".into()).ok(), Some(b"a".to_vec()));
    assert_eq!(with_real_findings(flaky()).await.ok(), Some(3));
    assert_eq!(undocumented(flaky()).await.ok(), Some(3));

    let mut client = Client { budget: Budget::new(5), control: Control::new(), hooks: 0 };
    assert_eq!(client.with_every_option(flaky()).await.ok(), Some(3));
    assert_eq!(client.hooks, 2);
}
