//! A function's `on`, as a value.

use super::Reading;

/// Whether `on` matches `error`, in the function of this `name`.
#[inline(always)]
pub fn is_match<E>(error: &E, on: impl Matches<E>, reading: &mut Reading, name: &'static str) -> bool {
    let matched = on.matches(error, reading);
    if let (Err(on), true) = (&matched, cfg!(debug_assertions)) {
        on.warn_if_hidden(error, name);
    }
    matched.is_ok()
}

/// One alternative of `on`, or a pair of them.
pub trait Matches<E>: Sized {
    /// If `error` matches, `reading` gains what the cause that matched says of itself. Otherwise `self` comes back.
    ///
    /// A borrowed `self` would have to stand in memory, and its function pointers would not fold away.
    fn matches(self, error: &E, reading: &mut Reading) -> Result<(), Self>;

    /// Says so if `error` seems to hold what was looked for, out of reach.
    fn warn_if_hidden(&self, _error: &E, _name: &'static str) {}
}

/// `on = _`
pub struct Every;

impl<E> Matches<E> for Every {
    #[inline(always)]
    fn matches(self, _: &E, _: &mut Reading) -> Result<(), Self> {
        Ok(())
    }
}

/// `status(…)`: by what the error says of itself, which no `#[error(transparent)]` hides, or else among its causes.
pub struct ByStatus<E, F, Causes> {
    pub(super) status: fn(&E) -> Option<u16>,
    pub(super) test: F,
    pub(super) causes: Causes,
}

impl<E, F: Fn(u16) -> bool, Causes: Matches<E>> Matches<E> for ByStatus<E, F, Causes> {
    #[inline(always)]
    fn matches(self, error: &E, reading: &mut Reading) -> Result<(), Self> {
        let Self { status, test, causes } = self;
        match causes.matches(error, reading) {
            Err(_) if status(error).is_some_and(&test) => Ok(()),
            found => found.map_err(|causes| Self { status, test, causes }),
        }
    }

    fn warn_if_hidden(&self, error: &E, name: &'static str) {
        if (self.status)(error).is_none() {
            self.causes.warn_if_hidden(error, name);
        }
    }
}

/// A condition on the error itself.
pub struct Test<F>(pub(crate) F);

impl<E, F: FnMut(&E) -> bool> Matches<E> for Test<F> {
    #[inline(always)]
    fn matches(mut self, error: &E, _: &mut Reading) -> Result<(), Self> {
        if (self.0)(error) { Ok(()) } else { Err(self) }
    }
}

impl<E, A: Matches<E>, B: Matches<E>> Matches<E> for (A, B) {
    #[inline(always)]
    fn matches(self, error: &E, reading: &mut Reading) -> Result<(), Self> {
        self.0
            .matches(error, reading)
            .or_else(|first| self.1.matches(error, reading).map_err(|second| (first, second)))
    }

    fn warn_if_hidden(&self, error: &E, name: &'static str) {
        self.0.warn_if_hidden(error, name);
        self.1.warn_if_hidden(error, name);
    }
}
