//! An error's text, made fit for a log line or a store.

use core::fmt::{Debug, Display};

/// The best way to print an error, if it has one and may be printed.
#[derive(Clone, Copy)]
pub enum ErrorText<'a> {
    /// By `Display`.
    Display(&'a dyn Display),
    /// By `Debug`.
    Debug(&'a dyn Debug),
    /// Not at all.
    Absent,
}

impl ErrorText<'_> {
    /// Stands for the error of an attempt whose value `until` refused.
    pub const NOT_READY: Self = Self::Display(&"the value is not ready");
}

#[cfg(all(any(feature = "tracing", feature = "_durable"), not(target_os = "none")))]
impl ErrorText<'_> {
    /// The text on one line, cut at 4 KiB, with no secrets in its URLs.
    pub(crate) fn render(self) -> Option<String> {
        use std::fmt::Write;

        let mut raw = String::new();
        // A `Display` that fails half-way still leaves what it wrote.
        let _ = match self {
            // With `#`, anyhow and eyre add the causes.
            Self::Display(error) => write!(raw, "{error:#}"),
            Self::Debug(error) => write!(raw, "{error:?}"),
            Self::Absent => return None,
        };
        let mut line = String::new();
        for c in without_url_secrets(&raw).chars() {
            if line.len() >= 4096 {
                line.push('…');
                break;
            }
            if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
        }
        Some(line)
    }
}

/// Drops each URL's credentials and query. `reqwest::Error` prints the whole URL, signature and all.
#[cfg(all(any(feature = "tracing", feature = "_durable"), not(target_os = "none")))]
fn without_url_secrets(mut text: &str) -> String {
    let mut clean = String::new();
    while let Some((before, after)) = text.split_once("://") {
        let word = after.split(|c: char| c.is_whitespace() || c == '"').next().unwrap_or(after);
        let url = word.trim_end_matches([')', ',', '.', ':', '\'', '`', '>']);
        let address = url.split(['?', '#']).next().unwrap_or(url);
        clean.push_str(before);
        // One word may be a list of URLs.
        for address in address.split("://") {
            let authority = address.split('/').next().unwrap_or(address);
            clean.extend(["://", &address[authority.rfind('@').map_or(0, |at| at + 1)..]]);
        }
        text = &after[url.len()..];
    }
    clean + text
}
