//! A worker's closures as one type. Boxing them would have to fix whether they are `Send`.

use std::future::Ready;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use serde::de::DeserializeOwned;

/// The jobs of a [`Worker`](super::Worker), whose closures make futures of type `F`.
pub trait Jobs<F> {
    #[doc(hidden)]
    fn start(&mut self, job: usize, key: &str, input: &str) -> Result<F, Unstarted>;
}

/// Why a record has no future.
pub enum Unstarted {
    Unreadable(String),
    Panicked,
}

impl Jobs<Ready<()>> for () {
    fn start(&mut self, _: usize, _: &str, _: &str) -> Result<Ready<()>, Unstarted> {
        Ok(std::future::ready(()))
    }
}

/// The jobs `J`, and one more.
pub struct With<J, Input, C> {
    earlier: J,
    job: usize,
    call: C,
    input: PhantomData<fn(Input)>,
}

impl<J, Input, C> With<J, Input, C> {
    pub(super) fn new(earlier: J, job: usize, call: C) -> Self {
        Self { earlier, job, call, input: PhantomData }
    }
}

impl<J, F, Input, C, G> Jobs<OneOf<F, G>> for With<J, Input, C>
where
    J: Jobs<F>,
    Input: DeserializeOwned,
    C: FnMut(String, Input) -> G,
{
    fn start(&mut self, job: usize, key: &str, input: &str) -> Result<OneOf<F, G>, Unstarted> {
        if job != self.job {
            return self.earlier.start(job, key, input).map(|future| OneOf::Earlier { future });
        }
        let input = decode(input).map_err(Unstarted::Unreadable)?;
        let future = catch_unwind(AssertUnwindSafe(|| (self.call)(key.into(), input)));
        future.map(|future| OneOf::Last { future }).map_err(|_| Unstarted::Panicked)
    }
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

pin_project_lite::pin_project! {
    /// The future of one of the jobs.
    #[project = Projected]
    pub enum OneOf<F, G> {
        Earlier { #[pin] future: F },
        Last { #[pin] future: G },
    }
}

impl<F: Future, G: Future> Future for OneOf<F, G> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.project() {
            Projected::Earlier { future } => future.poll(cx).map(drop),
            Projected::Last { future } => future.poll(cx).map(drop),
        }
    }
}
