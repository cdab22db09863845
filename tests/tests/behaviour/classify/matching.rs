//! Which errors are retried.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use retry_runtime::{Transient, retry};
use retry_tests::{Flaky, retries, secs};

#[derive(Debug, thiserror::Error)]
#[error("busy")]
struct Busy;

#[derive(Debug, thiserror::Error, Transient)]
enum Api {
    #[error("HTTP")]
    #[allow(clippy::upper_case_acronyms, reason = "it could be taken for a constant")]
    HTTP(u16),
    #[error("timeout")]
    Timeout,
    #[error("status")]
    Status(u16),
    #[error("limit")]
    Limit { left: u8 },
    #[error("busy")]
    Busy(#[from] Busy),
    #[error("I/O")]
    Io(#[from] io::Error),
    #[error("nested")]
    Nested(#[source] Box<Api>),
}

#[tokio::test(start_paused = true)]
async fn a_type_is_found_wherever_it_is_in_the_chain() {
    assert!(retries!(Busy = Busy, on = Busy));
    assert!(retries!(Api = Busy.into(), on = Busy));
    assert!(retries!(Api = Api::Nested(Box::new(Busy.into())), on = Busy));
    assert!(retries!(Api = io::Error::other(Busy).into(), on = Busy));
    assert!(retries!(io::Error = io::Error::other(Api::Busy(Busy)), on = Busy));
    assert!(retries!(anyhow::Error = anyhow::Error::new(Api::Busy(Busy)).context("upload"), on = Busy));
    assert!(retries!(eyre::Report = eyre::Report::new(Busy).wrap_err("upload"), on = Busy));
    assert!(retries!(Box<dyn Error> = Box::new(Busy), on = Busy));
    assert!(retries!(Box<dyn Error + Send + Sync> = Box::new(Api::Busy(Busy)), on = Busy));
    assert!(retries!(Arc<Api> = Arc::new(Busy.into()), on = Busy));
    assert!(retries!(String = String::new(), on = String));
    assert!(!retries!(Api = Api::Timeout, on = Busy));
    assert!(!retries!(anyhow::Error = anyhow::anyhow!("busy"), on = Busy));
}

#[tokio::test(start_paused = true)]
async fn patterns() {
    const BUSY: u16 = 503;
    assert!(retries!(Api = Api::Status(504), on = Api::Timeout | Api::Status(503 | 504)));
    assert!(retries!(Api = Api::Timeout, on = Api::Timeout | Api::Status(503 | 504)));
    assert!(!retries!(Api = Api::Status(500), on = Api::Timeout | Api::Status(503 | 504)));
    assert!(retries!(Api = Api::Status(1), on = Api::Status));
    assert!(retries!(Api = Api::Limit { left: 0 }, on = Api::Limit));
    assert!(!retries!(Api = Api::Limit { left: 1 }, on = Api::Limit { left: 0 }));
    assert!(retries!(Api = Api::Status(502), on = Api::Status(code) if *code >= 500));
    assert!(!retries!(Api = Api::Status(404), on = Api::Status(code) if *code >= 500));
    assert!(retries!(Api = Api::Nested(Box::new(Api::Timeout)), on = Api::Timeout));
    assert!(retries!(
        anyhow::Error = anyhow::Error::new(Api::Status(503)).context("get"),
        on = Api::Status(500..=599)
    ));
    assert!(retries!(Api = Api::HTTP(1), on = (Api::HTTP | Api::Timeout)));
    assert!(retries!(
        StatusCode = StatusCode::BAD_GATEWAY,
        on = StatusCode::BAD_GATEWAY | (StatusCode::GONE)
    ));
    assert!(retries!(u16 = 503, on = 429 | BUSY));
    assert!(!retries!(u16 = 404, on = 500..=599));
    assert!(retries!(&'static str = "busy", on = "busy"));
    assert!(retries!(() = (), on = _));
}

#[tokio::test(start_paused = true)]
async fn io_kinds_and_transient_types() {
    assert!(retries!(io::Error = ErrorKind::NotFound.into(), on = ErrorKind::NotFound));
    assert!(retries!(Api = Api::Io(ErrorKind::NotFound.into()), on = io::ErrorKind::NotFound | Busy));
    assert!(!retries!(Api = Api::Io(ErrorKind::TimedOut.into()), on = io::ErrorKind::NotFound));
    assert!(retries!(Api = Api::Io(ErrorKind::TimedOut.into()), on = transient(io::Error)));
    assert!(!retries!(Api = Api::Io(ErrorKind::NotFound.into()), on = transient(io::Error)));
}

#[test]
fn what_io_errors_say() {
    use ErrorKind::*;
    let says = |kind| (io::Error::from(kind).is_transient(), io::Error::from(kind).had_no_effect());
    assert_eq!(says(ConnectionRefused), (true, true));
    assert_eq!([HostUnreachable, NetworkUnreachable, NetworkDown].map(says), [(true, false); 3]);
    let unknown_effect =
        [TimedOut, ConnectionReset, ConnectionAborted, BrokenPipe, Interrupted, WouldBlock, UnexpectedEof];
    assert_eq!(unknown_effect.map(says), [(true, false); 7]);
    assert_eq!([NotFound, PermissionDenied, InvalidData, Other].map(says), [(false, false); 4]);
}

#[test]
fn what_the_systems_codes_say() {
    use libc::*;
    let says = |error: io::Error| (error.is_transient(), error.had_no_effect());
    let of_network = [EHOSTDOWN, ENETRESET, ENOBUFS, EADDRNOTAVAIL, ECONNREFUSED];
    for code in of_network.into_iter().chain([EBUSY, ETXTBSY, ESTALE, EDEADLK, EMFILE, ENFILE]) {
        let error = io::Error::from_raw_os_error(code);
        let copy = io::Error::new(error.kind(), format!("cannot send: {error}"));
        assert_eq!((says(error), says(copy).1), ((true, false), false), "{code}");
    }
    for code in [ENOSPC, EACCES, EINVAL, EIO, EADDRINUSE] {
        assert_eq!(says(io::Error::from_raw_os_error(code)), (false, false), "{code}");
    }
}

#[tokio::test(start_paused = true)]
async fn when_and_on_must_both_hold() {
    fn is_busy(text: &str) -> bool {
        text == "busy"
    }

    #[retry(network, when = move |call| *call < limit.len())]
    async fn reads_an_argument(flaky: &Flaky, limit: String) -> Result<usize, usize> {
        flaky.count()
    }

    assert!(retries!(String = "busy".into(), when = is_busy));
    assert!(!retries!(String = "gone".into(), when = is_busy));
    assert!(retries!(Api = Api::Status(1), on = Api::Status, when = |error| error.to_string() == "status"));
    assert!(!retries!(Api = Api::Status(1), on = Api::Status, when = |_| false));
    assert!(!retries!(Api = Api::Timeout, on = Api::Status, when = |_| true));
    assert_eq!(reads_an_argument(Flaky::down(), "abc".into()).await, Err(3));
}

#[tokio::test(start_paused = true)]
async fn until_retries_a_value_that_is_not_ready() {
    #[retry(local_io, until = |calls| *calls >= wanted, on_retry = |error, _| errors.push(error.is_some()))]
    async fn poll(flaky: &Flaky, wanted: usize, errors: &mut Vec<bool>) -> io::Result<usize> {
        flaky.step()
    }

    let mut errors = Vec::new();
    assert_eq!(poll(Flaky::failing(1), 3, &mut errors).await.unwrap(), 3);
    assert_eq!(errors, [true, false]);
    assert_eq!(poll(Flaky::failing(0), 1, &mut errors).await.unwrap(), 1);
    assert_eq!(poll(Flaky::failing(0), 9, &mut errors).await.unwrap(), 3, "the last `Ok` is returned");
}

#[tokio::test(start_paused = true)]
async fn a_chain_that_loops_is_not_walked_for_ever() {
    #[derive(Debug)]
    struct Looped;

    impl std::fmt::Display for Looped {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("looped")
        }
    }

    impl Error for Looped {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }

    assert!(!retries!(Looped = Looped, on = Busy));
}

#[test]
fn the_derive_follows_its_marks() {
    #[derive(Transient)]
    #[transient(no_effect)]
    struct Throttled(#[retry_after] Duration);

    #[derive(Transient)]
    enum Failure<E> {
        #[transient]
        Plain,
        #[transient(no_effect)]
        Refused {
            #[retry_after]
            after: Option<Duration>,
        },
        #[transient(forward)]
        Only(E),
        #[transient(forward)]
        Source {
            _line: u32,
            source: io::Error,
        },
        Permanent,
    }

    let says = |error: Failure<Throttled>| (error.is_transient(), error.had_no_effect(), error.retry_after());
    assert_eq!(says(Failure::Plain), (true, false, None));
    assert_eq!(says(Failure::Refused { after: Some(secs(1)) }), (true, true, Some(secs(1))));
    assert_eq!(says(Failure::Only(Throttled(secs(2)))), (true, true, Some(secs(2))));
    assert_eq!(says(Failure::Source { _line: 1, source: ErrorKind::NotFound.into() }), (false, false, None));
    assert_eq!(says(Failure::Permanent), (false, false, None));
}
