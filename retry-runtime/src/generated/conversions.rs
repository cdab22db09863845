//! Turns a `TimedOut` or a [`Refused`] into a function's error: directly, or else by way of `io::Error`.
//!
//! The second way is for the error of another crate, to which a user cannot add a `From`.

use core::marker::PhantomData;
#[cfg(not(target_os = "none"))]
use std::io;

use crate::Refused;
use crate::outcome::ResultOrWorkResult;

/// A `T` that is to become the error of a function that returns `R`.
pub struct ToError<R, T>(pub PhantomData<R>, pub T);

/// The traits of the ladders' lower rungs. Method lookup sees them only where they are imported.
pub mod rungs {
    #[cfg(not(target_os = "none"))]
    pub use super::{ByIoError as _, RefusalByIoError as _};
    pub use super::{CannotRefuse as _, NoWay as _};
}

// Gives the value in the form that the function's error converts from. If there is no such form, the
// conversion that follows reports the compile error.
ladder! {
    impl[R, T] ToError<R, T> where [R: ResultOrWorkResult<Error: From<T>>] {
        fn convertible(self) -> T { self.1 }
    }
    #[cfg(not(target_os = "none"))]
    ByIoError[R, T] for ToError<R, T> where [R: ResultOrWorkResult<Error: From<io::Error>>, T: Into<io::Error>] {
        fn convertible(self) -> io::Error { self.1.into() }
    }
    NoWay[R, T] for ToError<R, T> where [T: Copy] {
        fn convertible(&self) -> T { self.1 }
    }
}

// Gives a function that converts a `Refused`, or `None` if the error cannot. This is for a call that works
// either way.
ladder! {
    impl[R] ToError<R, ()> where [R: ResultOrWorkResult<Error: From<Refused>>] {
        fn refusal(self) -> Option<fn(Refused) -> R::Error> { Some(From::from) }
    }
    #[cfg(not(target_os = "none"))]
    RefusalByIoError[R, E] for ToError<R, ()> where [R: ResultOrWorkResult<Error = E>, E: From<io::Error>] {
        fn refusal(self) -> Option<fn(Refused) -> E> { Some(|refused| io::Error::from(refused).into()) }
    }
    CannotRefuse[R] for ToError<R, ()> where [] {
        fn refusal[E](&self) -> Option<fn(Refused) -> E> { None }
    }
}
