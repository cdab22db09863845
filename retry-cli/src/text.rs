//! Makes text safe to print: no password, and nothing that a terminal would obey.

const HIDDEN: &str = "***";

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

/// Hides those of the forms `scheme://user:password@host` and `password=…`.
pub(crate) fn hide_passwords(text: &str) -> String {
    hide_parameters(&hide_logins(text))
}

/// A URL parser will not do: the URL stands in other text, and one that does not parse has a password too.
fn hide_logins(mut text: &str) -> String {
    let mut shown = String::new();
    while let Some((before, url)) = text.split_once("://") {
        shown.extend([before, "://"]);
        text = url;
        let (user, rest) = until(url, |c| c.is_whitespace() || ":/?#[\"".contains(c));
        let Some(rest) = rest.strip_prefix(':').filter(|rest| !is_port(rest)) else { continue };
        let (no_password, rest) = until(rest, |c| "@\"\n".contains(c));
        // A password may hold `@` itself.
        let (hosts, _) = until(rest, |c| c.is_whitespace() || "/\"".contains(c));
        let at = hosts.rfind('@');
        shown.extend([user, ":", if at.is_some() { HIDDEN } else { no_password }]);
        text = &rest[at.unwrap_or(0)..];
    }
    shown + text
}

fn is_port(text: &str) -> bool {
    let (digits, rest) = until(text, |c| !c.is_ascii_digit());
    !digits.is_empty() && rest.starts_with(['/', '?', ' ', ')'])
}

fn hide_parameters(mut text: &str) -> String {
    let mut shown = String::new();
    while let Some((before, value)) = text.split_once("password=") {
        shown.extend([before, "password=", HIDDEN]);
        (_, text) = until(value, |c| c.is_whitespace() || "&\"".contains(c));
    }
    shown + text
}

/// Splits `text` before the first character that `ends` it.
fn until(text: &str, ends: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::hide_passwords;

    #[test]
    fn hides_passwords_wherever_a_url_has_them() {
        for (text, shown) in [
            ("postgres://me:secret@db/app", "postgres://me:***@db/app"),
            ("postgres://me:123@db:5432/a@b", "postgres://me:***@db:5432/a@b"),
            ("postgres://me@cloud:s@e:c@db", "postgres://me@cloud:***@db"),
            ("postgres://:s/e c#ret@db", "postgres://:***@db"),
            ("a://b:c@d and e://f:g@h", "a://b:***@d and e://f:***@h"),
            ("postgres://db?password=secret&user=me", "postgres://db?password=***&user=me"),
            ("host=db password='secret' user=me", "host=db password=*** user=me"),
        ] {
            assert_eq!(hide_passwords(text), shown);
        }
    }

    #[test]
    fn leaves_other_urls_alone() {
        for text in [
            "http://host:8080/users/@me",
            "http://[::1]:80/@me",
            "http://host failed: write to me@host",
            "postgres://me@db:5432/app",
            r#"{"url":"app://é:open","mail":"me@host"}"#,
            "://",
        ] {
            assert_eq!(hide_passwords(text), text);
        }
    }
}
