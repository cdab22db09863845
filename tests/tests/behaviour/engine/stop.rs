//! Why a call stops, and what its hooks are told.

use retry_runtime::{Budget, GiveUp, retry};
use retry_tests::{Flaky, retries, secs};
use std::io::{self, ErrorKind, Result};
use std::time::Duration;
use tokio::time::Instant;

#[tokio::test(start_paused = true)]
async fn every_way_to_stop_gives_the_real_error_and_its_reason_without_sleeping() {
    macro_rules! stops {
        ($reason:ident, $calls:literal, $($options:tt)*) => {{
            #[retry(fixed(10s), $($options)*, on_give_up = |error, info| *end = Some((error.to_string(), info)))]
            async fn call(flaky: &Flaky, end: &mut Option<(String, retry_runtime::GiveUpInfo)>) -> Result<usize> {
                flaky.step()
            }
            let (mut end, start) = (None, Instant::now());
            let error = call(Flaky::down(), &mut end).await.unwrap_err().to_string();
            let (seen, info) = end.unwrap();
            assert_eq!((info.reason(), info.attempt()), (GiveUp::$reason, $calls));
            assert_eq!([error, seen], [concat!("failure ", $calls); 2]);
            assert_eq!(start.elapsed(), secs(10) * ($calls - 1));
        }};
    }

    static BUDGET: Budget = Budget::new(1);
    stops!(Permanent, 1, on = ErrorKind::NotFound);
    stops!(AttemptsExhausted, 3, max_attempts = 3);
    stops!(DeadlineExceeded, 2, deadline = 15s);
    stops!(HintTooLong, 1, retry_after = |_| Some(Duration::MAX));
    stops!(NotIdempotent, 1, idempotent = false);
    stops!(BudgetExhausted, 2, budget = &BUDGET);
    stops!(Cancelled, 1, cancel = async {});
}

#[tokio::test(start_paused = true)]
async fn what_is_not_idempotent_is_repeated_only_if_it_had_no_effect() {
    #[retry(local_io, idempotent = false, attempt_timeout = 1s)]
    async fn hang(flaky: &Flaky) -> Result<()> {
        let _ = flaky.count();
        std::future::pending().await
    }

    assert!(retries!(io::Error = ErrorKind::ConnectionRefused.into(), idempotent = false));
    assert!(!retries!(io::Error = ErrorKind::ConnectionReset.into(), idempotent = false, on = _));
    assert!(retries!(
        anyhow::Error = io::Error::from(ErrorKind::ConnectionRefused).into(),
        idempotent = false,
        on = io::Error
    ));
    assert!(!retries!(
        anyhow::Error = io::Error::from(ErrorKind::TimedOut).into(),
        idempotent = false,
        on = io::Error
    ));
    let flaky = Flaky::down();
    assert_eq!((hang(flaky).await.unwrap_err().kind(), flaky.calls()), (ErrorKind::TimedOut, 1));
}

#[tokio::test(start_paused = true)]
async fn hooks_may_be_async_and_change_self() {
    struct Session(Vec<String>);

    impl Session {
        async fn note(&mut self, line: String) {
            tokio::task::yield_now().await;
            self.0.push(line);
        }

        #[retry(
            local_io,
            on_retry = async |error, info| { self.note(format!("{error}, {} {:?}", info.attempt(), info.wait())).await },
            on_give_up = |error: &io::Error, info| async move { self.note(format!("{error}, {}", info.reason())).await },
        )]
        async fn call(&mut self, flaky: &Flaky) -> Result<usize> {
            self.note("call".into()).await;
            flaky.step()
        }
    }

    let mut session = Session(Vec::new());
    let task = tokio::spawn(async move { session.call(Flaky::down()).await.map_err(|_| session.0) });
    let expected =
        ["call", "failure 1, 1 10s", "call", "failure 2, 2 20s", "call", "failure 3, no attempts are left"];
    assert_eq!(task.await.unwrap().unwrap_err(), expected);
}
