//! Durations and policies as text that reads back without loss, unless it is rounded. Nothing here allocates.

use core::fmt;
use core::time::Duration;

use crate::{Band, Jitter, Plan};

pub(crate) const MILLISECOND: u128 = 1_000_000;
pub(crate) const SECOND: u128 = 1000 * MILLISECOND;
pub(crate) const MINUTE: u128 = 60 * SECOND;
pub(crate) const HOUR: u128 = 60 * MINUTE;

/// Prints a duration exactly, as `parse_duration` reads it: `250ms`, `1.5s`, `1h3m30s`.
#[derive(Clone, Copy, Debug)]
pub struct DurationText(pub Duration);

impl DurationText {
    /// Rounds for people to read. Below a second it keeps microseconds, and otherwise milliseconds.
    pub fn rounded(duration: Duration) -> Self {
        let step = if duration < Duration::from_secs(1) { 1000 } else { 1_000_000 };
        let nanos = Duration::from_nanos(((duration.subsec_nanos() + step / 2) / step * step).into());
        Self(Duration::from_secs(duration.as_secs()).saturating_add(nanos))
    }
}

impl fmt::Display for DurationText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.as_nanos();
        if nanos == 0 {
            return f.write_str("0s");
        }
        if nanos < SECOND {
            return write_decimal(f, nanos, MILLISECOND, "ms");
        }
        write_decimal(f, nanos - nanos % HOUR, HOUR, "h")?;
        write_decimal(f, nanos % HOUR - nanos % MINUTE, MINUTE, "m")?;
        write_decimal(f, nanos % MINUTE, SECOND, "s")
    }
}

fn write_decimal(f: &mut fmt::Formatter<'_>, nanos: u128, unit: u128, suffix: &str) -> fmt::Result {
    match (nanos / unit, nanos % unit) {
        (0, 0) => Ok(()),
        (whole, 0) => write!(f, "{whole}{suffix}"),
        (whole, mut fraction) => {
            let mut places = unit.ilog10() as usize;
            while fraction % 10 == 0 {
                (fraction, places) = (fraction / 10, places - 1);
            }
            write!(f, "{whole}.{fraction:0places$}{suffix}")
        }
    }
}

/// Prints it rounded, as `20s` or `15s to 25s`.
impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (low, high) = (DurationText::rounded(self.low), DurationText::rounded(self.high));
        if self.low == self.high { write!(f, "{low}") } else { write!(f, "{low} to {high}") }
    }
}

impl fmt::Display for Jitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Full => f.write_str("full"),
            Self::Equal => f.write_str("equal"),
            Self::Decorrelated => f.write_str("decorrelated"),
        }
    }
}

/// Stores keep this text, so whatever it prints must stay readable by `parse_plan`.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({}", self.curve.name(), DurationText(self.first))?;
        if let Some(factor) = self.factor {
            write!(f, ", factor = {factor}")?;
        }
        match self.is_unlimited() {
            true => f.write_str("), max_attempts = unlimited")?,
            false => write!(f, "), max_attempts = {}", self.max_attempts)?,
        }
        if self.foreground {
            f.write_str(", foreground")?;
        }
        if let Some(jitter) = self.jitter {
            write!(f, ", jitter = {jitter}")?;
        }
        let durations = [
            ("max_delay", self.max_delay),
            ("max_retry_after", self.max_retry_after),
            ("deadline", self.deadline),
            ("reset_after", self.reset_after),
        ];
        for (name, duration) in durations {
            if let Some(duration) = duration {
                write!(f, ", {name} = {}", DurationText(duration))?;
            }
        }
        Ok(())
    }
}
