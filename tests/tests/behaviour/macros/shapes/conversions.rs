//! Parameters that are known only to convert into some type.

use std::fmt::Debug;
use std::io::Result;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use retry_runtime::retry;
use retry_tests::{Flaky, recovers};

/// It has no `Clone`, and counts its conversions.
#[derive(Debug)]
struct Name(&'static AtomicU32);

impl From<Name> for String {
    fn from(name: Name) -> Self {
        format!("name {}", name.0.fetch_add(1, Relaxed) + 1)
    }
}

fn name() -> Name {
    Name(Box::leak(Box::default()))
}

async fn greet(flaky: &Flaky, name: impl Into<String>) -> Result<String> {
    let name = name.into();
    flaky.call().await.map(|_| name)
}

#[tokio::test(start_paused = true)]
async fn it_is_converted_once_and_the_body_infers_as_before() {
    #[retry(local_io)]
    async fn converts(flaky: &Flaky, name: impl Into<String>) -> Result<String> {
        let name = name.into();
        flaky.call().await.map(|_| name.to_uppercase())
    }

    #[retry(local_io)]
    async fn passes_on(flaky: &Flaky, name: impl Into<String> + Send) -> Result<String> {
        greet(flaky, name).await
    }

    recovers!(|flaky| converts(flaky, name()), "NAME 1");
    recovers!(|flaky| passes_on(flaky, name()), "name 1");
    recovers!(|flaky| passes_on(flaky, "text"), "text");
}

#[tokio::test(start_paused = true)]
async fn a_generic_and_an_option_are_converted_too() {
    #[retry(local_io)]
    async fn generic<A: Into<String>, B>(flaky: &Flaky, first: A, second: B) -> Result<String>
    where
        B: Into<Option<u8>>,
    {
        Ok(format!("{} {:?}", greet(flaky, first).await?, second.into()))
    }

    #[retry(local_io)]
    async fn optional(flaky: &Flaky, name: Option<impl Into<String>>) -> Result<Option<String>> {
        flaky.call().await.map(|_| name.map(Into::into))
    }

    #[retry(local_io)]
    async fn twice<S: Into<String>>(flaky: &Flaky, first: S, second: S) -> Result<[String; 2]> {
        flaky.call().await.map(|_| [first, second].map(Into::into))
    }

    recovers!(|flaky| twice(flaky, name(), name()), ["name 1"; 2]);
    recovers!(|flaky| generic(flaky, name(), 7), "name 1 Some(7)");
    recovers!(|flaky| optional(flaky, Some(name())), Some("name 1".into()));
}

#[tokio::test(start_paused = true)]
async fn one_that_has_clone_or_another_use_keeps_its_own_type() {
    #[retry(local_io)]
    async fn both(flaky: &Flaky, name: impl Into<String> + AsRef<str> + Clone) -> Result<String> {
        let length = name.as_ref().len();
        Ok(format!("{} {length}", greet(flaky, name).await?))
    }

    #[retry(local_io)]
    async fn shown(flaky: &Flaky, number: impl Into<u64> + Debug + Clone) -> Result<String> {
        let shown = format!("{number:?}");
        flaky.call().await.map(|_| format!("{shown} {}", number.into()))
    }

    recovers!(|flaky| both(flaky, "four"), "four 4");
    recovers!(|flaky| shown(flaky, true), "true 1");
}

#[tokio::test(start_paused = true)]
async fn a_bound_that_only_a_span_uses_is_no_obstacle() {
    #[tracing::instrument(skip(flaky))]
    #[retry(local_io)]
    async fn above(flaky: &Flaky, name: impl Into<String> + Debug) -> Result<String> {
        let name = name.into();
        flaky.call().await.map(|_| name)
    }

    #[retry(local_io)]
    #[tracing::instrument(skip(flaky))]
    async fn below(flaky: &Flaky, name: impl Into<String> + Debug) -> Result<String> {
        greet(flaky, name.into()).await
    }

    recovers!(|flaky| above(flaky, name()), "name 1");
    recovers!(|flaky| below(flaky, name()), "name 1");
}
