//! Options that are used together. A reader of the manual alone must be able to predict each of these.

use std::future::pending;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, Budget, Cooldown, GiveUp, retry};
use retry_tests::{Flaky, secs};
use tokio::time::Instant;

/// Gives these replies in turn, each a status and a `Retry-After` or 0. The last repeats, and a status of 0 hangs.
struct Server {
    replies: Vec<(u16, u64)>,
    log: &'static Flaky,
}

type Reply = Result<usize, HttpError>;

impl Server {
    fn new(statuses: &[u16]) -> Self {
        Self::with_hints(&statuses.iter().map(|status| (*status, 0)).collect::<Vec<_>>())
    }

    fn with_hints(replies: &[(u16, u64)]) -> Self {
        Self { replies: replies.to_vec(), log: Flaky::down() }
    }

    async fn call(&self) -> Reply {
        let (status, hint) = self.replies[self.log.calls().min(self.replies.len() - 1)];
        let _ = self.log.count();
        let hint = (hint > 0).then(|| (http::header::RETRY_AFTER, hint.into()));
        match status {
            0 => pending().await,
            200 => Ok(self.log.calls()),
            _ => Err(HttpError::new(StatusCode::from_u16(status).unwrap(), &HeaderMap::from_iter(hint))),
        }
    }

    /// Returns the seconds from each request to the next.
    fn gaps(&self) -> Vec<u64> {
        self.log.gaps().iter().map(Duration::as_secs).collect()
    }
}

/// Calls `server` under these options, and gives the result with the reason for giving up.
macro_rules! call {
    ($server:expr, $($options:tt)*) => {
        async {
            let mut reason = None;
            let result = retry_runtime::retrying!(
                $($options)*,
                on_give_up = |_, info| reason = Some(info.reason()),
                async || $server.call().await
            )
            .await;
            (result.map_err(|error| error.status().map(u16::from)), reason)
        }
    };
}

#[tokio::test(start_paused = true)]
async fn a_case_and_the_main_rule_count_apart() {
    let server = Server::new(&[503, 429, 503, 429, 200]);
    let ended = call!(
        server,
        exponential(1s),
        foreground,
        max_attempts = 3,
        case(on = status(429), fixed(10s), max_attempts = 2)
    );
    assert_eq!(ended.await, (Err(Some(429)), Some(GiveUp::AttemptsExhausted)));
    assert_eq!(server.gaps(), [1, 10, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_times_out_gets_no_retry_and_no_fallback() {
    let server = Server::new(&[429, 0]);
    let ended = call!(
        server,
        fixed(1s),
        foreground,
        idempotent = false,
        attempt_timeout = 5s,
        fallback = |_, _| Ok(0)
    );
    assert_eq!(ended.await, (Err(None), Some(GiveUp::NotIdempotent)));
    assert_eq!(server.gaps(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_hint_above_max_delay_leads_to_the_fallback() {
    let server = Server::with_hints(&[(503, 3), (503, 10), (200, 0)]);
    let ended = call!(server, exponential(1s), foreground, max_delay = 4s, fallback = |_, _| Ok(0));
    assert_eq!(ended.await, (Ok(0), Some(GiveUp::HintTooLong)));
    assert_eq!(server.gaps(), [3]);
}

#[tokio::test(start_paused = true)]
async fn a_recovery_runs_again_after_a_wait_but_not_twice_in_a_row() {
    let (server, logins) = (Server::new(&[401, 503, 401, 401, 200]), Server::new(&[200]));
    let ended = call!(
        server,
        fixed(2s),
        foreground,
        max_attempts = 2,
        recover(on = status(401), with = logins.call())
    );
    assert_eq!(ended.await, (Err(Some(401)), Some(GiveUp::Permanent)));
    assert_eq!((server.gaps(), logins.log.calls()), (vec![0, 2, 0], 2));
}

#[tokio::test(start_paused = true)]
async fn a_breaker_ends_the_call_that_opens_it_and_refuses_the_next() {
    let (server, breaker) = (Server::new(&[503]), Breaker::new());
    for status in [Some(503), None] {
        let ended = call!(server, fixed(1s), foreground, breaker = &breaker);
        assert_eq!(ended.await, (Err(status), Some(GiveUp::BreakerOpen)));
    }
    assert_eq!(server.gaps(), [1; 4]);
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_neither_retries_nor_falls_back_without_inner_retries() {
    struct Inner(Server);

    impl Inner {
        #[retry(fixed(1s), foreground, max_attempts = 5, fallback = |_, _| Ok(0))]
        async fn call(&self) -> Reply {
            self.0.call().await
        }
    }

    let inner = Inner(Server::new(&[503]));
    let ended = call!(inner, fixed(10s), max_attempts = 3, inner_retries = false);
    assert_eq!(ended.await, (Err(Some(503)), Some(GiveUp::AttemptsExhausted)));
    assert_eq!(inner.0.gaps(), [10, 10]);
}

#[tokio::test(start_paused = true)]
async fn timeouts_are_retried_beside_on_until_a_wait_passes_the_deadline() {
    let (server, start) = (Server::new(&[0]), Instant::now());
    let ended =
        call!(server, exponential(1s), foreground, deadline = 10s, attempt_timeout = 4s, on = status(503));
    assert_eq!(ended.await, (Err(None), Some(GiveUp::DeadlineExceeded)));
    assert_eq!((server.gaps(), start.elapsed()), (vec![5], secs(9)));
}

#[tokio::test(start_paused = true)]
async fn polling_spends_the_budget_and_returns_the_last_value() {
    let (server, budget) = (Server::new(&[200]), Budget::new(2));
    let ended = call!(server, fixed(10s), until = |n| *n > 100, budget = &budget, fallback = |_, _| Ok(0));
    assert_eq!(ended.await, (Ok(3), Some(GiveUp::BudgetExhausted)));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_gives_up_still_begins_a_ban() {
    let (limited, well) = (Server::with_hints(&[(429, 30)]), Server::new(&[200]));
    let (cooldown, start) = (Cooldown::new(), Instant::now());
    let first = call!(limited, fixed(1s), foreground, max_attempts = 1, cooldown = &cooldown);
    assert_eq!(first.await, (Err(Some(429)), Some(GiveUp::AttemptsExhausted)));
    let hurried = call!(well, fixed(1s), foreground, max_retry_after = 10s, cooldown = &cooldown);
    assert_eq!((hurried.await, start.elapsed()), ((Err(None), Some(GiveUp::HintTooLong)), secs(0)));
    let patient = call!(well, fixed(10s), cooldown = &cooldown);
    assert_eq!((patient.await, start.elapsed().as_secs()), ((Ok(1), None), 30));
}

#[tokio::test(start_paused = true)]
async fn progress_restarts_the_waits_and_stop_retrying_ends_them() {
    #[retry(exponential(10s), max_attempts = 3, context = cx, on_retry = |_, _| told.push(None),
            on_give_up = |_, info| told.push(Some(info.reason())))]
    async fn download(server: &Server, told: &mut Vec<Option<GiveUp>>) -> Reply {
        match server.log.calls() {
            1 => cx.progress(),
            2 => cx.stop_retrying(),
            _ => {}
        }
        server.call().await
    }

    let (server, mut told) = (Server::new(&[503]), Vec::new());
    download(&server, &mut told).await.unwrap_err();
    assert_eq!((server.gaps(), told), (vec![10, 10], vec![None, None, Some(GiveUp::Permanent)]));
}
