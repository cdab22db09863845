//! What a body can learn about the call that it runs in.

#[cfg(feature = "uuid")]
use std::sync::OnceLock;
use std::time::Duration;

use crate::protocol::{Attempt, Deadline, Part};

/// The current attempt and its limits. `context = cx` binds a reference to one in the body.
///
/// ```
/// use retry_runtime::retry;
///
/// #[retry(network, context = cx)]
/// async fn fetch() -> std::io::Result<&'static str> {
///     Ok(if cx.is_last() { "mirror" } else { "primary" })
/// }
/// ```
#[derive(Debug)]
pub struct Context {
    attempt: u32,
    max_attempts: u32,
    deadline: Deadline,
    #[cfg(feature = "uuid")]
    key: OnceLock<uuid::Uuid>,
}

impl Context {
    /// The number of this attempt, from 1.
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The policy's limit.
    pub const fn max_attempts(&self) -> u32 {
        self.max_attempts
    }

    /// Whether `max_attempts` allows no attempt after this one. Other limits may stop the call sooner.
    pub const fn is_last(&self) -> bool {
        self.attempt >= self.max_attempts
    }

    /// The time from now to the deadline, if the policy has one.
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.remaining()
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
    #[cfg(not(feature = "uuid"))]
    #[doc(hidden)]
    pub fn idempotency_key<'a>(&'a self) -> String
    where
        &'a Self: UuidFeature,
    {
        String::new()
    }

    /// A copy for an attempt that cannot borrow this one.
    pub(crate) fn fork(&self) -> Self {
        Self {
            #[cfg(feature = "uuid")]
            key: self.idempotency_key().into(),
            ..*self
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
            (attempt.number, attempt.site.plan.max_attempts, attempt.deadline);
    }
}

/// Implemented for nothing: it only carries the message.
#[cfg(not(feature = "uuid"))]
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
        deadline: Deadline::default(),
        #[cfg(feature = "uuid")]
        key: OnceLock::new(),
    }
}

/// Gives `context = …` a type in a function that has a compile error, and so never runs.
pub fn placeholder_context() -> &'static Context {
    Box::leak(Box::new(new_context()))
}
