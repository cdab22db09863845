//! Turns an error of any type into the few facts that the engine needs.
//!
//! What can be learnt depends on the traits that the error has, and no trait is required. So each question is
//! asked by a ladder, which `ladder.rs` explains.
//!
//! The answers are function pointers, which the optimiser removes. Each question is one call in the user's
//! function, and the number of those calls is what the attribute adds to compile time.

#[macro_use]
mod ladder;

pub(crate) mod chain;
mod classification;
mod fields;
mod known;
mod link;
mod listed;
#[cfg_attr(target_os = "none", path = "../platform/bare/pointers.rs")]
mod pointers;
mod rule;
mod search;
mod status;
mod text;
mod transient;
mod type_tag;
#[cfg(not(target_os = "none"))]
pub(crate) mod untyped;

pub(crate) use classification::{Applied, Classification, ErrorDetails, Kind};
pub(crate) use fields::SeeThrough;
pub use link::Link;
pub(crate) use rule::{IsTransient, Matches, Wrapped};
pub(crate) use search::{Finder, HasContext, Opaque};
pub(crate) use status::{BySource, ByStatus};
pub use text::ErrorText;
pub use transient::Transient;
pub(crate) use type_tag::{Classifier, TextOf, TypeTag, Wrapper};

/// The items that generated code names.
pub(crate) mod generated {
    pub use super::fields::{ContextValue, SeeThrough};
    #[cfg(feature = "_derived")]
    pub use super::listed::{Listed, type_tag_of};
    pub use super::rule::{Every, any, is_match, is_transient};
    pub use super::search::type_of;
    pub use super::status::{HttpError, ReqwestError, has_status};
    pub use super::type_tag::type_tag;
    pub use super::{ErrorText, Link, rungs};
}

/// The traits of the ladders' lower rungs. Method lookup sees them only where they are imported.
pub mod rungs {
    pub use super::fields::{
        ContextOfWrapper as _, ErrorField as _, NoContext as _, OtherField as _, SharedWrapperField as _,
    };
    #[cfg(feature = "_derived")]
    pub use super::listed::IsNoError as _;
    pub use super::rule::{AsksWrapped as _, CannotSay as _};
    pub use super::search::{
        BehindPointer as _, InChain as _, InSight as _, InsideFields as _, InsideWrapper as _, Itself as _,
        NoFacts as _, NothingInside as _, Nowhere as _,
    };
    pub use super::status::{HidesHttpError as _, HidesReqwestError as _, StatusOfSource as _};
    pub use super::type_tag::{
        BareSearch as _, BorrowedCauses as _, DebugText as _, ErrorCauses as _, ErrorSearch as _,
        ErrorSources as _, Knows as _, KnowsNot as _, NoCauses as _, NoSources as _, NoText as _,
        OwnClassifier as _, SharedCauses as _, SilentClassifier as _,
    };
    #[cfg(not(target_os = "none"))]
    pub use super::{search::OfKind as _, type_tag::IoSources as _};
    pub use crate::generated::arguments::readers::{HasNoCursor as _, IsAsyncReader as _, IsNoReader as _};
}

/// Takes the place of the error type in a requirement that is satisfied in some other way.
pub struct Satisfied;

/// A bound that says that two types are equal. Naming the type instead would fix an `E` that an earlier
/// compile error has left unknown, and cause a second error.
pub trait Same<T> {
    /// Returns the value itself.
    fn same(&self) -> &T;
}

impl<T> Same<T> for T {
    #[inline(always)]
    fn same(&self) -> &T {
        self
    }
}
