//! What a layer asks of its service's error type. Each option that asks more changes the layer's type.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::derived;
use crate::classify::{ErrorText, Reading, known};
use crate::http::HttpError;
use crate::{Refused, TimedOut, Transient};

/// A layer's `when`, or `()`.
#[diagnostic::on_unimplemented(
    message = "this layer cannot tell whether a `{E}` is worth another attempt",
    note = "add `.when(|error| …)` to the layer, or implement `retry_runtime::Transient` for the error"
)]
pub trait Rule<E> {
    /// Reads `error`, and says whether it is one to retry.
    fn judge(&self, error: &E) -> (Reading, bool);
}

impl<E: Transient> Rule<E> for () {
    fn judge(&self, error: &E) -> (Reading, bool) {
        (Reading::of(error), error.is_transient())
    }
}

type Question<E, Answer> = Arc<dyn Fn(&E) -> Answer + Send + Sync>;

/// In a layer's type, stands for [`when`](super::RetryLayer::when) on errors of type `E`.
pub struct When<E> {
    pub(super) test: Question<E, bool>,
    pub(super) retry_after: Option<Question<E, Option<Duration>>>,
    pub(super) had_no_effect: Option<Question<E, bool>>,
}

impl<E: 'static> Rule<E> for When<E> {
    fn judge(&self, error: &E) -> (Reading, bool) {
        let reading = read(error).unwrap_or_default();
        let reading = Reading {
            hint: reading.hint.max(self.retry_after.as_ref().and_then(|hint| hint(error))),
            no_effect: self.had_no_effect.as_ref().is_some_and(|test| test(error)),
            ..reading
        };
        (reading, (self.test)(error))
    }
}

/// Reads an error of a type that this crate knows, or that derives `Transient`.
fn read(error: &dyn Any) -> Option<Reading> {
    if let Some(boxed) = error.downcast_ref::<Box<dyn Error + Send + Sync>>() {
        return Some(known::read(&**boxed));
    }
    let downcasts = [
        derived::downcast::<HttpError>,
        derived::downcast::<std::io::Error>,
        derived::downcast::<Refused>,
        derived::downcast::<TimedOut>,
        #[cfg(feature = "reqwest")]
        derived::downcast::<reqwest::Error>,
        #[cfg(feature = "tonic")]
        derived::downcast::<tonic::Status>,
        #[cfg(feature = "sqlx")]
        derived::downcast::<sqlx::Error>,
        derived::find,
    ];
    downcasts.into_iter().find_map(|downcast| downcast(error)).map(Reading::of)
}

impl<E> Clone for When<E> {
    fn clone(&self) -> Self {
        Self {
            test: Arc::clone(&self.test),
            retry_after: self.retry_after.clone(),
            had_no_effect: self.had_no_effect.clone(),
        }
    }
}

impl<E> fmt::Debug for When<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("When").finish_non_exhaustive()
    }
}

/// A layer's `log_error`, or `()`.
pub trait Text<E> {
    fn of(error: &E) -> ErrorText<'_>;
}

impl<E> Text<E> for () {
    fn of(_: &E) -> ErrorText<'_> {
        ErrorText::Absent
    }
}

/// In a layer's type, stands for [`log_error`](super::RetryLayer::log_error).
#[derive(Clone, Copy, Debug)]
pub struct Logged(());

impl<E: fmt::Display> Text<E> for Logged {
    fn of(error: &E) -> ErrorText<'_> {
        ErrorText::Display(error)
    }
}

/// Whether a layer has a breaker or a cooldown.
pub trait Refusal<E> {
    /// Present if it has.
    const ERROR: Option<fn(Refused) -> E>;
}

impl<E> Refusal<E> for () {
    const ERROR: Option<fn(Refused) -> E> = None;
}

/// In a layer's type, stands for a [`breaker`](super::RetryLayer::breaker), a
/// [`cooldown`](super::RetryLayer::cooldown) or both.
#[derive(Clone, Copy, Debug)]
pub struct Refusable(());

impl<E: From<Refused>> Refusal<E> for Refusable {
    const ERROR: Option<fn(Refused) -> E> = Some(E::from);
}
