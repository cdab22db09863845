//! `map_err`, by which a caller learns why a call stopped.

use futures_util::{StreamExt, stream};
use retry_runtime::{Breaker, GiveUp, GiveUpInfo, Policy, Refused, Transient, WorkResult, retry, retrying};
use retry_tests::secs;

#[derive(Clone, Debug, PartialEq, thiserror::Error, Transient)]
enum Api {
    #[error("busy")]
    #[transient]
    Busy,
    #[error("denied")]
    Denied,
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("stopped after {attempts} attempts: {reason}")]
    Stopped { attempts: u32, reason: GiveUp, last: Box<Api> },
}

fn explain(last: Api, info: GiveUpInfo) -> Api {
    stopped(info.attempt(), info.reason(), last)
}

fn stopped(attempts: u32, reason: GiveUp, last: Api) -> Api {
    Api::Stopped { attempts, reason, last: Box::new(last) }
}

const POLICY: Policy = Policy::fixed(secs(10)).max_attempts(3).build();

#[tokio::test(start_paused = true)]
async fn every_driver_maps_the_last_error_once_and_leaves_a_success_alone() {
    #[retry(policy = POLICY, map_err = explain)]
    async fn call(result: &Result<(), Api>) -> Result<(), Api> {
        result.clone()
    }

    for (result, expected) in [
        (Ok(()), Ok(())),
        (Err(Api::Busy), Err(stopped(3, GiveUp::AttemptsExhausted, Api::Busy))),
        (Err(Api::Denied), Err(stopped(1, GiveUp::Permanent, Api::Denied))),
    ] {
        assert_eq!(call(&result).await, expected);
        assert_eq!(POLICY.runner().map_err(explain).run(async || result.clone()).await, expected);
        let open = async |()| Ok(stream::iter([result.clone()]));
        let items: Vec<_> = POLICY.runner().map_err(explain).stream((), open, |(), ()| {}).collect().await;
        assert_eq!(items, std::slice::from_ref(&expected));

        let _waits = retry_runtime::testing::skip_all_waits();
        assert_eq!(retrying!(policy = POLICY, blocking, map_err = explain, || result.clone()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn it_comes_after_the_fallback_and_the_hook() {
    #[retry(local_io, fallback = |_, _| cached.clone(), on_give_up = |error, _| assert_eq!(*error, Api::Busy),
            map_err = explain)]
    async fn call(cached: &Result<u8, Api>) -> Result<u8, Api> {
        Err(Api::Busy)
    }

    assert_eq!(call(&Ok(7)).await, Ok(7));
    assert_eq!(call(&Err(Api::Denied)).await, Err(stopped(3, GiveUp::AttemptsExhausted, Api::Denied)));
    let runner = POLICY.runner().map_err(explain).fallback(async |_, _| Err::<u8, _>(Api::Denied));
    assert_eq!(runner.run(async || Err(Api::Busy)).await, call(&Err(Api::Denied)).await);
}

#[tokio::test(start_paused = true)]
async fn it_sees_a_call_that_made_no_attempt() {
    let breaker = Breaker::new();
    breaker.force_open();
    let call =
        retrying!(fixed(1s), foreground, breaker = &breaker, map_err = explain, async || Ok::<(), Api>(()));
    assert!(matches!(call.await, Err(Api::Stopped { attempts: 0, reason: GiveUp::BreakerOpen, .. })));
}

#[tokio::test(start_paused = true)]
async fn it_adds_context_to_anyhow_and_maps_a_work_result() {
    #[retry(local_io, on = _, map_err = |error, info| error.context(format!("{name}: {} attempts", info.attempt())))]
    async fn open(name: &str) -> anyhow::Result<()> {
        anyhow::bail!("locked")
    }

    #[retry(local_io, map_err = |_, info| WorkResult::Failure(info.reason().as_str().into()))]
    async fn work() -> WorkResult {
        WorkResult::Retry
    }

    assert_eq!(format!("{:#}", open("notes").await.unwrap_err()), "notes: 3 attempts: locked");
    assert_eq!(work().await, WorkResult::Failure("attempts_exhausted".into()));
}
