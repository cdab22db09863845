//! How an option takes part in the steps.

use core::task::{Context, Poll};
use core::time::Duration;

use super::attempt::{Admit, Attempt, Pause};
use super::failure::{Failure, Stop};
use super::site::Site;
use crate::GiveUp;

/// Declares each method once: what it does by default, and how the answers of a pair of parts are joined.
macro_rules! part {
    ($(
        $(#[$doc:meta])*
        fn $method:ident($($name:ident: $ty:ty),*) $(-> $output:ty)? $default:block $(|$a:ident, $b:ident| $pair:expr;)?
    )*) => {
        /// An option's say in each step. It is lent to one step at a time, and so leaves `self` free for the body.
        #[allow(unused_variables, reason = "each method does nothing by default")]
        pub trait Part {
            $($(#[$doc])* #[inline(always)] fn $method(&mut self, $($name: $ty),*) $(-> $output)? $default)*
        }

        impl<A: Part, B: Part> Part for (A, B) {
            $(#[inline(always)]
            fn $method(&mut self, $($name: $ty),*) $(-> $output)? {
                part!(@pair self, $method($($name),*) $(|$a, $b| $pair)?)
            })*
        }

        impl<P: Part> Part for Option<P> {
            $(#[inline(always)]
            fn $method(&mut self, $($name: $ty),*) $(-> $output)? {
                if let Some(part) = self { part.$method($($name),*) } else { ().$method($($name),*) }
            })*
        }

        impl<P: Part + ?Sized> Part for &mut P {
            $(#[inline(always)]
            fn $method(&mut self, $($name: $ty),*) $(-> $output)? {
                P::$method(self, $($name),*)
            })*
        }
    };
    (@pair $this:ident, $method:ident $arguments:tt) => {{
        $this.0.$method $arguments;
        $this.1.$method $arguments
    }};
    (@pair $this:ident, $method:ident $arguments:tt |$a:ident, $b:ident| $pair:expr) => {{
        let ($a, $b) = $this;
        $pair
    }};
}

part! {
    /// An attempt is due, and may be held back.
    fn admit(attempt: &Attempt<'_>) -> Admit { Ok(None) }
    |a, b| if let Some(pause) = a.admit(attempt)? { Ok(Some(pause)) } else { b.admit(attempt) };

    /// The store has given the work its idempotency key.
    fn keyed(key: u128) {}

    /// An attempt is about to run.
    fn begin(attempt: &Attempt<'_>) {}

    /// An attempt has failed, and the engine is about to be asked.
    fn review(site: &Site, failure: &mut Failure) {}

    /// The engine allows `attempt` after `wait`. This may still refuse it.
    fn reserve(attempt: &Attempt<'_>, wait: Duration) -> Result<(), Stop> { Ok(()) }
    |a, b| a.reserve(attempt, wait).and_then(|()| b.reserve(attempt, wait).inspect_err(|_| a.refund()));

    /// The attempt that was reserved will not be made.
    fn refund() {}

    /// A wait begins, after this many attempts.
    fn pause(attempts: u32, pause: Pause) {}

    /// Ends that wait early, or the whole call.
    fn poll_wait(cx: &mut Context<'_>) -> Poll<Result<(), Stop>> { Poll::Pending }
    |a, b| if let Poll::Ready(end) = a.poll_wait(cx) { Poll::Ready(end) } else { b.poll_wait(cx) };

    /// The call is over.
    fn end(site: &Site, end: Result<(), GiveUp>) {}
}

impl Part for () {}
