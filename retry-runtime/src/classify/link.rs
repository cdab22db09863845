//! An error's chain of causes. It follows the fields of a type that derives `Transient`, and otherwise
//! `source()`.

use core::error::Error;
use core::time::Duration;

use super::chain::{self, DynError, MAX_DEPTH};
use super::{ErrorDetails, known};
use crate::Transient;

/// A function that returns the first link in the chain of an `E`.
pub(crate) type Start<E> = fn(&E) -> Link<'_>;

/// One value in a chain of causes, seen through the traits that it is known to have.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    error: AsDynError<'a>,
    transient: Option<&'a dyn Transient>,
}

#[derive(Clone, Copy)]
enum AsDynError<'a> {
    Itself(&'a DynError),
    /// The value may borrow, so it cannot be downcast. Its source can.
    Source(&'a DynError),
    Nothing,
}

impl<'a> Link<'a> {
    /// A link through which nothing can be seen.
    pub const NONE: Self = Self { error: AsDynError::Nothing, transient: None };

    #[inline(always)]
    pub(crate) fn at(error: &'a DynError) -> Self {
        Self { error: AsDynError::Itself(error), transient: None }
    }

    /// Returns a link for a value of which only the `source` can be seen.
    #[inline(always)]
    pub(crate) fn before(source: Option<&'a DynError>) -> Self {
        Self { error: source.map_or(AsDynError::Nothing, AsDynError::Source), transient: None }
    }

    /// Adds the value's `Transient` implementation to the link.
    #[inline(always)]
    pub(crate) fn with(self, transient: Option<&'a dyn Transient>) -> Self {
        Self { transient, ..self }
    }

    /// Returns this link, or `other` if nothing can be seen through this one.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.is_blank() { other } else { self }
    }

    #[inline(always)]
    pub(super) fn is_blank(self) -> bool {
        matches!(self.error, AsDynError::Nothing) && self.transient.is_none()
    }

    #[inline(always)]
    fn itself(self) -> Option<&'a DynError> {
        if let AsDynError::Itself(error) = self.error { Some(error) } else { None }
    }

    fn source(self) -> Option<&'a DynError> {
        match self.error {
            AsDynError::Itself(error) => chain::cause(error),
            AsDynError::Source(source) => Some(source),
            AsDynError::Nothing => None,
        }
    }

    /// Returns the value as `Transient`, if its type is known to have the trait.
    #[inline]
    fn transient(self) -> Option<&'a dyn Transient> {
        self.transient.or_else(|| known::among_errors(self.itself()?))
    }

    /// Returns the next link. `transient` is this link's value, whose fields are preferred to its `source()`.
    #[inline]
    fn next(self, transient: Option<&'a dyn Transient>) -> Option<Self> {
        let field = transient.map_or(Self::NONE, Transient::__retry_cause);
        if field.itself().is_some() {
            return Some(field);
        }
        // A field that cannot be downcast shows less than `source()` does.
        self.source().map(Self::at).or(Some(field).filter(|field| !field.is_blank()))
    }

    /// Returns the outermost value in the chain that is known to implement `Transient`.
    #[inline(never)]
    pub(crate) fn outermost(mut self) -> Option<&'a dyn Transient> {
        for _ in 0..MAX_DEPTH {
            match self.transient() {
                Some(transient) => return Some(transient),
                None => self = self.next(None)?,
            }
        }
        None
    }

    /// Returns the hint of the outermost known value.
    ///
    /// A derived type may pass the question on to its field. This loop does that for it, so that a cycle
    /// cannot overflow the stack.
    pub fn hint(mut self) -> Option<Duration> {
        for _ in 0..MAX_DEPTH {
            match self.transient() {
                Some(transient) if !transient.__retry_has_hint_of_cause() => return transient.retry_after(),
                transient => self = self.next(transient)?,
            }
        }
        None
    }

    /// Collects what the values in the chain say about the peer. It stops at the first one that decides the
    /// kind of failure.
    #[inline(never)]
    pub(crate) fn details(mut self) -> ErrorDetails {
        let mut details = ErrorDetails::NONE;
        for _ in 0..MAX_DEPTH {
            let transient = self.transient();
            if let Some(known) = transient {
                details = details.or(known.__retry_details());
                details.is_transient |= known.is_transient();
            }
            if details.kind.is_some() || details.is_request {
                break;
            }
            let Some(next) = self.next(transient) else { break };
            self = next;
        }
        details
    }

    /// Returns the first `T` in the chain that passes `test`.
    #[inline(never)]
    pub(super) fn find<T: Error + 'static>(self, test: &mut dyn FnMut(&T) -> bool) -> Option<&'a T> {
        let (mut link, mut has_met_fields) = (Some(self), false);
        for _ in 0..MAX_DEPTH {
            let Some(current) = link else { break };
            if let Some(found) = current.itself().and_then(chain::downcast).filter(|found| test(found)) {
                return Some(found);
            }
            let transient = current.transient();
            has_met_fields |= transient.is_some();
            link = current.next(transient);
        }
        // A `source()` that is written by hand may lead elsewhere than the fields do.
        has_met_fields.then(|| self.find_source(test))?
    }

    /// Whether the chain holds a `TimedOut` or a `Refused` after which the work may have been done.
    pub fn has_doubt(self) -> bool {
        self.find::<crate::TimedOut>(&mut |_| true).is_some()
            || self.find::<crate::Refused>(&mut |refused| !refused.had_no_effect()).is_some()
    }

    /// Like `find`, but follows only `source()`.
    #[inline(always)]
    pub(super) fn find_source<T: Error + 'static>(self, test: &mut dyn FnMut(&T) -> bool) -> Option<&'a T> {
        chain::find(self.itself().or_else(|| self.source()), test)
    }
}
