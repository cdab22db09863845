//! What opens a breaker, and where one can live.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use retry_runtime::BreakerState::{Closed, Open};
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerState, Budget, GiveUp, Policy, Refused, Transient, WorkResult, retry};
use retry_tests::{millis, secs};
use tokio::time::sleep;

use crate::support::timed::{
    Answer, Api, BUSY, DENIED, DONE, HANG, Server, after, once, open, opened, refusal,
};

/// The state after these results: `x` is a transient error, `p` a permanent one and `.` a success.
async fn state_after(breaker: Breaker, results: &str) -> BreakerState {
    for result in results.chars() {
        assert_eq!(breaker.state(), Closed, "it opened before the end of {results}");
        let reply = match result {
            'x' => BUSY,
            'p' => DENIED,
            _ => DONE,
        };
        let _ = once(&breaker, reply).await;
    }
    breaker.state()
}

#[tokio::test(start_paused = true)]
async fn it_opens_after_five_in_a_row_or_half_of_twenty() {
    for (results, state) in [
        ("xxxx", Closed),
        ("xxxxx", Open),
        ("xxxx.xxxx", Closed),
        ("xxxxpxxxx", Closed),
        ("pppppppppppppppppppp", Closed),
        (".x.x.x.x.x.x.x.x.x.x", Open),
        ("x..........xxx.xxx.xxx", Closed),
        ("x........xxx.xxx.xxx", Open),
        ("x.........xxx.xxx.xxx", Closed),
    ] {
        assert_eq!(state_after(Breaker::new(), results).await, state, "{results}");
    }
}

#[tokio::test(start_paused = true)]
async fn its_limits_can_be_set_to_either_end() {
    assert_eq!(state_after(Breaker::new().after_failures(1), ".x").await, Open);
    assert_eq!(state_after(Breaker::new().after_failures_in(1, 1), ".x").await, Open);
    assert_eq!(state_after(Breaker::new().after_failures_in(2, 3), "x..x..x.x").await, Open);
    let patient = Breaker::new().after_failures(u32::MAX).after_failures_in(32, 32);
    assert_eq!(state_after(patient, &"x".repeat(32)).await, Open);
}

#[tokio::test(start_paused = true)]
async fn one_call_a_day_opens_it_and_closes_it() {
    let breaker = Breaker::new();
    for _ in 0..5 {
        after(86_400_000, once(&breaker, BUSY)).await.unwrap_err();
    }
    assert_eq!(breaker.state(), Open);
    after(86_400_000, once(&breaker, DONE)).await.unwrap();
    assert_eq!(state_after(breaker, "xxxx").await, Closed);
}

#[tokio::test(start_paused = true)]
async fn timed_out_attempts_open_it_and_spare_a_hung_server() {
    #[retry(fixed(100ms), foreground, max_attempts = 4, attempt_timeout = 50ms, breaker = breaker)]
    async fn call(breaker: &Breaker, server: &Server) -> Answer {
        server.call().await
    }

    let (breaker, server) = (Breaker::new(), Server::new([HANG]));
    join_all((0..20).map(|index| after(index * 60, call(&breaker, &server)))).await;
    assert_eq!(breaker.state(), Open);
    assert!((5..=6).contains(&server.arrivals().len()), "{:?}", server.arrivals());
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_not_ready_is_an_answer_and_a_case_s_error_is_not() {
    #[retry(fixed(10s), until = |_| false, breaker = breaker)]
    async fn poll(breaker: &Breaker) -> Answer {
        Ok(0)
    }

    #[retry(fixed(1s), foreground, breaker = breaker, case(on = Api::Denied, fixed(2s)))]
    async fn insist(breaker: &Breaker, server: &Server) -> Answer {
        server.call().await
    }

    let (breaker, server) = (Breaker::new(), Server::new([DENIED]));
    assert_eq!((poll(&breaker).await, breaker.state()), (Ok(0), Closed));
    assert_eq!((insist(&breaker, &server).await, breaker.state()), (Err(Api::Denied), Open));
    assert_eq!(server.arrivals().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_slow_result_from_before_a_change_is_ignored() {
    let breaker = Breaker::new().after_failures(1);
    let watch = async {
        after(1, once(&breaker, BUSY)).await.unwrap_err();
        // The success at 2s has not closed it, and the failure at 3s has not made it longer.
        assert_eq!(refusal(after(4000, once(&breaker, DONE)).await), (GiveUp::BreakerOpen, Some(secs(6))));
        // Nor does the success at 11s stand in for the probe.
        sleep(secs(8)).await;
        assert_eq!(breaker.state(), BreakerState::HalfOpen);
        once(&breaker, DONE).await.unwrap();
    };
    let slow = [(2000, Ok(())), (3000, Err(Api::Busy)), (11_000, Ok(())), (20_000, Err(Api::Busy))];
    tokio::join!(join_all(slow.map(|reply| once(&breaker, reply))), watch);
    assert_eq!(breaker.state(), Closed);
}

#[tokio::test(start_paused = true)]
async fn a_foreground_call_keeps_its_real_error_and_its_token() {
    #[retry(
        fixed(1s), foreground, breaker = breaker, budget = budget,
        on_give_up = |_, info| assert_eq!((info.reason(), info.attempt()), (GiveUp::BreakerOpen, 2)),
    )]
    async fn call(breaker: &Breaker, budget: &Budget) -> Answer {
        Err(Api::Busy)
    }

    let (breaker, budget) = (Breaker::new().after_failures(2), Budget::new(5));
    assert_eq!(call(&breaker, &budget).await, Err(Api::Busy));
    assert_eq!(budget.available(), 4.0);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_after_an_attempt_returns_its_token_and_may_have_had_an_effect() {
    #[retry(fixed(1s), foreground, breaker = breaker, budget = budget)]
    async fn call(breaker: &Breaker, budget: &Budget) -> Answer {
        Err(Api::Busy)
    }

    let (breaker, budget) = (Breaker::new().after_failures(2), Budget::new(5));
    let (answer, _) = tokio::join!(call(&breaker, &budget), after(500, once(&breaker, BUSY)));
    assert!(!answer.clone().unwrap_err().had_no_effect());
    assert_eq!((refusal(answer), budget.available()), ((GiveUp::BreakerOpen, Some(millis(9500))), 5.0));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_stays_itself_in_each_error_type() {
    #[retry(fixed(1s), foreground, on = _, breaker = breaker)]
    async fn call<E: From<Refused>>(breaker: &Breaker) -> Result<(), E> {
        Ok(())
    }

    #[retry(fixed(1s), foreground, breaker = breaker)]
    async fn work(breaker: &Breaker) -> WorkResult {
        WorkResult::Success
    }

    #[retry(fixed(1s), foreground, on = _, max_attempts = 2)]
    async fn outer(breaker: &Breaker) -> anyhow::Result<()> {
        Ok(call::<io::Error>(breaker).await?)
    }

    let breaker = opened().await;
    let facts = |error: &dyn Transient| (error.is_transient(), error.had_no_effect(), error.retry_after());
    let expected = (true, true, Some(secs(10)));
    assert_eq!(facts(&call::<Refused>(&breaker).await.unwrap_err()), expected);
    assert_eq!(facts(&call::<io::Error>(&breaker).await.unwrap_err()), expected);
    assert_eq!(facts(&call::<HttpError>(&breaker).await.unwrap_err()), expected);
    assert!(call::<anyhow::Error>(&breaker).await.unwrap_err().is::<Refused>());
    assert_ne!(work(&breaker).await, WorkResult::Success);
    // The hint is for the user. An outer call keeps to its own wait.
    let start = tokio::time::Instant::now();
    assert_eq!((outer(&breaker).await.is_err(), start.elapsed()), (true, secs(1)));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_answers_for_an_open_breaker() {
    #[retry(fixed(1s), foreground, breaker = breaker, fallback = |_, info| Ok(info.attempt() as usize))]
    async fn call(breaker: &Breaker) -> Answer {
        Ok(99)
    }

    assert_eq!(call(&opened().await).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn it_can_be_a_field_beside_a_body_that_changes_self() {
    #[derive(Default)]
    struct Client {
        breaker: Breaker,
        cooldown: retry_runtime::Cooldown,
        sent: usize,
    }

    impl Client {
        #[retry(fixed(1s), foreground, breaker = &self.breaker, cooldown = &self.cooldown, wait_for = self.dial())]
        async fn send(&mut self) -> Answer {
            self.sent += 1;
            Err(Api::Busy)
        }

        async fn dial(&mut self) {}
    }

    let mut client = Client::default();
    let client = tokio::spawn(async { client.send().await.map_err(|_| client) }).await.unwrap().unwrap_err();
    assert_eq!((client.sent, client.breaker.state()), (5, Open));
}

#[tokio::test(start_paused = true)]
async fn each_host_can_have_its_own() {
    #[derive(Default)]
    struct Client {
        breakers: Mutex<HashMap<String, Arc<Breaker>>>,
        sent: usize,
    }

    impl Client {
        fn breaker(&self, host: &str) -> Arc<Breaker> {
            Arc::clone(self.breakers.lock().unwrap().entry(host.into()).or_default())
        }

        #[retry(fixed(1s), foreground, breaker = self.breaker(host))]
        async fn get(&mut self, host: &str) -> Answer {
            self.sent += 1;
            if host == "sick" { Err(Api::Busy) } else { Ok(self.sent) }
        }
    }

    #[retry(fixed(1s), foreground, breaker = &breakers[host])]
    async fn get(breakers: &HashMap<String, Arc<Breaker>>, host: &str) -> Answer {
        Ok(0)
    }

    let calls = tokio::spawn(async {
        let mut client = Client::default();
        assert_eq!((client.get("sick").await, client.get("well").await), (Err(Api::Busy), Ok(6)));
        client.breakers.into_inner().unwrap()
    });
    let breakers = calls.await.unwrap();
    assert_eq!(refusal(get(&breakers, "sick").await).0, GiveUp::BreakerOpen);
    assert_eq!(get(&breakers, "well").await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_runner_and_the_attribute_share_one() {
    let policy: Policy = "fixed(1s), foreground".parse().unwrap();
    let (breaker, server) = (open(Breaker::new().open_for(secs(30))).await, Server::new([DONE]));
    let run = || policy.runner().breaker(&breaker).run(|| server.call());
    assert_eq!(refusal(run().await), (GiveUp::BreakerOpen, Some(secs(30))));
    assert_eq!((after(30_000, run()).await, breaker.state()), (Ok(1), Closed));
}

#[test]
fn a_blocking_call_is_held_and_probes() {
    #[retry(network, max_attempts = 1, blocking, breaker = breaker)]
    fn call(breaker: &Breaker, server: &Server) -> Answer {
        server.receive().1
    }

    let (breaker, server) =
        (Breaker::new().after_failures(1).open_for(millis(30)), Server::new([BUSY, DONE]));
    assert_eq!((call(&breaker, &server), call(&breaker, &server)), (Err(Api::Busy), Ok(2)));
    assert!(server.arrivals()[1] >= 30 && breaker.state() == Closed);
}

#[tokio::test(start_paused = true)]
async fn a_long_run_opens_it_at_its_very_length_and_a_success_ends_the_run() {
    for length in [10, 11, 32, 33, 100] {
        let breaker = Breaker::new().after_failures(length);
        for reply in
            std::iter::repeat_n(BUSY, if length > 10 { length as usize - 1 } else { 0 }).chain([DONE])
        {
            let _ = once(&breaker, reply).await;
        }
        for _ in 0..length {
            assert_eq!(once(&breaker, BUSY).await, Err(Api::Busy), "{length}");
        }
        assert_eq!(breaker.state(), retry_runtime::BreakerState::Open, "{length}");
    }
}
