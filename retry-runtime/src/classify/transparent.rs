//! The debug-build warning for a type that `#[error(transparent)]` hides from `on`.

use std::any::type_name;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::io::{self, Write};
use std::iter;
use std::panic::Location;
use std::sync::{Mutex, PoisonError};

use super::chain::DynError;

/// The functions that have warned, by name and place.
static WARNED: Mutex<BTreeSet<(&str, &Location<'_>)>> = Mutex::new(BTreeSet::new());

/// Warns once if `error`, whose chain holds no `wanted`, shows one in its `Debug` text.
pub(super) fn check(
    function: &'static str,
    place: &'static Location<'_>,
    wanted: &str,
    error: &dyn Debug,
    causes: Option<&DynError>,
) {
    let is_io = wanted == type_name::<io::Error>();
    let path = wanted.split('<').next().unwrap_or_default();
    let inner = path.rsplit("::").next().unwrap_or(path);
    // `anyhow::Error` prints messages where other types print names, so its causes are asked too.
    let mut texts = iter::successors(causes, |link| link.source()).take(16).map(|link| format!("{link:?}"));
    if !names(&format!("{error:?}"), inner, is_io) && !texts.any(|text| names(&text, inner, is_io)) {
        return;
    }
    let inner = match inner {
        _ if is_io => "io::Error",
        "Error" => path,
        _ => inner,
    };
    if WARNED.lock().unwrap_or_else(PoisonError::into_inner).insert((function, place)) {
        // A warning that cannot be printed is no reason to fail the call.
        let _ = writeln!(
            io::stderr(),
            "warning: `{function}` did not retry an error that seems to hold `{inner}`. \
             `#[error(transparent)]` hides the inner type from `on`. Name the variant that wraps \
             it, as in `on = MyError::Variant`, or give the variant a message of its own."
        );
    }
}

fn names(debug: &str, inner: &str, is_io: bool) -> bool {
    let debug = debug.split("Stack backtrace:").next().unwrap_or(debug);
    if is_io {
        // An `io::Error` prints as one of these, and never by its name.
        ["Os {", "Kind(", "Custom {", "Error { kind"].iter().any(|form| debug.contains(form))
    } else if inner == "Error" {
        // The bare word is common in messages, as in "Internal Server Error".
        ["(Error", " Error {", " Error(", ":Error {"].iter().any(|form| debug.contains(form))
    } else {
        debug.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == inner)
    }
}
