//! What is true of a held call, whatever holds it.

use std::sync::Mutex;
use std::time::Duration;

use retry_runtime::{Breaker, Control, Cooldown, GiveUp, Hold, Policy, Runner, Status, retry, within};
use retry_tests::secs;
use tokio::time::{Instant, sleep, sleep_until};

use crate::support::timed::{Answer, Api, DONE, Server, after, banned, opened, refusal};

/// Each of these holds a call for 10s.
struct World {
    breaker: Breaker,
    cooldown: Cooldown,
    online_at: Instant,
    control: Control,
    server: Server,
    slept: Mutex<Duration>,
}

impl World {
    async fn new() -> Self {
        Self {
            breaker: opened().await,
            cooldown: banned(10).await,
            online_at: Instant::now() + secs(10),
            control: Control::new(),
            server: Server::new([DONE]),
            slept: Mutex::default(),
        }
    }

    fn sleep(&self, wait: Duration) -> tokio::time::Sleep {
        *self.slept.lock().unwrap() += wait;
        sleep(wait)
    }

    fn runner(&self, hold: Hold) -> Runner<'_, Api> {
        let runner = "network, max_attempts = 1".parse::<Policy>().unwrap().runner();
        match hold {
            Hold::Breaker => runner.breaker(&self.breaker),
            Hold::Cooldown => runner.cooldown(&self.cooldown),
            _ => runner.wait_for(|| sleep_until(self.online_at)),
        }
    }
}

const HOLDS: [Hold; 3] = [Hold::Breaker, Hold::Cooldown, Hold::Condition];

/// A call with these options, that `$hold` holds.
macro_rules! held {
    ($world:ident, $hold:expr, $($options:tt)*) => {{
        #[retry(network, max_attempts = 1, breaker = &$world.breaker, $($options)*)]
        async fn by_breaker($world: &World) -> Answer {
            $world.server.call().await
        }
        #[retry(network, max_attempts = 1, cooldown = &$world.cooldown, $($options)*)]
        async fn by_cooldown($world: &World) -> Answer {
            $world.server.call().await
        }
        #[retry(network, max_attempts = 1, wait_for = sleep_until($world.online_at), $($options)*)]
        async fn by_condition($world: &World) -> Answer {
            $world.server.call().await
        }
        async {
            match $hold {
                Hold::Breaker => by_breaker(&$world).await,
                Hold::Cooldown => by_cooldown(&$world).await,
                _ => by_condition(&$world).await,
            }
        }
    }};
}

#[tokio::test(start_paused = true)]
async fn it_is_no_attempt_and_lies_outside_the_timeout() {
    for hold in HOLDS {
        let world = World::new().await;
        let call = held!(world, hold, attempt_timeout = 1s);
        assert_eq!((call.await, world.server.now() / 2000), (Ok(1), 5), "{hold:?}");

        let world = World::new().await;
        let call = world.runner(hold).attempt_timeout(secs(1)).run(|| world.server.call());
        assert_eq!((call.await, world.server.now() / 2000), (Ok(1), 5), "{hold:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_shows_on_a_control_whose_button_does_not_end_it() {
    async fn check(world: &World, hold: Hold, call: impl Future<Output = Answer>) {
        let watch = async {
            for _ in 0..2 {
                let status = after(1000, async { world.control.status() }).await;
                assert!(matches!(status, Status::Waiting { attempt: 0, held, .. } if held == Some(hold)));
                world.control.retry_now();
            }
        };
        assert_eq!(tokio::join!(call, watch).0, Ok(1));
        assert_eq!((world.server.now() / 2000, world.control.status()), (5, Status::Succeeded));
    }

    for hold in HOLDS {
        let world = World::new().await;
        check(&world, hold, held!(world, hold, control = &world.control)).await;
        let world = World::new().await;
        check(&world, hold, world.runner(hold).control(&world.control).run(|| world.server.call())).await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_ends_with_a_cancel() {
    for hold in HOLDS {
        let world = World::new().await;
        let call = held!(world, hold, cancel = sleep(secs(2)), control = &world.control);
        assert_eq!(refusal(call.await), (GiveUp::Cancelled, None));
        assert_eq!((world.server.now(), world.control.status()), (2000, Status::Cancelled));
        let call = world.runner(hold).cancel(sleep(secs(2))).run(|| world.server.call());
        assert_eq!((refusal(call.await).0, world.server.now()), (GiveUp::Cancelled, 4000));
    }
}

#[tokio::test(start_paused = true)]
async fn it_ends_with_a_deadline_and_at_once_if_its_length_is_known() {
    let ends = [(GiveUp::DeadlineExceeded, 0), (GiveUp::HintTooLong, 0), (GiveUp::DeadlineExceeded, 2000)];
    for (hold, end) in HOLDS.into_iter().zip(ends) {
        let world = World::new().await;
        assert_eq!((refusal(held!(world, hold, within = secs(2)).await).0, world.server.now()), end);
        let world = World::new().await;
        assert_eq!((refusal(within(secs(2), held!(world, hold,)).await).0, world.server.now()), end);
        let world = World::new().await;
        let call = world.runner(hold).within(secs(2)).run(|| world.server.call());
        assert_eq!((refusal(call.await).0, world.server.now()), end);
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_among_held_calls_never_lies_past_the_deadline() {
    for hold in HOLDS {
        let world = World::new().await;
        let calls = (0..300).map(|_| world.runner(hold).within(secs(11)).run(|| world.server.call()));
        assert!(futures_util::future::join_all(calls).await.iter().all(Result::is_ok), "{hold:?}");
        assert!(world.server.now() <= 11_000, "{hold:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_runs_on_the_user_s_timer() {
    for hold in [Hold::Breaker, Hold::Cooldown] {
        let world = World::new().await;
        held!(world, hold, sleep = |wait| world.sleep(wait)).await.unwrap();
        assert_eq!(world.slept.lock().unwrap().as_secs(), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn a_test_can_skip_it() {
    for hold in [Hold::Breaker, Hold::Cooldown] {
        let world = World::new().await;
        let (answer, report) = retry_runtime::testing::skip_waits(held!(world, hold,)).await;
        assert_eq!((answer, report.total().as_secs(), world.server.now()), (Ok(1), 10, 0));
    }
}
