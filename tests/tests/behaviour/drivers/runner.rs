//! What only a `Runner` has. The model covers what it shares with the attribute.

use std::collections::HashSet;
use std::io;
use std::rc::Rc;
use std::sync::Mutex;

use retry_runtime::{GiveUp, Policy, retry};
use retry_tests::{Flaky, secs};
use tokio::time::{Instant, sleep};

const POLICY: Policy = Policy::local_io().deadline(secs(100)).build();

#[tokio::test(start_paused = true)]
async fn inner_retries_cover_the_closures_own_statements() {
    #[retry(fixed(1ms), foreground, max_attempts = 3, blocking)]
    fn inner(flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let flaky = Flaky::down();
    POLICY.runner().inner_retries(false).run(|| std::future::ready(inner(flaky))).await.unwrap_err();
    assert_eq!(flaky.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_closure_can_take_the_context() {
    let (flaky, seen, keys) = (Flaky::down(), &Mutex::new(Vec::new()), &Mutex::new(HashSet::new()));
    let call = POLICY.runner().run_with_context(|cx| async move {
        seen.lock().unwrap().push((cx.attempt(), cx.is_last(), cx.remaining().unwrap().as_secs()));
        keys.lock().unwrap().insert(cx.idempotency_key());
        flaky.call().await
    });
    call.await.unwrap_err();
    assert_eq!(*seen.lock().unwrap(), [(1, false, 100), (2, false, 90), (3, true, 70)]);
    assert_eq!(keys.lock().unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn async_hooks_are_awaited_and_see_values_that_are_not_ready() {
    let (flaky, start, (log, mut lines)) =
        (Flaky::failing(1), Instant::now(), tokio::sync::mpsc::unbounded_channel());
    let note = move |error: Option<&io::Error>, reason: Option<GiveUp>| {
        let (log, line) = (log.clone(), (error.is_some(), reason));
        async move {
            sleep(secs(1)).await;
            log.send(line).unwrap();
        }
    };
    let runner = POLICY.runner().until(|calls| *calls > 9).on_retry_async({
        let note = note.clone();
        move |error, _| note(error, None)
    });
    let call =
        runner.on_give_up_async(move |error, info| note(error, Some(info.reason()))).run(|| flaky.call());
    assert_eq!((tokio::spawn(call).await.unwrap().unwrap(), start.elapsed()), (3, secs(33)));
    let lines: Vec<_> = std::iter::from_fn(|| lines.try_recv().ok()).collect();
    assert_eq!(lines, [(true, None), (false, None), (false, Some(GiveUp::AttemptsExhausted))]);
}

#[test]
fn a_call_is_send_whatever_its_value_and_with_an_error_that_is_not_sync() {
    fn size(future: impl Future + Send) -> usize {
        size_of_val(&future)
    }

    let runner = POLICY.runner_when(|_: &std::cell::Cell<u8>| true).on_retry(|_, _| {});
    assert!(size(runner.run(|| async { Ok(Rc::new(())) })) < 4096);
}

#[tokio::test]
async fn a_timeout_ends_an_attempt_that_is_never_idle() {
    let busy = async || {
        for _ in 0..u64::MAX {
            tokio::task::consume_budget().await;
        }
        io::Result::Ok(())
    };
    let runner = Policy::local_io().max_attempts(1).build().runner().attempt_timeout(retry_tests::millis(5));
    assert_eq!(runner.run(busy).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
}

#[test]
fn it_refuses_the_values_that_the_attribute_refuses() {
    let runner = || POLICY.runner::<io::Error>();
    let with_cases = |count| (0..count).fold(runner(), |runner, _| runner.case(|_| true, POLICY));
    let with_recoveries = |count| {
        (0..count).fold(runner(), |runner, _| runner.recover(|_| true, || async { io::Result::Ok(()) }))
    };
    let mistakes = [
        (runner().hedge(secs(0)), "would double every call"),
        (runner().attempt_timeout(secs(0)), "would end every attempt"),
        (runner().hedge(secs(2)).attempt_timeout(secs(2)), "would never start"),
        (runner().hedge(secs(20)).within(secs(20)), "would never start"),
        (Policy::network().deadline(secs(60)).build().runner().hedge(secs(60)), "would never start"),
        (Policy::network().max_attempts(1).build().runner().hedge(secs(1)), "counts as an attempt"),
        (runner().hedge(secs(1)).idempotent(false), "both attempts may have their effect"),
        (with_recoveries(1).idempotent(false), "follow it with `no_effect()`"),
        (Policy::network().build().runner().within(secs(30)), "longer than the first wait"),
        (runner().name(""), "not empty"),
        (runner().no_effect(), "belongs to a `recover`"),
        (with_cases(9), "at most 8 cases"),
        (with_recoveries(33), "at most 32 recoveries"),
    ];
    for (runner, expected) in mistakes {
        let message = runner.check().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    for runner in [runner().hedge(secs(1)).attempt_timeout(secs(2)), with_cases(8), with_recoveries(32)] {
        assert!(runner.check().is_ok());
    }
}

#[test]
#[should_panic = "a `hedge` of zero would double every call"]
fn unchecked_it_makes_no_call() {
    drop(POLICY.runner().hedge(secs(0)).run(async || io::Result::Ok(())));
}
