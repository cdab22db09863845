//! The one account of a failure. A driver describes it as a [`FailedAttempt`], and every option acts on its
//! [`Facts`].

use core::time::Duration;

use super::{AttemptWrites, CallSite, Effects, OptionRefs};
use crate::classify::{Applied, Classification, ErrorDetails, Kind};
use crate::{TimedOut, Transient};

/// What the driver has noted about an attempt, apart from its result.
#[derive(Clone, Copy, Debug)]
pub struct AttemptNotes {
    /// The effects of the calls inside it.
    pub(crate) inner: Effects,
    pub(crate) writes: AttemptWrites,
    /// The details of the timeout, if `attempt_timeout` has dropped the attempt.
    pub(crate) timeout: Option<ErrorDetails>,
    /// The attempt was a stream's connection, and gave at least one item.
    pub(crate) has_items: bool,
    /// The attempt should have opened a stream, and failed before it did.
    pub(crate) has_not_opened: bool,
    /// Its time had run out before it began, so nothing was sent.
    pub(crate) was_not_begun: bool,
    pub(crate) other_attempt: OtherAttempt,
    pub(crate) earlier: EarlierAttempts,
}

/// What the call knows of its earlier attempts, as far as that can change the meaning of a reply.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EarlierAttempts {
    /// An earlier attempt may have reached the peer.
    pub(crate) is_repeat: bool,
    /// The call sends an idempotency key.
    pub(crate) has_key: bool,
}

impl EarlierAttempts {
    /// Adds this knowledge to `classification`, where the rules can see it.
    #[inline(always)]
    pub(crate) fn add_to(self, classification: Classification) -> Classification {
        let details =
            ErrorDetails { has_key: classification.details.has_key | self.has_key, ..classification.details };
        Classification { details, is_repeat: self.is_repeat, ..classification }
    }
}

/// What is remembered of the other attempt of a hedged pair, if that one failed first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OtherAttempt {
    pub(crate) rule: Option<Rule>,
    pub(crate) hint: Option<Duration>,
    pub(crate) is_forbidden: bool,
    /// Its failure was the last that its rule allows.
    pub(crate) is_last: bool,
}

impl OtherAttempt {
    pub(crate) const NOTHING: Self = Self { rule: None, hint: None, is_forbidden: false, is_last: false };
}

impl AttemptNotes {
    /// The notes for an attempt that no option watches.
    pub const NOTHING: Self = Self {
        inner: Effects::NONE,
        writes: AttemptWrites::NONE,
        timeout: None,
        has_items: false,
        has_not_opened: false,
        was_not_begun: false,
        other_attempt: OtherAttempt::NOTHING,
        earlier: EarlierAttempts { is_repeat: false, has_key: false },
    };

    /// Returns the notes for an attempt that `attempt_timeout` has dropped.
    #[inline]
    pub fn timed_out(timed_out: TimedOut) -> Self {
        Self { timeout: Some(timed_out.__retry_details()), ..Self::NOTHING }
    }

    /// Returns the notes for an attempt that had no time left, and so was not begun.
    #[inline]
    pub fn not_begun(timed_out: TimedOut) -> Self {
        Self { was_not_begun: true, ..Self::timed_out(timed_out) }
    }
}

/// The rule that takes a failure, and so has the count and the waits for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    Main,
    Case(u8),
}

/// An attempt that did not succeed, and what the call's rules say of it.
///
/// A driver offers it to each `recover`, then to each `case`, and then to the main rule.
#[derive(Clone, Copy, Debug)]
pub struct FailedAttempt {
    classification: Classification,
    /// The attempt did not return an error, but a value that `until` refused.
    is_value: bool,
    /// A stream has ended cleanly, so opening it again spends no token of a budget.
    pub(super) is_free: bool,
    pub(crate) notes: AttemptNotes,
    rule: Option<Rule>,
    /// A bit for each `recover` that matches.
    pub(crate) recoveries: u32,
    /// What the user's own `retry_after` or `poll_after` has found.
    users_hint: Option<Duration>,
}

impl FailedAttempt {
    /// Describes an error that no rule has matched yet.
    #[inline(always)]
    pub fn error(classification: Classification, notes: AttemptNotes) -> Self {
        // For our own timeout, the notes are used and not the error, because the user's error type may have
        // lost the details.
        let classification = notes.timeout.map_or(notes.earlier.add_to(classification), |details| {
            Classification { details, no_effect: notes.was_not_begun, ..Classification::default() }
        });
        Self {
            classification,
            is_value: false,
            is_free: false,
            notes,
            rule: None,
            recoveries: 0,
            users_hint: None,
        }
    }

    /// A value that `until` refused, with its hint from `poll_after`. The main rule takes it.
    #[inline]
    pub fn not_ready(hint: Option<Duration>, notes: AttemptNotes) -> Self {
        Self {
            is_value: true,
            rule: Some(Rule::Main),
            users_hint: hint,
            ..Self::error(Classification::default(), notes)
        }
    }

    /// A stream has ended cleanly, and is to be opened again. The main rule takes it.
    #[cfg(feature = "stream")]
    pub(crate) fn end_of_stream(notes: AttemptNotes) -> Self {
        Self { is_free: true, ..Self::not_ready(None, notes) }
    }

    /// Describes a renewal that this call has waited for in vain. Its kind is `Ours`, because only the call
    /// that runs the renewal tells the breaker and the cooldown about it.
    pub(crate) fn of_renewal(is_retried: bool, hint: Option<Duration>) -> Self {
        let classification = Classification {
            details: ErrorDetails::of_kind(Kind::Ours),
            no_effect: true,
            ..Classification::default()
        };
        Self {
            rule: is_retried.then_some(Rule::Main),
            users_hint: hint,
            ..Self::error(classification, AttemptNotes::NOTHING)
        }
    }

    /// Offers it to a `recover`. Each is asked, since the first that matches may have no times left.
    #[inline(always)]
    pub fn offer_to_recovery(&mut self, index: usize, matches: impl FnOnce(&mut Classification) -> bool) {
        self.recoveries |= u32::from(self.ask(matches)) << index;
    }

    /// Offers it to a `case`, unless an earlier one has taken it.
    #[inline(always)]
    pub fn offer_to_case(&mut self, index: usize, matches: impl FnOnce(&mut Classification) -> bool) {
        if self.rule.is_none() && self.ask(matches) {
            self.rule = Some(Rule::Case(index as u8));
        }
    }

    /// Offers it to the main rule, unless a case has taken it. A timed-out attempt is retried even if `on`
    /// does not match it.
    #[inline(always)]
    pub fn offer_to_main_rule(&mut self, matches: impl FnOnce(&mut Classification) -> bool) {
        if self.rule.is_none() && (self.notes.timeout.is_some() || self.ask(matches)) {
            self.rule = Some(Rule::Main);
        }
    }

    /// Asks the user's `retry_after`, unless the error is our own timeout.
    #[inline(always)]
    pub fn ask_for_hint(&mut self, hint: impl FnOnce() -> Option<Duration>) {
        if self.notes.timeout.is_none() {
            self.users_hint = hint();
        }
    }

    /// Asks whether a rule matches. Its `on` may find a cause that adds to the classification, unless the
    /// failure is our own timeout.
    #[inline(always)]
    fn ask(&mut self, matches: impl FnOnce(&mut Classification) -> bool) -> bool {
        let mut ignored = Classification::default();
        matches(if self.notes.timeout.is_some() { &mut ignored } else { &mut self.classification })
    }

    /// Whether the attempt is known to have hung, or never to have connected, however long it ran.
    #[inline(always)]
    pub(super) fn was_never_healthy(&self) -> bool {
        let has_not_connected = self.notes.has_not_opened
            || self.classification.details.is_timeout && self.classification.no_effect;
        self.notes.timeout.is_some() || has_not_connected
    }

    /// Returns this failure as the failure of a recovery. No `recover` may take it. Nothing inside a recovery
    /// counts as an effect, except for a one-time call, which another recovery would repeat.
    pub(super) fn of_recovery(&self) -> Self {
        let writes = AttemptWrites { inner: self.notes.writes.inner.calls(), ..self.notes.writes };
        let inner = if writes.inner.any() { Effects::ONE_UNKNOWN } else { Effects::NONE };
        Self { recoveries: 0, notes: AttemptNotes { inner, writes, ..self.notes }, ..*self }
    }

    /// Works out the facts that every option acts on. This is the only place where that is done.
    #[inline(always)]
    pub(crate) fn facts(&self, site: &CallSite, options: &OptionRefs<'_>) -> Facts {
        let details = &self.classification.details;
        // The hint of a `Refused` is about one host, and the next attempt may go to another.
        let hint = if details.kind == Some(Kind::Ours) { None } else { self.classification.hint };
        let hint = if self.users_hint.is_some() { hint.max(self.users_hint) } else { hint };
        let kind = match details.kind {
            _ if self.is_value => Kind::Answer,
            Some(Kind::Ours) => Kind::Ours,
            _ if hint.is_some() => Kind::Throttle,
            Some(kind) => kind,
            None if details.is_transient || details.is_timeout || self.rule.is_some() => Kind::Fault,
            None => Kind::Answer,
        };
        // An item, a redirect or progress shows that the request was served, whatever the error says of its
        // last part.
        let was_served = self.notes.has_items
            || details.applied == Applied::Redirected
            || options.context.is_some_and(|context| context.has_progressed());
        let own = match details.kind {
            _ if was_served => Effects::ONE_UNKNOWN,
            _ if self.classification.no_effect => Effects::NONE,
            // An error that we do not know may be that of reading the reply to a write that has worked.
            Some(Kind::Answer) => Effects::ONE_ANSWERED,
            _ => Effects::ONE_UNKNOWN,
        };
        // The word `no_effect` never covers a timeout, after which the work may still be going on.
        let is_promised_no_effect =
            options.promises_no_effect(self.recoveries) && !details.is_timeout && !was_served;
        let inner = self.notes.inner.without_write_of(details);
        let effects = if is_promised_no_effect { inner.without_answered() } else { inner.plus(own) };
        // Only these two kinds of call always add up the effects inside, and so can clear the writes there.
        let are_writes_cleared = !effects.any() && (is_promised_no_effect || !site.idempotent);
        let other_attempt = &self.notes.other_attempt;
        Facts {
            kind,
            effects,
            are_writes_cleared,
            would_repeat_write: !are_writes_cleared
                && self.notes.writes.inner.forbid_repeat(site, options.context, self.notes.timeout.is_none()),
            hint,
            is_forbidden: details.is_forbidden
                || other_attempt.is_forbidden
                || options.context.is_some_and(|context| context.is_stopped()),
            is_conflict: details.is_conflict,
            // A 409 may only mean that the server had the request twice, and then the other failure is the
            // real one.
            rule: if details.is_conflict { self.rule.or(other_attempt.rule) } else { self.rule },
        }
    }
}

/// All that the options know of a failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) kind: Kind,
    /// The effects of the attempt and of the calls inside it, apart from those that are proven to have had
    /// none.
    pub(crate) effects: Effects,
    /// The writes inside the attempt are known to have had no effect.
    pub(crate) are_writes_cleared: bool,
    /// Another attempt would repeat a write inside this one that must not be repeated.
    pub(crate) would_repeat_write: bool,
    /// How long the peer asked us to wait.
    pub(crate) hint: Option<Duration>,
    /// The peer, or the body, has said that no attempt may follow.
    pub(crate) is_forbidden: bool,
    pub(crate) is_conflict: bool,
    pub(crate) rule: Option<Rule>,
}
