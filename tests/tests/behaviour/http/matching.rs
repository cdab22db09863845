//! `on = status(…)`, a bare `transient`, and the hints of errors that `on` does not name.

use std::error::Error;
use std::io;
use std::sync::Arc;

use http::StatusCode;
use retry_runtime::http::HttpError;
use retry_runtime::testing::skip_waits;
use retry_runtime::{Transient, retry};
use retry_tests::{NO_WAITS, retries, secs};

use super::headers::reply;
use crate::support::http_server::{client, serve, status};

#[derive(Debug, thiserror::Error, Transient)]
enum Api {
    #[error("HTTP")]
    #[transient(forward)]
    Http(#[from] HttpError),
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Borrowing<'a>(&'a str, #[source] HttpError);

/// The waits of a function of two attempts, whose policy waits 10s.
macro_rules! waits_for {
    ($ty:ty = $error:expr, $($options:tt)*) => {{
        #[retry(fixed(10s), max_attempts = 2, $($options)*)]
        async fn fail() -> Result<(), $ty> {
            Err($error)
        }
        skip_waits(fail()).await.1.waits().to_vec()
    }};
}

fn limited() -> HttpError {
    reply(429, "retry-after: 70")
}

#[tokio::test(start_paused = true)]
async fn a_status_is_found_wherever_it_is_in_the_chain() {
    const LOCKED: u16 = 423;
    assert!(retries!(HttpError = reply(425, ""), on = status(409 | 425)));
    assert!(!retries!(HttpError = reply(503, ""), on = status(409 | 425)));
    assert!(retries!(Api = reply(501, "").into(), on = status(500..=599)));
    assert!(retries!(anyhow::Error = anyhow::Error::new(reply(423, "")).context("put"), on = status(LOCKED)));
    assert!(retries!(Box<dyn Error> = reply(409, "").into(), on = status(StatusCode::CONFLICT | 500..)));
    assert!(!retries!(Box<dyn Error> = reply(410, "").into(), on = status(StatusCode::CONFLICT | 500..)));
    assert!(retries!(io::Error = io::Error::other(reply(409, "")), on = status(409)));
    assert!(!retries!(anyhow::Error = anyhow::anyhow!("409"), on = status(409)));
}

#[tokio::test]
async fn reqwests_own_error_has_a_status() {
    #[retry(local_io, on = status(409))]
    async fn bare(url: &str) -> reqwest::Result<reqwest::Response> {
        client().get(url).send().await?.error_for_status()
    }

    #[retry(local_io, on = status(409))]
    async fn wrapped(url: &str) -> anyhow::Result<reqwest::Response> {
        Ok(client().get(url).send().await?.error_for_status()?)
    }

    for (code, retries) in [(409, 2), (503, 0)] {
        let url = serve(move |_| status(code)).await;
        assert_eq!(skip_waits(bare(&url)).await.1.waits().len(), retries);
        assert_eq!(skip_waits(wrapped(&url)).await.1.waits().len(), retries);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bare_transient_is_the_default_rule() {
    assert!(retries!(Api = reply(409, "").into(), on = transient | status(409)));
    assert!(retries!(Api = reply(503, "").into(), on = transient | status(409)));
    assert!(!retries!(Api = reply(404, "").into(), on = transient | status(409)));
    assert!(retries!(io::Error = io::ErrorKind::TimedOut.into(), on = transient));
    assert_eq!(waits_for!(HttpError = limited(), on = transient), [secs(70)]);
}

#[tokio::test]
async fn a_status_brings_its_hint_and_says_whether_it_had_an_effect() {
    assert_eq!(
        waits_for!(anyhow::Error = limited().into(), on = status(429), idempotent = false),
        [secs(70)]
    );
    assert_eq!(
        waits_for!(anyhow::Error = reply(409, "").into(), on = status(409), idempotent = false),
        NO_WAITS
    );
}

#[tokio::test]
async fn a_hint_is_found_though_no_type_is_named() {
    fn pushback() -> tonic::Status {
        let mut status = tonic::Status::unavailable("not now");
        status.metadata_mut().insert("grpc-retry-pushback-ms", 70_000.into());
        status
    }

    for waits in [
        waits_for!(anyhow::Error = anyhow::Error::new(limited()).context("get"), when = |_| true),
        waits_for!(anyhow::Error = Api::Http(limited()).into(), on = _),
        waits_for!(anyhow::Error = pushback().into(), on = _),
        waits_for!(eyre::Report = limited().into(), on = _),
        waits_for!(Box<dyn Error> = limited().into(), on = _),
        waits_for!(Box<dyn Error + Send + Sync> = limited().into(), when = |_| true),
        waits_for!(Arc<dyn Error + Send + Sync> = Arc::new(limited()), on = _),
        waits_for!(Borrowing<'static> = Borrowing("get", limited()), on = _),
    ] {
        assert_eq!(waits, [secs(70)]);
    }
    assert_eq!(waits_for!(anyhow::Error = limited().into(), when = |_| false), NO_WAITS);
    assert_eq!(
        waits_for!(anyhow::Error = limited().into(), on = io::Error | _, idempotent = false),
        NO_WAITS
    );
}

#[tokio::test]
async fn every_error_may_still_borrow() {
    #[retry(local_io, on = _)]
    async fn named(text: &str) -> Result<(), Borrowing<'_>> {
        Err(Borrowing(text, limited()))
    }

    #[retry(local_io, on = _)]
    async fn object<'a>(text: &'a str) -> Result<(), Box<dyn Error + 'a>> {
        Err(Box::new(Borrowing(text, reply(500, ""))))
    }

    #[retry(local_io, when = |_| true)]
    async fn generic<E: Error>(fail: &impl Fn() -> E) -> Result<(), Box<E>> {
        Err(Box::new(fail()))
    }

    let text = String::from("get");
    assert_eq!(skip_waits(named(&text)).await.1.waits(), [secs(70); 2]);
    assert_eq!(skip_waits(object(&text)).await.1.waits(), [secs(10), secs(20)]);
    assert_eq!(skip_waits(generic(&|| Borrowing(&text, limited()))).await.1.waits(), [secs(70); 2]);
}
