//! A function's `on`, as a value.

use super::chain::Start;
use super::{Verdict, known};

/// Which `E`s a function retries.
pub struct Rule<E, On> {
    /// What an error says of itself, whether or not it is wanted.
    pub(crate) facts: fn(&E) -> Verdict,
    pub(crate) on: On,
}

impl<E, On: Matches<E>> Rule<E, On> {
    /// All that is known about `error`.
    #[inline(always)]
    pub fn verdict(self, error: &E, name: &'static str) -> Verdict {
        let facts = (self.facts)(error);
        match self.on.matches(error) {
            Ok(found) => facts.matched(found),
            Err(on) => {
                if cfg!(debug_assertions) {
                    on.warn_if_hidden(error, name);
                }
                facts
            }
        }
    }
}

/// One alternative of `on`, or a pair of them.
pub trait Matches<E>: Sized {
    /// If `error` matches, what the part that matched says of itself. Otherwise `self` comes back.
    ///
    /// A borrowed `self` would have to stand in memory, and its function pointers would not fold away.
    fn matches(self, error: &E) -> Result<Verdict, Self>;

    /// Says so if `error` seems to hold what was looked for, out of reach.
    fn warn_if_hidden(&self, _error: &E, _name: &'static str) {}
}

/// `on = _`
pub struct Every;

impl<E> Matches<E> for Every {
    #[inline(always)]
    fn matches(self, _: &E) -> Result<Verdict, Self> {
        Ok(Verdict::default())
    }
}

/// `on = _`, for an error that may hold one with a hint.
///
/// It takes only the hint. That one cause had no effect is not enough to repeat a write that `on` did not name.
pub struct EveryWithHint<E>(pub(super) Start<E>);

impl<E> Matches<E> for EveryWithHint<E> {
    #[inline(always)]
    fn matches(self, error: &E) -> Result<Verdict, Self> {
        Ok(Verdict::default().hint(known::hint((self.0)(error))))
    }
}

/// A bare `transient`: the default rule, as one alternative.
impl<E, On: Matches<E>> Matches<E> for Rule<E, On> {
    #[inline(always)]
    fn matches(self, error: &E) -> Result<Verdict, Self> {
        self.on.matches(error).map_err(|on| Self { on, facts: self.facts })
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
    fn matches(self, error: &E) -> Result<Verdict, Self> {
        let Self { status, test, causes } = self;
        match causes.matches(error) {
            Err(_) if status(error).is_some_and(&test) => Ok(Verdict::default()),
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
    fn matches(mut self, error: &E) -> Result<Verdict, Self> {
        if (self.0)(error) { Ok(Verdict::default()) } else { Err(self) }
    }
}

impl<E, A: Matches<E>, B: Matches<E>> Matches<E> for (A, B) {
    #[inline(always)]
    fn matches(self, error: &E) -> Result<Verdict, Self> {
        self.0.matches(error).or_else(|first| self.1.matches(error).map_err(|second| (first, second)))
    }

    fn warn_if_hidden(&self, error: &E, name: &'static str) {
        self.0.warn_if_hidden(error, name);
        self.1.warn_if_hidden(error, name);
    }
}
