//! What a careful person writes in place of each option, with tokio and atomics.
//!
//! Each does the option's main job and no more. It logs nothing, takes no lock, and reads the clock only if it must.
#![allow(missing_docs, reason = "each is named for what it measures")]

use std::hint::black_box;
use std::pin::pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{self, Instant, timeout};

use crate::{Api, CAP, FIRST, Reply, TransientHttpError, UploadError};
use crate::{hint_of, is_transient, online, renew, shutdown};

pub use crate::subjects::{hand_loop as retrying, hand_loop as sleep, hand_loop as when};

const TWO_HOURS: Duration = Duration::from_secs(7200);

#[inline(always)]
fn backoff(attempt: u32) -> Duration {
    CAP.min(FIRST * (1 << (attempt - 1)))
}

#[inline(always)]
fn may_retry(error: &UploadError, attempt: u32) -> bool {
    attempt < 8 && is_transient(error)
}

/// The loop of `hand_loop` around `$body`. The `$arms` give a wait or return, and come before its own.
macro_rules! hand_loop {
    ($attempt:ident, $body:expr $(, $($arms:tt)*)?) => {{
        let mut $attempt = 1_u32;
        loop {
            let wait = match async { $body }.await {
                $($($arms)*)?
                Err(error) if may_retry(&error, $attempt) => backoff($attempt),
                outcome => break outcome,
            };
            $attempt += 1;
            time::sleep(wait).await;
        }
    }};
}

pub async fn unlimited(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await, Err(error) if is_transient(&error) => backoff(attempt.min(11)),)
}

pub async fn jitter(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await,
        Err(error) if may_retry(&error, attempt) => backoff(attempt).mul_f64(0.75 + fastrand::f64() / 2.0),
    )
}

/// It has the settings of a `Policy`, and copies them when the call begins.
pub async fn policy(api: &Api) -> Reply {
    #[derive(Clone, Copy)]
    struct Settings {
        first: Duration,
        factor: f64,
        max_attempts: u32,
        jitter: Option<f64>,
        max_delay: Duration,
        max_retry_after: Duration,
        deadline: Option<Duration>,
        reset_after: Option<Duration>,
    }
    static SETTINGS: Settings = Settings {
        first: FIRST,
        factor: 2.0,
        max_attempts: 8,
        jitter: None,
        max_delay: CAP,
        max_retry_after: CAP,
        deadline: None,
        reset_after: None,
    };
    let settings = *black_box(&SETTINGS);
    let deadline = settings.deadline.map(|time| Instant::now() + time);
    let mut attempt = 1;
    loop {
        let healthy_at = settings.reset_after.map(|time| Instant::now() + time);
        let error = match async { api.put().await }.await {
            Err(error) if is_transient(&error) => error,
            outcome => return outcome,
        };
        if healthy_at.is_some_and(|at| at <= Instant::now()) {
            attempt = 1;
        }
        let spread = settings.jitter.map_or(1.0, |share| 1.0 + share * (fastrand::f64() * 2.0 - 1.0));
        let wait = settings.first.mul_f64(settings.factor.powi(attempt as i32 - 1) * spread);
        let hint = hint_of(&error).unwrap_or_default().min(settings.max_retry_after);
        let wait = wait.min(settings.max_delay).max(hint);
        if attempt >= settings.max_attempts || deadline.is_some_and(|at| Instant::now() + wait > at) {
            return Err(error);
        }
        attempt += 1;
        time::sleep(wait).await;
    }
}

pub async fn blocking(api: &Api) -> Reply {
    #[inline(never)]
    fn call(api: &Api) -> Reply {
        let mut attempt = 1;
        loop {
            match api.answer() {
                Err(error) if may_retry(&error, attempt) => std::thread::sleep(backoff(attempt)),
                outcome => return outcome,
            }
            attempt += 1;
        }
    }
    call(api)
}

pub async fn until(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await, Ok(status) if status != 200 && attempt < 8 => backoff(attempt),)
}

pub async fn retry_after(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await,
        Err(error) if may_retry(&error, attempt) => backoff(attempt).max(hint_of(&error).unwrap_or_default()),
    )
}

/// It trusts the error, and does not ask what the calls inside the attempt have done.
pub async fn idempotent(api: &Api) -> Reply {
    use retry_runtime::Transient;
    hand_loop!(attempt, api.put().await, Err(error) if !error.had_no_effect() => return Err(error),)
}

pub async fn case(api: &Api) -> Reply {
    let mut timeouts = 0;
    hand_loop!(attempt, api.put().await,
        Err(UploadError::TimedOut(_)) if timeouts < 4 => {
            (timeouts, attempt) = (timeouts + 1, attempt - 1);
            Duration::from_secs(60)
        }
    )
}

pub async fn recover(api: &Api) -> Reply {
    let mut has_renewed = false;
    hand_loop!(attempt, api.put().await,
        Err(UploadError::TimedOut(_)) if !has_renewed => {
            has_renewed = true;
            renew().await?;
            continue;
        }
    )
}

/// Of the calls that have used the same token, the first renews it.
pub async fn shared_recover(api: &Api) -> Reply {
    static RENEWALS: AtomicU64 = AtomicU64::new(0);
    static RENEWING: Mutex<()> = Mutex::const_new(());
    let (mut has_renewed, mut seen) = (false, 0);
    hand_loop!(
        attempt,
        {
            seen = RENEWALS.load(Relaxed);
            api.put().await
        },
        Err(UploadError::TimedOut(_)) if !has_renewed => {
            has_renewed = true;
            let _alone = RENEWING.lock().await;
            if RENEWALS.load(Relaxed) == seen {
                renew().await?;
                RENEWALS.fetch_add(1, Relaxed);
            }
            continue;
        }
    )
}

pub async fn on_retry(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await,
        Err(error) if may_retry(&error, attempt) => {
            black_box((&error, attempt));
            backoff(attempt)
        }
    )
}

pub async fn on_give_up(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await).inspect_err(|error| _ = black_box(error))
}

pub async fn fallback(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await, Err(error) if attempt == 8 && is_transient(&error) => return Ok(0),)
}

pub async fn map_err(api: &Api) -> Reply {
    hand_loop!(attempt, api.put().await).map_err(black_box)
}

/// The body learns its attempt, and can report progress or forbid a retry.
pub async fn context(api: &Api) -> Reply {
    let (has_progressed, is_stopped) = (AtomicBool::new(false), AtomicBool::new(false));
    hand_loop!(
        attempt,
        {
            black_box(&(attempt, &has_progressed, &is_stopped));
            api.put().await
        },
        Err(error) if is_stopped.load(Relaxed) => return Err(error),
        Err(error) if is_transient(&error) && has_progressed.swap(false, Relaxed) => {
            attempt = 1;
            FIRST
        }
    )
}

pub async fn control(api: &Api) -> Reply {
    enum Status {
        Running,
        Waiting,
        Done,
    }
    static STATUS: LazyLock<watch::Sender<(Status, u32)>> =
        LazyLock::new(|| watch::Sender::new((Status::Done, 0)));
    static RETRY_NOW: Notify = Notify::const_new();
    let mut attempt = 1;
    loop {
        STATUS.send_replace((Status::Running, attempt));
        match api.put().await {
            Err(error) if may_retry(&error, attempt) => {}
            outcome => {
                STATUS.send_replace((Status::Done, attempt));
                return outcome;
            }
        }
        STATUS.send_replace((Status::Waiting, attempt));
        let _ = timeout(backoff(attempt), RETRY_NOW.notified()).await;
        attempt += 1;
    }
}

pub async fn deadline(api: &Api) -> Reply {
    let start = Instant::now();
    hand_loop!(attempt, api.put().await,
        Err(error) if start.elapsed() + backoff(attempt) > TWO_HOURS => return Err(error),
    )
}

pub async fn reset_after(api: &Api) -> Reply {
    let mut began = None;
    hand_loop!(
        attempt,
        {
            began = Some(Instant::now());
            api.put().await
        },
        Err(error) if is_transient(&error) && began.is_some_and(|at| at.elapsed().as_secs() >= 3600) => {
            attempt = 1;
            FIRST
        }
    )
}

tokio::task_local! {
    static DEADLINE: Instant;
    static MAY_RETRY: bool;
}

/// The calls inside can read the deadline, and one from further out stays if it comes first.
pub async fn within(api: &Api) -> Reply {
    let own = Instant::now() + TWO_HOURS;
    let deadline = DEADLINE.try_with(|outer| own.min(*outer)).unwrap_or(own);
    let call = async {
        hand_loop!(attempt, api.put().await,
            Err(error) if Instant::now() + backoff(attempt) > deadline => return Err(error),
        )
    };
    DEADLINE.scope(deadline, call).await
}

pub async fn attempt_timeout(api: &Api) -> Reply {
    hand_loop!(
        attempt,
        timeout(Duration::from_secs(5), api.put()).await.unwrap_or(Err(TransientHttpError.into()))
    )
}

pub async fn cancel(api: &Api) -> Reply {
    let (mut shutdown, mut attempt) = (pin!(shutdown()), 1);
    loop {
        let error = match async { api.put().await }.await {
            Err(error) if may_retry(&error, attempt) => error,
            outcome => return outcome,
        };
        if timeout(backoff(attempt), &mut shutdown).await.is_ok() {
            return Err(error);
        }
        attempt += 1;
    }
}

pub async fn inner_retries(api: &Api) -> Reply {
    hand_loop!(attempt, MAY_RETRY.scope(false, api.put()).await)
}

pub async fn budget(api: &Api) -> Reply {
    const FULL: u64 = 2_000_000;
    static TOKENS: AtomicU64 = AtomicU64::new(FULL);
    let spend = || TOKENS.fetch_update(Relaxed, Relaxed, |tokens| tokens.checked_sub(1)).is_ok();
    hand_loop!(attempt, api.put().await,
        Ok(status) => {
            let _ = TOKENS.fetch_update(Relaxed, Relaxed, |tokens| (tokens < FULL).then(|| FULL.min(tokens + 10)));
            return Ok(status);
        }
        Err(error) if may_retry(&error, attempt) && !spend() => return Err(error),
    )
}

/// A time that calls share. They read the clock only while it is set.
struct Gate(AtomicU64);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

impl Gate {
    fn shut_for(&self, time: Duration) {
        self.0.store((EPOCH.elapsed() + time).as_millis() as u64, Relaxed);
    }

    #[inline(always)]
    fn is_shut(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    fn until(&self) -> Instant {
        *EPOCH + Duration::from_millis(self.0.load(Relaxed))
    }
}

pub async fn cooldown(api: &Api) -> Reply {
    static BAN: Gate = Gate(AtomicU64::new(0));
    hand_loop!(attempt, {
        while BAN.is_shut() {
            time::sleep_until(BAN.until()).await;
            let has_passed = |until| (u128::from(until) <= EPOCH.elapsed().as_millis()).then_some(0);
            let _ = BAN.0.fetch_update(Relaxed, Relaxed, has_passed);
        }
        api.put().await.inspect_err(|error| hint_of(error).into_iter().for_each(|hint| BAN.shut_for(hint)))
    })
}

/// It counts failures in a row. Once it has opened, one call at a time is let through as a probe.
pub async fn breaker(api: &Api) -> Reply {
    static OPEN: Gate = Gate(AtomicU64::new(0));
    static FAILURES: AtomicU32 = AtomicU32::new(0);
    static PROBE: Mutex<()> = Mutex::const_new(());
    hand_loop!(attempt, {
        let mut probe = None;
        if OPEN.is_shut() {
            probe = Some(PROBE.lock().await);
            time::sleep_until(OPEN.until()).await;
        }
        let outcome = api.put().await;
        match &outcome {
            Ok(_) if probe.is_some() || FAILURES.load(Relaxed) != 0 => {
                FAILURES.store(0, Relaxed);
                OPEN.0.store(0, Relaxed);
            }
            Err(_) if FAILURES.fetch_add(1, Relaxed) >= 31 => OPEN.shut_for(Duration::from_secs(10)),
            _ => {}
        }
        outcome
    })
}

pub async fn wait_for(api: &Api) -> Reply {
    hand_loop!(attempt, {
        online().await;
        api.put().await
    })
}

/// The second attempt and its timer are not touched while the first is ready at once.
pub async fn hedge(api: &Api) -> Reply {
    hand_loop!(attempt, {
        let second = async {
            time::sleep(Duration::from_secs(1)).await;
            api.put().await
        };
        tokio::select! {
            biased;
            outcome = api.put() => outcome,
            outcome = second => outcome,
        }
    })
}
