//! Matches errors by their HTTP status, for `on = status(…)`.

use core::marker::PhantomData;

use super::search::{AsTransient, IsOpen, Search};
use super::{Classification, Matches, Satisfied};

/// An error that `on = status(…)` looks for.
#[diagnostic::on_unimplemented(
    message = "`status(…)` needs retry-runtime's `reqwest` or `http` feature; turn one on in Cargo.toml",
    label = "no error has a status"
)]
pub trait HasStatus {
    /// The status of the reply, if there was one.
    fn status_code(&self) -> Option<u16>;
}

/// Whether `error` has a status that passes `test`.
#[inline(always)]
pub fn has_status(error: &impl HasStatus, test: impl FnOnce(u16) -> bool) -> bool {
    error.status_code().is_some_and(test)
}

// The macro cannot see features, so it always names both types. A type whose feature is off gets a stand-in.
#[cfg(not(feature = "http"))]
pub use core::fmt::Error as HttpError;

#[cfg(not(feature = "reqwest"))]
pub use HttpError as ReqwestError;
#[cfg(feature = "reqwest")]
pub use reqwest::Error as ReqwestError;

#[cfg(feature = "http")]
pub use crate::http::HttpError;

#[cfg(feature = "http")]
impl HasStatus for HttpError {
    fn status_code(&self) -> Option<u16> {
        self.status().map(u16::from)
    }
}

#[cfg(feature = "reqwest")]
impl HasStatus for ReqwestError {
    fn status_code(&self) -> Option<u16> {
        self.status().map(u16::from)
    }
}

/// Matches by a status among the causes, or else by the one that `#[transient(forward)]` passes on.
///
/// `Visibility` is [`Satisfied`], or says why the status may be hidden.
pub struct ByStatus<E, Visibility, F, Causes> {
    own: AsTransient<E>,
    test: F,
    causes: Causes,
    visibility: PhantomData<Visibility>,
}

/// Marks an error that converts from one with a status, and so may hide that status.
pub struct MayHideIt;
/// Marks an error of which only the `source()` can be seen.
pub struct BySource;

impl<E, Visibility, F: Fn(u16) -> bool, Causes: Matches<E>> Matches<E>
    for ByStatus<E, Visibility, F, Causes>
{
    #[inline(always)]
    fn matches(self, error: &E, classification: &mut Classification) -> bool {
        self.causes.matches(error, classification)
            || (self.own)(error).and_then(|own| own.__retry_status()).is_some_and(self.test)
    }
}

impl<E, Visibility, F, Causes> ByStatus<E, Visibility, F, Causes> {
    #[inline(always)]
    fn new(own: AsTransient<E>, test: F, causes: Causes) -> Self {
        Self { own, test, causes, visibility: PhantomData }
    }
}

ladder! {
    impl[E, C, S] Search<E, HttpError, C, S> where [S: IsOpen] {
        fn by_status[F: Fn(u16) -> bool, Causes](self, test: F, causes: Causes) -> ByStatus<E, Satisfied, F, Causes> {
            ByStatus::new(self.own(), test, causes)
        }
    }
    HidesHttpError[E, C, S] for Search<E, HttpError, C, S> where [E: From<HttpError>] {
        fn by_status[F: Fn(u16) -> bool, Causes](self, test: F, causes: Causes) -> ByStatus<E, MayHideIt, F, Causes> {
            ByStatus::new(self.own(), test, causes)
        }
    }
    HidesReqwestError[E, C, S] for Search<E, HttpError, C, S> where [E: From<ReqwestError>] {
        fn by_status[F: Fn(u16) -> bool, Causes](&self, test: F, causes: Causes) -> ByStatus<E, MayHideIt, F, Causes> {
            ByStatus::new(self.own(), test, causes)
        }
    }
    StatusOfSource[E, C, S] for Search<E, HttpError, C, S> where [] {
        fn by_status[F: Fn(u16) -> bool, Causes](&mut self, test: F, causes: Causes) -> ByStatus<E, BySource, F, Causes> {
            ByStatus::new(self.own(), test, causes)
        }
    }
}
