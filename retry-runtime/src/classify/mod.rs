//! Turns an error of any type into the few facts that the core needs.
//!
//! What can be learnt depends on the traits that the error has, and none is required. Stable Rust cannot
//! branch on a trait in generic code, but method lookup can where the types are concrete: it skips a
//! method whose bounds do not hold. So each question is a *ladder* of methods with one name. Lookup tries
//! the inherent one, then those of traits on `self`, on `&self` and on `&mut self`.
//!
//! The answers are function pointers that fold away. Each is one call in the user's function, and the
//! number of those calls is what the attribute adds to compile time.

/// Declares one ladder: an inherent method, and then a trait for each lower rung.
macro_rules! ladder {
    (
        impl[$($generic:ident),*] $top:ty where [$($bounds:tt)*] {
            $(#[$attribute:meta])*
            fn $name:ident $([$($own:tt)*])? ($($inputs:tt)*) -> $output:ty $body:block
        }
        $($(#[$only:meta])* $rung:ident [$($parameter:ident),*] for $lower:ty where [$($needs:tt)*] {
            fn $same:ident $([$($its_own:tt)*])? ($($its_inputs:tt)*) -> $its_output:ty $its_body:block
        })*
    ) => {
        impl<$($generic),*> $top where $($bounds)* {
            $(#[$attribute])*
            #[inline(always)]
            pub fn $name $(<$($own)*>)? ($($inputs)*) -> $output $body
        }
        $(
            $(#[$only])*
            #[allow(missing_docs, reason = "the ladder's comment covers its rungs")]
            pub trait $rung<$($parameter),*>: Sized {
                fn $same $(<$($its_own)*>)? ($($its_inputs)*) -> $its_output;
            }

            $(#[$only])*
            impl<$($parameter),*> $rung<$($parameter),*> for $lower where $($needs)* {
                #[inline(always)]
                fn $same $(<$($its_own)*>)? ($($its_inputs)*) -> $its_output $its_body
            }
        )*
    };
}

pub(crate) mod chain;
pub(crate) mod known;
mod probe;
mod reading;
mod rule;
mod search;
mod text;
#[cfg(not(target_os = "none"))]
mod transparent;

pub use probe::probe;
pub(crate) use probe::{Probe, Reader, Text};
pub use reading::Signs;
pub(crate) use reading::{Kind, Reading};
pub use rule::{Every, is_match};
pub(crate) use rule::{Matches, Test};
pub(crate) use search::Finder;
pub use search::type_of;
pub use text::ErrorText;

/// What generated code names.
pub(crate) mod generated {
    pub use super::known::{HttpError, ReqwestError, has_status};
    pub use super::{ErrorText, Every, Signs, is_match, probe, rungs, type_of};
}

/// The lower rungs, which lookup sees only where they are imported.
pub mod rungs {
    pub use super::probe::{
        BareSearch as _, BorrowedCauses as _, DebugText as _, ErrorCauses as _, ErrorSearch as _,
        ErrorSources as _, Knows as _, KnowsNot as _, NoCauses as _, NoSources as _, NoStatus as _,
        NoText as _, SilentReader as _,
    };
    pub use super::search::{InChain as _, Itself as _, NoFacts as _, NoWarning as _, Nowhere as _};
    #[cfg(not(target_os = "none"))]
    pub use super::{probe::IoSources as _, search::OfKind as _};
    pub use crate::arguments::readers::{HasNoCursor as _, IsAsyncReader as _, IsNoReader as _};
}

/// Stands in for the error type where a requirement on it is met in some other way.
pub struct Met;

/// Type equality as a bound. Naming the type would decide an `E` that an earlier error has left unknown.
pub trait Same<T> {
    /// The value itself.
    fn same(&self) -> &T;
}

impl<T> Same<T> for T {
    #[inline(always)]
    fn same(&self) -> &T {
        self
    }
}
