//! Every driver is cut, and a cut is no failure.

use std::collections::BTreeSet;
use std::io::Result;
use std::sync::Mutex;

use futures_util::{TryStreamExt, stream};
use reqwest_middleware::ClientBuilder;
use retry_runtime::durable::{Job, Store};
use retry_runtime::reqwest_middleware::RetryMiddleware;
use retry_runtime::testing::rehearse;
use retry_runtime::tower::RetryLayer;
use retry_runtime::{Breaker, BreakerState, Budget, Context, Policy, retry, retrying};
use retry_tests::{Flaky, secs};
use tower::{Layer, ServiceExt, service_fn};

use super::{Counter, failure};
use crate::drivers::middleware::{OK, Server, client};

const POLICY: Policy = Policy::network().build();
const JOB: Job<()> = Job::new("job");

/// Checks that `call` is made once in the first run, and twice after its one cut. Gives the name that was cut.
async fn cut_once(call: impl AsyncFn(Counter) -> Result<u32>) -> &'static str {
    let mut counts = Vec::new();
    let rehearsal = rehearse(async || counts.push(call(Counter::default()).await.unwrap())).await;
    assert_eq!((rehearsal.cuts().len(), &counts[..2]), (1, &[1, 2][..]));
    assert!(rehearsal.cuts()[0].to_string().ends_with("/1/1/1"));
    assert!(
        rehearsal.report().calls().iter().all(|call| call.place().file() == file!()),
        "{}",
        rehearsal.report()
    );
    rehearsal.cuts()[0].name()
}

#[tokio::test]
async fn the_attribute_and_a_block_are_cut_whatever_their_options() {
    macro_rules! cut {
        ($($options:tt)*) => {{
            #[retry(network, $($options)*)]
            async fn add(counter: Counter, text: String) -> Result<u32> {
                assert_eq!(std::convert::identity(text), "fresh");
                counter.add().await
            }
            assert_eq!(cut_once(async |counter| tokio::spawn(add(counter, "fresh".into())).await?).await, "add");
            let block = async |counter: Counter| retrying!(network, name = "block", $($options)* async || -> Result<u32> { counter.add().await }).await;
            assert_eq!(cut_once(block).await, "block");
        }};
    }

    cut!();
    cut!(attempt_timeout = 9s, inner_retries = false, within = 1h, context = _cx,);
    cut!(hedge = 5s, attempt_timeout = 9s, context = _cx,);
    cut!(recover(on = _, with = async { Result::Ok(()) }), breaker = Breaker::new(), fallback = |_, _| Ok(0),);
}

#[tokio::test]
async fn a_runner_and_a_layer_are_cut() {
    assert_eq!(cut_once(async |counter| POLICY.run(|| counter.add()).await).await, "run");
    let busy = || POLICY.runner().hedge(secs(5)).attempt_timeout(secs(9)).name("busy");
    assert_eq!(cut_once(async |counter| busy().run_with_context(|_| counter.add()).await).await, "busy");

    let service = service_fn(async |counter: Counter| counter.add().await);
    assert_eq!(
        cut_once(async |counter| RetryLayer::new(POLICY).layer(service).oneshot(counter).await).await,
        "tower"
    );
    let hooked = || RetryLayer::new(POLICY).on_retry(|_, _| panic!("a cut runs no hook"));
    assert_eq!(cut_once(async |counter| hooked().layer(service).oneshot(counter).await).await, "tower");
}

#[tokio::test]
async fn a_durable_call_and_a_worker_are_cut_and_keep_their_claim() {
    #[retry(network, max_attempts = 2, durable(store, job = JOB, key = "a"))]
    async fn add(store: &Store, counter: &Counter) -> Result<u32> {
        counter.add().await
    }

    let open = async || Store::open("sqlite::memory:").await.unwrap();
    assert_eq!(cut_once(async |counter| add(&open().await, &counter).await).await, "job");
    let work = async |counter: Counter| {
        let store = open().await;
        JOB.enqueue(&store, "a", &()).await.unwrap();
        store.worker().job(JOB, |_, ()| add(&store, &counter)).drain().await.unwrap();
        assert_eq!(store.list("job").await.unwrap(), []);
        Ok(counter.get())
    };
    assert_eq!(cut_once(work).await, "job");
}

#[tokio::test]
async fn a_stream_is_cut_as_it_opens_and_between_its_items() {
    let follow = async |moves_cursor: bool| {
        let open = async |after: u32| {
            tokio::task::yield_now().await;
            let next = async |last| {
                (tokio::task::yield_now().await, Result::Ok((last < 3).then_some((last + 1, last + 1)))).1
            };
            Result::Ok(stream::try_unfold(after, next))
        };
        let advance = |cursor: &mut u32, item: &u32| *cursor = if moves_cursor { *item } else { 0 };
        assert_eq!(POLICY.stream(0, open, advance).try_collect::<Vec<_>>().await.unwrap(), [1, 2, 3]);
    };
    assert_eq!(rehearse(async || follow(true).await).await.cuts().len(), 5);
    assert!(failure(rehearse(async || follow(false).await)).await.contains("wake-up 3 of 5"));
}

#[tokio::test]
async fn the_reqwest_middleware_cuts_a_post_only_if_it_would_repeat_it() {
    let post = async |retries: RetryMiddleware| {
        let server = Server::start(&[OK]).await;
        ClientBuilder::new(client())
            .with(retries)
            .build()
            .post(&server.url)
            .body("order")
            .send()
            .await
            .unwrap();
        assert_eq!(server.requests(), 1);
    };
    let message = failure(rehearse(async || post(RetryMiddleware::new(POLICY).idempotent(true)).await)).await;
    assert!(message.contains("`reqwest` is not safe to repeat"), "{message}");
    assert!(
        failure(rehearse(async || post(RetryMiddleware::new(POLICY)).await)).await.contains("nothing to cut")
    );
}

#[tokio::test]
async fn a_cut_spends_nothing_runs_no_hook_and_keeps_the_key() {
    let seen = Mutex::new(Vec::new());
    let work = async |cx: &Context| {
        seen.lock().unwrap().push((cx.attempt(), cx.may_have_had_effect(), cx.idempotency_key()));
        Counter::default().add().await
    };
    let mut longest = Vec::new();
    let rehearsal = rehearse(async || {
        let (budget, breaker) = (Budget::new(1).earning_percent(0), Breaker::new().after_failures(1));
        let runner = POLICY.runner().budget(&budget).breaker(&breaker).on_retry(|_, _| panic!());
        runner.run_with_context(async |cx| work(&cx).await).await.unwrap();
        longest.push(std::mem::take(&mut *seen.lock().unwrap()));
        retrying!(
            network,
            budget = &budget,
            breaker = &breaker,
            on_retry = |_, info| assert_eq!(info.attempt(), 0),
            context = cx,
            async || -> Result<u32> { work(cx).await }
        )
        .await
        .unwrap();
        longest.push(std::mem::take(&mut *seen.lock().unwrap()));
        assert_eq!((budget.available(), breaker.state()), (1.0, BreakerState::Closed));
    });
    assert_eq!(rehearsal.await.cuts().len(), 2);
    longest.retain(|attempts| attempts.len() > 1);
    assert_eq!(longest.len(), 2);
    for attempts in longest {
        assert_eq!(attempts.iter().map(|it| (it.0, it.1)).collect::<Vec<_>>(), [(1, false), (1, true)]);
        assert_eq!(attempts.iter().map(|it| it.2).collect::<BTreeSet<_>>().len(), 1);
    }
}

#[tokio::test]
async fn a_probe_that_is_cut_is_not_refused_by_its_own_breaker() {
    const HURRIED: Policy = Policy::fixed(secs(1)).foreground().build();

    let rehearsal = rehearse(async || {
        let waits = retry_runtime::testing::skip_all_waits();
        let half_open = async || {
            let breaker = Breaker::new().after_failures(1);
            HURRIED.runner().breaker(&breaker).run(async || Flaky::down().step()).await.unwrap_err();
            waits.advance(secs(10));
            breaker
        };
        let (counter, breaker) = (Counter::default(), half_open().await);
        retrying!(policy = HURRIED, breaker = &breaker, async || -> Result<u32> { counter.add().await })
            .await
            .unwrap();

        let breaker = half_open().await;
        let open = async |()| Result::Ok(stream::once(counter.add()));
        HURRIED
            .runner()
            .breaker(&breaker)
            .stream((), open, |(), _| {})
            .try_collect::<Vec<_>>()
            .await
            .unwrap();

        let layer = RetryLayer::new(HURRIED).breaker(half_open().await);
        layer.layer(service_fn(|()| counter.add())).oneshot(()).await.unwrap();
    });
    assert_eq!(rehearsal.await.cuts().len(), 3);
}
