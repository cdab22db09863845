//! What a layer asks of its service's error type. Each option that asks more changes the layer's type.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::classify::{Classification, ErrorText, untyped};
use crate::drivers::middleware::Options;
use crate::{Refused, Transient};

/// A layer's `when`, or `()`.
#[diagnostic::on_unimplemented(
    message = "this layer cannot tell whether a `{E}` is worth another attempt",
    note = "add `.when(|error: &{E}| …)` to the layer",
    note = "or, if the error type is yours, add `#[derive(retry_runtime::Transient)]` to it"
)]
pub trait ErrorRule<E>: Clone {
    fn classify(&self, error: &E) -> Classification;
    /// Whether the main rule retries `error`, which has this classification.
    fn takes(&self, error: &E, classification: &Classification) -> bool;
    /// The error's text, as far as the rule knows its type.
    fn text(error: &E) -> ErrorText<'_>;
}

#[diagnostic::do_not_recommend]
impl<E: Transient> ErrorRule<E> for () {
    fn classify(&self, error: &E) -> Classification {
        Classification::of(error)
    }

    fn takes(&self, error: &E, classification: &Classification) -> bool {
        classification.finds_transient(error)
    }

    fn text(error: &E) -> ErrorText<'_> {
        error.__retry_text()
    }
}

type ErrorFn<E, Answer> = Arc<dyn Fn(&E) -> Answer + Send + Sync>;

/// In a layer's type, stands for [`when`](super::RetryLayer::when) on errors of type `E`.
pub struct When<E> {
    pub(super) test: ErrorFn<E, bool>,
    pub(super) retry_after: Option<ErrorFn<E, Option<Duration>>>,
    pub(super) had_no_effect: Option<ErrorFn<E, bool>>,
}

impl<E: 'static> ErrorRule<E> for When<E> {
    fn classify(&self, error: &E) -> Classification {
        let classification = untyped::classify(error);
        Classification {
            hint: classification.hint.max(self.retry_after.as_ref().and_then(|hint| hint(error))),
            no_effect: self.had_no_effect.as_ref().is_some_and(|test| test(error)),
            ..classification
        }
    }

    fn takes(&self, error: &E, _: &Classification) -> bool {
        (self.test)(error)
    }

    fn text(error: &E) -> ErrorText<'_> {
        untyped::text(error)
    }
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
pub trait ErrorLogging<E>: Clone {
    fn of<W: ErrorRule<E>>(error: &E) -> ErrorText<'_>;
}

impl<E> ErrorLogging<E> for () {
    fn of<W: ErrorRule<E>>(error: &E) -> ErrorText<'_> {
        W::text(error)
    }
}

/// In a layer's type, stands for [`log_error`](super::RetryLayer::log_error).
#[derive(Clone, Copy, Debug)]
pub struct Logged(());

impl<E: fmt::Display> ErrorLogging<E> for Logged {
    fn of<W: ErrorRule<E>>(error: &E) -> ErrorText<'_> {
        ErrorText::Display(error)
    }
}

/// Whether a layer has a breaker or a cooldown.
pub trait Refusal<E>: Clone {
    /// Converts a `Refused` into the error. It is `None` if the layer has neither option.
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

/// A layer's [`Options`], or `()`.
pub trait IntoOptions<E> {
    fn into_options(self) -> Options<E>;
}

impl<E> IntoOptions<E> for () {
    fn into_options(self) -> Options<E> {
        Options::default()
    }
}

impl<E> IntoOptions<E> for Options<E> {
    fn into_options(self) -> Self {
        self
    }
}
