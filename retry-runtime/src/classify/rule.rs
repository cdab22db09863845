//! A function's `on`, as a value.

use super::Verdict;
use crate::driver::Site;

/// Which `E`s a function retries.
pub struct Rule<E, On> {
    /// What an error says of itself, whether or not it is wanted.
    pub(crate) facts: fn(&E) -> Verdict,
    pub(crate) on: On,
}

impl<E, On: Matches<E>> Rule<E, On> {
    /// All that is known about `error`.
    #[inline(always)]
    pub fn verdict(mut self, error: &E, site: &Site) -> Verdict {
        let facts = (self.facts)(error);
        match self.on.matches(error) {
            Some(found) => facts.matched(found),
            None => {
                if cfg!(debug_assertions) {
                    self.on.warn_if_hidden(error, site);
                }
                facts
            }
        }
    }
}

/// One alternative of `on`, or a pair of them.
pub trait Matches<E> {
    /// If `error` matches, what the part that matched says of itself.
    fn matches(&mut self, error: &E) -> Option<Verdict>;

    /// Says so if `error` seems to hold what was looked for, out of reach.
    fn warn_if_hidden(&self, _error: &E, _site: &Site) {}
}

/// `on = _`
pub struct Every;

impl<E> Matches<E> for Every {
    #[inline(always)]
    fn matches(&mut self, _: &E) -> Option<Verdict> {
        Some(Verdict::default())
    }
}

/// A condition on the error itself.
pub struct Test<F>(pub(crate) F);

impl<E, F: FnMut(&E) -> bool> Matches<E> for Test<F> {
    #[inline(always)]
    fn matches(&mut self, error: &E) -> Option<Verdict> {
        (self.0)(error).then(Verdict::default)
    }
}

impl<E, A: Matches<E>, B: Matches<E>> Matches<E> for (A, B) {
    #[inline(always)]
    fn matches(&mut self, error: &E) -> Option<Verdict> {
        self.0.matches(error).or_else(|| self.1.matches(error))
    }

    fn warn_if_hidden(&self, error: &E, site: &Site) {
        self.0.warn_if_hidden(error, site);
        self.1.warn_if_hidden(error, site);
    }
}
