//! The steps for one request. None of them waits, so a hand-written future can take them.

use std::time::Duration;

use crate::Refused;
use crate::classify::{ErrorText, Reading};
use crate::http::middleware::{Repeat, Settings};
use crate::options::breaker::Ticket;
use crate::options::cooldown::Held;
use crate::protocol::{Admission, Call, Effects, Failure, History, Next, Scope, Seen, Shared, Stop, Uses};

/// One request's call. Each step takes the settings that it was started with.
pub(super) struct RequestCall {
    call: Call<History>,
    sharing: Sharing,
    /// A call inside the running attempt may have had an effect.
    has_inner_effect: bool,
    /// Only a request that is not idempotent depends on that.
    is_write: bool,
}

/// Counts an attempt for the calls further out when it ends, or is dropped.
///
/// Its beginning would not do: under a `Buffer` that is in another task than the caller's.
pub(super) struct Running;

impl Drop for Running {
    #[inline(always)]
    fn drop(&mut self) {
        Effects::ONE_UNKNOWN.count();
    }
}

#[derive(Default)]
struct Sharing {
    ticket: Ticket,
    held: Held,
}

impl Sharing {
    #[inline(always)]
    fn lend<'a>(&'a mut self, settings: &'a Settings) -> Shared<'a> {
        Shared {
            budget: settings.budget(),
            breaker: settings.breaker().map(|breaker| (breaker, &mut self.ticket)),
            cooldown: settings.cooldown().map(|cooldown| (cooldown, &mut self.held)),
            ..Shared::none()
        }
    }
}

impl RequestCall {
    #[inline(always)]
    pub(super) fn start(settings: &Settings, is_write: bool) -> Self {
        Self {
            call: Call::timed(&settings.site),
            sharing: Sharing::default(),
            has_inner_effect: false,
            is_write,
        }
    }

    #[inline]
    pub(super) fn before_attempt(&mut self, settings: &Settings) -> Admission {
        self.call.before_attempt(&settings.site, self.sharing.lend(settings))
    }

    /// Begins an attempt, by calling the service.
    #[inline(always)]
    pub(super) fn begin<F>(&mut self, settings: &Settings, call: impl FnOnce() -> F) -> F {
        self.call.begin_unmarked(&settings.site, Shared::none());
        self.has_inner_effect = false;
        self.inside(settings, call)
    }

    /// Runs a part of that attempt.
    #[inline(always)]
    pub(super) fn inside<T>(&mut self, settings: &Settings, work: impl FnOnce() -> T) -> T {
        if self.is_write || self.sharing.ticket.probe().is_some() {
            self.scoped(settings, work)
        } else {
            work()
        }
    }

    #[inline(never)]
    fn scoped<T>(&mut self, settings: &Settings, work: impl FnOnce() -> T) -> T {
        let (output, seen) = Seen::run(Scope::of_attempt(&settings.site, self.sharing.ticket.probe()), work);
        self.has_inner_effect |= seen.inner.any();
        output
    }

    /// What a call that was not admitted ends with.
    pub(super) fn refused(&self, stop: Stop) -> Refused {
        self.call.refused(stop)
    }

    #[inline]
    pub(super) fn on_success(&mut self, settings: &Settings) {
        self.call.on_success(&settings.site, self.sharing.lend(settings));
    }

    /// The attempt has failed: answers with the wait before the next, or ends the call.
    #[cold]
    pub(super) fn on_failure(
        &mut self,
        settings: &Settings,
        repeat: Repeat,
        (reading, is_retried): (Reading, impl FnOnce(&mut Reading) -> bool),
        error: ErrorText<'_>,
    ) -> Option<Duration> {
        // `Running` has just counted the attempt, and the step takes back a mark.
        Effects::correct(Effects::ONE_UNKNOWN, Effects::mark(&self.call));
        let site = settings.site_for(settings.site.plan, repeat);
        let inner = if self.has_inner_effect { Effects::ONE_UNKNOWN } else { Effects::NONE };
        let mut failure =
            Failure::error(reading, self.call.recall(&site, None, Seen { inner, ..Seen::NOTHING }));
        failure.offer_to_main_rule(is_retried);
        match self.call.on_failure(
            &site,
            (self.sharing.lend(settings), Uses::ANY),
            &failure,
            &settings.text(error),
        ) {
            Next::Wait(wait) => return Some(wait),
            Next::Stop(stop) => self.finish(settings, stop, error),
            Next::Recover => unreachable!("the failure was offered to no recovery"),
        }
        None
    }

    #[cold]
    pub(super) fn finish(&mut self, settings: &Settings, stop: Stop, error: ErrorText<'_>) {
        self.call.finish(&settings.site, self.sharing.lend(settings), stop, &settings.text(error));
    }
}
