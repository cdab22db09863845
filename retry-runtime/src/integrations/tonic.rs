//! gRPC statuses.

use std::error::Error;
use std::io;
use std::time::Duration;

use tonic::{Code, ConnectError, Status, TimeoutExpired};

use super::transport::{self, Outlook};
use crate::Transient;
use crate::classify::chain::find;
use crate::classify::{Kind, Signs, known};

/// Of the statuses that a server sends, only `Unavailable` is transient. One that tonic makes of a transport
/// error goes by that error, whatever its code. tonic reports its own timeout as `Cancelled`, which is not
/// retried, so limit attempts with `attempt_timeout` instead.
///
/// `grpc-retry-pushback-ms` is the hint. A negative or unreadable one means "do not retry": the status is
/// then not transient, its hint is endless, and no option repeats the request.
impl Transient for Status {
    fn is_transient(&self) -> bool {
        outlook(self) != Outlook::Permanent && self.retry_after() != Some(Duration::MAX)
    }

    fn retry_after(&self) -> Option<Duration> {
        let pushback = self.metadata().get("grpc-retry-pushback-ms")?;
        let millis = pushback.to_str().ok().and_then(|text| text.parse().ok());
        Some(millis.map_or(Duration::MAX, Duration::from_millis))
    }

    fn had_no_effect(&self) -> bool {
        outlook(self) == Outlook::NoEffect
    }

    fn __retry_signs(&self) -> Signs {
        use Code::*;
        let kind = match self.code() {
            DeadlineExceeded => Some(Kind::Fault),
            InvalidArgument | NotFound | AlreadyExists | PermissionDenied | FailedPrecondition
            | OutOfRange | Unimplemented | Unauthenticated => Some(Kind::Answer),
            _ => None,
        };
        let own = Signs {
            kind: kind.filter(|_| outlook(self) == Outlook::Permanent),
            is_forbidden: self.retry_after() == Some(Duration::MAX),
            is_timeout: self.code() == DeadlineExceeded
                || find::<TimeoutExpired>(self.source(), &mut |_| true).is_some(),
            ..Signs::NONE
        };
        // A status that tonic has made of another error goes by that error.
        self.source().map_or(own, |source| known::read(source).signs.or(own))
    }
}

fn outlook(status: &Status) -> Outlook {
    let source = status.source();
    // A channel wraps the error of a call in its own. The error of a reply's body comes bare.
    let exchange = source.and_then(|source| transport::of_exchange(source, source.is::<hyper::Error>()));
    exchange.unwrap_or_else(|| match find::<ConnectError>(source, &mut |_| true) {
        Some(error) => transport::of_connecting(error).unwrap_or(Outlook::NoEffect),
        None => Outlook::transient_if(
            status.code() == Code::Unavailable || find(source, &mut io::Error::is_transient).is_some(),
        ),
    })
}
