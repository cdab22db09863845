//! Guesses from a method's name whether it takes its receiver by value.

use super::parameter::{Parameter, ParameterKind};

/// Whether a method takes `self`, by Rust's convention or as those of `Option` and `Result` do.
pub(super) fn takes_self(method: &str) -> bool {
    matches!(method, "into" | "try_into" | "expect")
        || ["into_", "unwrap", "ok_or"].iter().any(|prefix| method.starts_with(prefix))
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
            receiver.kind == ParameterKind::Owned
                && receiver.mentions(&["Iterator", "Range", "RangeInclusive"])
                && !matches!(
                    method,
                    "clone" | "len" | "size_hint" | "contains" | "is_empty" | "start" | "end"
                )
        }
    };
    takes_self(method) || is_adapter
}
