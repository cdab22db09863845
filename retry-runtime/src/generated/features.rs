//! Macros through which generated code learns this crate's features and target, which a proc macro cannot
//! see.

/// Expands to the function's loop if the feature `control` is on, and otherwise to an error.
#[cfg(feature = "control")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_control {
    ($($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "control"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_control {
    ($($code:tt)*) => {
        compile_error!("`control` needs retry-runtime's `control` feature; turn it on in Cargo.toml")
    };
}

/// Expands to the function's loop if a store's feature is on, and otherwise to an error.
#[cfg(feature = "_durable")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_store {
    ($($code:tt)*) => { $($code)* };
}

#[cfg(not(feature = "_durable"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_store {
    ($($code:tt)*) => {
        compile_error!(
            "`durable` needs retry-runtime's `sqlite` or `postgres` feature; turn one on in Cargo.toml"
        )
    };
}

/// Refuses an option on a target with no operating system.
#[cfg(target_os = "none")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_host {
    ($message:literal) => {
        compile_error!($message);
    };
}

#[cfg(not(target_os = "none"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_needs_host {
    ($message:literal) => {};
}

/// Adds a type that derives `Transient` to the list in `classify/listed.rs`.
#[cfg(feature = "_derived")]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_list_derived {
    ($derived:ty) => {
        $crate::__private::inventory::submit!($crate::__private::Listed::new::<$derived>(|error| {
            $crate::__private::type_tag_of::<$derived>().among_errors()(error)
        }));
    };
}

#[cfg(not(feature = "_derived"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __retry_list_derived {
    ($derived:ty) => {};
}
