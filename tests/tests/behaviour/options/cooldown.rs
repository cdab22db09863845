//! One call's hint holds back all.

use std::time::Duration;

use futures_util::future::join_all;
use retry_runtime::{Cooldown, GiveUp, Policy, retry};
use retry_tests::{millis, secs};

use crate::support::timed::{Answer, Api, BUSY, DONE, Server, after, ask, banned, burst, limited, refusal};

#[retry(fixed(100ms), foreground, max_attempts = 2, attempt_timeout = 1s, cooldown = cooldown)]
async fn call(cooldown: &Cooldown, server: &Server) -> Answer {
    server.call().await
}

#[tokio::test(start_paused = true)]
async fn staggered_callers_send_nothing_during_a_ban_and_none_times_out() {
    let (cooldown, server) = (Cooldown::new(), Server::new([limited(30), DONE]));
    let answers = join_all((0..20).map(|index| after(index * 100, call(&cooldown, &server)))).await;
    assert!(answers.iter().all(Result::is_ok));
    let arrivals = server.arrivals();
    assert!(arrivals.len() == 21 && arrivals[1] >= 30_000 && arrivals[20] < 30_300, "{arrivals:?}");
    assert!(burst(&arrivals, 10) <= 3, "{arrivals:?}");
    assert_eq!(cooldown.remaining(), None);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_was_waiting_already_is_held_too() {
    let (cooldown, server) = (Cooldown::new(), Server::new([BUSY, DONE]));
    let (answer, _) = tokio::join!(call(&cooldown, &server), after(50, ask(&cooldown, limited(5))));
    assert_eq!((answer, server.arrivals()[1] / 50), (Ok(2), 101));
}

#[tokio::test(start_paused = true)]
async fn a_later_hint_makes_a_ban_longer_and_never_shorter() {
    let (cooldown, server) = (Cooldown::new(), Server::new([DONE]));
    let late = |at, seconds| ask(&cooldown, (at, Err(Api::Limited(secs(seconds)))));
    let hints = join_all([late(1000, 10), late(5000, 20), late(6000, 1)]);
    tokio::join!(hints, after(2000, call(&cooldown, &server))).1.unwrap();
    assert_eq!(server.arrivals()[0] / 100, 250);
}

#[tokio::test(start_paused = true)]
async fn a_call_for_which_it_is_too_long_stops_at_once() {
    #[retry(network, deadline = 1m, cooldown = cooldown)]
    async fn hurried(cooldown: &Cooldown) -> Answer {
        Ok(0)
    }

    let (cooldown, server) = (banned(90).await, Server::new([DONE]));
    let too_long = (GiveUp::HintTooLong, Some(secs(90)));
    assert_eq!(refusal(call(&cooldown, &server).await), too_long);
    assert_eq!(refusal(hurried(&cooldown).await), too_long);
    assert_eq!((server.now(), after(30_000, call(&cooldown, &server)).await), (0, Ok(1)));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_during_too_long_a_ban_keeps_its_error() {
    let (cooldown, server) = (Cooldown::new(), Server::new([(20, Err(Api::Busy))]));
    let (answer, _) = tokio::join!(call(&cooldown, &server), after(10, ask(&cooldown, limited(90))));
    assert_eq!((answer, server.now()), (Err(Api::Busy), 20));
}

#[tokio::test(start_paused = true)]
async fn only_a_hint_that_is_meant_for_all_is_shared() {
    #[retry(network, max_attempts = 1, until = |_| false, poll_after = |_| Some(secs(40)), cooldown = cooldown)]
    async fn poll(cooldown: &Cooldown) -> Answer {
        Ok(0)
    }

    let cooldown = Cooldown::new();
    poll(&cooldown).await.unwrap();
    for reply in [BUSY, limited(0), (0, Err(Api::Limited(Duration::MAX)))] {
        ask(&cooldown, reply).await.unwrap_err();
    }
    assert_eq!(cooldown.remaining(), None);
    assert_eq!(banned(u64::MAX).await.remaining(), Some(secs(60)), "no longer than that call would obey");
}

#[tokio::test(start_paused = true)]
async fn a_hint_is_shared_whichever_option_takes_its_error() {
    macro_rules! remaining {
        ($reply:expr, $($options:tt)*) => {{
            #[retry(network, max_attempts = 1, cooldown = cooldown, $($options)*)]
            async fn call(cooldown: &Cooldown, server: &Server) -> Answer {
                server.call().await
            }
            let cooldown = Cooldown::new();
            let _ = call(&cooldown, &Server::new([$reply, DONE])).await;
            cooldown.remaining()
        }};
    }

    assert_eq!(remaining!(BUSY, retry_after = |_| Some(secs(7))), Some(secs(7)));
    assert_eq!(remaining!(limited(7), case(on = Api::Limited, network, max_attempts = 1)), Some(secs(7)));
    assert_eq!(
        remaining!(limited(7), recover(on = _, with = async { Err::<(), _>(Api::Denied) })),
        Some(secs(7))
    );
}

#[tokio::test(start_paused = true)]
async fn a_runner_obeys_it_and_feeds_it() {
    let policy: Policy = "network, max_attempts = 1".parse().unwrap();
    let (cooldown, server) = (banned(5).await, Server::new([limited(8)]));
    policy.runner().cooldown(&cooldown).run(|| server.call()).await.unwrap_err();
    assert_eq!((server.arrivals()[0] / 100, cooldown.remaining()), (50, Some(secs(8))));
}

#[test]
fn it_holds_another_thread_s_blocking_call() {
    #[retry(network, max_attempts = 1, blocking, cooldown = cooldown)]
    fn call(cooldown: &Cooldown, server: &Server) -> Answer {
        server.receive().1
    }

    let (cooldown, server) = (Cooldown::new(), Server::new([(0, Err(Api::Limited(millis(30)))), DONE]));
    call(&cooldown, &server).unwrap_err();
    std::thread::scope(|scope| scope.spawn(|| call(&cooldown, &server)).join()).unwrap().unwrap();
    assert!(server.arrivals()[1] >= 30);
}
