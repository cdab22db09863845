//! A cooldown's state. It takes its atomic, lock and clock from `super`, so that a test can replace them and
//! try many interleavings.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{AtomicBool, Moment, Mutex, MutexGuard, Stagger};

#[derive(Debug, Default)]
pub(super) struct Bans {
    /// Whether there is a ban. It is written only under the lock, and guards no other memory.
    is_on: AtomicBool,
    ban: Mutex<Option<Ban>>,
}

#[derive(Debug)]
pub(super) struct Ban {
    until: Moment,
    /// When the peer has asked us to come back. This is later than `until` if the ban was capped.
    pub(super) asked_until: Moment,
    /// The length of the longest throttle that has extended this ban.
    pub(super) length: Duration,
    pub(super) stagger: Stagger,
}

impl Bans {
    pub(super) const fn new() -> Self {
        Self { is_on: AtomicBool::new(false), ban: Mutex::new(None) }
    }

    /// Calls `answer` with the ban in force and the time that is left of it, if there is such a ban.
    #[inline]
    pub(super) fn in_force<T>(&self, answer: impl FnOnce(&mut Ban, Duration) -> T) -> Option<T> {
        if self.is_on.load(Relaxed) { self.look(answer) } else { None }
    }

    #[cold]
    fn look<T>(&self, answer: impl FnOnce(&mut Ban, Duration) -> T) -> Option<T> {
        let mut guard = self.lock();
        let ban = guard.as_mut()?;
        let left = ban.until.left();
        if left.is_zero() {
            *guard = None;
            self.is_on.store(false, Relaxed);
            return None;
        }
        Some(answer(ban, left))
    }

    pub(super) fn lift(&self) {
        let mut guard = self.lock();
        *guard = None;
        self.is_on.store(false, Relaxed);
    }

    /// Makes a ban last for at least `length` from now. Returns `true` if that begins a new ban.
    pub(super) fn extend(&self, length: Duration, asked: Duration, blocking: bool) -> bool {
        let (until, asked_until) = (Moment::after(length, blocking), Moment::after(asked, blocking));
        let mut guard = self.lock();
        self.is_on.store(true, Relaxed);
        if let Some(ban) = guard.as_mut().filter(|ban| !ban.until.left().is_zero()) {
            (ban.until, ban.length) = (ban.until.max(until), ban.length.max(length));
            ban.asked_until = ban.asked_until.max(asked_until);
            return false;
        }
        *guard = Some(Ban { until, asked_until, length, stagger: Stagger::NONE });
        true
    }

    fn lock(&self) -> MutexGuard<'_, Option<Ban>> {
        self.ban.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
