//! Takes secrets out of text, for events, stores and `retryctl`.
//!
//! A URL parser will not do: the URL stands in other text, and one that does not parse has a password too.

use std::net::IpAddr;

const HIDDEN: &str = "***";

/// How far to look for the `@` after a password that has a space. The limit keeps the running time linear.
const MAX_PASSWORD: usize = 256;

/// What a text is, which decides how much of it can go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextKind {
    /// An error's text. Of a URL, only the scheme, host and port stay.
    Error,
    /// A key, an input or a store's address. The reader needs its paths, so only credentials go.
    Data,
}

/// `text` without its secrets.
pub fn without_secrets(text: &str, kind: TextKind) -> String {
    match kind {
        // JSON may escape each slash.
        TextKind::Error => {
            hide_quoted_input(hide_credentials(&hide_in_urls(&text.replace("\\/", "/"), kind), kind))
        }
        TextKind::Data => hide_credentials(&hide_in_urls(text, kind), kind),
    }
}

fn hide_in_urls(mut text: &str, kind: TextKind) -> String {
    let mut shown = String::new();
    while let Some((before, after)) = text.split_once("://") {
        shown.extend([before, "://"]);
        let url = Url::at_start_of(after, kind);
        match kind {
            TextKind::Error => shown += url.host.unwrap_or(HIDDEN),
            TextKind::Data => match url.login.split_once(':') {
                Some((user, _)) => shown.extend([user, ":", HIDDEN, "@"]),
                None => shown += url.login,
            },
        }
        // A path that stays may hold another URL.
        text = &after[if kind == TextKind::Error { url.length } else { url.login.len() }..];
    }
    shown + text
}

/// What follows the `://` of a URL.
struct Url<'a> {
    /// The user, the password and the `@`, or nothing.
    login: &'a str,
    /// The host and its port. It is `None` if it cannot be told from a part of the password.
    host: Option<&'a str>,
    length: usize,
}

impl<'a> Url<'a> {
    fn at_start_of(text: &'a str, kind: TextKind) -> Self {
        let url = extent(text, kind);
        // A password may hold `@` and `/`, and so may a path. So each part after an `@` is tried in turn.
        let mut start = 0;
        loop {
            let (part, rest) = until(&url[start..], |c| c == '@');
            let (host, path) = until(part, ends_host);
            if rest.is_empty() || !path.is_empty() && is_host(host) {
                let is_plain = rest.is_empty() || start == 0 && is_no_login(host);
                let is_certain = is_host(host) && is_plain && !url.contains(char::is_whitespace);
                return Self { login: &url[..start], host: is_certain.then_some(host), length: url.len() };
            }
            start += part.len() + 1;
        }
    }
}

/// The part of `text` that belongs to the URL that it starts with.
fn extent(text: &str, kind: TextKind) -> &str {
    let word_from = |start: usize| {
        let rest = before_next_url(&text[start..], kind);
        let (word, _) = until(rest, |c| c.is_whitespace() || c == '"');
        text[..start + word.len()].trim_end_matches([')', ',', '.', ':', ';', '\'', '`', '>', '}'])
    };
    let word = word_from(0);
    if let Some((_, host)) = word.rsplit_once('@') {
        // What looks like a host may be the middle of a password that has an `@` and then a space.
        let after = text[word.len()..].strip_prefix(' ').filter(|_| !host.contains(ends_host));
        let (next, _) = until(after.unwrap_or_default(), |c| c.is_whitespace() || "\":".contains(c));
        return if next.contains('@') { word_from(word.len() + 1) } else { word };
    }
    if is_host(until(word, ends_host).0) {
        return word;
    }
    // In data, a quote ends a JSON string.
    let ends = |c| c == '@' || c == '\n' || c == '"' && kind == TextKind::Data;
    match text.char_indices().take(MAX_PASSWORD).find(|(_, c)| ends(*c)) {
        Some((at, '@')) => word_from(at),
        _ => word,
    }
}

/// Returns `text` up to the next URL that must be handled separately. In an error's text, that is only the
/// next URL of a list, because a URL inside a query is removed with the query.
fn before_next_url(text: &str, kind: TextKind) -> &str {
    let Some((before, _)) = text.split_once("://") else { return text };
    let listed = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+').strip_suffix(',');
    match kind {
        TextKind::Error => listed.filter(|url| !url.contains(['?', '#'])).unwrap_or(text),
        TextKind::Data => before,
    }
}

fn ends_host(c: char) -> bool {
    "/?#;".contains(c)
}

/// Whether `text` has the form of a host with any port, or of a list of those.
fn is_host(text: &str) -> bool {
    text.split(',').all(|address| {
        let after_ipv6 = address.strip_prefix('[').and_then(|address| address.split_once(']'));
        let port = after_ipv6.map_or(address, |(_, rest)| rest).split_once(':');
        port.is_none_or(|(_, port)| port.parse::<u16>().is_ok())
    })
}

/// Whether `host` is plainly no user and password, even if an `@` follows.
fn is_no_login(host: &str) -> bool {
    match host.split_once(':') {
        Some((name, _)) => name == "localhost" || name.starts_with('[') || name.parse::<IpAddr>().is_ok(),
        None => host == "localhost" || host.contains('.'),
    }
}

/// Hides the value in `password=…`, `"password": "…"` and `Bearer …`, and after names like those.
fn hide_credentials(text: &str, kind: TextKind) -> String {
    let mut shown = String::new();
    let mut rest = text;
    // The `Debug` of a `url::Url` has its parts as fields.
    let has_url_fields = kind == TextKind::Error && text.contains("cannot_be_a_base");
    while !rest.is_empty() {
        let (between, word) = until(rest, |c| c.is_ascii_alphabetic());
        let (name, after) = until(word, |c| !c.is_ascii_alphanumeric() && !"_-".contains(c));
        shown.extend([between, name]);
        rest = after;
        let value = match name {
            "username" | "path" | "query" | "fragment" if has_url_fields => value_after(after, kind),
            // This is a query that the search for URLs has missed, because its URL has no scheme or has a
            // space in its path.
            _ if kind == TextKind::Error && between.ends_with('?') => after.strip_prefix('='),
            _ => secret_after(&name.to_ascii_lowercase(), after, kind),
        };
        if let Some(value) = value {
            shown.extend([&after[..after.len() - value.len()], HIDDEN]);
            rest = after_value(value, kind);
        }
    }
    shown
}

/// Returns the rest of `text` from the start of the secret, if `name` announces one.
fn secret_after<'a>(name: &str, text: &'a str, kind: TextKind) -> Option<&'a str> {
    const PASSWORDS: [&str; 3] = ["password", "passwd", "pwd"];
    // These names are hidden only in errors. In a key or an input they are often not secret, as in
    // `page_token=7`.
    const KEYS: [&str; 8] =
        ["secret", "token", "apikey", "api_key", "access_key", "secret_key", "private_key", "signature"];

    if name == "authorization" {
        return text.strip_prefix(": Token ");
    }
    if name == "bearer" || name == "basic" {
        let value = text.strip_prefix([' ', '\t', '('])?.trim_start_matches(' ');
        let (word, _) = until(value.trim_start_matches(['\\', '"', '\'']), |c| {
            !c.is_ascii_graphic() || "\"',".contains(c)
        });
        let is_prose = word == "token" || name == "basic" && !word.chars().skip(1).any(char::is_uppercase);
        return (!word.is_empty() && !is_prose).then_some(value);
    }
    let is_one_of = |names: &[&str]| names.iter().any(|known| name.replace('-', "_").ends_with(known));
    let is_secret = is_one_of(&PASSWORDS) || kind == TextKind::Error && is_one_of(&KEYS);
    // Only a header's name, which has a hyphen, counts before a colon. After a plain word, a colon may just
    // begin a sentence.
    let of_header = || text.strip_prefix(": ").filter(|_| kind == TextKind::Error && name.contains('-'));
    is_secret.then(|| value_after(text, kind).or_else(of_header))?
}

/// Returns the rest of `text` from the start of a value, if `text` starts with `=`, or with `:` and a quote.
fn value_after(text: &str, kind: TextKind) -> Option<&str> {
    let text = text.trim_start_matches(['\\', '"', '\'', ' ']);
    match text.strip_prefix(':') {
        Some(value) => {
            let value = value.trim_start_matches(' ').trim_start_matches("Some(");
            (kind == TextKind::Error && value.starts_with(['"', '\'', '\\'])).then_some(value)
        }
        None => text.strip_prefix('=').map(|value| value.trim_start_matches(' ')),
    }
}

/// What follows the value that `text` starts with.
fn after_value(text: &str, kind: TextKind) -> &str {
    // `Debug` escapes the quotes inside a string.
    if let Some(inside) = text.strip_prefix("\\\"") {
        return inside.split_once("\\\"").map_or("", |(_, rest)| rest);
    }
    let quote = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        // ODBC quotes a value with braces.
        Some('{') => '}',
        _ => return after_bare_value(text, kind),
    };
    let mut is_escaped = false;
    let is_end = |c| {
        let is_end = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    };
    text[1..].split_once(is_end).map_or("", |(_, rest)| rest)
}

/// Like `after_value`, but for a value without quotes.
fn after_bare_value(text: &str, kind: TextKind) -> &str {
    // An error's URLs have lost their queries by now, so there an `&` is a part of the value.
    let ends_data = |c| kind == TextKind::Data && "\"&".contains(c);
    // In a list with semicolons, as ADO has it, a value may hold spaces.
    let next = text.char_indices().take(MAX_PASSWORD).find(|(_, c)| ";=\n".contains(*c) || ends_data(*c));
    let start = next.filter(|(_, c)| *c == ';').map_or(0, |(at, _)| at);
    until(&text[start..], |c| c.is_whitespace() || ends_data(c)).1
}

/// Hides the input that serde quotes in its errors, because that may be a reply's body.
fn hide_quoted_input(mut text: String) -> String {
    let openings = ["invalid type: ", "invalid value: ", "unknown variant ", "unknown field "];
    let quoted = || {
        let opening = openings.iter().filter_map(|opening| text.find(opening)).min()?;
        // The input may hold these words too, so the last of them counts.
        let end =
            [", expected ", ", there are no "].iter().filter_map(|closing| text.rfind(closing)).max()?;
        Some(opening + text.get(opening..end)?.find(['"', '`'])?..end)
    };
    if let Some(quoted) = quoted() {
        text.replace_range(quoted, HIDDEN);
    }
    text
}

/// Splits `text` before the first character that `ends` it.
fn until(text: &str, ends: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::{TextKind, without_secrets};

    #[test]
    fn an_error_keeps_only_the_scheme_host_and_port_of_a_url() {
        for (text, shown) in [
            ("HTTP 503 (https://hooks.test/T0/SECRET)", "HTTP 503 (https://hooks.test)"),
            ("for url (http://[::1]:80/a?SECRET#b): refused", "for url (http://[::1]:80): refused"),
            ("https://bot.test/bot1:SECRET/send failed", "https://bot.test failed"),
            ("amqp://app:SECRET/SECRET@127.0.0.1/jobs", "amqp://127.0.0.1"),
            ("postgres://me:SE#CR@ET@db:5432/app, again", "postgres://db:5432, again"),
            ("postgres://me:SECRET SECRET\"SECRET@db/app is down", "postgres://*** is down"),
            ("postgres://me:p@SECRET SECRET@db is down", "postgres://*** is down"),
            ("postgres://me:p@SE.CRET/SECRET@db", "postgres://***"),
            (
                "https://files.test/my file.pdf?sig=SECRET&a=b failed",
                "https://files.test file.pdf?sig=*** failed",
            ),
            ("https://SECRET@git.test/repo", "https://git.test"),
            ("mongodb://me:SECRET@a:1,b:2/app", "mongodb://a:1,b:2"),
            ("https://site.test/to/me@SECRET", "https://site.test"),
            ("http://127.0.0.1:80/@SECRET", "http://127.0.0.1:80"),
            ("http://a/SECRET,http://b/SECRET", "http://a,http://b"),
            // The port may be the start of a password, and what follows the `@` the end of a path.
            ("amqp://app:1234/SECRET@SECRET", "amqp://***"),
            ("redis://me:SECRET", "redis://***"),
            ("http://host failed: write to me@host", "http://host failed: write to me@host"),
            (r"https:\/\/hooks.test\/SECRET", "https://hooks.test"),
            ("https://shop.test;jsessionid=SECRET", "https://shop.test"),
            ("://", "://"),
        ] {
            assert_eq!(without_secrets(text, TextKind::Error), shown);
        }
    }

    #[test]
    fn an_error_loses_credentials_and_quoted_input() {
        for (text, shown) in [
            ("host=db password='SE CR\\'ET' user=me", "host=db password=*** user=me"),
            ("PGPASSWORD = SE&CRET user=me", "PGPASSWORD = *** user=me"),
            (r#"{"client_secret": "SECRET", "id": 1}"#, r#"{"client_secret": ***, "id": 1}"#),
            (r#"Login { password: Some("SECRET") }"#, "Login { password: Some(***) }"),
            (r#""{\"token\":\"SECRET\"}""#, r#""{\"token\":***}""#),
            ("Authorization: Bearer SE.CR-ET= was refused", "Authorization: Bearer *** was refused"),
            ("Password=SECRET SECRET;Server=db failed", "Password=*** failed"),
            ("Pwd={SE;CRET SECRET};Server=db", "Pwd=***;Server=db"),
            (r#"password=SE"CRET user=me"#, "password=*** user=me"),
            ("X-Api-Key: SECRET was refused", "X-Api-Key: *** was refused"),
            ("secret_key=SECRET private_key=SECRET", "secret_key=*** private_key=***"),
            ("Authorization: Token SECRET", "Authorization: Token ***"),
            (r#"Bearer("SECRET")"#, "Bearer(***)"),
            (r#"Bearer "SECRET" was refused"#, "Bearer *** was refused"),
            (
                r#"Url { cannot_be_a_base: false, port: None, path: "/SECRET", query: Some("SECRET") }"#,
                "Url { cannot_be_a_base: false, port: None, path: ***, query: Some(***) }",
            ),
            ("authorization: Basic bWU6U0VDUkVU", "authorization: Basic ***"),
            (
                r#"invalid type: string "SE, expected CRET", expected u32"#,
                "invalid type: string ***, expected u32",
            ),
            ("unknown variant `SECRET`, expected `a` or `b`", "unknown variant ***, expected `a` or `b`"),
        ] {
            assert_eq!(without_secrets(text, TextKind::Error), shown);
        }
        for text in [
            "password authentication failed for user \"me\"",
            "wrong password: try again",
            "the bearer token has expired",
            "basic checks failed",
            "invalid type: map, expected `u32`",
        ] {
            assert_eq!(without_secrets(text, TextKind::Error), text);
        }
    }

    #[test]
    fn data_loses_only_its_passwords() {
        for (text, shown) in [
            ("postgres://me:secret@db/app", "postgres://me:***@db/app"),
            ("postgres://me:123@db:5432/a@b", "postgres://me:***@db:5432/a@b"),
            ("postgres://me@cloud:s@e:c@db", "postgres://me@cloud:***@db"),
            ("postgres://:s/e c#ret@db", "postgres://:***@db"),
            ("a://b:c@d,e://f:g@h", "a://b:***@d,e://f:***@h"),
            ("postgres://db?password=secret&user=me", "postgres://db?password=***&user=me"),
            ("host=db password='secret' user=me", "host=db password=*** user=me"),
        ] {
            assert_eq!(without_secrets(text, TextKind::Data), shown);
        }
        for text in [
            "http://host:8080/users/@me?page_token=7",
            "http://[::1]:80/@me",
            "postgres://me@db:5432/app",
            r#"{"url":"app://é:open","mail":"me@host"}"#,
        ] {
            assert_eq!(without_secrets(text, TextKind::Data), text);
        }
    }

    #[test]
    fn no_text_makes_it_panic() {
        let pieces = [
            "://",
            ":",
            "@",
            "/",
            " ",
            "\"",
            "'",
            "\\",
            "é",
            "1",
            "a",
            ".",
            ",",
            "[",
            "]",
            "=",
            "?",
            ";",
            "{",
            "\n",
            "password",
            "Bearer ",
            "invalid type: ",
            ", expected ",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for kind in [TextKind::Error, TextKind::Data] {
                assert!(without_secrets(&text, kind).len() <= 3 * text.len(), "{text:?}");
            }
        }
    }
}
