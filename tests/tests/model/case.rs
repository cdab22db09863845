//! What one run is made of: callers, their options, and what the server will say to them.

use std::time::Duration;

use crate::drivers::Driver;

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) driver: Driver,
    /// The tokens of the budget that the callers share.
    pub(crate) tokens: u32,
    /// The breaker that they share opens after this many failures in a row.
    pub(crate) after_failures: u32,
    pub(crate) open_for: Duration,
    /// Whether the callers run at the same time, or one after another.
    pub(crate) overlaps: bool,
    pub(crate) callers: Vec<Caller>,
}

#[derive(Debug)]
pub(crate) struct Caller {
    /// How long it waits before it calls.
    pub(crate) after: Duration,
    /// What it then does as an operator, before it calls. A unit of time follows each.
    pub(crate) actions: &'static [Action],
    /// The deadline that it gives its call, by the function `within`.
    pub(crate) patience: Option<Duration>,
    pub(crate) call: Call,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    ForceOpen,
    Reset,
    Lift,
    SetCapacity(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// Tells its script from the others of the case.
    pub(crate) id: usize,
    pub(crate) driver: Driver,
    /// Which annotated function has its options, if the driver is the attribute.
    pub(crate) function: usize,
    pub(crate) options: Options,
    /// What happens to each attempt. Any later one succeeds.
    pub(crate) script: Vec<Step>,
    /// The same for each run of `recover`'s `with`.
    pub(crate) recoveries: Vec<Step>,
    /// A call that each attempt makes before its own request.
    pub(crate) inner: Option<Box<Call>>,
    /// Whether the attempt goes on to its own request when that call fails.
    pub(crate) ignores_inner_error: bool,
    /// Each attempt calls `cx.idempotency_key()` as it begins.
    pub(crate) sends_key: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) policy: Schedule,
    /// Without it, the error says whether it is transient.
    pub(crate) when: Option<Errors>,
    pub(crate) until: bool,
    pub(crate) case: Option<(Errors, Schedule)>,
    pub(crate) recover: Option<Recover>,
    pub(crate) idempotent: bool,
    /// It says `idempotent = true`, and does not leave that to the default.
    pub(crate) is_promised: bool,
    pub(crate) inner_retries: bool,
    pub(crate) attempt_timeout: Option<Duration>,
    pub(crate) within: Option<Duration>,
    /// When the `cancel` future finishes, from the start of the call.
    pub(crate) cancel: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) budget: bool,
    pub(crate) breaker: bool,
    pub(crate) cooldown: bool,
    pub(crate) context: bool,
    /// Both `on_retry` and `on_give_up`.
    pub(crate) hooks: bool,
    pub(crate) fallback: bool,
    pub(crate) map_err: bool,
    /// A stream that ends cleanly is opened again.
    pub(crate) reopen: bool,
}

/// A linear policy with no jitter. Other tests have the arithmetic of the other curves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub(crate) first: Duration,
    /// With [`UNLIMITED`], no wait is longer than [`CAP`].
    pub(crate) max_attempts: u32,
    pub(crate) foreground: bool,
    pub(crate) max_retry_after: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) reset_after: Option<Duration>,
}

pub(crate) const UNLIMITED: u32 = u32::MAX;
/// It is three units.
pub(crate) const CAP: Duration = Duration::from_secs(42);

impl Schedule {
    pub(crate) fn is_unlimited(self) -> bool {
        self.max_attempts == UNLIMITED
    }

    pub(crate) fn is_endless(self) -> bool {
        self.is_unlimited() && self.deadline.is_none()
    }

    pub(crate) fn wait_after(self, failures: u32) -> Duration {
        (self.first * failures).min(if self.is_unlimited() { CAP } else { Duration::MAX })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Recover {
    pub(crate) on: Errors,
    pub(crate) times: u32,
    pub(crate) no_effect: bool,
}

/// The errors that a rule is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Errors {
    All,
    Status(u16),
    /// Those that are no reply.
    Silence,
}

impl Errors {
    pub(crate) fn include(self, error: Error) -> bool {
        match (self, error) {
            (Self::All, _) => true,
            (Self::Status(wanted), Error::Reply { status, .. }) => status == wanted,
            (Self::Status(_), _) | (Self::Silence, Error::Reply { .. }) => false,
            (Self::Silence, _) => true,
        }
    }
}

/// One request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(crate) takes: Duration,
    /// After that time it makes progress, and then takes as long again. In a stream, the progress is an item.
    pub(crate) progresses: bool,
    /// It calls `cx.stop_retrying()` as it begins.
    pub(crate) stops: bool,
    pub(crate) outcome: Outcome,
}

impl Step {
    pub(crate) const DONE: Self =
        Self { takes: Duration::ZERO, progresses: false, stops: false, outcome: Ok(Value::Done) };
}

pub(crate) type Outcome = Result<Value, Error>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Done,
    NotReady,
    Fallback,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Error {
    Reply {
        status: u16,
        retry_after: Option<Duration>,
        /// It has `x-should-retry: false`.
        forbids: bool,
    },
    ConnectionRefused,
    ConnectionReset,
    /// A timer of the client's own has fired.
    ClientTimeout,
    /// An error that says nothing of itself.
    Unknown,
    /// The library's `TimedOut`.
    TimedOut {
        after: Duration,
    },
    /// The library's `Refused`.
    Refused {
        is_untried: bool,
    },
    /// The library's `DurableError::Pending`.
    Pending,
}
