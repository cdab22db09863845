//! What a body can learn about the call that it runs in.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::time::Duration;
#[cfg(feature = "uuid")]
use std::sync::OnceLock;

use crate::protocol::{Attempt, Deadline, Failure, Part, Site};

/// The current attempt and its limits. `context = cx` binds a reference to one in the body.
///
/// ```
/// use retry_runtime::retry;
///
/// #[retry(network, context = cx)]
/// async fn fetch() -> std::io::Result<&'static str> {
///     Ok(if cx.attempt() % 2 == 0 { "mirror" } else { "primary" })
/// }
/// ```
#[derive(Debug)]
pub struct Context {
    attempt: u32,
    max_attempts: u32,
    deadline: Deadline,
    progressed: AtomicBool,
    #[cfg(feature = "uuid")]
    key: OnceLock<uuid::Uuid>,
}

impl Context {
    /// The number of this attempt, from 1.
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The policy's limit. With cases, it is the most attempts in all.
    pub const fn max_attempts(&self) -> u32 {
        self.max_attempts
    }

    /// Whether `max_attempts` allows no attempt after this one. Other limits may stop the call sooner,
    /// so a last resort belongs in `fallback`.
    pub const fn is_last(&self) -> bool {
        self.attempt >= self.max_attempts
    }

    /// The time from now to the deadline, if there is one: the policy's or an inherited one, whichever is first.
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.remaining()
    }

    /// Says that this attempt got further than those before it. If it fails, the failure counts as the first.
    ///
    /// The deadline stays. Call it only for progress that cannot go on for ever, such as bytes of a file. Bytes that
    /// are fetched again from the start are none.
    pub fn progress(&self) {
        self.progressed.store(true, Relaxed);
    }

    /// A random key that every attempt of this call shares and no other call has.
    ///
    /// Send it with a request so that the server can recognise a repeat. It is made on first use; a
    /// durable call keeps it across restarts.
    #[cfg(feature = "uuid")]
    pub fn idempotency_key(&self) -> uuid::Uuid {
        *self.key.get_or_init(uuid::Uuid::new_v4)
    }

    /// Stands in for the key, to explain its absence.
    #[cfg(not(any(feature = "uuid", target_os = "none")))]
    #[doc(hidden)]
    pub fn idempotency_key<'a>(&'a self) -> String
    where
        &'a Self: UuidFeature,
    {
        String::new()
    }

    /// A copy for an attempt that cannot borrow this one.
    pub(crate) fn fork(&self, attempt: &Attempt<'_>) -> Self {
        Self {
            attempt: attempt.number,
            progressed: AtomicBool::new(false),
            #[cfg(feature = "uuid")]
            key: self.idempotency_key().into(),
            ..*self
        }
    }

    /// Takes over the progress of such a copy.
    pub(crate) fn join(&self, fork: &Self) {
        if fork.progressed.load(Relaxed) {
            self.progress();
        }
    }
}

impl Part for Context {
    #[cfg(feature = "uuid")]
    fn keyed(&mut self, key: u128) {
        self.key = uuid::Uuid::from_u128(key).into();
    }

    #[inline]
    fn begin(&mut self, attempt: &Attempt<'_>) {
        (self.attempt, self.max_attempts, self.deadline) =
            (attempt.number, attempt.site.max_attempts(), attempt.deadline);
    }

    fn review(&mut self, _: &Site, failure: &mut Failure) {
        failure.progressed |= core::mem::take(self.progressed.get_mut());
    }
}

/// Implemented for nothing: it only carries the message.
#[cfg(not(any(feature = "uuid", target_os = "none")))]
#[diagnostic::on_unimplemented(
    message = "`idempotency_key` needs retry-runtime's `uuid` feature; turn it on in Cargo.toml",
    label = "needs the feature"
)]
pub trait UuidFeature {}

/// The context of a call that has not begun.
#[inline]
pub fn new_context() -> Context {
    Context {
        attempt: 1,
        max_attempts: 1,
        deadline: Deadline::NONE,
        progressed: AtomicBool::new(false),
        #[cfg(feature = "uuid")]
        key: OnceLock::new(),
    }
}

/// Gives `context = …` a type in a function that has a compile error, and so never runs.
pub fn placeholder_context() -> &'static Context {
    unreachable!("a function with a compile error has run")
}
