//! References to the state that a call's options keep outside the call.

#[cfg(feature = "control")]
use core::pin::Pin;
use core::time::Duration;

use retry_runtime_policy::Plan;

use super::{Attempt, CallSite, Pause, Stop};
use crate::Context;
use crate::classify::Kind;
use crate::events::Names;
#[cfg(feature = "control")]
use crate::options::control::ControlHandle;
use crate::options::recover::Recovery;
use crate::options::{Breaker, BreakerPermit, Budget, Cooldown, HeldTime, Release, Renewer};

/// References to the state of a call's options, which a driver passes to one step.
///
/// The driver makes a new one for each step. So `budget = &self.budget` adds no bytes to the future, and
/// leaves `&mut self` free for the body.
#[allow(missing_docs, reason = "each field is the option of its name")]
pub struct OptionRefs<'a> {
    pub budget: Option<&'a Budget>,
    pub breaker: Option<(&'a Breaker, &'a mut BreakerPermit)>,
    pub cooldown: Option<(&'a Cooldown, &'a mut HeldTime)>,
    #[cfg(feature = "control")]
    pub control: Option<Pin<&'a mut ControlHandle>>,
    pub context: Option<&'a Context>,
    pub cases: Option<&'a [Plan]>,
    pub recoveries: Option<&'a mut [Recovery]>,
    /// There is one renewer for each `recover` that has `shared`.
    pub renewers: Option<&'a mut [Renewer]>,
    /// Only `on_failure` reads this and `is_cancelled`.
    pub seed: Option<u64>,
    pub is_cancelled: bool,
}

/// Says which fields of an [`OptionRefs`] may be present, as a sum of the bits in [`uses`].
///
/// `on_failure` is too long to inline, so without this it would test for every option that a function lacks.
pub struct Uses<const BITS: u8>;

impl Uses<{ u8::MAX }> {
    /// Every field may be present. This is for a driver whose options are chosen at run time.
    pub(crate) const ANY: Self = Self;
}

/// A bit for each field of [`OptionRefs`] that `on_failure` reads.
#[allow(missing_docs, reason = "each is named for its field")]
pub mod uses {
    pub const BUDGET: u8 = 1;
    pub const BREAKER: u8 = 1 << 1;
    pub const COOLDOWN: u8 = 1 << 2;
    pub const CONTEXT: u8 = 1 << 3;
    pub const CASES: u8 = 1 << 4;
    pub const RECOVERIES: u8 = 1 << 5;
    pub const RENEWERS: u8 = 1 << 6;
    pub const SEED_OR_CANCEL: u8 = 1 << 7;
}

// Each method asks the options in the one order that all drivers have.
impl OptionRefs<'_> {
    /// Returns the value for a call that has none of these options.
    #[inline(always)]
    pub fn none() -> Self {
        Self {
            budget: None,
            breaker: None,
            cooldown: None,
            #[cfg(feature = "control")]
            control: None,
            context: None,
            cases: None,
            recoveries: None,
            renewers: None,
            seed: None,
            is_cancelled: false,
        }
    }

    /// Returns a copy with only the fields that have a bit in `USES`, so that the compiler knows the others
    /// to be absent.
    #[inline(always)]
    pub(super) fn only<const USES: u8>(&mut self) -> OptionRefs<'_> {
        let mut only = OptionRefs::none();
        if USES & uses::BUDGET != 0 {
            only.budget = self.budget;
        }
        if USES & uses::BREAKER != 0 {
            only.breaker = self.breaker.as_mut().map(|(breaker, permit)| (*breaker, &mut **permit));
        }
        if USES & uses::COOLDOWN != 0 {
            only.cooldown = self.cooldown.as_mut().map(|(cooldown, held)| (*cooldown, &mut **held));
        }
        if USES & uses::CONTEXT != 0 {
            only.context = self.context;
        }
        if USES & uses::CASES != 0 {
            only.cases = self.cases;
        }
        if USES & uses::RECOVERIES != 0 {
            only.recoveries = self.recoveries.as_deref_mut();
        }
        if USES & uses::RENEWERS != 0 {
            only.renewers = self.renewers.as_deref_mut();
        }
        if USES & uses::SEED_OR_CANCEL != 0 {
            (only.seed, only.is_cancelled) = (self.seed, self.is_cancelled);
        }
        only
    }

    /// Says whether an attempt may begin at once, must pause and ask again, or is refused.
    ///
    /// `attempt` is a closure because it is needed only if something stands in the way.
    #[inline(always)]
    pub(super) fn admit<'a>(
        &mut self,
        attempt: impl Fn() -> Attempt<'a>,
    ) -> Result<Option<(Pause, Release)>, Stop> {
        // The cooldown comes first, so that a call that it holds does not become the breaker's probe.
        if let Some((cooldown, held)) = &mut self.cooldown {
            if let Some(pause) = cooldown.admit(held, &attempt)? {
                return Ok(Some(pause));
            }
        }
        if let Some((breaker, permit)) = &mut self.breaker {
            return breaker.admit(permit, attempt);
        }
        Ok(None)
    }

    /// Asks whether `attempt` may follow after `wait`, and pays for it if so.
    ///
    /// A call that would be refused then stops now, while it still has its real error to return.
    #[inline(always)]
    pub(super) fn reserve_retry<'a>(
        &self,
        attempt: impl Fn() -> Attempt<'a>,
        wait: Duration,
        is_free: bool,
    ) -> Result<(), Stop> {
        if let Some((cooldown, held)) = &self.cooldown {
            cooldown.check_retry(held, &attempt, wait)?;
        }
        if let Some((breaker, _)) = &self.breaker {
            breaker.check_retry(attempt, wait)?;
        }
        // The budget comes last, so that a token is spent only on a retry that nothing else forbids.
        if is_free || self.spend() {
            Ok(())
        } else {
            Err(Stop::for_now(crate::GiveUp::BudgetExhausted, wait))
        }
    }

    /// Asks whether a hedge may start now, and pays for it if so.
    pub(crate) fn reserve_hedge(&self) -> bool {
        if self.cooldown.as_ref().is_some_and(|(cooldown, _)| cooldown.remaining().is_some())
            || self.breaker.as_ref().is_some_and(|(breaker, permit)| !breaker.admits_hedge(permit))
        {
            return false;
        }
        self.spend()
    }

    #[inline(always)]
    fn spend(&self) -> bool {
        self.budget.is_none_or(Budget::spend)
    }

    /// Returns the token of a retry that was paid for and will not be made.
    #[inline(always)]
    pub(super) fn refund(&self) {
        if let Some(budget) = self.budget {
            budget.refund();
        }
    }

    /// Tells the breaker and the budget that the peer has served a request.
    #[inline(always)]
    pub(crate) fn record_success(&mut self, site: &CallSite) {
        if let Some((breaker, permit)) = &mut self.breaker {
            breaker.record_success(site, permit);
        }
        if let Some(budget) = self.budget {
            budget.earn();
        }
    }

    /// Tells the breaker of a failure.
    #[inline(always)]
    pub(super) fn record_failure(&mut self, site: &CallSite, kind: Kind) {
        if let Some((breaker, permit)) = &mut self.breaker {
            breaker.record_failure(site, permit, kind);
        }
    }

    /// Begins a ban for as long as the peer has `asked`, but no longer than `plan` would obey a hint.
    #[inline(always)]
    pub(super) fn ban(&self, site: &CallSite, plan: &Plan, asked: impl FnOnce() -> Duration) {
        if let Some((cooldown, _)) = &self.cooldown {
            cooldown.ban(site, asked(), plan.hint_limit());
        }
    }

    /// Returns the names that the user has given to these, for events.
    #[inline(always)]
    pub(super) fn names(&self) -> Names<'_> {
        Names {
            breaker: self.breaker.as_ref().and_then(|(breaker, _)| breaker.name()),
            cooldown: self.cooldown.as_ref().and_then(|(cooldown, _)| cooldown.name()),
            budget: self.budget.and_then(Budget::name),
        }
    }

    /// Returns the id of the breaker's probe, if this attempt is one.
    #[inline(always)]
    pub(super) fn probe(&self) -> Option<core::num::NonZeroUsize> {
        self.breaker.as_ref().and_then(|(_, permit)| permit.probe())
    }
}
