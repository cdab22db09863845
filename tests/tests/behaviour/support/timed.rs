//! A fake server whose replies take time, and helpers that open a breaker or begin a ban.

use std::sync::Mutex;
use std::time::Duration;

use retry_runtime::{
    Breaker, BreakerState, Cooldown, DurableError, GiveUp, Refused, TimedOut, Transient, retry,
};
use retry_tests::{millis, secs};
use tokio::time::{Instant, sleep};

#[derive(Clone, Debug, PartialEq, thiserror::Error, Transient)]
pub(crate) enum Api {
    #[error("busy")]
    #[transient]
    Busy,
    #[error("rate limited")]
    #[transient(no_effect)]
    Limited(#[retry_after] Duration),
    #[error("denied")]
    Denied,
    #[error("timed out")]
    TimedOut(#[from] TimedOut),
    #[error(transparent)]
    #[transient(forward)]
    Refused(#[from] Refused),
    #[error("store: {0}")]
    Store(String),
}

impl From<DurableError> for Api {
    fn from(error: DurableError) -> Self {
        Self::Store(error.to_string())
    }
}

/// The number of the request that succeeded.
pub(crate) type Answer = Result<usize, Api>;

/// The milliseconds that a request takes, and its result.
pub(crate) type Reply = (u64, Result<(), Api>);

pub(crate) const DONE: Reply = (0, Ok(()));
pub(crate) const BUSY: Reply = (0, Err(Api::Busy));
pub(crate) const DENIED: Reply = (0, Err(Api::Denied));
pub(crate) const HANG: Reply = (1_000_000_000, Ok(()));

pub(crate) const fn limited(seconds: u64) -> Reply {
    (0, Err(Api::Limited(secs(seconds))))
}

/// Gives its replies in turn. The last one repeats.
pub(crate) struct Server {
    pub(crate) replies: Vec<Reply>,
    pub(crate) started: Instant,
    pub(crate) arrivals: Mutex<Vec<u64>>,
}

impl Server {
    pub(crate) fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { replies: replies.into_iter().collect(), started: Instant::now(), arrivals: Mutex::default() }
    }

    pub(crate) async fn call(&self) -> Answer {
        let (time, answer) = self.receive();
        if time > 0 {
            sleep(millis(time)).await;
        }
        answer
    }

    pub(crate) fn receive(&self) -> (u64, Answer) {
        let mut arrivals = self.arrivals.lock().unwrap();
        arrivals.push(self.now());
        let (time, result) = self.replies[arrivals.len().min(self.replies.len()) - 1].clone();
        (time, result.map(|()| arrivals.len()))
    }

    /// The milliseconds since it was made.
    pub(crate) fn now(&self) -> u64 {
        self.started.elapsed().as_millis().try_into().unwrap()
    }

    pub(crate) fn arrivals(&self) -> Vec<u64> {
        self.arrivals.lock().unwrap().clone()
    }
}

/// Makes one attempt, unless the breaker refuses it.
#[retry(fixed(1s), foreground, max_attempts = 1, breaker = breaker)]
pub(crate) async fn once(breaker: &Breaker, reply: Reply) -> Answer {
    Server::new([reply]).call().await
}

/// A breaker with the default limits that has just opened.
pub(crate) async fn opened() -> Breaker {
    open(Breaker::new()).await
}

pub(crate) async fn open(breaker: Breaker) -> Breaker {
    while breaker.state() == BreakerState::Closed {
        assert_eq!(once(&breaker, BUSY).await, Err(Api::Busy));
    }
    breaker
}

#[retry(fixed(1s), foreground, max_attempts = 1, cooldown = cooldown)]
pub(crate) async fn ask(cooldown: &Cooldown, reply: Reply) -> Answer {
    Server::new([reply]).call().await
}

/// A cooldown that has just had a hint of so many seconds, from a call that obeys 60 at most.
pub(crate) async fn banned(seconds: u64) -> Cooldown {
    let cooldown = Cooldown::new();
    ask(&cooldown, limited(seconds)).await.unwrap_err();
    cooldown
}

/// Why a call was refused, and when to come back.
#[track_caller]
pub(crate) fn refusal(answer: Answer) -> (GiveUp, Option<Duration>) {
    match answer {
        Err(Api::Refused(refused)) => (refused.reason(), refused.retry_after()),
        other => panic!("not refused: {other:?}"),
    }
}

pub(crate) async fn after<F: Future>(milliseconds: u64, future: F) -> F::Output {
    sleep(millis(milliseconds)).await;
    future.await
}

/// The most of `arrivals` that lie within so many milliseconds.
pub(crate) fn burst(arrivals: &[u64], within: u64) -> usize {
    let from = |(index, first): (usize, &u64)| arrivals[index..].partition_point(|at| *at < first + within);
    arrivals.iter().enumerate().map(from).max().unwrap()
}
