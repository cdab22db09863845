//! A job's closure with its types erased, so that a worker has one type however many jobs it has.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::durable::input::encode;

/// What a [`Worker`](super::Worker) keeps for each job: a [`SendClosure`] or a [`LocalClosure`].
pub trait Closure {
    #[doc(hidden)]
    type Future: Future<Output = ()> + Unpin;

    #[doc(hidden)]
    fn start(&mut self, key: &str, input: &str) -> Result<Self::Future, Unstarted>;
}

/// Why a record's closure gave no future.
pub enum Unstarted {
    Unreadable(String),
    Panicked,
}

macro_rules! closure {
    ($(#[$doc:meta])* $closure:ident, $future:ident $(, $send:ident)?) => {
        $(#[$doc])*
        #[allow(clippy::type_complexity, reason = "this is the name for it")]
        pub struct $closure<'a>(Box<dyn FnMut(&str, &str) -> Result<$future<'a>, Unstarted> $(+ $send)? + 'a>);

        pub struct $future<'a>(Pin<Box<dyn Future<Output = ()> $(+ $send)? + 'a>>);

        impl<'a> $closure<'a> {
            pub(super) fn new<Input: DeserializeOwned, F: Future $(+ $send)? + 'a>(
                mut call: impl FnMut(String, Input) -> F $(+ $send)? + 'a,
            ) -> Self {
                Self(Box::new(move |key, input| Ok($future(Box::pin(start(&mut call, key, input)?.map(drop))))))
            }
        }

        impl<'a> Closure for $closure<'a> {
            type Future = $future<'a>;

            fn start(&mut self, key: &str, input: &str) -> Result<Self::Future, Unstarted> {
                (self.0)(key, input)
            }
        }

        impl Future for $future<'_> {
            type Output = ();

            fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.0.as_mut().poll(cx)
            }
        }

        impl fmt::Debug for $closure<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($closure))
            }
        }
    };
}

closure! {
    /// A job's closure in a worker from [`Store::worker`](crate::durable::Store::worker).
    SendClosure, SendFuture, Send
}

closure! {
    /// A job's closure in a worker from [`Store::local_worker`](crate::durable::Store::local_worker).
    LocalClosure, LocalFuture
}

fn start<Input: DeserializeOwned, F>(
    call: &mut impl FnMut(String, Input) -> F,
    key: &str,
    input: &str,
) -> Result<F, Unstarted> {
    let input = decode(input).map_err(Unstarted::Unreadable)?;
    catch_unwind(AssertUnwindSafe(|| call(key.into(), input))).map_err(|_| Unstarted::Panicked)
}

fn decode<Input: DeserializeOwned>(json: &str) -> Result<Input, String> {
    let wanted = std::any::type_name::<Input>();
    match catch_unwind(|| serde_json::from_str(json)) {
        Ok(Ok(input)) => Ok(input),
        // serde's own message would quote the input, and arguments are never logged.
        Ok(Err(cause)) => Err(format!(
            "the stored input does not decode as `{wanted}`, at column {} of its JSON",
            cause.column()
        )),
        Err(_) => Err(format!("decoding the stored input as `{wanted}` panicked")),
    }
}

/// Returns `json` as this release's type would write it. The type may have gained or renamed a field.
pub(super) fn rewrite<Input: Serialize + DeserializeOwned>(json: &str) -> Option<String> {
    encode(&decode::<Input>(json).ok()?).ok()?
}
