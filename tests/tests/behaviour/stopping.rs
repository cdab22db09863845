//! Budgets, nesting, cancellation, controls and hooks.

use std::io::{self, ErrorKind, Result};
use std::time::Duration;

use retry_runtime::{Budget, Control, GiveUp, Status, retry};
use retry_tests::{Flaky, retries, secs};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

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

#[retry(fixed(1ms), foreground, max_attempts = 30, blocking, budget = budget)]
fn spend(flaky: &Flaky, budget: &Budget) -> Result<usize> {
    flaky.step()
}

#[test]
fn a_budget_is_spent_by_retries_and_refilled_by_successes() {
    let (budget, down, up) = (Budget::new(2), Flaky::down(), Flaky::failing(0));
    spend(down, &budget).unwrap_err();
    assert_eq!((down.calls(), budget.available()), (3, 0.0));
    (0..9).for_each(|_| assert!(spend(up, &budget).is_ok(), "first attempts are never refused"));
    assert!(spend(Flaky::failing(1), &budget).is_err());
    spend(up, &budget).unwrap();
    assert!(spend(Flaky::failing(1), &budget).is_ok());
    (0..100).for_each(|_| drop(spend(up, &budget)));
    assert_eq!(budget.available(), 2.0);

    let generous = Budget::new(2).earning_percent(50);
    spend(Flaky::failing(2), &generous).unwrap();
    assert_eq!(generous.available(), 0.5);
}

#[test]
fn a_budget_holds_across_threads() {
    let (budget, down, up) = (Budget::new(500), Flaky::down(), Flaky::failing(0));
    let on_threads = |flaky| {
        std::thread::scope(|scope| {
            (0..16).for_each(|_| drop(scope.spawn(|| (0..200).for_each(|_| drop(spend(flaky, &budget))))))
        });
    };
    on_threads(down);
    assert_eq!(down.calls(), 3200 + 500);
    on_threads(up);
    assert_eq!(budget.available(), 320.0);
}

#[retry(network, max_attempts = 4)]
async fn inner(flaky: &Flaky) -> Result<usize> {
    flaky.call().await
}

#[tokio::test(start_paused = true)]
async fn three_layers_of_four_attempts_make_four_calls() {
    #[retry(network, max_attempts = 4)]
    async fn middle(flaky: &Flaky) -> Result<usize> {
        inner(flaky).await
    }

    #[retry(network, max_attempts = 4, inner_retries = false)]
    async fn outer(flaky: &'static Flaky, spawn: bool) -> Result<usize> {
        if spawn { tokio::spawn(inner(flaky)).await? } else { middle(flaky).await }
    }

    let [nested, sibling, spawned] = [(); 3].map(|()| Flaky::down());
    let _ = tokio::join!(outer(nested, false), middle(sibling), outer(spawned, true));
    assert_eq!([nested, sibling, spawned].map(Flaky::calls), [4, 16, 16]);
}

#[test]
fn blocking_layers_do_not_multiply_either() {
    #[retry(fixed(1ms), foreground, max_attempts = 4, blocking, inner_retries = false)]
    fn outer(flaky: &Flaky) -> Result<usize> {
        spend(flaky, &Budget::new(99))
    }

    let flaky = Flaky::down();
    assert_eq!(outer(flaky).unwrap_err().to_string(), "failure 4");
}

#[tokio::test(start_paused = true)]
async fn shutdown_does_not_sit_out_a_wait() {
    struct Worker(CancellationToken, usize);

    impl Worker {
        #[retry(fixed(10m), cancel = self.0.cancelled())]
        async fn work(&mut self, flaky: &Flaky) -> Result<usize> {
            self.1 += 1;
            flaky.step()
        }
    }

    #[retry(fixed(10m), cancel = signal)]
    async fn with_channel(flaky: &Flaky, signal: tokio::sync::oneshot::Receiver<()>) -> Result<usize> {
        flaky.step()
    }

    let (token, start, (stop, signal)) =
        (CancellationToken::new(), Instant::now(), tokio::sync::oneshot::channel());
    let mut worker = Worker(token.clone(), 0);
    let calls = [
        tokio::spawn(async move { worker.work(Flaky::down()).await }),
        tokio::spawn(with_channel(Flaky::down(), signal)),
    ];
    sleep(secs(601)).await;
    token.cancel();
    stop.send(()).unwrap();
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap_err().to_string(), "failure 2");
    }
    assert_eq!(start.elapsed(), secs(601));
}

#[retry(local_io, control = control)]
async fn watched(flaky: &Flaky, control: Control) -> Result<usize> {
    sleep(secs(2)).await;
    flaky.step()
}

#[tokio::test(start_paused = true)]
async fn a_control_shows_each_state_and_ends_a_wait() {
    let (control, start) = (Control::new(), Instant::now());
    let mut watch = control.watch();
    let mut next = async || {
        watch.changed().await.unwrap();
        *watch.borrow_and_update()
    };
    assert_eq!(control.status(), Status::Idle);
    tokio::spawn(watched(Flaky::failing(2), control.clone()));
    assert!(matches!(next().await, Status::Running { attempt: 1, .. }));
    control.retry_now();
    assert!(matches!(next().await, Status::Waiting { attempt: 1, until, .. } if until == start + secs(12)));
    assert!(matches!(next().await, Status::Running { attempt: 2, .. }));
    assert_eq!(start.elapsed(), secs(12), "a press during an attempt is not saved up");
    assert!(matches!(next().await, Status::Waiting { attempt: 2, until, .. } if until == start + secs(34)));
    control.retry_now();
    assert!(matches!([next().await, next().await], [Status::Running { attempt: 3, .. }, Status::Succeeded]));
    assert_eq!(start.elapsed(), secs(16));
}

#[tokio::test(start_paused = true)]
async fn a_control_shows_how_a_call_ended() {
    let control = Control::new();
    watched(Flaky::down(), control.clone()).await.unwrap_err();
    assert!(matches!(control.status(), Status::Failed { reason: GiveUp::AttemptsExhausted, .. }));
    tokio::time::timeout(secs(5), watched(Flaky::down(), control.clone())).await.unwrap_err();
    assert_eq!(control.status(), Status::Cancelled);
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
