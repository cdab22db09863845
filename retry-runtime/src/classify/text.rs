//! An error's text, made fit for a log line or a store.

use core::error::Error;
use core::fmt::{Debug, Display};

/// The best way to print an error, if it has one and may be printed.
#[derive(Clone, Copy)]
pub enum ErrorText<'a> {
    /// Print it with `Display`.
    Display(&'a dyn Display),
    /// Print a trait object with `Display`. Rust 1.85 cannot turn it into a `dyn Display`.
    Error(&'a dyn Error),
    /// Print it with `Debug`.
    Debug(&'a dyn Debug),
    /// Print nothing.
    Absent,
}

impl ErrorText<'_> {
    /// Stands for the error of an attempt whose value `until` refused.
    pub const NOT_READY: Self = Self::Display(&"the value is not ready");
}

#[cfg(all(any(feature = "tracing", feature = "_durable"), not(target_os = "none")))]
impl ErrorText<'_> {
    /// Returns the text on one line, cut at 4 KiB, with no secrets.
    pub(crate) fn render(self) -> Option<String> {
        use std::fmt::Write;

        use crate::events::secrets::{TextKind, without_secrets};

        let mut raw = String::new();
        // A `Display` that fails half-way still leaves what it wrote.
        let _ = match self {
            // With `#`, anyhow and eyre add the causes.
            Self::Display(error) => write!(raw, "{error:#}"),
            Self::Error(error) => write!(raw, "{error:#}"),
            Self::Debug(error) => write!(raw, "{error:?}"),
            Self::Absent => return None,
        };
        let mut line = String::new();
        for c in without_secrets(&raw, TextKind::Error).chars() {
            if line.len() >= 4096 {
                line.push('…');
                break;
            }
            if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
        }
        Some(line)
    }
}
