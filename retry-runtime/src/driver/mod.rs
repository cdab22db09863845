//! What a retry loop calls between attempts: counting, timing, waiting and reporting.

mod call;
pub(crate) mod clock;
mod nesting;
pub(crate) mod pause;
pub(crate) mod report;
mod timeout;

use retry_policy::Plan;

#[cfg(feature = "tokio")]
pub(crate) use call::Timed;
pub use call::{Call, Fail};
pub use nesting::{without_inner_retries, without_inner_retries_blocking};
pub use report::Level;
pub use timeout::timeout;

/// What is fixed about one annotated function. With a literal policy it is a constant.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The name in events, metrics and stores.
    pub name: &'static str,
    /// The policy, already checked.
    pub plan: Plan,
    /// The level of retry and give-up events.
    pub level: Level,
    /// Whether an attempt that may have had an effect can be repeated.
    pub idempotent: bool,
    /// Whether time passes by the thread's clock, which tokio cannot pause.
    pub blocking: bool,
}

impl Site {
    /// A site with every option at its default.
    pub const fn new(name: &'static str, plan: Plan) -> Self {
        Self { name, plan, level: Level::Warn, idempotent: true, blocking: false }
    }
}
