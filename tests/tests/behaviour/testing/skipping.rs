//! Users' tests, which skip their waits.

use std::io;

use retry_runtime::durable::{Job, Store};
use retry_runtime::testing::{skip_all_waits, skip_waits};
use retry_runtime::{Breaker, retry};
use retry_tests::{Flaky, NO_WAITS, millis, secs};
use tokio::time::Instant;

#[retry(fixed(1m), deadline = 4m, max_attempts = 4)]
async fn timed(flaky: &Flaky, turns: u32) -> io::Result<usize> {
    for _ in 0..turns {
        tokio::task::yield_now().await;
    }
    flaky.step()
}

#[tokio::test]
async fn waits_that_overlap_take_the_time_of_the_longest() {
    for turns in [0, 1, 9] {
        let flaky = Flaky::down();
        let (_, report) = skip_waits(async { tokio::join!(timed(flaky, 0), timed(flaky, turns)) }).await;
        assert_eq!((flaky.calls(), report.total(), report.elapsed()), (8, secs(360), secs(180)), "{turns}");
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_take_their_turns_as_on_a_paused_clock() {
    #[retry(policy = retry_runtime::Policy::linear(secs(first)).max_attempts(4).build())]
    async fn call(first: u64, log: tokio::sync::mpsc::UnboundedSender<u64>) -> io::Result<()> {
        log.send(first).unwrap();
        Err(io::ErrorKind::TimedOut.into())
    }

    let run = async || {
        let (log, mut lines) = tokio::sync::mpsc::unbounded_channel();
        [11, 47, 29]
            .map(|first| call(first, log.clone()))
            .into_iter()
            .collect::<tokio::task::JoinSet<_>>()
            .join_all()
            .await;
        std::iter::from_fn(|| lines.try_recv().ok()).collect::<Vec<_>>()
    };
    let (start, paused) = (Instant::now(), run().await);
    let (lasted, guard) = (start.elapsed(), skip_all_waits());
    assert_eq!((run().await, guard.report().elapsed(), start.elapsed()), (paused, lasted, lasted));
}

#[tokio::test]
async fn a_servers_handler_does_not_wait() {
    let (guard, flaky) = (skip_all_waits(), Flaky::failing(2));
    let app = axum::Router::new().fallback(async move || timed(flaky, 1).await.unwrap().to_string());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut socket = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    let mut reply = String::new();
    tokio::io::AsyncWriteExt::write_all(&mut socket, b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    tokio::io::AsyncReadExt::read_to_string(&mut socket, &mut reply).await.unwrap();
    assert!(reply.ends_with("\r\n3"), "{reply}");
    assert_eq!(guard.report().waits(), [secs(60); 2]);
}

#[tokio::test]
async fn a_worker_does_not_wait() {
    const SEND: Job<u32> = Job::new("send");

    #[retry(linear(1h), durable(store, job = SEND, key, input = &number))]
    async fn send(store: &Store, key: String, number: u32, flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let (guard, store, flaky) =
        (skip_all_waits(), Store::open("sqlite::memory:").await.unwrap(), Flaky::failing(2));
    SEND.enqueue(&store, "a", &1).await.unwrap();
    store.worker().job(SEND, |key, number| send(&store, key, number, flaky)).drain().await.unwrap();
    assert_eq!((flaky.calls(), store.list("send").await.unwrap()), (3, vec![]));
    assert!((secs(10_000)..=secs(10_800)).contains(&guard.report().elapsed()), "{:?}", guard.report());
}

#[test]
fn the_guard_covers_its_own_thread_while_it_lives() {
    #[retry(fixed(5ms), foreground, blocking)]
    fn call() -> io::Result<()> {
        Err(io::ErrorKind::TimedOut.into())
    }

    let outer = skip_all_waits();
    std::thread::spawn(call).join().unwrap().unwrap_err();
    let inner = skip_all_waits();
    call().unwrap_err();
    assert_eq!((outer.report().waits(), inner.report().elapsed()), (&NO_WAITS[..], millis(45)));
    drop(inner);
    call().unwrap_err();
    assert_eq!(outer.report().total(), millis(45));
    drop(outer);
    let start = std::time::Instant::now();
    assert!(call().is_err() && start.elapsed() >= millis(45));
}

#[tokio::test]
async fn a_wait_that_nobody_polls_holds_up_no_other() {
    #[retry(policy = retry_runtime::Policy::fixed(secs(wait)).build())]
    async fn call(wait: u64) -> io::Result<u64> {
        static CALLS: std::sync::Mutex<Vec<u64>> = std::sync::Mutex::new(Vec::new());
        let mut calls = CALLS.lock().unwrap();
        calls.push(wait);
        if calls.iter().filter(|it| **it == wait).count() > 1 {
            Ok(wait)
        } else {
            Err(io::ErrorKind::TimedOut.into())
        }
    }

    let _waits = skip_all_waits();
    let mut set_aside = Box::pin(call(20));
    assert!(futures_util::poll!(&mut set_aside).is_pending());
    let (first, last) = (tokio::spawn(call(10)), tokio::spawn(call(30)));
    assert_eq!(
        [first.await.unwrap(), last.await.unwrap(), set_aside.await].map(Result::unwrap),
        [10, 30, 20]
    );
}

#[tokio::test]
async fn a_test_can_move_the_clock_to_a_breakers_probe() {
    #[retry(fixed(1ms), foreground, breaker = breaker)]
    async fn call(breaker: &Breaker, flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let (waits, breaker, flaky) = (skip_all_waits(), Breaker::new().open_for(secs(3600)), Flaky::failing(5));
    assert!(call(&breaker, flaky).await.is_err() && call(&breaker, flaky).await.is_err());
    waits.advance(secs(3600));
    assert_eq!(call(&breaker, flaky).await.unwrap(), 6);
}

#[test]
fn it_covers_every_thread_of_its_runtime_and_no_other_test() {
    #[retry(fixed(1h), max_attempts = 3, blocking)]
    fn block(flaky: &Flaky) -> io::Result<usize> {
        flaky.step()
    }

    let both_have_begun = std::sync::Barrier::new(2);
    let test = |tasks: usize| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let waits = skip_all_waits();
            both_have_begun.wait();
            let calls: tokio::task::JoinSet<_> = (0..tasks).map(|_| timed(Flaky::failing(1), 1)).collect();
            assert!(calls.join_all().await.iter().all(Result::is_ok));
            tokio::task::spawn_blocking(|| block(Flaky::failing(1))).await.unwrap().unwrap();
            both_have_begun.wait();
            assert_eq!(waits.report().waits(), [vec![secs(60); tasks], vec![secs(3600)]].concat());
            assert_eq!(waits.report().calls().len(), tasks + 1);
        });
    };
    std::thread::scope(|scope| drop([2, 3].map(|tasks| scope.spawn(move || test(tasks)))));
}
