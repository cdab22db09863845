//! The engine, which decides everything that happens between attempts.
//!
//! A driver is the loop around it. It only turns the user's closures into a [`FailedAttempt`], calls these
//! steps, and awaits.
//!
//! ```text
//! loop {
//!     before_attempt      run, hold or stop
//!     begin               gives the scope that the attempt runs in
//!     on_success          the call returns
//!     on_failure          recover, wait or stop
//! }
//! finish                  what the hook is told, and whether the fallback runs
//! ```
//!
//! These steps are methods of [`Call`]. None of them awaits, and each borrows one [`OptionRefs`].

mod attempt;
mod call;
mod effects;
mod failure;
mod history;
mod on_failure;
mod option_refs;
mod report;
mod schedule;
mod scoped;
mod site;
mod stop;
#[cfg(feature = "_durable")]
mod stored;
mod tracked;
#[cfg(not(feature = "testing"))]
mod unobserved;
mod wait;
mod watched;
mod writes;

pub(crate) use attempt::{Attempt, Deadline};
pub use call::{Admission, Call};
pub(crate) use effects::Effects;
pub use failure::{AttemptNotes, FailedAttempt};
pub(crate) use failure::{Facts, OtherAttempt};
pub(crate) use history::{History, HistorySlot};
pub use on_failure::Next;
pub use option_refs::{OptionRefs, Uses, uses};
pub(crate) use report::Report;
pub use report::{Idempotent, Reporter, Unstated};
pub(crate) use schedule::Count;
pub(crate) use scoped::Scope;
pub use scoped::{ProbeScope, Unscoped};
pub use site::{CallSite, Level};
pub(crate) use stop::{Ending, Stop, WorkStatus};
#[cfg(feature = "_durable")]
pub(crate) use stored::{Checkpoint, WorkOptions, check_resume};
pub(crate) use tracked::AttemptWrites;
#[cfg(feature = "tower")]
pub(crate) use tracked::Tracked;
pub use tracked::Tracker;
pub use wait::{Interrupts, Pause};
pub(crate) use watched::MayRepeat;
pub(crate) use writes::{Safety, Writes};

#[cfg(feature = "testing")]
pub(crate) use crate::testing::observer::{Observer, WasCut, Watch};
#[cfg(not(feature = "testing"))]
pub(crate) use unobserved::{Observer, WasCut, Watch};
