//! The option `cooldown`: one call's rate limit holds back all calls.

mod ban;

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use self::ban::{Ban, Bans};
use super::hold::release::{Release, Releases};
use super::hold::stagger::Stagger;
use crate::engine::{Attempt, CallSite, Pause, Stop};
use crate::events;
use crate::platform::Moment;
use crate::{GiveUp, Hold};

/// Holds back the attempts of all calls when the peer tells one of them "later", as by a 429 or a
/// `Retry-After`.
///
/// That begins a ban. The ban lasts for the hint, or for the call's own wait if there is no hint. Each call
/// begins or extends it by at most its own `max_retry_after`. Once it has passed, the held calls are let go
/// one by one.
///
/// A call stops at once with [`GiveUp::HintTooLong`] if the peer's hint is above its own `max_retry_after`.
/// So does a `foreground` call whose holds would add up to more than that limit.
///
/// With no ban in force, a cooldown takes no lock and reads no clock.
///
/// ```
/// use retry_runtime::{Cooldown, retry};
///
/// static SEARCH: Cooldown = Cooldown::new();
///
/// #[retry(network, cooldown = &SEARCH)]
/// async fn search() -> std::io::Result<()> {
///     Ok(())
/// }
/// ```
#[derive(Debug, Default)]
pub struct Cooldown {
    bans: Bans,
    releases: Releases,
    name: Option<Box<str>>,
}

/// How long a cooldown has held one call in all, in milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeldTime(u32);

impl HeldTime {
    /// How much longer the call may be held. There is a limit only for a call that someone is waiting for.
    fn left(self, site: &CallSite) -> Duration {
        match site.plan.has_waiting_caller() {
            true => site.plan.hint_limit().saturating_sub(Duration::from_millis(self.0.into())),
            false => Duration::MAX,
        }
    }

    fn add(&mut self, time: Duration) {
        let millis = time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX);
        self.0 = self.0.saturating_add(millis);
    }
}

impl Cooldown {
    /// A cooldown with no ban in force.
    pub const fn new() -> Self {
        Self { bans: Bans::new(), releases: Releases::new(), name: None }
    }

    /// Names it in events, and gives it a gauge. A `static` with a name needs a `LazyLock`.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into().into());
        events::cooldown_changed(&self);
        self
    }

    #[inline]
    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Ends the ban in force. The calls that it holds go on at once, all together.
    ///
    /// A call that got a hint from the peer itself still waits for that hint. A stored record keeps its due
    /// time.
    pub fn lift(&self) {
        self.bans.lift();
        self.releases.release();
        events::ban_is_lifted(self.name());
        events::cooldown_changed(self);
    }

    /// What is left of the ban in force.
    #[inline]
    pub fn remaining(&self) -> Option<Duration> {
        self.bans.in_force(|_, left| left)
    }

    /// Holds `attempt` back until the ban has passed and its turn has come.
    #[inline(always)]
    pub(crate) fn admit<'a>(
        &self,
        held: &mut HeldTime,
        attempt: impl FnOnce() -> Attempt<'a>,
    ) -> Result<Option<(Pause, Release)>, Stop> {
        let hold = |ban: &mut Ban, left| {
            let attempt = &attempt();
            check(ban, left, left, *held, attempt)?;
            let spread = ban.stagger.place(ban.length).min(held.left(attempt.site) - left);
            let pause = attempt.hold(Hold::Cooldown, left, spread)?;
            held.add(pause.wait);
            // This runs under the ban's lock, so a call of `lift` cannot be missed.
            Ok((pause, self.releases.listen()))
        };
        self.bans.in_force(hold).transpose()
    }

    /// Stops a call now if the ban outlasts its own `wait` by more than the call may be held.
    #[inline]
    pub(crate) fn check_retry<'a>(
        &self,
        held: &HeldTime,
        attempt: impl FnOnce() -> Attempt<'a>,
        wait: Duration,
    ) -> Result<(), Stop> {
        let check = |ban: &mut Ban, left| {
            if left > wait { check(ban, left, left - wait, *held, &attempt()) } else { Ok(()) }
        };
        self.bans.in_force(check).unwrap_or(Ok(()))
    }

    /// Begins or extends a ban. The peer has `asked` one call to stay away this long, and that call obeys
    /// hints up to `limit`.
    pub(crate) fn ban(&self, site: &CallSite, asked: Duration, limit: Duration) {
        // An endless hint says "do not repeat this call", and nothing about the others.
        let is_for_all = !asked.is_zero() && asked != Duration::MAX;
        if is_for_all && self.bans.extend(asked.min(limit), asked, site.blocking) {
            events::cooling_down(site, self.name(), asked.min(limit));
        }
        events::cooldown_changed(self);
    }
}

/// Refuses to hold `attempt` for `hold` if the peer's hint, or the call's total time held, is above the
/// call's limit.
fn check(
    ban: &Ban,
    left: Duration,
    hold: Duration,
    held: HeldTime,
    attempt: &Attempt<'_>,
) -> Result<(), Stop> {
    let asked = ban.asked_until.left();
    let limit = attempt.site.plan.hint_limit().min(attempt.deadline.remaining().unwrap_or(Duration::MAX));
    if asked > limit || hold > held.left(attempt.site) {
        return Err(Stop { asked: Some(asked), ..Stop::for_now(GiveUp::HintTooLong, left) });
    }
    Ok(())
}
