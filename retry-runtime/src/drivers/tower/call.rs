//! The steps for one request. None of them waits, so a hand-written future can take them.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::Refused;
use crate::classify::{Classification, ErrorText};
use crate::drivers::middleware::{Repeat, Settings};
use crate::engine::{
    Admission, AttemptNotes, AttemptWrites, Call, CallSite, Effects, FailedAttempt, History, Next, Observer,
    OptionRefs, Scope, Stop, Uses, WasCut, Watch,
};
use crate::options::breaker::BreakerPermit;
use crate::options::cooldown::HeldTime;

/// One request's call. Each step takes the settings that it was started with.
pub(super) struct RequestCall {
    call: Call<History>,
    admission: AdmissionState,
    /// A call inside the running attempt may have had an effect.
    has_inner_effect: bool,
    /// The request is not idempotent. Only then do the effects of the calls inside matter.
    is_write: bool,
    /// Lets a test see the running attempt.
    watch: Watch<'static>,
}

/// Adds an attempt to the thread's effects when the attempt ends or is dropped.
///
/// Other drivers do that when it begins. But under a `Buffer`, an attempt begins in another task than the
/// caller's.
pub(super) struct EffectGuard;

impl Drop for EffectGuard {
    #[inline(always)]
    fn drop(&mut self) {
        Effects::ONE_UNKNOWN.count();
    }
}

#[derive(Default)]
struct AdmissionState {
    permit: BreakerPermit,
    held: HeldTime,
}

impl AdmissionState {
    #[inline(always)]
    fn refs<'a>(&'a mut self, settings: &'a Settings) -> OptionRefs<'a> {
        OptionRefs {
            budget: settings.budget(),
            breaker: settings.breaker().map(|breaker| (breaker, &mut self.permit)),
            cooldown: settings.cooldown().map(|cooldown| (cooldown, &mut self.held)),
            ..OptionRefs::none()
        }
    }
}

impl RequestCall {
    #[inline(always)]
    pub(super) fn start(settings: &Settings, is_write: bool) -> Self {
        let call = Call::timed(&settings.site);
        Self {
            watch: call.watch(&settings.site, [None; 2]),
            call,
            admission: AdmissionState::default(),
            has_inner_effect: false,
            is_write,
        }
    }

    #[inline]
    pub(super) fn before_attempt(&mut self, settings: &Settings) -> Admission {
        self.call.before_attempt(&settings.site, self.admission.refs(settings))
    }

    /// Begins an attempt, by calling the service. `copy` describes the request that the next one would send.
    #[inline(always)]
    pub(super) fn begin<F>(
        &mut self,
        settings: &Settings,
        copy: impl FnOnce() -> Option<Repeat>,
        call: impl FnOnce() -> F,
    ) -> F {
        self.call.begin_unmarked(&settings.site, OptionRefs::none());
        self.has_inner_effect = false;
        if Observer::is_wanted() {
            self.watch = self.call.watch(&site_for(settings, copy()), [None; 2]);
        }
        let scope = self.scope(settings);
        self.watch.run(|| inside(scope, &mut self.has_inner_effect, call))
    }

    /// Polls that attempt.
    #[inline(always)]
    pub(super) fn poll<F: Future>(
        &mut self,
        settings: &Settings,
        attempt: Pin<&mut F>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, WasCut>> {
        let scope = self.scope(settings);
        self.watch.poll(cx, |cx| inside(scope, &mut self.has_inner_effect, || attempt.poll(cx)))
    }

    /// Returns the attempt's scope. Only a write and a probe need one.
    #[inline(always)]
    fn scope(&self, settings: &Settings) -> Option<Scope> {
        let probe = self.admission.permit.probe();
        (self.is_write || probe.is_some()).then(|| Scope::of_attempt(&settings.site, probe))
    }

    pub(super) fn on_cut(&mut self, settings: &Settings, cut: WasCut) {
        self.admission.refs(settings).give_probe_back(&settings.site);
        self.call.on_cut(cut, OptionRefs::none());
    }

    /// Returns the error of a call that was not admitted.
    pub(super) fn refused(&self, stop: Stop) -> Refused {
        self.call.refused(stop)
    }

    #[inline]
    pub(super) fn on_success(&mut self, settings: &Settings) {
        self.call.on_success(&settings.site, self.admission.refs(settings));
    }

    /// Handles a failed attempt. Returns the wait before the next one, or `None` once it has ended the call.
    #[cold]
    pub(super) fn on_failure(
        &mut self,
        settings: &Settings,
        (copy, writes): (Option<Repeat>, AttemptWrites),
        (classification, is_retried): (Classification, impl FnOnce(&mut Classification) -> bool),
        error: ErrorText<'_>,
    ) -> Option<Duration> {
        // `EffectGuard` has just counted the attempt as unknown. The engine expects the call's own mark
        // there, so this swaps the two.
        Effects::correct(Effects::ONE_UNKNOWN, Effects::mark(&self.call));
        let site = site_for(settings, copy);
        let inner = if self.has_inner_effect { Effects::ONE_UNKNOWN } else { Effects::NONE };
        let mut failure = FailedAttempt::error(
            classification,
            self.call.add_earlier_attempts(
                &site,
                None,
                AttemptNotes { inner, writes, ..AttemptNotes::NOTHING },
            ),
        );
        failure.offer_to_main_rule(is_retried);
        match self.call.on_failure(
            &site,
            (self.admission.refs(settings), Uses::ANY),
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
        self.call.finish(&settings.site, self.admission.refs(settings), stop, &settings.text(error));
    }
}

/// Returns the site of a call, given the request that its next attempt would send.
fn site_for(settings: &Settings, copy: Option<Repeat>) -> CallSite {
    settings.site_for(settings.site.plan, copy.unwrap_or(Repeat::IfNoEffect), copy.is_some())
}

/// Runs a part of an attempt, and notes whether the calls inside it may have had an effect.
#[inline(always)]
fn inside<T>(scope: Option<Scope>, has_inner_effect: &mut bool, work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn scoped<T>(scope: Scope, has_inner_effect: &mut bool, work: impl FnOnce() -> T) -> T {
        let (output, notes) = AttemptNotes::run(scope, work);
        *has_inner_effect |= notes.inner.any();
        output
    }

    match scope {
        Some(scope) => scoped(scope, has_inner_effect, work),
        None => work(),
    }
}
