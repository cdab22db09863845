//! A call does not repeat the writes inside its attempt. The model has the simple nests. These are the ones
//! with a timeout, a hedge, a stream or a layer outside, and with futures that are shared or run side by side.

use std::io::{self, ErrorKind};

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use retry_runtime::tower::RetryLayer;
use retry_runtime::{GiveUp, Policy, retry, retrying};
use retry_tests::log::logged;
use retry_tests::{Flaky, millis, secs};
use tokio::time::{sleep, timeout};
use tower::{ServiceBuilder, ServiceExt};

const POLICY: Policy = Policy::fixed(millis(10)).foreground().max_attempts(3).build();

fn lost<T>() -> io::Result<T> {
    Err(ErrorKind::ConnectionReset.into())
}

fn refused<T>() -> io::Result<T> {
    Err(ErrorKind::ConnectionRefused.into())
}

type Reply = fn() -> io::Result<()>;

/// Reaches `peer` at once, and gets `reply` after 100ms.
async fn send(peer: &Flaky, reply: Reply) -> io::Result<()> {
    peer.count().unwrap();
    sleep(millis(100)).await;
    reply()
}

#[retry(fixed(10s), max_attempts = 1, idempotent = false)]
async fn write(peer: &Flaky, reply: Reply) -> io::Result<()> {
    send(peer, reply).await
}

#[retry(fixed(10s), max_attempts = 1, context = cx)]
async fn with_key(peer: &Flaky, reply: Reply) -> io::Result<()> {
    cx.idempotency_key();
    send(peer, reply).await
}

#[retry(fixed(10s), max_attempts = 1, context = cx, idempotent = true)]
async fn looks_first(peer: &Flaky, reply: Reply) -> io::Result<()> {
    if cx.may_have_had_effect() { Ok(()) } else { send(peer, reply).await }
}

#[retry(fixed(10s), max_attempts = 1, context = cx)]
async fn read(peer: &Flaky, reply: Reply) -> io::Result<()> {
    cx.attempt();
    send(peer, reply).await
}

type Inner = fn(&'static Flaky, Reply) -> LocalBoxFuture<'static, io::Result<()>>;

/// Every kind of call that must not be made twice.
const WRITES: [Inner; 6] = [
    |peer, reply| write(peer, reply).boxed_local(),
    |peer, reply| with_key(peer, reply).boxed_local(),
    |peer, reply| looks_first(peer, reply).boxed_local(),
    |peer, reply| once().runner().idempotent(false).run(move || send(peer, reply)).boxed_local(),
    |peer, reply| {
        let attempt = move |cx: std::sync::Arc<retry_runtime::Context>| {
            cx.idempotency_key();
            send(peer, reply)
        };
        once().runner().run_with_context(attempt).boxed_local()
    },
    |peer, reply| {
        let layer = RetryLayer::new(once()).idempotent(false);
        let service = ServiceBuilder::new().buffer(1).layer(layer).service_fn(move |()| send(peer, reply));
        service.oneshot(()).map(|result| result.map_err(|error| *error.downcast().unwrap())).boxed_local()
    },
];

fn once() -> Policy {
    Policy::fixed(millis(10)).foreground().max_attempts(1).build()
}

/// How often `outer` reaches the peer, with each kind of write inside it and then with a read.
async fn requests(outer: impl AsyncFn(Inner, &'static Flaky)) -> ([usize; 6], usize) {
    let count = async |inner| {
        let peer = Flaky::failing(0);
        outer(inner, peer).await;
        peer.calls()
    };
    let mut writes = [0; 6];
    for (requests, inner) in writes.iter_mut().zip(WRITES) {
        *requests = count(inner).await;
    }
    (writes, count(|peer, reply| read(peer, reply).boxed_local()).await)
}

const ONLY_READS: ([usize; 6], usize) = ([1; 6], 3);
const ALL: ([usize; 6], usize) = ([3; 6], 3);

#[tokio::test(start_paused = true)]
async fn a_write_that_may_have_worked_is_not_repeated() {
    #[retry(policy = POLICY, map_err = |_, info| io::Error::other(info.reason().as_str()))]
    async fn then_fails(inner: Inner, peer: &'static Flaky, reply: Reply) -> io::Result<()> {
        inner(peer, reply).await?;
        sleep(millis(1)).await;
        refused()
    }

    assert_eq!(requests(async |inner, peer| _ = then_fails(inner, peer, lost).await).await, ONLY_READS);
    assert_eq!(requests(async |inner, peer| _ = then_fails(inner, peer, || Ok(())).await).await, ONLY_READS);
    assert_eq!(requests(async |inner, peer| _ = then_fails(inner, peer, refused).await).await, ALL);
    let error = then_fails(WRITES[0], Flaky::failing(0), lost).await.unwrap_err();
    assert_eq!(error.to_string(), GiveUp::NotIdempotent.as_str());
}

#[tokio::test(start_paused = true)]
async fn a_runner_and_a_layer_do_not_repeat_it_either() {
    assert_eq!(requests(async |inner, peer| _ = POLICY.run(|| inner(peer, lost)).await).await, ONLY_READS);
    let layer = async |layer: RetryLayer, inner: Inner, peer| {
        _ = ServiceBuilder::new().layer(layer).service_fn(|()| inner(peer, lost)).oneshot(()).await;
    };
    assert_eq!(
        requests(async |inner, peer| layer(RetryLayer::new(POLICY), inner, peer).await).await,
        ONLY_READS
    );
    let promised = || RetryLayer::new(POLICY).idempotent(true);
    assert_eq!(requests(async |inner, peer| layer(promised(), inner, peer).await).await, ALL);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_dropped_on_its_way_is_not_repeated() {
    let attribute = async |inner: Inner, peer| {
        _ = retrying!(policy = POLICY, attempt_timeout = 50ms, async || inner(peer, refused).await).await;
    };
    assert_eq!(requests(attribute).await, ONLY_READS);
    let runner = || POLICY.runner().attempt_timeout(millis(50));
    assert_eq!(
        requests(async |inner, peer| _ = runner().run(|| inner(peer, refused)).await).await,
        ONLY_READS
    );
    let by_hand = async |inner: Inner, peer| {
        _ = POLICY.run(|| async { timeout(millis(50), inner(peer, refused)).await? }).await;
    };
    assert_eq!(requests(by_hand).await, ONLY_READS);
}

#[tokio::test(start_paused = true)]
async fn only_one_attempt_of_a_hedged_pair_makes_the_write() {
    // The write begins before the hedge is due, at once or later. Or it begins when both attempts are running.
    for before in [0, 10, 30] {
        let work = async |inner: Inner, peer| {
            if before > 0 {
                sleep(millis(before)).await;
            }
            inner(peer, || Ok(())).await
        };
        let attribute = async |inner, peer| {
            retrying!(policy = POLICY, hedge = 20ms, async || -> io::Result<()> { work(inner, peer).await })
                .await
                .unwrap();
        };
        assert_eq!(requests(attribute).await, ([1; 6], 2), "{before}");
        let runner = || POLICY.runner().hedge(millis(20));
        let hedged = async |inner, peer| runner().run(|| work(inner, peer)).await.unwrap();
        assert_eq!(requests(hedged).await, ([1; 6], 2), "{before}");
        let promised = async |inner, peer| runner().idempotent(true).run(|| work(inner, peer)).await.unwrap();
        assert_eq!(requests(promised).await, ([2; 6], 2), "{before}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_promise_covers_the_writes_inside_for_the_calls_further_out_too() {
    #[retry(fixed(10s), max_attempts = 1, idempotent = true)]
    async fn promised(inner: Inner, peer: &'static Flaky) -> io::Result<()> {
        inner(peer, lost).await
    }

    assert_eq!(requests(async |inner, peer| _ = POLICY.run(|| promised(inner, peer)).await).await, ALL);
    // It does not cover a write beside it.
    let beside = async |inner: Inner, peer| {
        let both = || async { inner(peer, || Ok(())).await.and(promised(inner, Flaky::failing(0)).await) };
        _ = POLICY.run(both).await;
    };
    assert_eq!(requests(beside).await, ONLY_READS);
}

#[tokio::test(start_paused = true)]
async fn a_write_in_another_future_of_the_task_costs_no_retry() {
    let beside = async |inner: Inner, peer| {
        _ = tokio::join!(POLICY.run(|| send(peer, lost)), inner(Flaky::failing(0), lost));
    };
    assert_eq!(requests(beside).await, ALL);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_of_a_write_that_began_elsewhere_does_not_hide_another() {
    let shared = write(Flaky::failing(0), refused).map(drop).shared();
    assert!(timeout(millis(1), shared.clone()).await.is_err());
    let peer = Flaky::failing(0);
    _ = POLICY.run(|| write(peer, || Ok(())).then(|_| shared.clone()).map(|()| refused::<()>())).await;
    assert_eq!(peer.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_in_the_statements_of_a_closure_is_not_repeated() {
    #[retry(blocking, fixed(10s), idempotent = false)]
    fn append(file: &Flaky) -> io::Result<usize> {
        file.step()
    }

    let file = Flaky::failing(0);
    _ = POLICY.run(|| std::future::ready(append(file).and(lost::<()>()))).await;
    let service = ServiceBuilder::new().layer(RetryLayer::new(POLICY));
    _ = service.service_fn(|()| std::future::ready(append(file).and(lost::<()>()))).oneshot(()).await;
    assert_eq!(file.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn output_that_an_inner_call_has_shown_is_not_shown_again() {
    #[retry(policy = POLICY, context = cx)]
    async fn show(screen: &Flaky) -> io::Result<()> {
        cx.stop_retrying();
        send(screen, refused).await
    }

    let screen = Flaky::failing(0);
    _ = POLICY.run(|| show(screen)).await;
    _ = POLICY.runner().idempotent(false).run(|| show(screen)).await;
    _ = POLICY.runner().recover(|_| true, async || io::Result::Ok(())).no_effect().run(|| show(screen)).await;
    assert_eq!(screen.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_write_of_a_recovery_is_no_part_of_the_work() {
    #[retry(fixed(10s), max_attempts = 1, recover(on = transient, with = write(login, || Ok(()))))]
    async fn fetch(peer: &Flaky, login: &Flaky) -> io::Result<()> {
        send(peer, lost).await
    }

    let (peer, login) = (Flaky::failing(0), Flaky::failing(0));
    _ = POLICY.run(|| fetch(peer, login)).await;
    assert_eq!((peer.calls(), login.calls()), (6, 3));
    let (peer, login) = (Flaky::failing(0), Flaky::failing(0));
    let runner = || once().runner().recover(|_| true, || write(login, || Ok(())));
    _ = POLICY.run(|| runner().run(|| send(peer, lost))).await;
    assert_eq!((peer.calls(), login.calls()), (6, 3));
}

#[tokio::test(start_paused = true)]
async fn a_recovery_is_not_repeated_after_a_write_that_may_have_worked() {
    let attribute = async |inner: Inner, login, reply| {
        let fetch = || {
            retrying!(policy = POLICY, recover(on = transient, with = inner(login, reply)), async move || {
                lost::<()>()
            })
        };
        _ = POLICY.run(fetch).await;
    };
    assert_eq!(requests(async |inner, login| attribute(inner, login, lost).await).await, ([1; 6], 9));
    assert_eq!(requests(async |inner, login| attribute(inner, login, refused).await).await, ([9; 6], 9));
    let login = Flaky::failing(0);
    _ = POLICY.runner().recover(|_| true, || write(login, lost)).run(async || lost::<()>()).await;
    assert_eq!(login.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_has_made_a_write_is_opened_again_only_under_a_promise() {
    const CONNECTION: Policy = Policy::fixed(secs(10)).max_attempts(3).reset_after(secs(60)).build();

    let serve = |inner: Inner, peer| inner(peer, || Ok(())).map(|_| lost::<()>());
    assert_eq!(
        requests(async |inner, peer| _ = CONNECTION.run(|| serve(inner, peer)).await).await,
        ONLY_READS
    );
    let promised = || CONNECTION.runner().idempotent(true);
    assert_eq!(requests(async |inner, peer| _ = promised().run(|| serve(inner, peer)).await).await, ALL);
}

#[tokio::test(start_paused = true)]
async fn a_stream_remembers_the_write_that_has_opened_it() {
    let follow = async |inner: Inner, peer, items| {
        let open = |()| async move {
            inner(peer, || Ok(())).await?;
            Ok(stream::iter(0..items).map(Ok).chain(stream::once(async { lost::<u32>() })))
        };
        POLICY.stream((), open, |(), _| ()).take(3).count().await;
    };
    assert_eq!(requests(async |inner, peer| follow(inner, peer, 0).await).await, ONLY_READS);
    assert_eq!(requests(async |inner, peer| follow(inner, peer, 1).await).await, ONLY_READS);
}

#[tokio::test(start_paused = true)]
async fn the_log_says_why_a_call_that_has_not_mentioned_idempotent_stops() {
    let peer = Flaky::failing(0);
    let (_, lines) = logged(POLICY.run(|| write(peer, lost))).await;
    let has_note: Vec<_> = lines.iter().map(|line| line.contains("add `idempotent = true`")).collect();
    assert_eq!(has_note, [false, true], "{lines:#?}");
}
