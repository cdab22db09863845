//! Failures below HTTP. reqwest and tonic both stand on hyper and h2, so one reading serves both.

use std::io::{self, ErrorKind};

use h2::Reason;

use super::io::text_of;
use crate::Transient;
use crate::classify::chain::{DynError, find};
use crate::classify::{ErrorDetails, ErrorText};

/// A connection that is lost is transient. The error does not say how far its request had got, or whether a
/// redirect came before it, so it never says that there was no effect.
impl Transient for hyper::Error {
    fn is_transient(&self) -> bool {
        of_exchange(self, true) != Some(Retryability::Permanent)
    }

    fn __retry_details(&self) -> ErrorDetails {
        let has_timed_out =
            find(Some(self), &mut |cause: &io::Error| cause.kind() == ErrorKind::TimedOut).is_some();
        ErrorDetails {
            is_timeout: self.is_timeout() || has_timed_out,
            is_request: true,
            ..ErrorDetails::NONE
        }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}

/// What a failure means for another attempt.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Retryability {
    Permanent,
    Transient,
    /// The failure is transient, and the server did not act on the request.
    NoEffect,
}

impl Retryability {
    #[cfg(any(feature = "reqwest", feature = "tonic"))]
    pub(super) fn of(error: &(impl Transient + ?Sized)) -> Self {
        if error.had_no_effect() { Self::NoEffect } else { Self::transient_if(error.is_transient()) }
    }

    pub(super) fn transient_if(may_pass: bool) -> Self {
        if may_pass { Self::Transient } else { Self::Permanent }
    }
}

fn first<T: std::error::Error + 'static>(error: &DynError) -> Option<&T> {
    find(Some(error), &mut |_| true)
}

/// Classifies a failure to connect, if its cause is known. It had no effect, because hyper writes a request
/// only after the connection, its tunnel and its TLS handshake are done.
#[cfg(any(feature = "reqwest", feature = "tonic"))]
#[cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "in a browser, reqwest does not connect"))]
pub(super) fn of_connecting(error: &DynError) -> Option<Retryability> {
    // TLS refuses a certificate with `InvalidData`.
    if find(Some(error), &mut |cause: &io::Error| cause.kind() == ErrorKind::InvalidData).is_some() {
        return Some(Retryability::Permanent);
    }
    let mut is_network = |cause: &io::Error| cause.is_transient() || cause.raw_os_error().is_some();
    if find(Some(error), &mut is_network).is_some() {
        return Some(Retryability::NoEffect);
    }
    // hyper-util keeps the types of the remaining errors private, so only their text can be compared.
    let innermost = std::iter::successors(Some(error), |link| link.source()).take(16).last()?;
    match &*text_of(&innermost) {
        // The request waited for an HTTP/2 connection that another request had begun, and that one failed.
        "request was canceled" | "checked out connection was closed" => Some(Retryability::NoEffect),
        // The proxy's status is lost. It is mostly a 502 or 503, which is how a proxy says that the server
        // refused.
        "tunnel error: unsuccessful" | "tunnel error: unexpected end of file" => Some(Retryability::NoEffect),
        text => text.starts_with("tunnel error: ").then_some(Retryability::Permanent),
    }
}

/// Classifies a failure on an open connection, if `error` holds one. A server that has `answered` has acted
/// on the request.
pub(super) fn of_exchange(error: &DynError, answered: bool) -> Option<Retryability> {
    let hyper = first::<hyper::Error>(error);
    // hyper reports a user error when the runtime that drove the connection has ended. Only the text tells
    // that apart from a real one.
    if hyper.is_some_and(|error| error.is_user() && text_of(error).starts_with("dispatch task is gone")) {
        return Some(Retryability::Transient);
    }
    // The request's own body may fail with any error, another request's included, so this comes first.
    if hyper.is_some_and(|error| error.is_user() || error.is_parse()) {
        return Some(Retryability::Permanent);
    }
    match first::<h2::Error>(error).map(of_http2) {
        Some(Retryability::NoEffect) if answered => Some(Retryability::Transient),
        Some(retryability) => Some(retryability),
        None => Some(first(hyper?).map_or(Retryability::Transient, of_io)),
    }
}

/// Classifies an I/O error on a connection. hyper and TLS use these two kinds for malformed data. A lost
/// connection may have any other kind, even `Other`.
fn of_io(error: &io::Error) -> Retryability {
    Retryability::transient_if(!matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::InvalidInput))
}

fn of_http2(error: &h2::Error) -> Retryability {
    let Some(reason) = error.reason() else { return error.get_io().map_or(Retryability::Permanent, of_io) };
    // Our side ended the stream, because the reply was malformed or too large, or the request's body failed.
    let is_local = (error.is_reset() || error.is_go_away()) && !error.is_remote();
    match reason {
        _ if is_local && reason != Reason::NO_ERROR => Retryability::Permanent,
        // The server objects to how we speak, and we would speak the same way again.
        Reason::PROTOCOL_ERROR
        | Reason::FLOW_CONTROL_ERROR
        | Reason::STREAM_CLOSED
        | Reason::FRAME_SIZE_ERROR
        | Reason::COMPRESSION_ERROR
        | Reason::INADEQUATE_SECURITY
        | Reason::HTTP_1_1_REQUIRED => Retryability::Permanent,
        // RFC 9113, section 8.7, promises that a refused stream was not processed, nor one above the last
        // that a GOAWAY names. h2 gives the server's GOAWAY to no other stream.
        _ if error.is_remote() && (reason == Reason::REFUSED_STREAM || error.is_go_away()) => {
            Retryability::NoEffect
        }
        _ => Retryability::Transient,
    }
}
