//! Stand-ins for the options that bare metal lacks, so that the engine needs no `cfg`.
//!
//! These types have no values, so none of their methods can run, and the compiler removes the calls.
#![allow(missing_docs, reason = "each stands in for the type of its name")]

use core::num::NonZeroUsize;
use core::time::Duration;

use crate::classify::Kind;
use crate::engine::{Attempt, CallSite, OptionRefs, Pause, Stop};
use crate::options::recover::RecoveryOutcome;

pub enum Breaker {}
pub enum BreakerPermit {}
pub enum Cooldown {}
pub enum HeldTime {}
pub enum Renewer {}
#[derive(Debug)]
pub enum Release {}
#[cfg(not(target_has_atomic = "32"))]
pub enum Budget {}

/// Declares methods that can never be called.
macro_rules! unreachable_methods {
    ($owner:ty { $(fn $name:ident $(<$lifetime:lifetime>)? ($($input:ty),*) $(-> $output:ty)?;)* }) => {
        impl $owner {
            $(pub(crate) fn $name $(<$lifetime>)? (&self, $(_: $input),*) $(-> $output)? {
                match *self {}
            })*
        }
    };
}

unreachable_methods!(Breaker {
    fn name() -> Option<&str>;
    fn admit<'a>(&mut BreakerPermit, impl Fn() -> Attempt<'a>) -> Result<Option<(Pause, Release)>, Stop>;
    fn admits_hedge(&BreakerPermit) -> bool;
    fn check_retry<'a>(impl Fn() -> Attempt<'a>, Duration) -> Result<(), Stop>;
    fn record_success(&CallSite, &mut BreakerPermit);
    fn record_failure(&CallSite, &mut BreakerPermit, Kind);
});

unreachable_methods!(BreakerPermit {
    fn probe() -> Option<NonZeroUsize>;
});

unreachable_methods!(Cooldown {
    fn name() -> Option<&str>;
    fn remaining() -> Option<Duration>;
    fn admit<'a>(&mut HeldTime, impl Fn() -> Attempt<'a>) -> Result<Option<(Pause, Release)>, Stop>;
    fn check_retry<'a>(&HeldTime, impl Fn() -> Attempt<'a>, Duration) -> Result<(), Stop>;
    fn ban(&CallSite, Duration, Duration);
});

#[cfg(not(target_has_atomic = "32"))]
unreachable_methods!(Budget {
    fn name() -> Option<&str>;
    fn spend() -> bool;
    fn refund();
    fn earn();
});

/// No recovery is shared here, so there is never a renewal to wait for or to end.
impl OptionRefs<'_> {
    pub(crate) fn note_renewals(&mut self) {}

    pub(crate) fn end_renewal(&mut self, _: Option<RecoveryOutcome>) {}

    pub(crate) fn restart_renewers(&mut self) {}

    pub(crate) fn is_inside_renewal(&self, _recovery: usize) -> bool {
        false
    }

    pub(crate) fn renewal_pass(&self) -> Option<NonZeroUsize> {
        None
    }
}
