//! `recover(…, shared = …)`.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use futures_util::future::join_all;
use retry_runtime::{GiveUp, Policy, Renewal, retry, within};
use retry_tests::{millis, secs};
use tokio::time::{Instant, sleep, timeout};

use crate::support::scripted::{Api, Server};

/// A login takes a second, and the server takes only tokens from after the first.
struct Client {
    renewal: Renewal,
    token: AtomicU32,
    logins: Server,
}

impl Client {
    fn new(failed_logins: impl IntoIterator<Item = Api>) -> Self {
        Self { renewal: Renewal::new(), token: AtomicU32::new(0), logins: Server::new(failed_logins) }
    }

    async fn log_in(&self) -> Result<(), Api> {
        let login = self.logins.call();
        sleep(secs(1)).await;
        login.map(|_| _ = self.token.fetch_add(1, Relaxed))
    }

    async fn request(&self, takes: u64) -> Result<u32, Api> {
        let token = self.token.load(Relaxed);
        sleep(millis(takes)).await;
        if token == 0 { Err(Api::Unauthorized) } else { Ok(token) }
    }

    #[retry(local_io, recover(on = Api::Unauthorized, with = self.log_in(), shared = &self.renewal))]
    async fn get(&self, takes: u64) -> Result<u32, Api> {
        self.request(takes).await
    }
}

#[tokio::test(start_paused = true)]
async fn one_call_renews_for_those_that_wait_and_for_those_that_hear_late() {
    let (client, start) = (Arc::new(Client::new([])), Instant::now());
    let spawn = |takes| {
        let client = Arc::clone(&client);
        tokio::spawn(async move { (client.get(takes).await, start.elapsed()) })
    };
    let ends: Vec<_> =
        join_all([10, 20, 500, 3000].map(spawn)).await.into_iter().map(Result::unwrap).collect();
    assert_eq!(ends, [1020, 1030, 1510, 6000].map(|end| (Ok(1), millis(end))));
    assert_eq!(client.logins.log.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_runner_shares_it_with_the_attribute() {
    let client = Client::new([]);
    let runner = Policy::local_io().build().runner();
    let runner =
        runner.recover(|error| *error == Api::Unauthorized, || client.log_in()).shared(&client.renewal);
    assert_eq!(tokio::join!(client.get(10), runner.run(|| client.request(20))), (Ok(1), Ok(1)));
    assert_eq!(client.logins.log.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_expires_again_is_renewed_again() {
    let client = Client::new([]);
    for _ in 0..3 {
        client.token.store(0, Relaxed);
        assert_eq!(join_all([10, 20].map(|takes| client.get(takes))).await, [Ok(1), Ok(1)]);
    }
    assert_eq!(client.logins.log.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_login_that_is_refused_is_not_tried_by_each_call_that_waits() {
    let client = Client::new([Api::NotFound]);
    assert_eq!(
        join_all([10, 20, 30].map(|takes| client.get(takes))).await,
        [Err(Api::NotFound), Err(Api::Unauthorized), Err(Api::Unauthorized)]
    );
    assert_eq!(client.logins.log.calls(), 1);
    assert_eq!(client.get(10).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_login_that_hangs_or_is_no_longer_polled_is_a_failed_attempt_of_all_that_wait() {
    #[retry(fixed(1s), foreground, jitter = none, max_attempts = 3, attempt_timeout = 2s,
            recover(on = ErrorKind::PermissionDenied, with = log_in(logins), shared = renewal))]
    async fn get(renewal: &Renewal, logins: &AtomicU32) -> io::Result<()> {
        Err(ErrorKind::PermissionDenied.into())
    }

    async fn log_in(logins: &AtomicU32) -> io::Result<()> {
        logins.fetch_add(1, Relaxed);
        pending().await
    }

    let (renewal, logins, start) = (Renewal::new(), AtomicU32::new(0), Instant::now());
    assert!(join_all((0..20).map(|_| get(&renewal, &logins))).await.iter().all(Result::is_err));
    assert_eq!((logins.load(Relaxed), start.elapsed()), (3, secs(8)));

    let mut forgotten = pin!(get(&renewal, &logins));
    assert!(timeout(secs(1), &mut forgotten).await.is_err());
    let error = timeout(secs(9), get(&renewal, &logins)).await.unwrap().unwrap_err();
    assert_eq!((error.kind(), logins.load(Relaxed)), (ErrorKind::PermissionDenied, 4));
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_still_renews_if_the_token_that_it_missed_has_expired_too() {
    let client = Client::new([]);
    let other = async {
        assert_eq!(client.get(10).await, Ok(1));
        client.token.store(0, Relaxed);
    };
    assert_eq!(tokio::join!(client.get(5000), other).0, Ok(1));
    assert_eq!(client.logins.log.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_next_call_takes_over_from_one_that_is_dropped() {
    let client = Client::new([]);
    let (dropped, next) = tokio::join!(timeout(millis(500), client.get(10)), client.get(20));
    assert_eq!((dropped.is_err(), next, client.logins.log.gaps()), (true, Ok(1), vec![millis(490)]));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_or_a_cancel_ends_the_wait_with_the_real_error() {
    #[retry(local_io, cancel = sleep(millis(patience)), on_give_up = |_, info| *why = Some(info.reason()),
            recover(on = Api::Unauthorized, with = client.log_in(), shared = &client.renewal))]
    async fn get(client: &Client, patience: u64, why: &mut Option<GiveUp>) -> Result<u32, Api> {
        client.request(20).await
    }

    for (deadline, patience, reason) in [(300, 900, GiveUp::DeadlineExceeded), (900, 300, GiveUp::Cancelled)]
    {
        let (client, mut why, start) = (Client::new([]), None, Instant::now());
        let impatient =
            async { (within(millis(deadline), get(&client, patience, &mut why)).await, start.elapsed()) };
        assert_eq!(tokio::join!(client.get(10), impatient), (Ok(1), (Err(Api::Unauthorized), millis(300))));
        assert_eq!(why, Some(reason));
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_needs_itself_fails_and_does_not_hang() {
    #[retry(local_io, recover(on = Api::Unauthorized, with = client.get(10), shared = &client.renewal))]
    async fn get(client: &Client) -> Result<u32, Api> {
        client.request(10).await
    }

    let client = Client::new([]);
    assert_eq!(timeout(secs(60), get(&client)).await, Ok(Err(Api::Unauthorized)));
    assert_eq!(client.get(10).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn with_may_borrow_self_mutably_and_clones_share_it() {
    #[derive(Clone)]
    struct Handle(Renewal, Arc<Client>, u32);

    impl Handle {
        async fn log_in(&mut self) -> Result<(), Api> {
            self.2 += 1;
            self.1.log_in().await
        }

        #[retry(local_io, recover(on = Api::Unauthorized, with = self.log_in(), shared = &self.0))]
        async fn get(&mut self) -> Result<u32, Api> {
            self.1.request(10).await
        }
    }

    let mut first = Handle(Renewal::new(), Arc::new(Client::new([])), 0);
    let mut second = first.clone();
    assert_eq!(tokio::join!(first.get(), second.get()), (Ok(1), Ok(1)));
    assert_eq!(first.2 + second.2, 1);
}

#[test]
fn threads_share_it_in_blocking_calls() {
    static RENEWAL: Renewal = Renewal::new();

    #[retry(local_io, blocking, recover(on = Api::Unauthorized, shared = &RENEWAL, with = logins.call()))]
    fn get(logins: &Server, all_have_begun: &Barrier) -> Result<(), Api> {
        if logins.log.calls() > 0 {
            return Ok(());
        }
        all_have_begun.wait();
        Err(Api::Unauthorized)
    }

    let (logins, barrier) = (Server::new([]), Barrier::new(8));
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| get(&logins, &barrier).unwrap())));
    assert_eq!(logins.log.calls(), 1);
}
