//! tonic's status, which a server has sent or which tonic has made of another error.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tonic::{ConnectError, Status};

use super::grpc::{self, GrpcStatus};
use super::transport::{self, Retryability};
use crate::classify::chain::find;
use crate::classify::{ErrorDetails, ErrorText, Link};
use crate::{Refused, TimedOut, Transient};

/// Of the statuses that a server sends, `Unavailable` is transient, and `ResourceExhausted` with a hint. So
/// is tonic's own timeout. One that tonic makes of a transport error goes by that error, whatever its code.
///
/// The hint is `grpc-retry-pushback-ms`, or a `RetryInfo` among the details. A negative or unreadable
/// pushback means "do not retry": the status is then not transient, its hint is endless, and no option
/// repeats the request.
impl Transient for Status {
    fn is_transient(&self) -> bool {
        let sent = as_sent(self);
        of_source(self)
            .map_or_else(|| sent.is_transient(), |retryability| retryability != Retryability::Permanent)
            && !sent.is_forbidden()
    }

    fn retry_after(&self) -> Option<Duration> {
        as_sent(self).retry_after().or_else(|| ours(self)?.retry_after())
    }

    fn had_no_effect(&self) -> bool {
        of_source(self) == Some(Retryability::NoEffect)
    }

    fn __retry_details(&self) -> ErrorDetails {
        let mut own = ErrorDetails { is_request: true, ..as_sent(self).__retry_details() };
        // tonic made this status from a lost connection, so its code did not come from the server.
        if of_source(self).is_some_and(|retryability| retryability != Retryability::Permanent) {
            own.kind = None;
        }
        Link::before(self.source()).details().or(own)
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

fn as_sent(status: &Status) -> GrpcStatus<'_> {
    GrpcStatus {
        code: status.code().into(),
        message: status.message().as_bytes(),
        pushback: status.metadata().get(grpc::PUSHBACK).map(|value| value.as_encoded_bytes()),
        retry_info: grpc::retry_info(status),
    }
}

/// Returns the `TimedOut` or `Refused` that `status` was made from.
fn ours(status: &Status) -> Option<&dyn Transient> {
    let timed_out = || Some(find::<TimedOut>(status.source(), &mut |_| true)? as &dyn Transient);
    timed_out().or_else(|| Some(find::<Refused>(status.source(), &mut |_| true)?))
}

/// Classifies the error that `status` was made from, if that error is known.
fn of_source(status: &Status) -> Option<Retryability> {
    let source = status.source()?;
    // A channel wraps the error of a call in its own type. The error of a reply's body is not wrapped.
    let exchange = transport::of_exchange(source, source.is::<hyper::Error>());
    let connecting = || {
        let error = find::<ConnectError>(Some(source), &mut |_| true)?;
        Some(transport::of_connecting(error).unwrap_or(Retryability::NoEffect))
    };
    exchange.or_else(connecting).or_else(|| ours(status).map(Retryability::of)).or_else(|| {
        find::<io::Error>(Some(source), &mut |_| true)?.is_transient().then_some(Retryability::Transient)
    })
}

/// The code is `DeadlineExceeded`. Unlike one that a server sends, this one is transient.
impl From<TimedOut> for Status {
    fn from(timed_out: TimedOut) -> Self {
        let mut status = Self::deadline_exceeded(timed_out.to_string());
        status.set_source(Arc::new(timed_out));
        status
    }
}

/// The code is `Unavailable`.
impl From<Refused> for Status {
    fn from(refused: Refused) -> Self {
        let mut status = Self::unavailable(refused.to_string());
        status.set_source(Arc::new(refused));
        status
    }
}
