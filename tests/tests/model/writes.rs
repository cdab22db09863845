//! Which writes inside an attempt keep a call from repeating it, by the rules of the manual.

use crate::case::Call;
use crate::drivers::Driver;
use crate::facts::Effects;

/// The writes that may have had an effect.
#[derive(Clone, Copy, Default)]
pub(crate) struct Writes {
    /// A call has `idempotent = false`, or has relied on its context.
    call: bool,
    /// A middleware has sent a POST with no key.
    request: bool,
}

impl Writes {
    /// What the attempt around `call` learns of it. Every body with a context asks `may_have_had_effect`, so
    /// `has_used_context` is true from its first attempt on.
    pub(crate) fn of(call: &Call, effects: Effects, has_used_context: bool) -> Self {
        let is_request = matches!(call.driver, Driver::TowerHttp | Driver::Reqwest);
        let is_write = !call.options.idempotent;
        Self {
            call: (is_write && !is_request || has_used_context) && effects.any(),
            request: is_write && is_request && effects.unknown,
        }
    }

    pub(crate) fn forbid_repeat_by(self, call: &Call) -> bool {
        let options = &call.options;
        let repeats_requests = options.when.is_some()
            || options.until
            || options.context
            || options.policy.reset_after.is_some();
        !options.is_promised && (self.call || self.request && !repeats_requests)
    }
}
