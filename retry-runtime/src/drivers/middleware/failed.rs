//! Describes a middleware's failed attempt.

use std::fmt;

use ::http::StatusCode;

use crate::classify::{Classification, ErrorText};
use crate::http::HttpError;
use crate::http::head::Head;
use crate::{Refused, TimedOut};

/// How an attempt has failed, as a middleware's `case`, `recover` and hooks see it. `E` is the client's
/// error.
#[derive(Debug)]
#[non_exhaustive]
pub enum Failed<'a, E> {
    /// The server replied with an error status.
    Reply(&'a HttpError),
    /// The client returned an error, or a recovery did.
    Error(&'a E),
    /// The middleware's `attempt_timeout` dropped the attempt.
    TimedOut(TimedOut),
    /// A breaker or a cooldown stopped the call before the attempt. Only `on_give_up` sees this.
    Refused(Refused),
}

impl<'a, E> Failed<'a, E> {
    /// The reply's status, if there is a reply.
    pub fn status(&self) -> Option<StatusCode> {
        if let Self::Reply(reply) = self { reply.status() } else { None }
    }

    /// Whether there is a reply with this status.
    pub fn has_status(&self, status: u16) -> bool {
        self.status().is_some_and(|own| own == status)
    }

    /// The client's error, if it has failed with one.
    pub fn error(&self) -> Option<&'a E> {
        if let Self::Error(error) = self { Some(error) } else { None }
    }
}

impl<E> Clone for Failed<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Failed<'_, E> {}

impl<E: fmt::Display> fmt::Display for Failed<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reply(reply) => reply.fmt(f),
            Self::Error(error) => error.fmt(f),
            Self::TimedOut(timed_out) => timed_out.fmt(f),
            Self::Refused(refused) => refused.fmt(f),
        }
    }
}

/// Tells the shared code how to read the replies and errors of one middleware's client.
pub(crate) trait Client: Sync {
    type Reply;
    type Error;

    /// Returns the status and headers of `reply`, if it is a failure.
    fn failure(reply: &Self::Reply) -> Option<Head<'_>>;
    fn classify(&self, error: &Self::Error) -> Classification;
    /// Whether the main rule retries an error that has this classification.
    fn takes(&self, error: &Self::Error, classification: &Classification) -> bool;
    /// Classifies the error of a recovery, and says whether the main rule retries it.
    fn classify_from_recovery(&self, error: &Self::Error) -> (Classification, bool) {
        let classification = self.classify(error);
        (classification, self.takes(error, &classification))
    }
    fn text(error: &Self::Error) -> ErrorText<'_>;
    fn settings(&self) -> &super::Settings;
}

/// The error type that a middleware gives to its `Runner`. The last one is turned back into the request's
/// result.
pub(crate) enum RequestError<'a, C: Client> {
    Sent { result: Result<C::Reply, C::Error>, classification: Classification, client: &'a C },
    Recovery { error: C::Error, client: &'a C },
    TimedOut(TimedOut),
    Refused(Refused),
}

impl<'a, C: Client> RequestError<'a, C> {
    /// Sorts a result into a success and a failure.
    pub(crate) fn sort(client: &'a C, result: Result<C::Reply, C::Error>) -> Result<C::Reply, Box<Self>> {
        let classification = match &result {
            Ok(reply) => C::failure(reply).map(|head| Classification::of(&head)),
            Err(error) => Some(client.classify(error)),
        };
        match (result, classification) {
            (Ok(reply), None) => Ok(reply),
            (result, classification) => Err(Box::new(Self::Sent {
                result,
                classification: classification.unwrap_or_default(),
                client,
            })),
        }
    }

    pub(super) fn classification(&self) -> Classification {
        match self {
            Self::Sent { classification, .. } => *classification,
            Self::Recovery { error, client } => client.classify_from_recovery(error).0,
            Self::TimedOut(timed_out) => Classification::of(timed_out),
            Self::Refused(refused) => Classification::of(refused),
        }
    }

    pub(super) fn is_retried(&self, classification: &Classification) -> bool {
        match self {
            Self::Sent { result: Ok(reply), client, .. } => {
                C::failure(reply).is_some_and(|head| client.settings().takes(head, classification))
            }
            Self::Sent { result: Err(error), client, .. } => client.takes(error, classification),
            Self::Recovery { error, client } => client.classify_from_recovery(error).1,
            Self::TimedOut(_) | Self::Refused(_) => false,
        }
    }

    pub(super) fn text(&self) -> ErrorText<'_> {
        match self {
            Self::Sent { result: Ok(_), .. } => ErrorText::Display(self),
            Self::Sent { result: Err(error), .. } | Self::Recovery { error, .. } => C::text(error),
            Self::TimedOut(timed_out) => ErrorText::Display(timed_out),
            Self::Refused(refused) => ErrorText::Display(refused),
        }
    }

    /// Passes the failure to the user's closure, in its public form.
    pub(super) fn show<T>(&self, look: impl FnOnce(Failed<'_, C::Error>) -> T) -> Option<T> {
        Some(match self {
            Self::Sent { result: Ok(reply), .. } => {
                let Head { status, headers } = C::failure(reply)?;
                look(Failed::Reply(&HttpError::new(status, headers)))
            }
            Self::Sent { result: Err(error), .. } | Self::Recovery { error, .. } => {
                look(Failed::Error(error))
            }
            Self::TimedOut(timed_out) => look(Failed::TimedOut(*timed_out)),
            Self::Refused(refused) => look(Failed::Refused(*refused)),
        })
    }
}

/// This prints only a reply. The other variants hold an error that has its own text.
impl<C: Client> fmt::Display for RequestError<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Sent { result: Ok(reply), .. } = self else { return Ok(()) };
        C::failure(reply).map_or(Ok(()), |head| head.fmt(f))
    }
}

impl<C: Client> From<TimedOut> for Box<RequestError<'_, C>> {
    fn from(timed_out: TimedOut) -> Self {
        Self::new(RequestError::TimedOut(timed_out))
    }
}

impl<C: Client> From<Refused> for Box<RequestError<'_, C>> {
    fn from(refused: Refused) -> Self {
        Self::new(RequestError::Refused(refused))
    }
}
