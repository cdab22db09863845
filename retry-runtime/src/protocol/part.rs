//! How an option takes part in the steps.

use core::task::{Context, Poll};
use core::time::Duration;

use super::attempt::Attempt;
use super::failure::{Failure, Stop};
use crate::GiveUp;

/// A wait that is about to begin.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "control"), allow(dead_code))]
pub struct Pause {
    /// The attempts so far.
    pub(crate) after: u32,
    pub(crate) wait: Duration,
}

/// An option's say in each step. It is lent to one step at a time, and so leaves `self` free for the body.
#[allow(unused_variables, reason = "each method does nothing by default")]
pub trait Part {
    /// The store has given the work its idempotency key.
    fn keyed(&mut self, key: u128) {}
    /// An attempt is about to run.
    fn begin(&mut self, attempt: &Attempt<'_>) {}
    /// An attempt has failed, and the engine is about to be asked.
    fn review(&mut self, failure: &mut Failure) {}
    /// The engine allows a retry after `wait`. This may still refuse it.
    fn reserve(&mut self, wait: Duration) -> Result<(), Stop> {
        Ok(())
    }
    /// The retry that was reserved will not be made.
    fn refund(&mut self) {}
    /// A wait begins.
    fn pause(&mut self, pause: Pause) {}
    /// Ends that wait early, or the whole call.
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Stop>> {
        Poll::Pending
    }
    /// The call is over.
    fn end(&mut self, end: Result<(), GiveUp>) {}
}

impl Part for () {}

/// Both have their say, the first one first.
impl<A: Part, B: Part> Part for (A, B) {
    fn keyed(&mut self, key: u128) {
        self.0.keyed(key);
        self.1.keyed(key);
    }

    #[inline(always)]
    fn begin(&mut self, attempt: &Attempt<'_>) {
        self.0.begin(attempt);
        self.1.begin(attempt);
    }

    fn review(&mut self, failure: &mut Failure) {
        self.0.review(failure);
        self.1.review(failure);
    }

    fn reserve(&mut self, wait: Duration) -> Result<(), Stop> {
        self.0.reserve(wait)?;
        self.1.reserve(wait).inspect_err(|_| self.0.refund())
    }

    fn refund(&mut self) {
        self.0.refund();
        self.1.refund();
    }

    fn pause(&mut self, pause: Pause) {
        self.0.pause(pause);
        self.1.pause(pause);
    }

    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Stop>> {
        let first = self.0.poll_wait(cx);
        if first.is_ready() { first } else { self.1.poll_wait(cx) }
    }

    #[inline(always)]
    fn end(&mut self, end: Result<(), GiveUp>) {
        self.0.end(end);
        self.1.end(end);
    }
}

/// Passes each method on to `$inner`, an `Option` of a part.
macro_rules! forward {
    ($this:ident => $inner:expr) => {
        forward!(@ $this => $inner;
            keyed(key: u128) -> () = ();
            begin(attempt: &Attempt<'_>) -> () = ();
            review(failure: &mut Failure) -> () = ();
            reserve(wait: Duration) -> Result<(), Stop> = Ok(());
            refund() -> () = ();
            pause(pause: Pause) -> () = ();
            poll_wait(cx: &mut Context<'_>) -> Poll<Result<(), Stop>> = Poll::Pending;
            end(end: Result<(), GiveUp>) -> () = ();
        );
    };
    (@ $this:ident => $inner:expr; $($method:ident($($name:ident: $ty:ty),*) -> $output:ty = $absent:expr;)*) => {$(
        #[inline(always)]
        fn $method(&mut $this, $($name: $ty),*) -> $output {
            $inner.map_or($absent, |part| part.$method($($name),*))
        }
    )*};
}

impl<P: Part> Part for Option<P> {
    forward!(self => self.as_mut());
}

impl<P: Part + ?Sized> Part for &mut P {
    forward!(self => Some(&mut **self));
}
