//! The data of a policy, its defaults and its presets.

use core::time::Duration;

/// How the wait grows from one failure to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    /// Multiplied by the factor each time.
    Exponential,
    /// Longer by the first wait each time.
    Linear,
    /// Always the first wait.
    Fixed,
}

impl Curve {
    /// The option that selects this curve.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Exponential => "exponential",
            Self::Linear => "linear",
            Self::Fixed => "fixed",
        }
    }
}

/// How a wait `w` is randomised, so that clients that failed together do not return together.
///
/// The wait is drawn uniformly from the part of the band that lies between the policy's floor and its
/// `max_delay`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Jitter {
    /// `w` plus or minus this many percent: above 0 and at most 100.
    Percent(f64),
    /// From the floor (10s, or 1ms with `foreground`) to `w`.
    Full,
    /// From half of `w` to `w`.
    Equal,
    /// From the first wait to three times the previous one. The curve plays no part.
    Decorrelated,
}

impl Jitter {
    pub(crate) const DEFAULT_PERCENT: f64 = 25.0;
}

/// Plus or minus 25%, as a bare `jitter` means.
impl Default for Jitter {
    fn default() -> Self {
        Self::Percent(Self::DEFAULT_PERCENT)
    }
}

/// A part of a [`Plan`] that an error can blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each names the field of `Plan`")]
pub enum Field {
    First,
    Factor,
    MaxAttempts,
    MaxDelay,
    MaxRetryAfter,
    Foreground,
    Jitter,
    Deadline,
    ResetAfter,
}

/// A policy's values, not yet known to be valid. No method panics on an invalid one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    /// How waits grow.
    pub curve: Curve,
    /// The wait after the first failure.
    pub first: Duration,
    /// The growth of an exponential curve, where it is not [`Plan::DEFAULT_FACTOR`].
    pub factor: Option<f64>,
    /// The most calls, the first included, or [`Plan::UNLIMITED`].
    pub max_attempts: u32,
    /// A cap on waits below [`Plan::MAX_WAIT`].
    pub max_delay: Option<Duration>,
    /// The longest hint that is obeyed, in place of the limit that the other fields imply.
    pub max_retry_after: Option<Duration>,
    /// Someone is waiting for the call, so waits may be short.
    pub foreground: bool,
    /// How waits are randomised.
    pub jitter: Option<Jitter>,
    /// No wait ends later than this after the call starts.
    pub deadline: Option<Duration>,
    /// An attempt that runs this long counts as the first.
    pub reset_after: Option<Duration>,
}

impl Plan {
    /// The shortest background wait.
    pub const MIN_WAIT: Duration = Duration::from_secs(10);
    /// The shortest foreground wait.
    pub const MIN_FOREGROUND_WAIT: Duration = Duration::from_millis(1);
    /// The longest wait.
    pub const MAX_WAIT: Duration = Duration::from_secs(5 * 3600);
    /// The longest hint that a foreground call follows when it sets no limit of its own.
    pub const MAX_FOREGROUND_HINT: Duration = Duration::from_secs(60);
    /// The highest number for `max_attempts`.
    pub const MAX_ATTEMPTS: u32 = 30;
    /// Stands for `max_attempts = unlimited`. No count reaches it.
    pub const UNLIMITED: u32 = u32::MAX;
    /// The longest wait of an endless plan is at least this.
    pub const MIN_ENDLESS_WAIT: Duration = Duration::from_secs(1);
    /// `max_attempts` where none is written.
    pub const DEFAULT_ATTEMPTS: u32 = 10;
    /// `factor` where none is written.
    pub const DEFAULT_FACTOR: f64 = 2.0;
    /// The highest `factor`.
    pub const MAX_FACTOR: f64 = 10.0;

    /// The `network` preset.
    pub const NETWORK: Self = Self::new(Curve::Exponential, Duration::from_secs(30), 8);
    /// The `local_io` preset.
    pub const LOCAL_IO: Self = Self::new(Curve::Linear, Duration::from_secs(10), 3);
    /// The `batch` preset.
    pub const BATCH: Self = Self::new(Curve::Exponential, Duration::from_secs(60), 5);
    /// The `reconnect` preset.
    pub const RECONNECT: Self = Self {
        foreground: true,
        jitter: Some(Jitter::Percent(Jitter::DEFAULT_PERCENT)),
        max_delay: Some(Duration::from_secs(30)),
        reset_after: Some(Duration::from_secs(60)),
        ..Self::new(Curve::Exponential, Duration::from_millis(100), Self::UNLIMITED)
    };

    /// A plan with every other option off.
    pub const fn new(curve: Curve, first: Duration, max_attempts: u32) -> Self {
        Self {
            curve,
            first,
            factor: None,
            max_attempts,
            max_delay: None,
            max_retry_after: None,
            foreground: false,
            jitter: None,
            deadline: None,
            reset_after: None,
        }
    }

    /// Converts a number into a `max_attempts`. One that is out of range stays out of range, and cannot be
    /// mistaken for `unlimited`.
    pub const fn count(number: i128) -> u32 {
        if number < 0 || number > Self::MAX_ATTEMPTS as i128 { Self::MAX_ATTEMPTS + 1 } else { number as u32 }
    }

    /// Whether it has no count.
    #[inline]
    pub const fn is_unlimited(&self) -> bool {
        self.max_attempts == Self::UNLIMITED
    }

    /// Whether it has neither a count nor a deadline.
    #[inline]
    pub const fn is_endless(&self) -> bool {
        self.is_unlimited() && self.deadline.is_none()
    }

    /// Whether someone is waiting for a call, so that it should stop rather than be held for long. Nobody
    /// waits for the end of an endless one.
    #[inline]
    pub const fn has_waiting_caller(&self) -> bool {
        self.foreground && !self.is_endless()
    }

    /// The same plan in the one form that equal plans share.
    pub const fn normalized(mut self) -> Self {
        if matches!((self.curve, self.factor), (Curve::Exponential, Some(Self::DEFAULT_FACTOR))) {
            self.factor = None;
        }
        self
    }
}
