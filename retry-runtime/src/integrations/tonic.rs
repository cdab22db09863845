//! gRPC statuses.

use std::time::Duration;

use tonic::{Code, Status};

use crate::Transient;

/// Only `Unavailable` is transient. tonic reports its own timeout as `Cancelled`, which a server also
/// sends for other reasons, so limit attempts with `attempt_timeout` instead.
///
/// `grpc-retry-pushback-ms` is the hint. A negative or unreadable one means "do not retry": the status is
/// then not transient, and its hint is endless, so that it stops a function with `on = _` too.
impl Transient for Status {
    fn is_transient(&self) -> bool {
        self.code() == Code::Unavailable && self.retry_after() != Some(Duration::MAX)
    }

    fn retry_after(&self) -> Option<Duration> {
        let pushback = self.metadata().get("grpc-retry-pushback-ms")?;
        let millis = pushback.to_str().ok().and_then(|text| text.parse().ok());
        Some(millis.map_or(Duration::MAX, Duration::from_millis))
    }
}
