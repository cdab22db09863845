//! What a scenario runs against, and what it must see.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use retry_runtime::durable::Store;
use retry_runtime::testing::skip_waits;
use retry_runtime::{DurableError, GiveUp, Transient, retry};
use retry_tests::log::logged;
use retry_tests::{millis, secs};

/// What the server does with a request.
#[derive(Clone, Copy)]
pub(super) enum Reply {
    Done,
    NotReady,
    Busy,
    Hint(u64),
}

/// Each is worded as the HTTP reply that stands for it, so that all drivers log the same.
#[derive(Debug, thiserror::Error, Transient)]
pub(super) enum Fault {
    #[error("HTTP 503")]
    #[transient]
    Busy,
    #[error("HTTP 502")]
    #[transient]
    Hint(#[retry_after] Duration),
    #[error("HTTP 401")]
    Denied,
    #[error("{0}")]
    Held(#[from] retry_runtime::Refused),
    #[error(transparent)]
    Store(#[from] DurableError),
}

/// What surrounds the call.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    Alone,
    Exhausted,
    Taken,
    Closed,
}

/// What a middleware keeps is leaked, since it must be `'static`.
pub(super) struct World {
    pub(super) server: &'static Server,
    pub(super) store: Store,
}

pub(super) struct Server {
    replies: Vec<Reply>,
    calls: AtomicUsize,
}

impl Server {
    pub(super) fn answer(&self) -> Result<bool, Fault> {
        match self.replies[self.calls.fetch_add(1, Relaxed).min(self.replies.len() - 1)] {
            Reply::Done => Ok(true),
            Reply::NotReady => Ok(false),
            Reply::Busy => Err(Fault::Busy),
            Reply::Hint(seconds) => Err(Fault::Hint(secs(seconds))),
        }
    }
}

impl World {
    /// Finishes, when it is next polled, once there have been this many calls.
    pub(super) fn reaches(&self, calls: usize) -> impl Future<Output = ()> + Send {
        std::future::poll_fn(move |_| {
            if self.server.calls.load(Relaxed) >= calls { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    async fn run(
        &self,
        setting: Setting,
        call: impl Future<Output = Result<bool, Fault>>,
    ) -> Result<bool, Fault> {
        match setting {
            Setting::Alone => call.await,
            Setting::Exhausted => {
                logged(other_caller(&self.store, &|| true)).await.0.unwrap_err();
                call.await
            }
            Setting::Taken => {
                let (store, has_begun) = (self.store.clone().with_lease(secs(3)), tokio::sync::Notify::new());
                let begin = || {
                    has_begun.notify_one();
                    false
                };
                tokio::select! {
                    ended = other_caller(&store, &begin) => panic!("{ended:?}"),
                    result = async { has_begun.notified().await; call.await } => result,
                }
            }
            Setting::Closed => {
                self.store.close().await;
                call.await
            }
        }
    }
}

#[retry(network, name = "scenario", durable(store, key = "a"))]
async fn other_caller(store: &Store, fails: &dyn Fn() -> bool) -> Result<(), Fault> {
    if fails() { Err(Fault::Denied) } else { std::future::pending().await }
}

pub(super) struct Scenario {
    pub(super) setting: Setting,
    pub(super) replies: Vec<Reply>,
    pub(super) attempts: usize,
    pub(super) waits: Vec<Duration>,
    pub(super) reason: Option<GiveUp>,
    /// What the first driver logged and returned, which the others must too.
    pub(super) events: Option<(Vec<String>, String)>,
}

impl Scenario {
    pub(super) async fn check(
        &mut self,
        driver: &str,
        call: impl AsyncFnOnce(&World) -> Result<bool, Fault>,
    ) {
        let world = World {
            server: Box::leak(Box::new(Server { replies: self.replies.clone(), calls: AtomicUsize::new(0) })),
            store: Store::open("sqlite::memory:").await.unwrap(),
        };
        let ((result, report), events) =
            logged(skip_waits(Box::pin(world.run(self.setting, call(&world))))).await;
        assert_eq!(
            (world.server.calls.load(Relaxed), report.waits()),
            (self.attempts, &self.waits[..]),
            "{driver}"
        );

        let field =
            |name| events.iter().filter_map(move |line| line.split_once(name)?.1.split([' ', '"']).next());
        let retries = events.iter().filter(|line| line.contains("attempt failed, retrying")).count();
        let waits: Vec<_> =
            field(" wait_ms=").take(retries).map(|wait| millis(wait.parse().unwrap())).collect();
        assert_eq!(waits, self.waits, "{driver}: {events:#?}");
        assert!(field(" reason=\"").eq(self.reason.map(GiveUp::as_str)), "{driver}: {events:#?}");
        let seen = (events.clone(), format!("{:?}", result.map_err(|error| error.to_string())));
        assert_eq!(*self.events.get_or_insert(seen.clone()), seen, "{driver}");
    }
}
