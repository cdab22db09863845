//! Schedule arithmetic. It saturates, and works in whole nanoseconds, which hold 584 years.

use core::time::Duration;

use crate::{Curve, Jitter, Plan};

/// The waits that may be drawn, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Band {
    /// The shortest.
    pub low: Duration,
    /// The longest.
    pub high: Duration,
}

#[inline]
const fn nanos(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos() as u64)
}

/// Returns the smaller number. `Ord::min` is not `const`.
#[inline]
const fn min(a: u64, b: u64) -> u64 {
    if a < b { a } else { b }
}

/// Multiplies a wait. Most waits are whole seconds, which need no division.
#[inline]
const fn times(wait: Duration, multiplier: u32) -> Duration {
    match wait.subsec_nanos() {
        0 => Duration::from_secs(wait.as_secs().saturating_mul(multiplier as u64)),
        _ => wait.saturating_mul(multiplier),
    }
}

const fn percent_of(nanos: u64, percent: f64) -> u64 {
    (nanos as f64 * percent / 100.0) as u64
}

impl Plan {
    /// The shortest wait that this plan may make.
    pub const fn floor(&self) -> Duration {
        if self.foreground { Self::MIN_FOREGROUND_WAIT } else { Self::MIN_WAIT }
    }

    /// The longest wait that this plan makes unless a hint asks for more.
    #[inline]
    pub const fn cap(&self) -> Duration {
        match self.max_delay {
            Some(max_delay) => max_delay,
            None => Self::MAX_WAIT,
        }
    }

    /// The longest hint that this plan follows, the time left to its deadline aside.
    pub const fn hint_limit(&self) -> Duration {
        match self.max_retry_after {
            Some(limit) => limit,
            None if self.is_endless() => Self::MAX_WAIT,
            None if self.foreground && self.max_delay.is_none() && self.deadline.is_none() => {
                Self::MAX_FOREGROUND_HINT
            }
            None => self.cap(),
        }
    }

    /// The wait after failure `index + 1`, before jitter.
    #[inline(always)]
    pub const fn delay_for(&self, index: u32) -> Duration {
        // 1ms doubled 31 times is far past any cap, so a multiplier can stop there.
        let wait = match (self.curve, self.factor) {
            (Curve::Exponential, None) => times(self.first, 1 << min(index as u64, 31)),
            (Curve::Exponential, Some(factor)) => {
                Duration::from_nanos((nanos(self.first) as f64 * power(factor, index) + 0.5) as u64)
            }
            (Curve::Linear, _) => times(self.first, index.saturating_add(1)),
            (Curve::Fixed, _) => self.first,
        };
        let cap = self.cap();
        if wait.as_secs() < cap.as_secs() || nanos(wait) < nanos(cap) { wait } else { cap }
    }

    /// Returns the band for the wait after failure `index + 1`, given the wait that was drawn before it.
    ///
    /// The band is cut to the limits before anything is drawn. Clamping a draw would pile waits up on a
    /// limit, and so undo the spreading that jitter is for.
    pub const fn band(&self, index: u32, previous: Duration) -> Band {
        let wait = nanos(self.delay_for(index));
        let (low, high) = match self.jitter {
            None => (wait, wait),
            Some(Jitter::Percent(percent)) => {
                let spread = percent_of(wait, percent);
                (wait.saturating_sub(spread), wait.saturating_add(spread))
            }
            Some(Jitter::Full) => (0, wait),
            Some(Jitter::Equal) => (wait / 2, wait),
            Some(Jitter::Decorrelated) => {
                let (first, previous) = (nanos(self.first), nanos(previous));
                (first, if index == 0 || previous < first { first } else { previous }.saturating_mul(3))
            }
        };
        let floor = nanos(self.floor());
        let high = min(high, nanos(self.cap()));
        let low = min(if low < floor { floor } else { low }, high);
        Band { low: Duration::from_nanos(low), high: Duration::from_nanos(high) }
    }

    /// Returns each wait that can happen before the deadline, and the total up to its end. Hints are left
    /// out.
    ///
    /// For an unlimited plan, it returns as many waits as the highest count would have.
    pub fn waits(self) -> impl Iterator<Item = (Band, Band)> {
        let deadline = self.deadline.unwrap_or(Duration::MAX);
        let (mut total, mut previous) = (Band { low: Duration::ZERO, high: Duration::ZERO }, Duration::ZERO);
        (0..self.max_attempts.min(Self::MAX_ATTEMPTS).saturating_sub(1)).map_while(move |index| {
            let band = self.band(index, previous);
            if total.low + band.low > deadline {
                return None;
            }
            previous = band.high;
            let wait = Band { high: band.high.min(deadline - total.low), ..band };
            total = Band { low: total.low + wait.low, high: deadline.min(total.high + wait.high) };
            Some((wait, total))
        })
    }

    /// The band that the waits come to, after very many failures.
    pub const fn last_band(&self) -> Band {
        self.band(u32::MAX, self.cap())
    }

    /// Returns the most that jitter adds to a hint, which is the written percentage of it, or else a quarter.
    ///
    /// Jitter takes no wait past the cap. If the hint itself has reached the cap, the calls still need
    /// spreading, so the bound is then the [`hint_limit`](Self::hint_limit).
    pub const fn hint_spread(&self, hint: Duration) -> Duration {
        let percent = match self.jitter {
            None => 0.0,
            Some(Jitter::Percent(percent)) => percent,
            Some(_) => Jitter::DEFAULT_PERCENT,
        };
        let (hint, cap, limit) = (nanos(hint), nanos(self.cap()), nanos(self.hint_limit()));
        let ceiling = if hint < cap { min(cap, limit) } else { limit };
        Duration::from_nanos(min(percent_of(hint, percent), ceiling.saturating_sub(hint)))
    }
}

/// Raises `base` to a power. `f64::powi` needs `std` and is not `const`.
const fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result *= base;
        }
        base *= base;
        exponent >>= 1;
    }
    result
}
