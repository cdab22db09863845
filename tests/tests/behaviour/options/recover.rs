//! `recover` and `fallback`.

use std::future::pending;
use std::io;
use std::iter::repeat_n;
use std::rc::Rc;

use retry_runtime::durable::{RecordState, Store};
use retry_runtime::http::HttpError;
use retry_runtime::{Budget, GiveUp, Policy, WorkResult, retry, within};
use retry_tests::log::logged;
use retry_tests::{Flaky, secs};

use crate::support::scripted::{Api, Server};

struct Client {
    server: Server,
    budget: Budget,
    refreshes: u32,
    is_revoked: bool,
}

impl Client {
    fn new(errors: impl IntoIterator<Item = Api>) -> Self {
        Self { server: Server::new(errors), budget: Budget::new(0), refreshes: 0, is_revoked: false }
    }

    async fn refresh(&mut self) -> Result<(), Api> {
        tokio::task::yield_now().await;
        self.refreshes += 1;
        if self.is_revoked { Err(Api::NotFound) } else { Ok(()) }
    }

    #[retry(network, max_attempts = 1, idempotent = false, budget = &self.budget, recover(on = Api::Unauthorized, no_effect, with = self.refresh()))]
    async fn get(&mut self) -> Result<usize, Api> {
        self.server.call()
    }

    #[retry(
        local_io, on = _,
        recover(on = Api::Unauthorized, with = self.refresh(), times = 2),
        recover(when = |error| error.is::<Api>(), with = async { Ok::<_, io::Error>(Rc::new(())) }),
    )]
    async fn get_twice(&mut self) -> anyhow::Result<usize> {
        Ok(self.server.call()?)
    }
}

#[tokio::test(start_paused = true)]
async fn one_refresh_spends_no_attempt_no_token_and_no_time() {
    let mut client = Client::new([Api::Unauthorized]);
    let task = tokio::spawn(async move { (logged(client.get()).await, client) });
    let ((result, lines), client) = task.await.unwrap();
    assert_eq!((result, client.refreshes, client.server.gaps()), (Ok(2), 1, vec![0]));
    assert_eq!(
        lines,
        [r#"INFO retry: recovering, and then trying again name="get" attempt=1 error=unauthorized"#]
    );

    let mut client = Client::new(repeat_n(Api::Unauthorized, 9));
    assert_eq!((client.get().await, client.refreshes), (Err(Api::Unauthorized), 1));
    client.is_revoked = true;
    assert_eq!((client.get().await, client.refreshes), (Err(Api::NotFound), 2));
}

#[tokio::test(start_paused = true)]
async fn after_its_times_the_error_goes_to_the_other_rules_whose_wait_starts_it_again() {
    let mut client = Client::new(repeat_n(Api::Unauthorized, 99));
    client.get_twice().await.unwrap_err();
    assert_eq!((client.refreshes, client.server.gaps()), (6, vec![0, 0, 0, 10, 0, 0, 0, 20, 0, 0, 0]));
}

#[tokio::test(start_paused = true)]
async fn an_outer_call_leaves_recovery_on_and_a_passed_deadline_does_not() {
    let client = tokio::sync::Mutex::new(Client::new([Api::Unauthorized]));
    let outer = Policy::local_io().build().runner().inner_retries(false);
    assert_eq!(outer.run(async || client.lock().await.get().await).await, Ok(2));
    let mut client = Client::new([Api::Unauthorized]);
    assert_eq!((within(secs(0), client.get()).await, client.refreshes), (Err(Api::Unauthorized), 0));
}

#[test]
fn both_work_without_an_executor() {
    #[retry(fixed(1ms), foreground, max_attempts = 2, blocking, recover(on = Api::Unauthorized, with = login.call()), fallback = |_, info| Ok(100 + info.attempt() as usize))]
    fn call(server: &Server, login: &Server) -> Result<usize, Api> {
        server.call()
    }

    assert_eq!(call(&Server::new([Api::Unauthorized]), &Server::new([])), Ok(2));
    assert_eq!(call(&Server::new([Api::Unauthorized]), &Server::new([Api::NotFound])), Err(Api::NotFound));
    assert_eq!(call(&Server::new([Api::Server, Api::Server]), &Server::new([])), Ok(102));
}

#[tokio::test(start_paused = true)]
async fn the_fallback_follows_the_hook_for_every_stop_but_a_permanent_error_or_a_cancel() {
    #[retry(
        local_io, max_delay = 1m, cancel = tokio::time::sleep(secs(patience)),
        on_give_up = |_, info| log.push(info.reason()),
        fallback = async |error, info| {
            assert_eq!(log.pop(), Some(info.reason()));
            Ok(format!("{error}, {}, {}", info.reason().as_str(), cache.call()?))
        },
    )]
    async fn get(
        server: Server,
        cache: &Server,
        patience: u64,
        log: &mut Vec<GiveUp>,
    ) -> Result<String, Api> {
        server.call().map(|_| "live".into())
    }

    let (cache, log) = (&Server::new([Api::NotFound]), &mut Vec::new());
    let down = || Server::new(repeat_n(Api::Server, 3));
    assert_eq!(get(down(), cache, 99, log).await, Err(Api::NotFound), "the fallback's own error");
    assert_eq!(get(down(), cache, 99, log).await.unwrap(), "server, attempts_exhausted, 2");
    let banned = Server::new([Api::RateLimited(Some(secs(300)))]);
    assert_eq!(get(banned, cache, 99, log).await.unwrap(), "rate limited, hint_too_long, 3");
    assert_eq!(get(Server::new([Api::Unauthorized]), cache, 99, log).await, Err(Api::Unauthorized));
    assert_eq!(get(down(), cache, 5, log).await, Err(Api::Server));
    assert_eq!(log, &[GiveUp::Permanent, GiveUp::Cancelled]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_may_consume_an_argument_and_is_not_for_a_value() {
    #[retry(local_io, until = |text| text == "ready", fallback = move |_, _| Ok(default))]
    async fn poll(server: &Server, default: String) -> Result<String, Api> {
        server.call().map(|_| "pending".into())
    }

    #[retry(local_io, fallback = |_, _| WorkResult::Success)]
    async fn work(result: WorkResult) -> WorkResult {
        result
    }

    assert_eq!(poll(&Server::new(repeat_n(Api::Server, 3)), "default".into()).await.unwrap(), "default");
    assert_eq!(poll(&Server::new([]), "default".into()).await.unwrap(), "pending");
    assert_eq!(work(WorkResult::Retry).await, WorkResult::Success);
    assert_eq!(work(WorkResult::Failure("no".into())).await, WorkResult::Failure("no".into()));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_does_not_recover_and_a_failed_recovery_refunds_nothing() {
    #[retry(network, cancel = async {}, recover(on = Api::Unauthorized, with = async { server.call() }))]
    async fn cancelled(server: &Server) -> Result<usize, Api> {
        server.call()
    }

    #[retry(network, budget = budget, recover(on = Api::Unauthorized, with = async { server.call() }))]
    async fn paid(server: &Server, budget: &Budget) -> Result<usize, Api> {
        server.call()
    }

    assert_eq!(cancelled(&Server::new([Api::Unauthorized])).await, Err(Api::Unauthorized));
    let (server, budget) = (Server::new([Api::Server, Api::Unauthorized, Api::NotFound]), Budget::new(5));
    assert_eq!((paid(&server, &budget).await, budget.available()), (Err(Api::NotFound), 4.0));
}

#[tokio::test]
async fn a_store_keeps_the_error_of_a_failed_recovery() {
    #[retry(network, name = "get", durable(store, key = 1), recover(on = Api::Unauthorized, with = async { server.call() }))]
    async fn get(store: &Store, server: &Server) -> Result<usize, Api> {
        server.call()
    }

    let store = Store::open("sqlite::memory:").await.unwrap();
    get(&store, &Server::new([Api::Unauthorized, Api::NotFound])).await.unwrap_err();
    let record = store.get("get", "1").await.unwrap().unwrap();
    assert_eq!(
        (record.state, record.last_error),
        (RecordState::Exhausted(GiveUp::RecoveryFailed), Some("not found".into()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_status_is_found_behind_a_transparent_variant_that_forwards() {
    #[derive(Debug, thiserror::Error, retry_runtime::Transient)]
    enum Own {
        #[error(transparent)]
        #[transient(forward)]
        Http(#[from] HttpError),
    }

    #[retry(local_io, case(on = status(429), fixed(1m)), recover(on = status(401), with = async { Ok::<_, Own>(()) }))]
    async fn get(statuses: &mut Vec<u16>, log: &Flaky) -> Result<(), Own> {
        let _ = log.count();
        Err(HttpError::new(statuses.remove(0).try_into().unwrap(), &Default::default()).into())
    }

    let log = Flaky::down();
    get(&mut vec![401, 429, 503, 404], log).await.unwrap_err();
    assert_eq!(log.gaps(), [0, 60, 10].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_recovery_that_hangs_has_the_whole_timeout_whatever_the_deadline() {
    #[retry(network, attempt_timeout = 5s, recover(on = Api::Unauthorized, with = pending::<Result<(), Api>>()))]
    async fn get(server: &Server) -> Result<usize, Api> {
        server.call()
    }

    let (server, start) = (Server::new([Api::Unauthorized]), tokio::time::Instant::now());
    assert!(matches!(within(secs(2), get(&server)).await, Err(Api::TimedOut(_))));
    assert_eq!((server.log.calls(), start.elapsed()), (1, secs(5)));
}

#[tokio::test(start_paused = true)]
async fn the_deadline_does_not_cut_short_an_annotated_recovery_but_ends_its_retries() {
    #[retry(network, attempt_timeout = 5s)]
    async fn refresh(logins: &Server) -> Result<usize, Api> {
        tokio::time::sleep(secs(3)).await;
        logins.call()
    }

    #[retry(network, recover(on = Api::Unauthorized, with = refresh(logins)))]
    async fn get(server: &Server, logins: &Server) -> Result<usize, Api> {
        server.call()
    }

    for (logins, expected) in [(Server::new([]), Ok(2)), (Server::new([Api::Server]), Err(Api::Server))] {
        assert_eq!(within(secs(2), get(&Server::new([Api::Unauthorized]), &logins)).await, expected);
        assert_eq!(logins.log.calls(), 1);
    }
}
