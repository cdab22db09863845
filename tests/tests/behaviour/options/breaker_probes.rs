//! How a breaker finds out that it may close.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::join_all;
use retry_runtime::BreakerState::{Closed, HalfOpen, Open};
use retry_runtime::{Breaker, GiveUp, Policy, retry};
use retry_tests::{millis, secs};
use tokio::time::{sleep, timeout};

use crate::support::timed::{
    Answer, Api, BUSY, DENIED, DONE, HANG, Server, after, burst, once, open, opened, refusal,
};

async fn half_open() -> Breaker {
    let breaker = opened().await;
    sleep(secs(10)).await;
    assert_eq!(breaker.state(), HalfOpen);
    breaker
}

#[retry(network, max_attempts = 1, breaker = breaker)]
async fn background(breaker: &Breaker, server: &Server) -> Answer {
    server.call().await
}

/// The seconds that it stays open, each time that a probe fails.
async fn spans(breaker: Breaker, count: usize) -> Vec<u64> {
    let mut spans = Vec::new();
    for _ in 0..count {
        let span = refusal(once(&breaker, DONE).await).1.unwrap();
        spans.push(span.as_secs());
        sleep(span).await;
        assert_eq!(once(&breaker, BUSY).await, Err(Api::Busy));
    }
    spans
}

#[tokio::test(start_paused = true)]
async fn each_failed_probe_doubles_the_time_up_to_a_limit() {
    assert_eq!(spans(opened().await, 7).await, [10, 20, 40, 80, 160, 300, 300]);
    assert_eq!(spans(open(Breaker::new().max_open_for(secs(25))).await, 4).await, [10, 20, 25, 25]);
    assert_eq!(spans(open(Breaker::new().open_for(secs(600))).await, 2).await, [600, 600]);
}

#[tokio::test(start_paused = true)]
async fn the_next_outage_starts_afresh() {
    let breaker = half_open().await;
    once(&breaker, BUSY).await.unwrap_err();
    after(20_000, once(&breaker, DONE)).await.unwrap();
    assert_eq!(spans(open(breaker).await, 1).await, [10]);
}

#[tokio::test(start_paused = true)]
async fn one_probe_goes_through_at_a_time() {
    let breaker = half_open().await;
    let mut answers = join_all((0..50).map(|_| once(&breaker, (100, Ok(()))))).await;
    assert_eq!((answers.remove(0), breaker.state()), (Ok(1), Closed));
    assert!(answers.into_iter().all(|answer| refusal(answer) == (GiveUp::BreakerOpen, Some(secs(1)))));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_dropped_makes_way_at_once() {
    let breaker = half_open().await;
    timeout(millis(1), once(&breaker, HANG)).await.unwrap_err();
    assert_eq!((once(&breaker, DONE).await, breaker.state()), (Ok(1), Closed));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_panics_makes_way_for_one_other() {
    #[retry(network, breaker = breaker)]
    async fn broken(breaker: &Breaker) -> Answer {
        std::panic::resume_unwind(Box::new(()))
    }

    let breaker = half_open().await;
    assert!(AssertUnwindSafe(broken(&breaker)).catch_unwind().await.is_err());
    let (probe, other) = tokio::join!(biased; once(&breaker, (5, Ok(()))), once(&breaker, DONE));
    assert_eq!((probe, refusal(other).0, breaker.state()), (Ok(1), GiveUp::BreakerOpen, Closed));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_hangs_is_replaced() {
    let breaker = half_open().await;
    let others = async {
        assert_eq!(refusal(after(9999, once(&breaker, DONE)).await).0, GiveUp::BreakerOpen);
        after(1, once(&breaker, DONE)).await.unwrap();
    };
    // Its failure, when it comes at last, is old news.
    let (late, ()) = tokio::join!(once(&breaker, (60_000, Err(Api::Busy))), others);
    assert_eq!((late, breaker.state()), (Err(Api::Busy), Closed));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_slower_than_the_breaker_still_closes_it() {
    let (breaker, server) = (half_open().await, Server::new([(25_000, Ok(()))]));
    assert!(join_all((0..10).map(|_| background(&breaker, &server))).await.iter().all(Result::is_ok));
    assert_eq!(server.arrivals().iter().filter(|at| **at < 25_000).count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_closes_it() {
    let breaker = half_open().await;
    assert_eq!((once(&breaker, DENIED).await, breaker.state()), (Err(Api::Denied), Closed));
}

#[tokio::test(start_paused = true)]
async fn held_calls_spend_no_attempt_and_leave_one_by_one() {
    for (calls, most_in_100_ms, last) in [(20, 11, 11_000), (3000, 70, 21_000)] {
        retry_runtime::testing::seed_jitter(1);
        let (breaker, server) = (opened().await, Server::new([(50, Ok(()))]));
        assert!(join_all((0..calls).map(|_| background(&breaker, &server))).await.iter().all(Result::is_ok));
        let arrivals = server.arrivals();
        assert!(arrivals[0] >= 10_000 && arrivals[1] >= arrivals[0] + 50, "the probe goes alone");
        assert!(burst(&arrivals, 100) <= most_in_100_ms, "{}", burst(&arrivals, 100));
        assert!(arrivals[calls - 1] < last, "{}", arrivals[calls - 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn held_calls_that_open_it_again_leave_more_slowly() {
    /// The server takes 15 requests in 100ms.
    #[retry(fixed(10s), max_attempts = 30, breaker = breaker)]
    async fn call(breaker: &Breaker, server: &Server) -> Answer {
        let number = server.call().await?;
        let arrivals = server.arrivals.lock().unwrap();
        if number > 15 && arrivals[number - 1] - arrivals[number - 16] < 100 {
            Err(Api::Busy)
        } else {
            Ok(number)
        }
    }

    retry_runtime::testing::seed_jitter(1);
    let (breaker, server) = (opened().await, Server::new([DONE]));
    assert!(join_all((0..2000).map(|_| call(&breaker, &server))).await.iter().all(Result::is_ok));
    let closings = server.arrivals().windows(2).filter(|pair| pair[1] - pair[0] >= 9000).count();
    assert!(closings < 4, "{closings} {}", server.now());
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_costs_only_the_probes() {
    let (breaker, server) = (opened().await, Server::new([BUSY, BUSY, BUSY, DONE]));
    let answers = join_all((0..100).map(|_| background(&breaker, &server))).await;
    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 97);
    assert_eq!(server.arrivals()[..4].iter().map(|at| at / 1000).collect::<Vec<_>>(), [10, 30, 70, 150]);
}

#[tokio::test(start_paused = true)]
async fn the_calls_inside_a_probe_go_through_with_it() {
    #[retry(fixed(1s), foreground, max_attempts = 1, breaker = breaker)]
    async fn outer(breaker: &Breaker, other: &Breaker) -> Answer {
        after(10, inner(other, breaker)).await
    }

    #[retry(fixed(1s), foreground, max_attempts = 1, breaker = own)]
    async fn inner(own: &Breaker, shared: &Breaker) -> Answer {
        once(shared, (10, Ok(()))).await
    }

    let (breaker, other) = (half_open().await, half_open().await);
    let (probe, beside) = tokio::join!(outer(&breaker, &other), after(15, once(&breaker, DONE)));
    assert_eq!((probe, breaker.state(), other.state()), (Ok(1), Closed, Closed));
    assert_eq!(refusal(beside).0, GiveUp::BreakerOpen);

    let (breaker, policy) = (half_open().await, "fixed(1s), foreground".parse::<Policy>().unwrap());
    assert_eq!(policy.runner().breaker(&breaker).run(|| once(&breaker, DONE)).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_probe_s_pass_ends_with_its_first_failure() {
    #[retry(fixed(1s), foreground, max_attempts = 1, breaker = breaker)]
    async fn outer(breaker: &Breaker) -> Answer {
        assert_eq!(once(breaker, BUSY).await, Err(Api::Busy));
        once(breaker, DONE).await
    }

    let breaker = half_open().await;
    assert_eq!(refusal(outer(&breaker).await), (GiveUp::BreakerOpen, Some(secs(20))));
}

#[test]
fn the_calls_inside_a_blocking_probe_go_through_too() {
    #[retry(fixed(1s), foreground, max_attempts = 1, blocking, breaker = breaker)]
    fn call(breaker: &Breaker, depth: u8, answer: Answer) -> Answer {
        if depth == 0 { answer } else { call(breaker, depth - 1, answer) }
    }

    let breaker = Breaker::new().after_failures(1).open_for(millis(50));
    call(&breaker, 0, Err(Api::Busy)).unwrap_err();
    std::thread::sleep(millis(50));
    assert_eq!((call(&breaker, 2, Ok(7)), breaker.state()), (Ok(7), Closed));
}

#[tokio::test(start_paused = true)]
async fn an_error_that_is_recovered_from_is_a_result_like_any_other() {
    #[retry(fixed(1s), foreground, breaker = breaker, recover(on = _, with = once(breaker, DONE)))]
    async fn call(breaker: &Breaker, server: &Server) -> Answer {
        server.call().await
    }

    let policy: Policy = "fixed(1s), foreground".parse().unwrap();
    for (reply, succeeds, state) in [(DENIED, true, Closed), (BUSY, false, Open)] {
        let (breaker, server) = (half_open().await, Server::new([reply.clone(), DONE]));
        assert_eq!((call(&breaker, &server).await.is_ok(), breaker.state()), (succeeds, state));

        let (breaker, server) = (half_open().await, Server::new([reply, DONE]));
        let runner = policy.runner().breaker(&breaker).recover(|_| true, || once(&breaker, DONE));
        assert_eq!((runner.run(|| server.call()).await.is_ok(), breaker.state()), (succeeds, state));
    }
}
