//! Puts advice into the borrow checker's errors.
//!
//! A macro cannot reword those errors, but it can choose the span of its code. Code that can fail for only
//! one reason gets the span of a literal below, so the compiler quotes that literal. The span must keep the
//! user's hygiene, because the compiler quotes no line of another crate's macro.

pub use retry_macros::quoting;

pub use crate::__retry_advise as advise;

/// Gives the code the span of the advice for its kind of mistake.
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_advise {
    (read_only $($code:tt)*) => {
        $crate::__private::quoting! {
            "#[retry]: the next attempt needs this argument as the caller passed it.
             To give it away, name it in `clone(…)`. To change it, declare it `mut`,
             and name it in `keep(…)` if it is not `Clone`."
            $($code)*
        }
    };
    (moved $($code:tt)*) => {
        $crate::__private::quoting! {
            "#[retry]: the body gives away a value that the next attempt needs.
             Write `.clone()` there, or name the argument in `clone(…)` if it is not `self`.
             If it is not `Clone`, let what takes it borrow it."
            $($code)*
        }
    };
    (untyped $($code:tt)*) => {
        $crate::__private::quoting! {
            "#[retry]: the compiler cannot tell the type of this block's error.
             Name the result after the bars, as in `async || -> io::Result<T> { … }`."
            $($code)*
        }
    };
    (returned $($code:tt)*) => {
        $crate::__private::quoting! {
            "#[retry]: the result borrows mutably from an argument, which no loop allows.
             Return an owned value, or retry the function that uses the borrow instead."
            $($code)*
        }
    };
    (moved_or_returned $($code:tt)*) => {
        $crate::__private::quoting! {
            "#[retry]: the next attempt needs the arguments that this one had.
             If the body gives a value away, write `.clone()` there.
             If the result borrows one mutably, retry the function that uses the borrow instead."
            $($code)*
        }
    };
}
