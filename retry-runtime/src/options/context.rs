//! What a body can learn about the call that it runs in.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::time::Duration;
#[cfg(feature = "uuid")]
use std::sync::OnceLock;

use crate::engine::{Attempt, Deadline};
#[cfg(feature = "uuid")]
use crate::platform::keys::{self, KeyGuard};

/// While this lives, the requests that this thread sends are searched for a context's idempotency key.
#[derive(Debug)]
pub struct ShownKey {
    #[cfg(feature = "uuid")]
    _guard: KeyGuard,
}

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
    // These flags are only loaded and stored, because some targets have no other atomic operations.
    follows_effect: AtomicBool,
    /// The body has reported progress, and the count of failures has not been restarted for it yet.
    progressed: AtomicBool,
    /// The body has reported progress, and the timer of `attempt_timeout` has not been restarted for it yet.
    freshly_progressed: AtomicBool,
    is_stopped: AtomicBool,
    /// The body has asked for the idempotency key.
    has_given_key: AtomicBool,
    /// The body has asked `may_have_had_effect`.
    has_told_of_effects: AtomicBool,
    /// The body has used something that keeps a repeat safe only within this call.
    is_relied_on: AtomicBool,
    #[cfg(feature = "uuid")]
    key: OnceLock<uuid::Uuid>,
}

impl Context {
    /// The number of this attempt, from 1.
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The policy's limit on attempts. With `case`, it is the limit for all rules together. For `unlimited`
    /// it is `u32::MAX`.
    pub const fn max_attempts(&self) -> u32 {
        self.max_attempts
    }

    /// Whether `max_attempts` allows no attempt after this one. Other limits may stop the call sooner,
    /// so a last resort belongs in `fallback`.
    pub const fn is_last(&self) -> bool {
        self.attempt >= self.max_attempts
    }

    /// The time from now to the deadline, if there is one: the policy's or an inherited one, whichever is
    /// first.
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.remaining()
    }

    /// Says that this attempt got further than those before it. If it fails, the failure counts as the first.
    ///
    /// It also restarts `attempt_timeout`, which then limits the time without progress. The deadline does not
    /// move.
    ///
    /// Call it only for progress that cannot go on for ever, such as new bytes of a file. Fetching the same
    /// bytes again is not progress. Progress counts as an effect, so with `idempotent = false` the attempt is
    /// not repeated.
    pub fn progress(&self) {
        self.progressed.store(true, Relaxed);
        self.freshly_progressed.store(true, Relaxed);
    }

    /// Says that this attempt must be the last, as when it has shown output that another would show again.
    ///
    /// Whatever ends the attempt then ends the call, be it an error that would be retried or a timeout. The
    /// reason is [`GiveUp::Permanent`](crate::GiveUp::Permanent), so no `fallback` runs. With `hedge`, the
    /// other attempt is dropped. A retrying call further out does not repeat this call either, unless it
    /// says `idempotent = true`.
    pub fn stop_retrying(&self) {
        self.is_relied_on.store(true, Relaxed);
        self.stop();
    }

    /// Makes this attempt the last of its call, and says nothing to the calls further out.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    /// Whether an earlier attempt of this call may have worked.
    ///
    /// If so, look before you write, or take "already exists" for success. It is `false` in the first
    /// attempt, unless that is of stored work which has been replayed. It stays `false` after failures that
    /// [had no effect](crate::Transient::had_no_effect). The retrying calls inside an attempt count too, and
    /// so do the writes that it sends by `send_checked`.
    ///
    /// A new call would know nothing of this one. So once the body has asked, a retrying call further out
    /// does not repeat an attempt that may have worked, unless it says `idempotent = true`.
    pub fn may_have_had_effect(&self) -> bool {
        self.has_told_of_effects.store(true, Relaxed);
        self.is_relied_on.store(true, Relaxed);
        self.follows_effect.load(Relaxed)
    }

    /// A random key that every attempt of this call shares and no other call has.
    ///
    /// Send it with a request so that the server can recognise a repeat. It is made on first use; a
    /// durable call keeps it across restarts.
    ///
    /// A new call would have a new key. So once the body has asked, a retrying call further out does not
    /// repeat an attempt that may have worked, unless it says `idempotent = true`.
    #[cfg(feature = "uuid")]
    pub fn idempotency_key(&self) -> uuid::Uuid {
        self.has_given_key.store(true, Relaxed);
        self.is_relied_on.store(true, Relaxed);
        // A key that is older than this poll has been listed by `show_key`, if its attempt is running.
        if self.key.get().is_none() {
            keys::add(self.key());
        }
        self.key()
    }

    /// Lists the key as that of a running attempt, until the result is dropped.
    #[inline]
    pub(crate) fn show_key(&self) -> ShownKey {
        ShownKey {
            #[cfg(feature = "uuid")]
            _guard: KeyGuard::enter(self.key.get().copied()),
        }
    }

    #[cfg(feature = "uuid")]
    fn key(&self) -> uuid::Uuid {
        *self.key.get_or_init(uuid::Uuid::new_v4)
    }

    /// Exists only to produce a compile error that names the missing feature.
    #[cfg(not(any(feature = "uuid", target_os = "none")))]
    #[doc(hidden)]
    pub fn idempotency_key<'a>(&'a self) -> String
    where
        &'a Self: UuidFeature,
    {
        String::new()
    }

    /// Replaces the idempotency key by the one that a store has kept.
    #[cfg(feature = "_durable")]
    pub(crate) fn set_key(&mut self, key: uuid::Uuid) {
        self.key = key.into();
    }

    /// Returns a new context for `attempt`, with the same idempotency key.
    pub(crate) fn fork(&self, attempt: &Attempt<'_>) -> Self {
        let mut fork = Self {
            has_given_key: self.has_given_key().into(),
            has_told_of_effects: self.has_told_of_effects().into(),
            is_relied_on: self.is_relied_on().into(),
            ..new_context()
        };
        #[cfg(feature = "uuid")]
        {
            fork.key = self.key().into();
        }
        enter_attempt(&mut fork, attempt);
        fork
    }

    /// Copies into this context what the body has reported to the context of a hedge.
    pub(crate) fn take_over(&self, hedge: &Self) {
        if hedge.take_progress() {
            self.progressed.store(true, Relaxed);
        }
        if hedge.is_stopped() {
            self.stop();
        }
    }

    /// Copies what the body of a hedge has relied on. That cannot wait until an attempt ends, since a call
    /// further out may drop both attempts before then.
    pub(crate) fn take_over_reliance(&self, hedge: &Self) {
        if hedge.is_relied_on() {
            self.is_relied_on.store(true, Relaxed);
        }
        if hedge.has_given_key() {
            self.has_given_key.store(true, Relaxed);
        }
        if hedge.has_told_of_effects() {
            self.has_told_of_effects.store(true, Relaxed);
        }
    }

    /// Notes that a rehearsal has dropped the attempt. The dropped attempt's progress must not count for the
    /// next one.
    pub(crate) fn note_cut(&self) {
        self.follows_effect.store(true, Relaxed);
        self.progressed.store(false, Relaxed);
    }

    #[inline]
    pub(crate) fn has_given_key(&self) -> bool {
        self.has_given_key.load(Relaxed)
    }

    #[inline]
    pub(crate) fn has_told_of_effects(&self) -> bool {
        self.has_told_of_effects.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_relied_on(&self) -> bool {
        self.is_relied_on.load(Relaxed)
    }

    #[inline]
    pub(crate) fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    #[inline]
    pub(crate) fn has_progressed(&self) -> bool {
        self.progressed.load(Relaxed)
    }

    #[inline]
    pub(crate) fn take_progress(&self) -> bool {
        take(&self.progressed)
    }

    #[inline]
    pub(crate) fn take_fresh_progress(&self) -> bool {
        take(&self.freshly_progressed)
    }
}

#[inline]
fn take(flag: &AtomicBool) -> bool {
    let is_set = flag.load(Relaxed);
    if is_set {
        flag.store(false, Relaxed);
    }
    is_set
}

/// Tells a context which attempt begins.
#[inline(always)]
pub fn enter_attempt(context: &mut Context, attempt: &Attempt<'_>) {
    (context.attempt, context.max_attempts) = (attempt.number, attempt.site.max_attempts());
    *context.follows_effect.get_mut() = attempt.follows_effect;
    // If the policy has no deadline, the context already has none, so nothing needs to be written.
    if attempt.site.plan.deadline.is_some() {
        context.deadline = attempt.deadline;
    }
}

/// Returns the context for a hedge that may start beside `first`.
#[inline]
pub fn hedge_context(context: &Context, first: Attempt<'_>) -> Context {
    context.fork(&first.hedge())
}

/// No type implements this. It exists only for its error message.
#[cfg(not(any(feature = "uuid", target_os = "none")))]
#[diagnostic::on_unimplemented(
    message = "`idempotency_key` needs retry-runtime's `uuid` feature; turn it on in Cargo.toml",
    label = "needs the feature"
)]
pub trait UuidFeature {}

/// Returns the context of a call that has not begun. `enter_attempt` fills it in before any body sees it.
#[inline]
pub fn new_context() -> Context {
    Context {
        attempt: 0,
        max_attempts: 0,
        deadline: Deadline::none(),
        follows_effect: AtomicBool::new(false),
        progressed: AtomicBool::new(false),
        freshly_progressed: AtomicBool::new(false),
        is_stopped: AtomicBool::new(false),
        has_given_key: AtomicBool::new(false),
        has_told_of_effects: AtomicBool::new(false),
        is_relied_on: AtomicBool::new(false),
        #[cfg(feature = "uuid")]
        key: OnceLock::new(),
    }
}

/// Gives `context = …` a type in a function that has a compile error, and so never runs.
pub fn placeholder_context() -> &'static Context {
    unreachable!("a function with a compile error has run")
}
