//! What the name of a method or a macro suggests that it does with a value.

use super::parameter::Parameter;

/// By Rust's convention, these take `self`.
pub(super) fn converts(method: &str) -> bool {
    matches!(method, "into" | "try_into") || method.starts_with("into_")
}

/// These take an `Option` or a `Result` by value, but other types have them too.
pub(super) fn unwraps(method: &str) -> bool {
    method == "expect" || method.starts_with("unwrap") || method.starts_with("ok_or")
}

/// By Rust's convention, these borrow.
pub(super) fn borrows(method: &str) -> bool {
    matches!(method, "clone" | "len" | "iter" | "get" | "contains")
        || ["as_", "is_", "to_"].iter().any(|prefix| method.starts_with(prefix))
}

/// These borrow their arguments.
pub(super) fn formats(name: &str) -> bool {
    matches!(name, "format" | "panic" | "trace" | "debug" | "info" | "warn" | "error")
        || ["print", "eprint", "write", "assert"].iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a method takes a whole parameter by value, as far as its name and the parameter's type tell.
pub(super) fn consumes(method: &str, receiver: &Parameter) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| method.starts_with(prefix));
    let is_adapter = match &*receiver.head {
        "Option" | "Result" => {
            !starts(&["as_", "iter", "clone", "eq", "ne"]) && (!starts(&["is_"]) || method.ends_with("_and"))
        }
        "Vec" | "Box" | "String" => false,
        _ => {
            receiver.mentions(&["Iterator", "Range", "RangeInclusive"])
                && !matches!(
                    method,
                    "clone" | "len" | "size_hint" | "contains" | "is_empty" | "start" | "end"
                )
        }
    };
    converts(method) || unwraps(method) || is_adapter
}
