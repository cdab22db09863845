//! Two attempts side by side.

use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use retry_runtime::{Breaker, BreakerState, Budget, Cooldown, Policy, TimedOut, retry};
use retry_tests::{millis, secs};
use tokio::time::{Instant, sleep, sleep_until};

use crate::support::timed::{
    Answer, Api, BUSY, DENIED, DONE, HANG, Server, after, ask, limited, once, opened,
};

const POLICY: &str = "fixed(1s), foreground, max_attempts = 4";

/// What a call with these options gives, when its requests arrive and when it ends. A runner must agree.
macro_rules! hedged {
    ($replies:expr $(, ($($options:tt)*) => |$runner:ident| $same:expr)?) => {{
        #[retry(fixed(1s), foreground, max_attempts = 4, hedge = 50ms, $($($options)*)?)]
        async fn call(server: &Server) -> Answer {
            server.call().await
        }
        let server = Server::new($replies);
        let seen = (call(&server).await, server.arrivals(), server.now());
        let (server, runner) = (Server::new($replies), POLICY.parse::<Policy>().unwrap().runner().hedge(millis(50)));
        $(let $runner = runner; let runner = $same;)?
        assert_eq!((runner.run(|| server.call()).await, server.arrivals(), server.now()), seen, "the runner differs");
        seen
    }};
}

const fn done(after: u64) -> crate::support::timed::Reply {
    (after, Ok(()))
}

const fn busy(after: u64) -> crate::support::timed::Reply {
    (after, Err(Api::Busy))
}

#[tokio::test(start_paused = true)]
async fn the_first_result_that_decides_ends_both() {
    for (replies, expected) in [
        (vec![done(50)], (Ok(1), vec![0], 50)),
        (vec![HANG, done(10)], (Ok(2), vec![0, 50], 60)),
        (vec![done(70), HANG], (Ok(1), vec![0, 50], 70)),
        (vec![busy(70), done(100)], (Ok(2), vec![0, 50], 150)),
        (vec![done(500), BUSY], (Ok(1), vec![0, 50], 500)),
        (vec![HANG, DENIED], (Err(Api::Denied), vec![0, 50], 50)),
        (vec![(70, Err(Api::Denied)), HANG], (Err(Api::Denied), vec![0, 50], 70)),
        (vec![busy(10), DONE], (Ok(2), vec![0, 1010], 1010)),
    ] {
        assert_eq!(hedged!(replies.clone()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_counts_as_an_attempt() {
    assert_eq!(hedged!([busy(100)]), (Err(Api::Busy), vec![0, 50, 1150, 1200], 1300));
    assert_eq!(hedged!([BUSY, busy(100)]), (Err(Api::Busy), vec![0, 1000, 1050, 2150], 2250));
}

#[tokio::test(start_paused = true)]
async fn the_hint_of_either_failure_is_obeyed_once() {
    let seen = hedged!([busy(100), limited(7), BUSY, DONE]);
    assert_eq!(seen, (Ok(4), vec![0, 50, 7100, 8100], 8100));
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_its_own_timeout_inside_the_deadline() {
    let seen =
        hedged!([HANG, done(70)], (attempt_timeout = 80ms) => |runner| runner.attempt_timeout(millis(80)));
    assert_eq!(seen, (Ok(2), vec![0, 50], 120));
    let (answer, arrivals, end) = hedged!(
        [HANG],
        (attempt_timeout = 80ms, within = millis(100)) => |runner| runner.attempt_timeout(millis(80)).within(millis(100))
    );
    assert!(matches!(answer, Err(Api::TimedOut(TimedOut { .. }))));
    assert_eq!((arrivals, end), (vec![0, 50], 100));
}

#[tokio::test(start_paused = true)]
async fn until_case_and_recover_judge_both() {
    let seen = hedged!([done(100), DONE], (until = |number| *number == 1) => |runner| runner.until(|number| *number == 1));
    assert_eq!(seen, (Ok(1), vec![0, 50], 100));
    let seen = hedged!(
        [done(100), DENIED],
        (case(on = Api::Denied, fixed(20s))) => |runner| runner.case(|error| *error == Api::Denied, "fixed(20s)".parse().unwrap())
    );
    assert_eq!(seen, (Ok(1), vec![0, 50], 100));
    let seen = hedged!(
        [HANG, DENIED, HANG, DONE],
        (recover(on = Api::Denied, with = async { Ok::<_, Api>(()) }))
            => |runner| runner.recover(|error| *error == Api::Denied, || async { Ok::<_, Api>(()) })
    );
    assert_eq!(seen, (Ok(4), vec![0, 50, 50, 100], 100));
}

#[tokio::test(start_paused = true)]
async fn none_starts_after_a_cancel_or_past_the_deadline() {
    let alone = (Ok(1), vec![0], 100);
    assert_eq!(hedged!([done(100)], (cancel = async {}) => |runner| runner.cancel(async {})), alone);
    assert_eq!(hedged!([done(100)], (within = millis(20)) => |runner| runner.within(millis(20))), alone);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_waits_for_the_condition_while_the_first_runs_on() {
    /// Lets one attempt through every 200ms.
    struct Limiter(Mutex<Instant>);

    impl Limiter {
        async fn turn(&self) {
            let next = *self.0.lock().unwrap();
            sleep_until(next).await;
            *self.0.lock().unwrap() = next + millis(200);
        }
    }

    #[retry(network, hedge = 50ms, wait_for = limiter.turn())]
    async fn call(limiter: &Limiter, server: &Server) -> Answer {
        server.call().await
    }

    for (first, arrivals, end) in [(HANG, vec![0, 200], 200), (done(100), vec![0], 100)] {
        let start = || (Limiter(Instant::now().into()), Server::new([first.clone(), DONE]));
        let (limiter, server) = start();
        call(&limiter, &server).await.unwrap();
        assert_eq!((server.arrivals(), server.now()), (arrivals.clone(), end));

        let ((limiter, server), policy) = (start(), POLICY.parse::<Policy>().unwrap());
        policy.runner().hedge(millis(50)).wait_for(|| limiter.turn()).run(|| server.call()).await.unwrap();
        assert_eq!((server.arrivals(), server.now()), (arrivals, end));
    }
}

#[tokio::test(start_paused = true)]
async fn it_spends_a_token_and_with_none_the_first_runs_on_alone() {
    #[retry(fixed(1s), foreground, hedge = 50ms, budget = budget)]
    async fn call(budget: &Budget, server: &Server) -> Answer {
        server.call().await
    }

    let (budget, server) = (Budget::new(1), Server::new([HANG, DONE, done(100), busy(100)]));
    assert_eq!((call(&budget, &server).await, budget.available()), (Ok(2), 0.1));
    assert_eq!(call(&budget, &server).await, Ok(3));
    assert_eq!(call(&budget, &server).await, Err(Api::Busy));
    assert_eq!((server.arrivals(), server.now()), (vec![0, 50, 50, 150], 250));
}

#[retry(fixed(1s), foreground, max_attempts = 2, hedge = 50ms, breaker = breaker)]
async fn guarded(breaker: &Breaker, server: &Server) -> Answer {
    server.call().await
}

#[tokio::test(start_paused = true)]
async fn a_breaker_counts_each_failure_once_and_no_loser() {
    let breaker = Breaker::new().after_failures_in(3, 32);
    for replies in [[HANG, DONE], [done(60), HANG], [HANG, DONE], [busy(100), busy(100)]] {
        let _ = guarded(&breaker, &Server::new(replies)).await;
        assert_eq!(breaker.state(), BreakerState::Closed);
    }
    once(&breaker, BUSY).await.unwrap_err();
    assert_eq!(breaker.state(), BreakerState::Open);
}

#[tokio::test(start_paused = true)]
async fn none_starts_beside_a_probe_or_in_an_outage_or_a_ban() {
    #[retry(network, hedge = 50ms, cooldown = cooldown)]
    async fn cooled(cooldown: &Cooldown, server: &Server) -> Answer {
        server.call().await
    }

    let (breaker, server) = (opened().await, Server::new([done(100)]));
    assert_eq!(
        (after(10_000, guarded(&breaker, &server)).await, breaker.state()),
        (Ok(1), BreakerState::Closed)
    );
    let (breaker, cooldown) = (Breaker::new().after_failures(1), Cooldown::new());
    tokio::join!(guarded(&breaker, &server), after(10, once(&breaker, BUSY))).0.unwrap();
    tokio::join!(cooled(&cooldown, &server), after(10, ask(&cooldown, limited(5)))).0.unwrap();
    assert_eq!(server.arrivals().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_hold_before_the_first_pair_does_not_count_toward_reset_after() {
    #[retry(fixed(1s), foreground, max_attempts = 2, reset_after = 5s, hedge = 50ms, wait_for = sleep_until(online))]
    async fn held(online: Instant, server: &Server) -> Answer {
        server.call().await
    }

    let server = Server::new([busy(100)]);
    held(Instant::now() + secs(10), &server).await.unwrap_err();
    assert!(matches!(server.arrivals()[..], [first, _] if first >= 10_000), "{:?}", server.arrivals());

    let policy: Policy = "fixed(1s), foreground, max_attempts = 2, reset_after = 5s".parse().unwrap();
    let (server, online) = (Server::new([busy(100)]), Instant::now() + secs(10));
    let runner = policy.runner().hedge(millis(50)).wait_for(move || sleep_until(online));
    runner.run(|| server.call()).await.unwrap_err();
    assert!(matches!(server.arrivals()[..], [first, _] if first >= 10_000), "{:?}", server.arrivals());
}

#[tokio::test(start_paused = true)]
async fn none_starts_where_no_retry_could() {
    #[retry(network, inner_retries = false)]
    async fn outer(server: &Server) -> Answer {
        guarded(&Breaker::new(), server).await
    }

    let (server, policy) = (Server::new([done(100)]), POLICY.parse::<Policy>().unwrap());
    outer(&server).await.unwrap();
    policy.runner().hedge(millis(50)).idempotent(false).run(|| server.call()).await.unwrap();
    assert_eq!(server.arrivals(), [0, 100]);
}

#[tokio::test(start_paused = true)]
async fn both_have_one_key_and_each_its_own_number() {
    type Seen = Mutex<Vec<(u32, bool, String)>>;

    async fn note(seen: &Seen, server: &Server, cx: &retry_runtime::Context) -> Answer {
        let answer = server.call().await;
        seen.lock().unwrap().push((cx.attempt(), cx.is_last(), cx.idempotency_key().to_string()));
        answer
    }

    #[retry(fixed(1s), foreground, max_attempts = 4, hedge = 50ms, context = cx)]
    async fn call(seen: &Seen, server: &Server) -> Answer {
        note(seen, server, cx).await
    }

    let (seen, server) = (&Seen::default(), &Server::new([busy(100)]));
    call(seen, server).await.unwrap_err();
    let runner = POLICY.parse::<Policy>().unwrap().runner().hedge(millis(50));
    runner.run_with_context(|cx| async move { note(seen, server, &cx).await }).await.unwrap_err();
    let seen = seen.lock().unwrap();
    for call in seen.chunks(4) {
        let expected = [1, 2, 3, 4].map(|number| (number, number == 4, call[0].2.clone()));
        assert_eq!(call, expected);
    }
    assert_ne!(seen[0].2, seen[4].2);
}

#[tokio::test(start_paused = true)]
async fn the_progress_of_either_restarts_the_count() {
    #[retry(fixed(1s), foreground, max_attempts = 2, hedge = 50ms, context = cx)]
    async fn call(server: &Server, progressing: usize) -> Answer {
        if server.arrivals().len() == progressing {
            cx.progress();
        }
        server.call().await
    }

    for (progressing, answer) in [(0, Ok(3)), (1, Ok(3)), (9, Err(Api::Busy))] {
        assert_eq!(call(&Server::new([busy(100), busy(100), DONE]), progressing).await, answer);
    }
}

#[tokio::test(start_paused = true)]
async fn each_has_its_own_arguments_and_the_loser_s_are_dropped() {
    #[retry(network, hedge = delay, clone(list))]
    async fn call(
        server: Arc<Server>,
        text: String,
        mut list: Vec<u8>,
        delay: Duration,
    ) -> Result<Vec<u8>, Api> {
        list.extend(text.into_bytes());
        let own = server;
        own.call().await.map(|_| list)
    }

    let server = Arc::new(Server::new([HANG, DONE]));
    let list = tokio::spawn(call(Arc::clone(&server), "b".into(), vec![b'a'], secs(3))).await.unwrap();
    assert_eq!((list.unwrap(), server.arrivals()), (b"ab".to_vec(), vec![0, 3000]));
    assert_eq!(Arc::strong_count(&server), 1);
}

#[tokio::test(start_paused = true)]
async fn a_method_of_an_async_trait_can_hedge_and_return_a_borrow() {
    #[async_trait]
    trait Lookup: Send + Sync {
        async fn get(&self, key: String) -> Result<(&str, String), Api>;
    }

    struct Client(Server, Breaker, Budget, String);

    #[async_trait]
    impl Lookup for Client {
        #[retry(network, hedge = 50ms, attempt_timeout = 1s, breaker = &self.1, budget = &self.2, context = cx)]
        async fn get(&self, key: String) -> Result<(&str, String), Api> {
            self.0.call().await?;
            Ok((&self.3, key + &cx.attempt().to_string()))
        }
    }

    let client = Client(Server::new([HANG, DONE]), Breaker::new(), Budget::new(1), "name".into());
    let client: Box<dyn Lookup> = Box::new(client);
    let call = async move { assert_eq!(client.get("key".into()).await, Ok(("name", "key2".into()))) };
    tokio::spawn(call).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_future_is_send_though_its_error_is_not() {
    #[retry(network, on = _, hedge = 50ms)]
    async fn call(server: &Server) -> Result<usize, Rc<Api>> {
        server.call().await.map_err(Rc::new)
    }

    let call = async { call(&Server::new([done(100), BUSY])).await.ok() };
    assert_eq!(tokio::spawn(call).await.unwrap(), Some(1));
}

#[test]
fn it_needs_no_tokio() {
    #[retry(network, hedge = 1ms, sleep = smol::Timer::after, context = cx)]
    async fn call() -> Answer {
        if cx.attempt() == 1 { std::future::pending().await } else { Ok(2) }
    }

    assert_eq!(smol::block_on(call()), Ok(2));
}

#[tokio::test(start_paused = true)]
async fn skipping_waits_does_not_hedge_a_quick_attempt() {
    #[retry(network, hedge = 50ms)]
    async fn call(server: &Server) -> Answer {
        sleep(millis(10)).await;
        server.call().await
    }

    let server = Server::new([DONE]);
    let (answer, report) = retry_runtime::testing::skip_waits(call(&server)).await;
    assert_eq!((answer, report.waits(), server.arrivals()), (Ok(1), &[][..], vec![10]));
}

#[tokio::test(start_paused = true)]
async fn a_run_time_delay_of_zero_doubles_nothing() {
    #[retry(network, hedge = delay)]
    async fn call(server: &Server, delay: std::time::Duration) -> Answer {
        server.call().await
    }

    let server = Server::new([(100, Ok(()))]);
    assert_eq!((call(&server, millis(0)).await, server.arrivals()), (Ok(1), vec![0]));
}
