//! The model of what callers share.

use std::collections::HashMap;
use std::time::Duration;

use retry_runtime::BreakerState;
use retry_tests::secs;

use crate::case::{Action, Case, Step};

/// When a breaker that an operator has opened may be probed.
const FORCED: Duration = Duration::MAX;

pub(crate) struct Shared {
    pub(crate) budget: Budget,
    pub(crate) breaker: Breaker,
    pub(crate) ban: Ban,
    /// When an operator has ended the holds of the breaker or the cooldown.
    pub(crate) releases: Vec<(&'static str, Duration)>,
    /// How many steps of each script have been taken.
    taken: HashMap<(usize, bool), usize>,
}

impl Shared {
    pub(crate) fn new(case: &Case) -> Self {
        let (after_failures, open_for) = (case.after_failures as usize, case.open_for);
        Self {
            budget: Budget { tenths: case.tokens * 10, capacity: case.tokens * 10 },
            breaker: Breaker { after_failures, open_for, ..Breaker::default() },
            ban: Ban::default(),
            releases: Vec::new(),
            taken: HashMap::new(),
        }
    }

    pub(crate) fn operate(&mut self, action: Action, now: Duration) {
        match action {
            Action::ForceOpen => self.breaker.change(Some((FORCED, self.breaker.open_for))),
            Action::Reset => {
                self.breaker.change(None);
                self.releases.push(("breaker", now));
            }
            Action::Lift => {
                self.ban = Ban::default();
                self.releases.push(("cooldown", now));
            }
            Action::SetCapacity(tokens) => {
                let before = std::mem::replace(&mut self.budget.capacity, tokens * 10);
                self.budget.earn((tokens * 10).saturating_sub(before));
            }
        }
    }

    pub(crate) fn next_step(&mut self, call: &crate::case::Call, is_recovery: bool) -> Step {
        let taken = self.taken.entry((call.id, is_recovery)).or_default();
        *taken += 1;
        let script = if is_recovery { &call.recoveries } else { &call.script };
        script.get(*taken - 1).copied().unwrap_or(Step::DONE)
    }
}

pub(crate) struct Budget {
    pub(crate) tenths: u32,
    capacity: u32,
}

impl Budget {
    pub(crate) fn spend(&mut self) -> bool {
        self.tenths.checked_sub(10).map(|left| self.tenths = left).is_some()
    }

    pub(crate) fn earn(&mut self, tenths: u32) {
        self.tenths = self.capacity.min(self.tenths + tenths);
    }
}

#[derive(Default)]
pub(crate) struct Ban {
    pub(crate) ends: Duration,
    /// When the peer said that it would end, which may be later.
    pub(crate) asked_until: Duration,
}

impl Ban {
    pub(crate) fn extend(&mut self, now: Duration, asked: Duration, limit: Duration) {
        if self.ends <= now {
            *self = Self::default();
        }
        self.ends = self.ends.max(now + asked.min(limit));
        self.asked_until = self.asked_until.max(now + asked);
    }
}

#[derive(Default)]
pub(crate) struct Breaker {
    after_failures: usize,
    open_for: Duration,
    /// Counts the changes of state. A result from before one is ignored.
    pub(crate) period: u32,
    /// The results since it closed, with `true` for a failure.
    results: Vec<bool>,
    /// When it may be probed, and how long it is open this time.
    open: Option<(Duration, Duration)>,
    /// The number of the latest probe, and when another may take its place.
    probe: Option<(u32, Duration)>,
    probes: u32,
}

impl Breaker {
    pub(crate) fn state(&self, now: Duration) -> BreakerState {
        match self.open {
            None => BreakerState::Closed,
            Some((until, _)) if now < until => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// For how long at least it lets no attempt through, but those inside its probe.
    pub(crate) fn shut_for(&self, now: Duration) -> Option<Duration> {
        let (until, _) = self.open?;
        match self.probe {
            // Nobody knows when a probe will end, so a held call soon looks again.
            Some((_, replaced_at)) => (now < replaced_at).then_some(Duration::from_millis(10)),
            None if until == FORCED => Some(self.open_for),
            None => (now < until).then(|| until - now),
        }
    }

    pub(crate) fn is_probing_with(&self, probe: Option<u32>) -> bool {
        self.probe.is_some_and(|(latest, _)| Some(latest) == probe)
    }

    /// Lets an attempt through, and gives its number if it is a probe.
    pub(crate) fn admit(&mut self, now: Duration) -> Option<u32> {
        let (_, span) = self.open?;
        self.probes += 1;
        self.probe = Some((self.probes, now + span));
        Some(self.probes)
    }

    /// A probe has ended with no verdict, so another may go.
    pub(crate) fn release(&mut self, probe: Option<u32>) {
        if self.is_probing_with(probe) {
            self.probe = probe.map(|probe| (probe, Duration::ZERO));
        }
    }

    fn change(&mut self, open: Option<(Duration, Duration)>) {
        (self.open, self.period, self.results, self.probe) = (open, self.period + 1, Vec::new(), None);
    }

    /// Counts the result of an attempt that was admitted in `period`.
    pub(crate) fn record(&mut self, now: Duration, period: &mut u32, has_failed: bool) {
        if *period != self.period {
            return;
        }
        self.results.push(has_failed);
        let latest = || self.results.iter().rev();
        let in_a_row = latest().take_while(|has_failed| **has_failed).count() >= self.after_failures;
        let too_often = self.after_failures <= 10 && latest().take(20).filter(|it| **it).count() >= 10;
        let span = match self.open {
            None if has_failed && (in_a_row || too_often) => Some(self.open_for),
            None => return,
            Some((_, span)) => has_failed.then_some((span * 2).min(secs(300))),
        };
        self.change(span.map(|span| (now + span, span)));
        // The attempt that has closed it may go on, and its next result counts.
        if self.open.is_none() {
            *period = self.period;
        }
    }
}
