//! The attribute with one option each.
#![allow(missing_docs, reason = "each is named for what it measures")]

use std::hint::black_box;

use retry_runtime::{Breaker, Budget, Control, Cooldown, Renewal, retry, retrying};

use crate::{Api, Reply, TransientHttpError, UploadError, hint_of, is_transient, online, renew, shutdown};

/// Large and quick to refill, so that no measurement runs it dry.
static BUDGET: Budget = Budget::new(2_000_000).earning_percent(1000);
/// No measurement has enough failures in a row to open it.
static BREAKER: Breaker = Breaker::new().after_failures_in(32, 32);
static COOLDOWN: Cooldown = Cooldown::new();
static CONTROL: Control = Control::new();
static RENEWAL: Renewal = Renewal::new();
static POLICY: retry_runtime::Policy =
    retry_runtime::Policy::exponential(crate::FIRST).max_attempts(8).build();

macro_rules! annotated {
    ($($name:ident($($options:tt)*);)*) => {$(
        #[retry(exponential(30s), max_attempts = 8, on = TransientHttpError, $($options)*)]
        pub async fn $name(api: &Api) -> Reply {
            api.put().await
        }
    )*};
}

annotated! {
    jitter(jitter);
    sleep(sleep = tokio::time::sleep);
    when(when = is_transient);
    until(until = |status| *status == 200);
    retry_after(retry_after = hint_of);
    case(case(on = UploadError::TimedOut, fixed(1m)));
    recover(recover(on = UploadError::TimedOut, with = renew()));
    shared_recover(recover(on = UploadError::TimedOut, with = renew(), shared = &RENEWAL));
    on_retry(on_retry = |error, info| _ = black_box((error, info.attempt())));
    on_give_up(on_give_up = |error, _| _ = black_box(error));
    fallback(fallback = |_, _| Ok(0));
    map_err(map_err = |error, _| black_box(error));
    control(control = &CONTROL);
    deadline(deadline = 2h);
    reset_after(reset_after = 1h);
    within(within = 2h);
    attempt_timeout(attempt_timeout = 5s);
    cancel(cancel = shutdown());
    inner_retries(inner_retries = false);
    budget(budget = &BUDGET);
    cooldown(cooldown = &COOLDOWN);
    wait_for(wait_for = online());
    hedge(hedge = 1s);
    breaker(breaker = &BREAKER);
}

/// It gives the block's own future, so that no function around it is measured too.
#[allow(clippy::manual_async_fn)]
pub fn retrying(api: &Api) -> impl Future<Output = Reply> {
    retrying!(exponential(30s), max_attempts = 8, on = TransientHttpError, async move || api.put().await)
}

#[retry(exponential(30s), max_attempts = unlimited, max_delay = 5h, on = TransientHttpError)]
pub async fn unlimited(api: &Api) -> Reply {
    api.put().await
}

#[retry(policy = black_box(&POLICY), on = TransientHttpError)]
pub async fn policy(api: &Api) -> Reply {
    api.put().await
}

pub async fn blocking(api: &Api) -> Reply {
    #[inline(never)]
    #[retry(exponential(30s), max_attempts = 8, on = TransientHttpError, blocking)]
    fn call(api: &Api) -> Reply {
        api.answer()
    }
    call(api)
}

#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError, idempotent = false)]
pub async fn idempotent(api: &Api) -> Reply {
    api.put().await
}

#[retry(exponential(30s), max_attempts = 8, on = TransientHttpError, context = cx)]
pub async fn context(api: &Api) -> Reply {
    black_box(cx);
    api.put().await
}
