//! A worker's loop, and its shutdown.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::attend::attend;
use super::jobs::Jobs;
use super::look::{Rota, Seen};
use crate::classify::ErrorText;
use crate::durable::clock::is_virtual;
use crate::durable::ticket::Shift;
use crate::durable::transition::Id;
use crate::durable::{DurableError, Store};
use crate::platform::{self, Sleep, unless};
use crate::protocol::report;

pub(super) struct Settings {
    pub(super) store: Store,
    pub(super) names: Vec<Box<str>>,
    pub(super) concurrency: usize,
    pub(super) grace: Duration,
    pub(super) overlaps: bool,
}

impl Settings {
    fn check(&self) -> Result<(), DurableError> {
        let refuse = |cause: String| Err(DurableError::Invalid(cause));
        for (index, name) in self.names.iter().enumerate() {
            self.store.check(name)?;
            if self.names[..index].contains(name) {
                return refuse(format!("the worker has two jobs named {name:?}"));
            }
        }
        match (self.names.len(), self.concurrency) {
            (0, _) => refuse("the worker has no job; add one with `job`".into()),
            (_, 0) => refuse("a concurrency of 0 would run nothing; use 1 or more".into()),
            _ => Ok(()),
        }
    }
}

pub(super) async fn serve<J: Jobs<F>, F: Future>(
    settings: Settings,
    jobs: J,
    is_draining: bool,
    shutdown: impl Future,
) -> Result<(), DurableError> {
    settings.check()?;
    let (store, concurrency) = (&settings.store, settings.concurrency.min(Semaphore::MAX_PERMITS));
    let shift = Arc::new(Shift {
        store: store.clone(),
        slots: Arc::new(Semaphore::new(concurrency)),
        overlaps: settings.overlaps,
        credit: AtomicUsize::new(0),
        is_stopping: watch::Sender::new(false),
        is_cutting: AtomicBool::new(false),
    });
    let (jobs, mut rota) = (Mutex::new(jobs), Rota::new(&settings.names, store.lease, is_draining));
    let mut running = FuturesUnordered::new();

    let work = async {
        let _listener = Listener::start(store);
        // An error means that news was missed.
        let mut news = pin!(stream::unfold(store.news(), |mut news| async {
            Some((news.recv().await.ok().flatten(), news))
        }));
        let (mut looking, mut skipping) = (Looking { store, look: None }, None::<Skip>);
        let mut timer = pin!(sleep_until(Instant::now()));
        poll_fn(|cx| {
            let _gathering = store.gather();
            loop {
                // All attempts go first, so that one look finds every slot that they free.
                while let Poll::Ready(Some::<usize>(job)) = running.poll_next_unpin(cx) {
                    // The last of them may have enqueued anything.
                    let name = (!is_draining || !running.is_empty()).then(|| &*settings.names[job]);
                    rota.wake(name);
                }
                let mut has_news = false;
                while let Poll::Ready(Some(id)) = news.poll_next_unpin(cx) {
                    has_news = true;
                    rota.wake(id.as_ref().map(|id| &*id.name));
                }
                if let Some((job, look)) = &mut looking.look {
                    let (job, seen) = (*job, std::task::ready!(look.poll_unpin(cx)));
                    looking.look = None;
                    match seen {
                        Ok(seen) => {
                            rota.note(job, &seen);
                            running.extend(seen.tickets.into_iter().map(|ticket| attend(&jobs, job, ticket)));
                        }
                        Err(error) if error.may_pass() => {
                            let what = "cannot look for due work, and will try again";
                            report::trouble(rota.name(job), what, ErrorText::Display(&error));
                            rota.note_failure(job);
                        }
                        Err(error) => return Poll::Ready(Err(error)),
                    }
                    continue;
                }
                if is_draining && running.is_empty() && rota.is_empty() {
                    return Poll::Ready(Ok(()));
                }
                if let Some(skip) = &mut skipping {
                    match skip.sleep.poll_unpin(cx) {
                        Poll::Ready(()) => rota.skip(skip.wait),
                        Poll::Pending if has_news => rota.skip(skip.began.elapsed().min(skip.wait)),
                        Poll::Pending => return Poll::Pending,
                    }
                    skipping = None;
                }
                let room = (concurrency + shift.credit.load(Relaxed).min(2 * concurrency))
                    .saturating_sub(running.len());
                if room == 0 {
                    return Poll::Pending;
                }
                if let Some(look) = rota.choose(room, concurrency) {
                    looking.look = Some((look.job, look.run(Arc::clone(&shift)).boxed()));
                } else if let Some(wait) = rota.free_in().filter(|_| running.is_empty() && is_virtual()) {
                    let (began, sleep) = (Instant::now(), Box::pin(platform::sleep(wait)));
                    skipping = Some(Skip { wait, began, sleep });
                } else {
                    timer.as_mut().reset(rota.next_look_at().unwrap_or_else(Instant::now));
                    std::task::ready!(timer.poll_unpin(cx));
                }
            }
        })
        .await
    };
    let ended = unless(shutdown, work).await;

    if ended.is_none() {
        shift.is_stopping.send_replace(true);
        let _ = timeout(settings.grace, async { while running.next().await.is_some() {} }).await;
        shift.is_cutting.store(true, Relaxed);
        drop(running);
        store.errands_done().await;
    }
    ended.unwrap_or(Ok(()))
}

/// An idle wait on a test's clock, which the database's clock does not share.
struct Skip {
    wait: Duration,
    began: Instant,
    sleep: Pin<Box<Sleep>>,
}

/// The look that is under way. If it is abandoned it runs to its end, to give back what it reserved.
struct Looking<'a> {
    store: &'a Store,
    look: Option<(usize, BoxFuture<'static, Result<Seen, DurableError>>)>,
}

impl Drop for Looking<'_> {
    fn drop(&mut self) {
        if let Some((_, look)) = self.look.take() {
            self.store.send_errand(look.map(drop));
        }
    }
}

/// Passes on the notices of other processes, for as long as it lives.
struct Listener(tokio::task::JoinHandle<()>);

impl Listener {
    fn start(store: &Store) -> Option<Self> {
        let announcer = store.clone();
        let heard = move |name: Option<&str>| announcer.announce(name.map(|name| Id::new(name, "")));
        store.database().listen(heard).map(|listen| Self(tokio::spawn(listen)))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.abort();
    }
}
