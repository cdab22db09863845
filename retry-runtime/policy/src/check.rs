//! Checks a plan against the limits. Every way to make a policy ends here.

use core::time::Duration;

use crate::{Curve, Field, Jitter, Plan};

/// One limit that a plan breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The field to blame.
    pub field: Field,
    /// The other fields whose values the violation depends on.
    pub given: &'static [Field],
    /// What is wrong, the limit and the fix. It is fixed text, since a `const` panic cannot format.
    pub message: &'static str,
}

const fn longer(a: Duration, b: Duration) -> bool {
    a.as_nanos() > b.as_nanos()
}

impl Plan {
    /// The fields that have limits.
    pub const CHECKED: [Field; 8] = [
        Field::First,
        Field::Factor,
        Field::MaxAttempts,
        Field::MaxDelay,
        Field::MaxRetryAfter,
        Field::Jitter,
        Field::Deadline,
        Field::ResetAfter,
    ];

    /// The first limit that the plan breaks.
    pub const fn first_violation(&self) -> Option<Violation> {
        let mut index = 0;
        while index < Self::CHECKED.len() {
            if let Some(violation) = self.violation(Self::CHECKED[index]) {
                return Some(violation);
            }
            index += 1;
        }
        None
    }

    /// Returns the limit that `field` breaks. A violation that only follows from another field's is left out.
    pub const fn violation(&self, field: Field) -> Option<Violation> {
        let (message, given): (_, &[Field]) = match field {
            Field::First if longer(self.first, Self::MAX_WAIT) => {
                ("the first wait is too long: no wait may pass 5h; write 5h or less", &[])
            }
            Field::First if self.foreground && longer(self.floor(), self.first) => (
                "the first wait is too short: with `foreground` it must be at least 1ms; write 1ms or more",
                &[],
            ),
            Field::First if longer(self.floor(), self.first) => (
                "the first wait is too short: background work waits at least 10s; write 10s or more, or add \
                 `foreground` (at least 1ms) to the whole call if someone is waiting for it",
                &[Field::Foreground],
            ),
            Field::Factor => match (self.curve, self.factor) {
                (_, None) => return None,
                (Curve::Exponential, Some(factor)) if factor > 1.0 && factor <= Self::MAX_FACTOR => {
                    return None;
                }
                (Curve::Exponential, _) => (
                    "`factor` must be above 1 and at most 10; write one in that range, or use `fixed` for a \
                     wait that does not grow",
                    &[],
                ),
                _ => ("only `exponential` has a `factor`; remove it or change the curve", &[]),
            },
            Field::MaxAttempts if self.is_unlimited() => return self.violation_of_unlimited(),
            Field::MaxAttempts if self.max_attempts == 0 || self.max_attempts > Self::MAX_ATTEMPTS => (
                "`max_attempts` must be from 1 to 30, or `unlimited`; it counts calls, the first included, so write \
                 1 for no retries",
                &[],
            ),
            Field::MaxDelay if longer(self.cap(), Self::MAX_WAIT) => {
                ("`max_delay` is too long: no wait may pass 5h; write 5h or less, or leave it out", &[])
            }
            Field::MaxDelay if longer(self.first, self.cap()) && self.holds(Field::First) => (
                "`max_delay` is shorter than the first wait; raise it to at least the first wait, or shorten \
                 that wait",
                &[Field::First],
            ),
            Field::MaxRetryAfter => match self.max_retry_after {
                Some(limit) if longer(limit, Self::MAX_WAIT) => {
                    ("`max_retry_after` is too long: no wait may pass 5h; write 5h or less", &[])
                }
                Some(limit) if longer(Self::MIN_FOREGROUND_WAIT, limit) => (
                    "`max_retry_after` must be at least 1ms: a longer hint is not ignored, but ends the call; \
                     write the longest hint that is worth waiting for",
                    &[],
                ),
                _ => return None,
            },
            Field::Jitter => match self.jitter {
                None => return None,
                Some(Jitter::Percent(percent)) if !(percent > 0.0 && percent <= 100.0) => (
                    "`jitter` must be above 0% and at most 100%; write one in that range, or leave it out",
                    &[],
                ),
                Some(_) if self.first_wait_is_pinned() && !longer(self.cap(), self.floor()) => (
                    "`jitter` has no room: `max_delay` is the shortest wait that is allowed (10s, or 1ms with \
                     `foreground`), so every wait is the same; raise `max_delay`, or remove `jitter`",
                    &[Field::First, Field::MaxDelay, Field::Foreground],
                ),
                Some(_) if self.first_wait_is_pinned() => (
                    "this `jitter` leaves the first wait no room to vary between the floor (10s, or 1ms with \
                     `foreground`) and the cap (`max_delay`, or 5h); move the first wait away from that limit, \
                     or write `jitter = 25%`",
                    &[Field::First, Field::MaxDelay, Field::Foreground],
                ),
                Some(_) => return None,
            },
            Field::Deadline => match self.deadline {
                Some(deadline) if !longer(deadline, self.first) && self.holds(Field::First) => (
                    "`deadline` must be longer than the first wait, or nothing is ever retried; lengthen it, or \
                     shorten that wait",
                    &[Field::First],
                ),
                _ => return None,
            },
            Field::ResetAfter => match self.reset_after {
                Some(after) if longer(Self::MIN_FOREGROUND_WAIT, after) => (
                    "`reset_after` must be at least 1ms, or every failure resets the count and the call has no \
                     limit; write how long a healthy attempt runs",
                    &[],
                ),
                Some(after) if self.resets_too_late(after) => (
                    "this `reset_after` can never lead to a retry, since the `deadline` passes first; shorten it, \
                     lengthen the deadline, or remove one",
                    &[Field::First, Field::MaxDelay, Field::Foreground, Field::Jitter, Field::Deadline],
                ),
                _ => return None,
            },
            _ => return None,
        };
        Some(Violation { field, given, message })
    }

    const fn violation_of_unlimited(&self) -> Option<Violation> {
        let grows = !matches!(self.curve, Curve::Fixed) || matches!(self.jitter, Some(Jitter::Decorrelated));
        let longest_wait = if grows { self.cap() } else { self.first };
        let is_sound = self.holds(Field::First) && self.holds(Field::MaxDelay);
        let message = if grows && self.max_delay.is_none() {
            "with `max_attempts = unlimited`, the waits would grow to 5h; add a cap, such as `max_delay = 30s`"
        } else if self.is_endless() && is_sound && longer(Self::MIN_ENDLESS_WAIT, longest_wait) {
            if grows {
                "a call with no count and no deadline would spin, since its waits stay below 1s; write \
                 `max_delay = 1s` or more, or add a `deadline`"
            } else {
                "a call with no count and no deadline would spin, since its waits stay below 1s; write \
                 `fixed(1s)` or more, or add a `deadline`"
            }
        } else {
            return None;
        };
        let given = &[Field::MaxDelay, Field::First, Field::Jitter, Field::Deadline];
        Some(Violation { field: Field::MaxAttempts, given, message })
    }

    /// The plan without a preset's `reset_after`, if a deadline that was written beside the preset makes that
    /// useless.
    pub const fn without_useless_reset(mut self) -> Self {
        if matches!(self.reset_after, Some(after) if self.resets_too_late(after)) {
            self.reset_after = None;
        }
        self
    }

    const fn holds(&self, field: Field) -> bool {
        self.violation(field).is_none()
    }

    /// Whether the deadline leaves no room for a wait after an attempt that has run for so long.
    const fn resets_too_late(&self, after: Duration) -> bool {
        let Some(deadline) = self.deadline else { return false };
        let soonest_retry = after.saturating_add(self.band(0, self.first).low);
        self.holds(Field::First) && self.holds(Field::Deadline) && longer(soonest_retry, deadline)
    }

    /// The first limit that a stored plan breaks. A record keeps the policy that it began with, so it may
    /// have a `reset_after` that its deadline makes useless.
    pub const fn first_stored_violation(&self) -> Option<Violation> {
        let without_reset = Self { reset_after: None, ..*self };
        match without_reset.first_violation() {
            None => Self { deadline: None, ..*self }.violation(Field::ResetAfter),
            violation => violation,
        }
    }

    const fn first_wait_is_pinned(&self) -> bool {
        let band = self.band(0, self.first);
        self.holds(Field::First) && self.holds(Field::MaxDelay) && !longer(band.high, band.low)
    }
}
