//! The idempotency keys of the attempts that are running on this thread, for which a request is searched.

use std::cell::RefCell;

use uuid::Uuid;

thread_local! {
    /// Each running attempt that has a context adds an entry. That is `None` until its key has been made.
    static KEYS: RefCell<Vec<Option<Uuid>>> = const { RefCell::new(Vec::new()) };
}

/// Gives the default only while the thread is ending, when the list is gone.
fn with_keys<T: Default>(work: impl FnOnce(&mut Vec<Option<Uuid>>) -> T) -> T {
    KEYS.try_with(|keys| work(&mut keys.borrow_mut())).unwrap_or_default()
}

/// Lists an attempt's key until this is dropped. A finished call's key must not stay, since a later request
/// may quote it as the name of a payment.
#[derive(Debug)]
pub(crate) struct KeyGuard {
    outer_length: usize,
}

impl KeyGuard {
    pub(crate) fn enter(key: Option<Uuid>) -> Self {
        let outer_length = with_keys(|keys| {
            keys.push(key);
            keys.len() - 1
        });
        Self { outer_length }
    }
}

impl Drop for KeyGuard {
    fn drop(&mut self) {
        with_keys(|keys| keys.truncate(self.outer_length));
    }
}

/// Lists a key that has just been made for a body. Outside an attempt it does nothing, since no guard would
/// remove the key.
pub(crate) fn add(key: Uuid) {
    with_keys(|keys| {
        if !keys.is_empty() {
            keys.push(Some(key));
        }
    });
}

#[cfg(any(feature = "reqwest", feature = "tower"))]
pub(crate) fn any(test: impl FnMut(&Uuid) -> bool) -> bool {
    with_keys(|keys| keys.iter().flatten().any(test))
}
