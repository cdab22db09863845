//! `Policy::stream`, which opens a stream again from a cursor.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use retry_runtime::testing::skip_waits;
use retry_runtime::{Breaker, Budget, Policy};
use retry_tests::{Flaky, millis, secs};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep};

use crate::support::scripted::{Api, Server};

const POLICY: Policy = Policy::linear(secs(10)).max_attempts(3).build();
const EVENTS: u32 = 3000;

/// Sends three events after the cursor, and then breaks off in the middle of the next.
async fn serve(listener: TcpListener) -> io::Result<()> {
    loop {
        let mut socket = listener.accept().await?.0;
        let after = socket.read_u32().await?;
        let bytes: Vec<_> = (after + 1..=after + 4).flat_map(u32::to_be_bytes).collect();
        socket.write_all(&if after < EVENTS { bytes[..14].to_vec() } else { vec![0; 4] }).await?;
    }
}

#[tokio::test]
async fn every_event_comes_once_and_in_order_over_a_thousand_broken_connections() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, alive) = (listener.local_addr().unwrap(), Arc::new(()));
    tokio::spawn(serve(listener));
    let open = |after: u32| {
        let alive = alive.clone();
        async move {
            assert_eq!(Arc::strong_count(&alive), 2, "the last connection has been dropped");
            let mut socket = TcpStream::connect(address).await?;
            socket.write_u32(after).await?;
            io::Result::Ok(stream::try_unfold((socket, alive), async |(mut socket, alive)| {
                let event = socket.read_u32().await?;
                Ok((event > 0).then_some((event, (socket, alive))))
            }))
        }
    };
    let (budget, breaker) = (Budget::new(1).earning_percent(100), Breaker::new().after_failures_in(32, 32));
    let events =
        POLICY.runner().budget(&budget).breaker(&breaker).stream(0, open, |cursor, event| *cursor = *event);
    let (events, report) = skip_waits(events.map(Result::unwrap).collect::<Vec<_>>()).await;
    assert!(events.into_iter().eq(1..=EVENTS));
    assert_eq!(report.waits(), [secs(10); 1000]);
}

fn items(items: Vec<Result<u32, Api>>) -> impl Stream<Item = Result<u32, Api>> {
    stream::iter(items)
}

#[tokio::test(start_paused = true)]
async fn giving_up_yields_the_last_error_once() {
    let server = Server::new([]);
    let open = async |cursor| {
        server.call().map(|_| {
            items(if cursor == 0 { vec![Ok(1), Err(Api::Server), Ok(9)] } else { vec![Err(Api::Server)] })
        })
    };
    let mut events = POLICY.stream(0, open, |cursor, event| *cursor = *event);
    let seen = [events.next().await, events.next().await, events.next().await, events.next().await];
    assert_eq!((seen, server.gaps()), ([Some(Ok(1)), Some(Err(Api::Server)), None, None], vec![10, 20]));

    let server = Server::new([Api::RateLimited(Some(secs(77)))]);
    let open = async |()| server.call().map(|_| items(vec![Ok(1), Err(Api::NotFound), Ok(2)]));
    let seen: Vec<_> = POLICY.stream((), open, |(), _| {}).collect().await;
    assert_eq!((seen, server.gaps()), (vec![Ok(1), Err(Api::NotFound)], vec![77]));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_for_the_server_and_not_for_a_slow_reader() {
    let (opens, start) = (Flaky::down(), Instant::now());
    let open = move |cursor: u32| async move {
        let _ = opens.count();
        let silence = stream::pending().take(usize::from(cursor == 0));
        Ok::<_, io::Error>(stream::iter([cursor + 1, cursor + 2]).map(Ok).chain(silence))
    };
    let events =
        POLICY.runner().attempt_timeout(millis(500)).stream(0, open, |cursor, event| *cursor = *event);
    let slowly = events.then(async |event| (sleep(secs(60)).await, event.unwrap()).1);
    assert_eq!(tokio::spawn(slowly.collect::<Vec<_>>()).await.unwrap(), [1, 2, 3, 4]);
    assert_eq!((opens.calls(), start.elapsed()), (2, millis(250_500)));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_a_stream_that_keeps_breaking() {
    let open = async |()| io::Result::Ok(stream::iter([Ok(()), Err(ErrorKind::ConnectionReset.into())]));
    let seen: Vec<_> = POLICY
        .runner()
        .within(secs(25))
        .stream((), open, |(), ()| {})
        .map(|item| item.is_ok())
        .collect()
        .await;
    assert_eq!(seen, [true, true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn reopen_follows_a_clean_end_after_a_wait_and_spends_no_token() {
    let (opens, budget, breaker) = (Flaky::failing(0), Budget::new(0), Breaker::new().after_failures(1));
    let open = async |cursor: u32| opens.step().map(|_| stream::iter((cursor < 5).then_some(Ok(cursor + 1))));
    let runner = POLICY.runner().reopen().budget(&budget).breaker(&breaker);
    let seen: Vec<_> =
        runner.stream(0, open, |cursor, event| *cursor = *event).map(Result::unwrap).collect().await;
    // The last two connections gave nothing, so the count ran out, and there is no error to tell.
    assert_eq!((seen, opens.gaps()), (vec![1, 2, 3, 4, 5], [10, 10, 10, 10, 10, 20].map(secs).to_vec()));
}

#[tokio::test]
#[should_panic = "`reopen` is for a stream"]
async fn reopen_is_refused_for_one_value() {
    let _ = POLICY.runner().reopen().run(async || Ok::<(), Api>(())).await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_failure_to_open_is_no_healthy_connection_and_the_stream_is_sync() {
    let opens = Flaky::down();
    let open = move |()| async move {
        (sleep(secs(61)).await, opens.step().map(|_| stream::empty::<io::Result<()>>())).1
    };
    let policy = Policy::linear(secs(10)).max_attempts(3).reset_after(secs(60)).build();
    let events: Box<dyn Stream<Item = _> + Unpin + Send + Sync> =
        Box::new(policy.stream((), open, |(), ()| {}));
    assert_eq!((events.count().await, opens.gaps()), (1, vec![secs(71), secs(81)]));
}
