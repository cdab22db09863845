//! Runs a case through the library.

pub(crate) mod attribute;
mod middleware;
mod runner;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use retry_runtime::durable::Store;
use retry_runtime::within;
use retry_tests::secs;
use tokio::task::{LocalSet, spawn_local};

use crate::case::{Caller, Case, Options, Recover};
use crate::generate::UNIT;
use crate::log::{self, CALLER, Entry, Event};
use crate::server::{ApiResult, Client, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Driver {
    Attribute,
    Block,
    Blocking,
    Runner,
    Stream,
    Tower,
    TowerHttp,
    Reqwest,
    Durable,
    Worker,
}

impl Driver {
    /// Whether its callers leave their entries in the order in which they change what they share.
    pub(crate) fn can_overlap(self) -> bool {
        !matches!(self, Self::Blocking | Self::Durable | Self::Worker)
    }

    pub(crate) fn has_exact_clock(self) -> bool {
        !matches!(self, Self::Blocking | Self::Worker)
    }

    /// The driver of a call around one of these.
    pub(crate) fn around(self) -> Self {
        if matches!(self, Self::Block | Self::Blocking | Self::Runner) { self } else { Self::Attribute }
    }

    /// Cuts `options` down to those that it has, or answers `false` if that cannot be done.
    pub(crate) fn fit(self, function: usize, options: &mut Options) -> bool {
        options.reopen &= self == Self::Stream;
        match self {
            Self::Attribute | Self::Block | Self::Blocking | Self::Durable | Self::Worker => {
                return attribute::fit(self, function, options);
            }
            Self::Runner => {}
            Self::Stream => (options.until, options.fallback, options.context) = (false, false, false),
            Self::Tower | Self::TowerHttp | Self::Reqwest => middleware::fit(options),
        }
        if !options.idempotent {
            options.is_promised = false;
            (options.until, options.hedge) = (false, None);
            options.recover = options.recover.map(|recover| Recover { no_effect: true, ..recover });
        }
        true
    }
}

/// A time, coarsely enough to be the same on every driver's clock.
pub(crate) fn half_units(time: Duration) -> u32 {
    (time.as_secs_f64() / (UNIT / 2).as_secs_f64() + 0.2) as u32
}

pub(crate) fn run(case: &Case) -> Vec<Entry> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, async {
        let store = match case.driver {
            Driver::Durable | Driver::Worker => {
                Some(Store::open("sqlite::memory:").await.unwrap().with_lease(secs(24 * 3600)))
            }
            _ => None,
        };
        let world = Arc::new(World::new(case, store));
        log::start(case.driver == Driver::Blocking);
        let mut running = Vec::new();
        for (id, caller) in case.callers.iter().enumerate() {
            let task = spawn_local(run_caller(id, caller, &world));
            if case.overlaps { running.push(task) } else { task.await.unwrap() }
        }
        futures_util::future::try_join_all(running).await.unwrap();
        if let Some(store) = &world.store {
            store.close().await;
        }
        let mut log = log::finish();
        // The database's clock runs on while tokio's is paused, so a worker may wake just before a hold ends.
        let is_drift = |entry: &Entry| matches!(&entry.event, Event::Held { wait, .. } if *wait < secs(1));
        log.retain(|entry| !(case.driver == Driver::Worker && is_drift(entry)));
        log
    })
}

fn run_caller(id: usize, caller: &Caller, world: &Arc<World>) -> impl Future<Output = ()> + use<> {
    let client = Client { world: Arc::clone(world), call: Arc::new(caller.call.clone()) };
    let Caller { after, actions, patience, .. } = *caller;
    async move {
        let mut calling = pin!(async {
            log::pass(after).await;
            for action in actions {
                client.world.operate(*action);
                log::pass(UNIT).await;
            }
            log::note(Event::Called);
            match patience {
                _ if client.call.driver == Driver::Worker => attribute::work(&client).await,
                Some(patience) => drop(within(patience, call(client)).await),
                None => drop(call(client).await),
            }
        });
        poll_fn(|cx| {
            CALLER.set(id);
            calling.as_mut().poll(cx)
        })
        .await;
    }
}

/// Makes one call, and notes its result.
pub(crate) fn call(client: Client) -> LocalBoxFuture<'static, ApiResult> {
    async move {
        let result = match client.call.driver {
            Driver::Attribute | Driver::Block | Driver::Blocking | Driver::Durable | Driver::Worker => {
                attribute::call(&client).await
            }
            Driver::Runner => runner::run(&client).await,
            Driver::Stream => runner::stream(&client).await,
            Driver::Tower => middleware::tower(&client).await,
            Driver::TowerHttp => middleware::tower_http(&client).await,
            Driver::Reqwest => middleware::reqwest(&client).await,
        };
        client.world.note_result(&result);
        result
    }
    .boxed_local()
}
