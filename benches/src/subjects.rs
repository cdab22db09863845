//! Each subject waits 30s, 60s, 120s and so on, for at most 8 calls, on the same errors.
#![allow(missing_docs, reason = "each is named for what it measures")]
#![allow(unexpected_cfgs, reason = "retry-if's macro tests for a feature of its own")]

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use retry_runtime::{Breaker, Budget, Control, Cooldown, retry, retrying};

use crate::{Api, Measure, Reply, TransientHttpError, UploadError};

const FIRST: Duration = Duration::from_secs(30);
const CAP: Duration = Duration::from_secs(5 * 3600);

/// Large and quick to refill, so that no measurement runs it dry.
static BUDGET: Budget = Budget::new(2_000_000).earning_percent(1000);
/// Only a million failures at once open it, so it is measured last.
pub static BREAKER: Breaker = Breaker::new().after_failures_in(32, 32);
static COOLDOWN: Cooldown = Cooldown::new();
static CONTROL: Control = Control::new();

fn is_transient(error: &UploadError) -> bool {
    matches!(error, UploadError::Transient(_))
}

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

macro_rules! annotated {
    ($($name:ident($($options:tt)*);)*) => {$(
        #[retry(exponential(30s), max_attempts = 8, $($options)*)]
        pub async fn $name(api: &Api) -> Reply {
            api.put().await
        }
    )*};
}

annotated! {
    attribute(on = TransientHttpError);
    on_variant(on = UploadError::Transient);
    jitter(on = TransientHttpError, jitter);
    deadline(on = TransientHttpError, deadline = 2h);
    attempt_timeout(on = TransientHttpError, attempt_timeout = 5s);
    budget(on = TransientHttpError, budget = &BUDGET);
    context(on = TransientHttpError, context = _cx);
    control(on = TransientHttpError, control = &CONTROL);
    case(on = TransientHttpError, case(on = UploadError::TimedOut, fixed(1m)));
    recover(on = TransientHttpError, recover(on = UploadError::TimedOut, with = async { Ok::<_, UploadError>(()) }));
    fallback(on = TransientHttpError, fallback = |_, _| Ok(0));
    within(on = TransientHttpError, within = 2h);
    breaker(on = TransientHttpError, breaker = &BREAKER);
    cooldown(on = TransientHttpError, cooldown = &COOLDOWN);
    hedge(on = TransientHttpError, hedge = 1s);
    map_err(on = TransientHttpError, map_err = |error, _| error);
}

/// It gives the block's own future, so that no function around it is measured too.
#[allow(clippy::manual_async_fn)]
pub fn block(api: &Api) -> impl Future<Output = Reply> {
    retrying!(exponential(30s), max_attempts = 8, on = TransientHttpError, async move || api.put().await)
}

#[retry(exponential(30s), max_attempts = unlimited, max_delay = 1h, on = TransientHttpError)]
pub async fn unlimited(api: &Api) -> Reply {
    api.put().await
}

/// Hands the name of each subject to `$receiver!`.
#[macro_export]
macro_rules! subjects {
    ($receiver:ident) => {
        $receiver! {
            bare_call hand_loop attribute block backon backon_macros tokio_retry tryhard retry_if
            on_variant jitter deadline attempt_timeout budget context control
            case recover fallback map_err unlimited within cooldown hedge breaker
        }
    };
}

/// Applies `measure` to every subject.
pub fn each(measure: &mut impl Measure) {
    macro_rules! apply {
        ($($name:ident)*) => { $(measure.measure(stringify!($name), $name);)* };
    }
    subjects!(apply);
}
