//! What a layer asks of its service's error type. Each option that asks more changes the layer's type.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::classify::{ErrorText, Verdict};
use crate::http::HttpError;
use crate::http::middleware::hint_in;
use crate::{Refused, Transient};

/// A layer's `when`, or `()`.
#[diagnostic::on_unimplemented(
    message = "this layer cannot tell whether a `{E}` is worth another attempt",
    note = "add `.when(|error| …)` to the layer, or implement `retry_runtime::Transient` for the error"
)]
pub trait Rule<E> {
    fn judge(&self, error: &E) -> Verdict;
}

impl<E: Transient> Rule<E> for () {
    fn judge(&self, error: &E) -> Verdict {
        Verdict::of(error)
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
    fn judge(&self, error: &E) -> Verdict {
        let mut verdict = Verdict::default().retry_if((self.test)(error));
        verdict.no_effect = self.had_no_effect.as_ref().is_some_and(|test| test(error));
        verdict
            .hint(as_error(error).and_then(hint_in))
            .hint(self.retry_after.as_ref().and_then(|hint| hint(error)))
    }
}

/// Generic code cannot ask whether a type has a trait, but it can know the usual types that hold a hint.
fn as_error(error: &dyn Any) -> Option<&(dyn Error + 'static)> {
    fn known<T: Error + 'static>(error: &dyn Any) -> Option<&(dyn Error + 'static)> {
        error.downcast_ref::<T>().map(|error| error as _)
    }
    #[cfg(feature = "tonic")]
    if let Some(status) = known::<tonic::Status>(error) {
        return Some(status);
    }
    let boxed = error.downcast_ref::<Box<dyn Error + Send + Sync>>().map(|boxed| &**boxed as _);
    boxed.or_else(|| known::<HttpError>(error)).or_else(|| known::<std::io::Error>(error))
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
