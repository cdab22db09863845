//! `wait_for`.

use std::cell::Cell;
use std::future::pending;

use futures_util::future::join_all;
use retry_runtime::{GiveUp, Policy, retry, within};
use retry_tests::secs;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::support::timed::{Answer, BUSY, DONE, Server, after, banned, burst, refusal};

#[retry(fixed(10s), max_attempts = 2, attempt_timeout = 1s, wait_for = online.wait_for(|is_up| *is_up))]
async fn sync(mut online: watch::Receiver<bool>, server: &Server) -> Answer {
    server.call().await
}

#[tokio::test(start_paused = true)]
async fn time_offline_spends_no_attempt_before_the_first_or_a_later_one() {
    let ((network, online), server) = (watch::channel(false), Server::new([BUSY, DONE]));
    let switch = async {
        for (seconds, is_up) in [(3600, true), (5, false), (3595, true)] {
            sleep(secs(seconds)).await;
            network.send_replace(is_up);
        }
    };
    let call = tokio::spawn(async move { (sync(online, &server).await, server.arrivals()) });
    let (answer, arrivals) = tokio::join!(call, switch).0.unwrap();
    assert_eq!((answer, arrivals[0] / 2000, arrivals[1] / 2000), (Ok(2), 1800, 3600));
}

#[tokio::test(start_paused = true)]
async fn one_that_holds_is_asked_once_for_each_attempt_and_adds_no_time() {
    #[retry(fixed(10s), wait_for = async { asked.set(asked.get() + 1) })]
    async fn call(asked: &Cell<u32>, server: &Server) -> Answer {
        server.call().await
    }

    let (asked, server) = (Cell::new(0), Server::new([BUSY, BUSY, DONE]));
    call(&asked, &server).await.unwrap();
    assert_eq!((asked.get(), server.arrivals()), (3, vec![0, 10_000, 20_000]));
}

#[tokio::test(start_paused = true)]
async fn held_calls_leave_spread_out() {
    retry_runtime::testing::seed_jitter(1);
    let ((network, online), server) = (watch::channel(false), Server::new([DONE]));
    let calls = join_all((0..200).map(|_| sync(online.clone(), &server)));
    tokio::join!(calls, after(60_000, async { network.send_replace(true) }));
    let arrivals = server.arrivals();
    assert!(arrivals[0] >= 60_000 && arrivals[199] <= 61_000 && burst(&arrivals, 100) < 40, "{arrivals:?}");
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_a_call_that_waits_for_its_turn_to_leave() {
    #[retry(network, wait_for = sleep(secs(60)), cancel = token.cancelled())]
    async fn call(token: &CancellationToken, server: &Server) -> Answer {
        server.call().await
    }

    let (token, server) = (CancellationToken::new(), Server::new([DONE]));
    let calls = join_all((0..20).map(|_| call(&token, &server)));
    let (answers, ()) = tokio::join!(calls, after(60_100, async { token.cancel() }));
    assert_eq!(server.now(), 60_100);
    assert_eq!(refusal(answers.into_iter().find(Result::is_err).unwrap()).0, GiveUp::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn an_error_type_needs_no_refusal_where_the_call_cannot_end() {
    #[retry(network, on = _, wait_for = sleep(secs(60)))]
    async fn plain() -> Result<u8, String> {
        Ok(1)
    }

    #[retry(network, wait_for = pending::<()>())]
    async fn refusable() -> Answer {
        Ok(1)
    }

    assert_eq!(within(secs(1), plain()).await, Ok(1));
    assert_eq!(refusal(within(secs(1), refusable()).await).0, GiveUp::DeadlineExceeded);
}

#[tokio::test(start_paused = true)]
async fn it_is_asked_again_after_something_else_has_held_the_call() {
    let ((network, online), server) = (watch::channel(true), Server::new([DONE]));
    let (policy, cooldown) = ("network".parse::<Policy>().unwrap(), banned(10).await);
    let is_up = || {
        let mut online = online.clone();
        async move { drop(online.wait_for(|is_up| *is_up).await) }
    };
    let switch = async {
        after(5000, async { network.send_replace(false) }).await;
        after(25_000, async { network.send_replace(true) }).await;
    };
    let call = policy.runner().cooldown(&cooldown).wait_for(is_up).run(|| server.call());
    assert_eq!((tokio::join!(call, switch).0, server.arrivals()[0] / 2000), (Ok(1), 15));
}
