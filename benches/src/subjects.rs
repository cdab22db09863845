//! Each subject waits 30s, 60s, 120s and so on, for at most 8 calls, on the same errors.
#![allow(missing_docs, reason = "each is named for what it measures")]
#![allow(unexpected_cfgs, reason = "retry-if's macro tests for a feature of its own")]

use backon::{ExponentialBuilder, Retryable};
use retry_runtime::retry;

use crate::{Api, CAP, FIRST, Measure, Reply, TransientHttpError, UploadError, is_transient};

pub async fn bare_call(api: &Api) -> Reply {
    api.put().await
}

pub async fn hand_loop(api: &Api) -> Reply {
    let mut attempt = 1_u32;
    loop {
        let wait = match async { api.put().await }.await {
            Err(error) if attempt < 8 && is_transient(&error) => CAP.min(FIRST * (1 << (attempt - 1))),
            outcome => return outcome,
        };
        attempt += 1;
        tokio::time::sleep(wait).await;
    }
}

fn backon_policy() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(FIRST).with_max_delay(CAP).with_max_times(7)
}

pub async fn backon(api: &Api) -> Reply {
    (|| async { api.put().await }).retry(backon_policy()).when(is_transient).await
}

#[backon_macros::backon(backoff = backon_policy, when = is_transient)]
pub async fn backon_macros(api: &Api) -> Reply {
    api.put().await
}

pub async fn tokio_retry(api: &Api) -> Reply {
    let waits =
        tokio_retry::strategy::ExponentialBackoff::from_millis(2).factor(15_000).max_delay(CAP).take(7);
    tokio_retry::RetryIf::start(waits, || async { api.put().await }, is_transient).await
}

pub async fn tryhard(api: &Api) -> Reply {
    let wait = |attempt: u32, error: &UploadError| match is_transient(error) {
        true => tryhard::RetryPolicy::Delay(FIRST * (1 << (attempt - 1))),
        false => tryhard::RetryPolicy::Break,
    };
    tryhard::retry_fn(|| async { api.put().await }).retries(7).custom_backoff(wait).max_delay(CAP).await
}

const RETRY_IF_POLICY: retry_if::ExponentialBackoffConfig = retry_if::ExponentialBackoffConfig {
    max_retries: 7,
    t_wait: FIRST,
    backoff: 2.0,
    t_wait_max: None,
    backoff_max: Some(CAP),
};

fn failed_transiently(reply: &Reply) -> bool {
    reply.as_ref().is_err_and(is_transient)
}

#[retry_if::retry(RETRY_IF_POLICY, failed_transiently)]
pub async fn retry_if(api: &Api) -> Reply {
    api.put().await
}

#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError)]
pub async fn attribute(api: &Api) -> Reply {
    api.put().await
}

/// Hands the name of each subject to `$receiver!`.
#[macro_export]
macro_rules! subjects {
    ($receiver:ident) => {
        $receiver! { bare_call hand_loop attribute backon backon_macros tokio_retry tryhard retry_if }
    };
}

/// Applies `measure` to every subject.
pub fn each(measure: &mut impl Measure) {
    macro_rules! apply {
        ($($name:ident)*) => { $(measure.measure(stringify!($name), $name);)* };
    }
    subjects!(apply);
}
