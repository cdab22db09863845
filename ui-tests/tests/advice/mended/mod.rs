//! Mistaken programs from `tests/cases`, each with one piece of advice applied to the letter.

#![deny(warnings)]
#![allow(dead_code, reason = "these are compiled, and never called")]

/// A function with these options that does nothing. Its error is `io::Error`, unless a type comes first.
macro_rules! mended {
    ($error:ident => $($options:tt)*) => {
        const _: () = {
            #[retry_runtime::retry($($options)*)]
            async fn work() -> Result<(), $error> {
                Ok(())
            }
        };
    };
    ($($options:tt)*) => {
        const _: () = {
            #[retry_runtime::retry($($options)*)]
            async fn work() -> std::io::Result<()> {
                Ok(())
            }
        };
    };
}

mod arguments;
mod blocks;
mod case_and_recover;
mod derive;
mod errors;
mod foreign;
mod function;
mod options;
mod policy;
mod shared_state;
