//! Makes text safe to print: no password, and nothing that a terminal would obey.

use retry_runtime::__private::{TextKind, without_secrets};

/// One line that shows `text`, with control characters as escapes.
pub(crate) fn printable(text: &str) -> String {
    escape(&hide_passwords(text), |control| control.escape_default().collect())
}

/// Replaces control characters, and those that reorder or break a line.
pub(crate) fn escape(text: &str, escaped: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let moves_text = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || moves_text { safe += &escaped(c) } else { safe.push(c) }
    }
    safe
}

/// Hides credentials, and keeps the paths of URLs, which a key or a store's address may need.
pub(crate) fn hide_passwords(text: &str) -> String {
    without_secrets(text, TextKind::Data)
}

/// Removes the secrets from a stored error, which an older release may have kept.
pub(crate) fn error_text(text: &str) -> String {
    without_secrets(text, TextKind::Error)
}
