//! What an error can tell, by the traits that it has.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::io;
use std::ops::Deref;

use super::chain::{AsError, Chain, NoChain, Sources};
use super::{ErrorText, Rung, Verdict};
use crate::outcome::ResultOrWorkResult;
use crate::{Transient, WorkResult};

/// The innermost rung, which applies to every type.
pub struct Probe<'a, E>(&'a E);

type Third<'a, E> = Rung<Probe<'a, E>>;
type Second<'a, E> = Rung<Third<'a, E>>;
type First<'a, E> = Rung<Second<'a, E>>;

/// Starts a lookup on `error`.
#[inline(always)]
pub fn probe<E>(error: &E) -> First<'_, E> {
    Rung(Rung(Rung(Probe(error))))
}

/// Whether a type has [`Transient`], as a type.
pub struct Knowledge<const TRANSIENT: bool>;

/// What `ask` would answer about a value that was found, whether or not one was.
pub fn knowledge_of<T, const TRANSIENT: bool>(
    _: Option<T>,
    _ask: impl FnOnce(T) -> Knowledge<TRANSIENT>,
) -> Knowledge<TRANSIENT> {
    Knowledge
}

impl<'a, E> Probe<'a, E> {
    #[inline(always)]
    fn error(&self) -> &'a E {
        self.0
    }

    #[inline(always)]
    pub fn text(&self) -> ErrorText<'a> {
        ErrorText::Absent
    }

    #[inline(always)]
    pub fn facts(&self) -> Verdict {
        Verdict::default()
    }

    pub fn knowledge(&self) -> Knowledge<false> {
        Knowledge
    }

    #[inline(always)]
    pub fn chain(&self) -> NoChain {
        NoChain
    }

    #[inline(always)]
    pub fn borrowed_chain(&self) -> NoChain {
        NoChain
    }
}

impl<'a, E: Display> First<'a, E> {
    #[inline(always)]
    pub fn text(&self) -> ErrorText<'a> {
        ErrorText::Display(self.error())
    }
}

impl<'a, E: Debug> Second<'a, E> {
    #[inline(always)]
    pub fn text(&self) -> ErrorText<'a> {
        ErrorText::Debug(self.error())
    }
}

impl First<'_, WorkResult> {
    #[inline]
    pub fn facts(&self) -> Verdict {
        Verdict { is_final: WorkResult::is_final(self.error()), ..Verdict::default() }
    }

    /// A `WorkResult` never says that it had no effect.
    pub fn knowledge(&self) -> Knowledge<false> {
        Knowledge
    }
}

impl<E: Transient> Second<'_, E> {
    #[inline]
    pub fn facts(&self) -> Verdict {
        Verdict::facts_of(self.error())
    }

    pub fn knowledge(&self) -> Knowledge<true> {
        Knowledge
    }
}

/// `anyhow::Error`, `eyre::Report`, `Box<dyn Error>`, and pointers to a concrete error.
impl<'a, E: Deref<Target: AsError>> First<'a, E> {
    #[inline(always)]
    pub fn chain(&self) -> Chain<'a> {
        Chain(E::deref(self.error()).as_error())
    }

    #[inline(always)]
    pub fn borrowed_chain(&self) -> Chain<'a> {
        self.chain()
    }
}

impl<'a, E: Error + 'static> Second<'a, E> {
    #[inline(always)]
    pub fn chain(&self) -> Chain<'a> {
        Chain(self.error())
    }
}

impl<'a> Second<'a, io::Error> {
    #[inline(always)]
    pub fn borrowed_chain(&self) -> Chain<'a> {
        Chain(self.error())
    }
}

impl<'a, E: Error> Third<'a, E> {
    /// Method lookup ignores lifetimes, so the macro asks for this one where `E` may borrow.
    #[inline(always)]
    pub fn borrowed_chain(&self) -> Sources<'a> {
        Sources(self.error().source())
    }
}
