//! The real side of a case: what callers share, and a server that follows each call's script.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use http::{HeaderMap, HeaderValue, StatusCode};
use retry_runtime::durable::Store;
use retry_runtime::http::HttpError;
use retry_runtime::{
    Breaker, Budget, Context, Cooldown, DurableError, GiveUpInfo, Policy, Refused, RetryInfo, TimedOut,
    Transient,
};
use retry_tests::secs;

use crate::case::{Action, CAP, Call, Case, Error, Errors, Outcome, Schedule, Step, Value};
use crate::drivers;
use crate::log::{Event, note, pass};

/// An error as a user would declare it.
#[derive(Debug, thiserror::Error, Transient)]
pub(crate) enum ApiError {
    #[error(transparent)]
    #[transient(forward)]
    Http(#[from] HttpError),
    #[error(transparent)]
    #[transient(forward)]
    Io(#[from] io::Error),
    #[error(transparent)]
    #[transient(forward)]
    TimedOut(#[from] TimedOut),
    #[error(transparent)]
    #[transient(forward)]
    Refused(#[from] Refused),
    #[error(transparent)]
    #[transient(forward)]
    Durable(#[from] DurableError),
    #[error("unknown")]
    Unknown,
}

pub(crate) type ApiResult = Result<Value, ApiError>;

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::Reply { status, retry_after, forbids } => {
                let mut headers = HeaderMap::new();
                headers.extend(retry_after.map(|hint| (http::header::RETRY_AFTER, hint.as_secs().into())));
                if forbids {
                    headers.insert("x-should-retry", HeaderValue::from_static("false"));
                }
                HttpError::new(StatusCode::from_u16(status).unwrap(), &headers).into()
            }
            Error::ConnectionRefused => Self::Io(ErrorKind::ConnectionRefused.into()),
            Error::ConnectionReset => Self::Io(ErrorKind::ConnectionReset.into()),
            Error::ClientTimeout => Self::Io(ErrorKind::TimedOut.into()),
            Error::Unknown => Self::Unknown,
            Error::TimedOut { .. } | Error::Refused { .. } | Error::Pending => {
                unreachable!("only the library makes these")
            }
        }
    }
}

impl ApiError {
    /// The same error in the model's terms.
    pub(crate) fn describe(&self) -> Error {
        match self {
            Self::Http(error) => describe_reply(error),
            Self::Io(error) if error.kind() == ErrorKind::ConnectionRefused => Error::ConnectionRefused,
            Self::Io(error) if error.kind() == ErrorKind::TimedOut => Error::ClientTimeout,
            Self::Io(_) => Error::ConnectionReset,
            Self::TimedOut(error) => Error::TimedOut { after: error.after() },
            Self::Refused(error) => Error::Refused { is_untried: error.had_no_effect() },
            Self::Durable(DurableError::Pending { .. }) => Error::Pending,
            Self::Durable(error) => panic!("the store has ended a call: {error}"),
            Self::Unknown => Error::Unknown,
        }
    }

    pub(crate) fn is_one_of(&self, errors: Errors) -> bool {
        errors.include(self.describe())
    }
}

pub(crate) fn describe_reply(error: &HttpError) -> Error {
    let headers = error.headers().unwrap();
    Error::Reply {
        status: error.status().unwrap().as_u16(),
        retry_after: headers.get("retry-after").map(|hint| secs(hint.to_str().unwrap().parse().unwrap())),
        forbids: headers.contains_key("x-should-retry"),
    }
}

impl Schedule {
    pub(crate) fn policy(self) -> Policy {
        let mut policy = match self.is_unlimited() {
            true => Policy::linear(self.first).unlimited().max_delay(CAP),
            false => Policy::linear(self.first).max_attempts(self.max_attempts),
        };
        policy = if self.foreground { policy.foreground() } else { policy };
        policy = self.max_retry_after.map_or(policy, |time| policy.max_retry_after(time));
        policy = self.deadline.map_or(policy, |time| policy.deadline(time));
        self.reset_after.map_or(policy, |time| policy.reset_after(time)).build()
    }
}

pub(crate) struct World {
    pub(crate) budget: Arc<Budget>,
    pub(crate) breaker: Arc<Breaker>,
    pub(crate) cooldown: Arc<Cooldown>,
    pub(crate) store: Option<Store>,
    /// How many steps of each script have been taken.
    taken: Mutex<HashMap<(usize, bool), usize>>,
}

impl World {
    pub(crate) fn new(case: &Case, store: Option<Store>) -> Self {
        Self {
            budget: Budget::new(case.tokens).into(),
            breaker: Breaker::new().after_failures(case.after_failures).open_for(case.open_for).into(),
            cooldown: Cooldown::new().into(),
            store,
            taken: Mutex::default(),
        }
    }

    pub(crate) fn operate(&self, action: Action) {
        note(Event::Operated(action));
        match action {
            Action::ForceOpen => self.breaker.force_open(),
            Action::Reset => self.breaker.reset(),
            Action::Lift => self.cooldown.lift(),
            Action::SetCapacity(tokens) => self.budget.set_capacity(tokens),
        }
    }

    /// Notes how a call has ended.
    pub(crate) fn note_result(&self, result: &ApiResult) {
        let outcome: Outcome = result.as_ref().copied().map_err(ApiError::describe);
        note(Event::Returned {
            outcome,
            breaker: self.breaker.state(),
            ban: drivers::half_units(self.cooldown.remaining().unwrap_or_default()),
            budget: (self.budget.available() * 10.0).round() as u32,
        });
    }
}

/// One call's way to the server.
#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) world: Arc<World>,
    pub(crate) call: Arc<Call>,
}

/// Notes the end of a request when it is dropped, which a timeout or a hedge may do early.
pub(crate) struct InFlight;

impl Drop for InFlight {
    fn drop(&mut self) {
        note(Event::Ended);
    }
}

impl Client {
    fn next_step(&self, is_recovery: bool) -> Step {
        let mut taken = self.world.taken.lock().unwrap();
        let taken = taken.entry((self.call.id, is_recovery)).or_default();
        *taken += 1;
        let script = if is_recovery { &self.call.recoveries } else { &self.call.script };
        script.get(*taken - 1).copied().unwrap_or(Step::DONE)
    }

    pub(crate) fn begin_attempt(&self, cx: Option<&Context>) -> Step {
        note(Event::Attempt(cx.map(|cx| (cx.attempt(), cx.may_have_had_effect()))));
        let step = self.next_step(false);
        if self.call.sends_key {
            cx.unwrap().idempotency_key();
        }
        if step.stops {
            cx.unwrap().stop_retrying();
        }
        step
    }

    /// The body of every function.
    pub(crate) async fn attempt(&self, cx: Option<&Context>) -> ApiResult {
        let step = self.begin_attempt(cx);
        if let Some(inner) = &self.call.inner {
            let result = drivers::call(Self { call: Arc::new(Call::clone(inner)), ..self.clone() }).await;
            if result.is_err() && !self.call.ignores_inner_error {
                return result;
            }
        }
        request(step, cx).await
    }

    /// What every `recover` awaits.
    pub(crate) async fn recover(&self) -> ApiResult {
        note(Event::Recovery);
        request(self.next_step(true), None).await
    }
}

pub(crate) async fn request(step: Step, cx: Option<&Context>) -> ApiResult {
    let _in_flight = InFlight;
    pass(step.takes).await;
    if step.progresses {
        note(Event::Progress);
        cx.unwrap().progress();
        pass(step.takes).await;
    }
    Ok(step.outcome?)
}

pub(crate) fn on_retry(info: RetryInfo) {
    note(Event::OnRetry { attempt: info.attempt(), wait: info.wait() });
}

pub(crate) fn on_give_up(info: GiveUpInfo) {
    let (attempt, reason, may_have_had_effect) = (info.attempt(), info.reason(), info.may_have_had_effect());
    note(Event::OnGiveUp { attempt, reason, may_have_had_effect });
}

pub(crate) fn map_err(error: ApiError, info: GiveUpInfo) -> ApiError {
    note(Event::MapErr { attempt: info.attempt(), reason: info.reason() });
    error
}
