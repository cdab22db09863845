//! A hint that all callers obey.

mod ban;

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use self::ban::Bans;
use super::crowd::Crowd;
use crate::platform::Moment;
use crate::protocol::{Admit, Attempt, Failure, Kind, Part, Site, Stop, report};
use crate::{GiveUp, Hold};

/// So that one absurd hint does not stop a process for good.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// Makes the hint that one call gets, such as `Retry-After`, hold back the attempts of all.
///
/// A call that would not obey so long a hint stops at once, with [`GiveUp::HintTooLong`]. The others are let go
/// one by one once it has passed. No hint holds them for more than a day. With none in force, a cooldown takes no
/// lock and reads no clock.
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
}

impl Cooldown {
    /// A cooldown with no hint in force.
    pub const fn new() -> Self {
        Self { bans: Bans::new() }
    }

    /// What is left of the hint in force.
    pub fn remaining(&self) -> Option<Duration> {
        self.bans.in_force(|_, left| left)
    }
}

fn obeys(attempt: &Attempt<'_>, left: Duration) -> Result<(), Stop> {
    let limit = attempt.site.plan.hint_limit().min(attempt.deadline.remaining().unwrap_or(Duration::MAX));
    if left > limit { Err(Stop::for_now(GiveUp::HintTooLong, left)) } else { Ok(()) }
}

impl Part for &Cooldown {
    #[inline]
    fn admit(&mut self, attempt: &Attempt<'_>) -> Admit {
        self.bans
            .in_force(|ban, left| {
                obeys(attempt, left)
                    .and_then(|()| attempt.hold(Hold::Cooldown, left, ban.crowd.place(ban.length)))
            })
            .transpose()
    }

    fn review(&mut self, site: &Site, failure: &mut Failure) {
        // An endless hint says "do not repeat this call", and one from `poll_after` is about one value.
        let is_for_all =
            |hint: &Duration| !hint.is_zero() && *hint != Duration::MAX && failure.kind == Kind::Error;
        if let Some(length) = failure.verdict.hint.filter(is_for_all).map(|hint| hint.min(LONGEST)) {
            if self.bans.extend(length, site.blocking) {
                report::cooling_down(site, length);
            }
        }
    }

    fn reserve(&mut self, attempt: &Attempt<'_>, wait: Duration) -> Result<(), Stop> {
        self.remaining().filter(|left| *left > wait).map_or(Ok(()), |left| obeys(attempt, left))
    }
}

/// Lends a cooldown to a step, through any pointer.
#[inline(always)]
pub fn cooldown(cooldown: &Cooldown) -> &Cooldown {
    cooldown
}
