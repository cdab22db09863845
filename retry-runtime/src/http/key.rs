//! Looks for an idempotency key in a request.

use ::http::{HeaderMap, HeaderValue};

/// A key is looked for in this much of a body, so that a large upload does not block its thread.
const SEARCHED_BYTES: usize = 64 * 1024;

/// Whether a request with these headers has the standard header, by which any caller may repeat it.
pub(crate) fn has_key(headers: &HeaderMap) -> bool {
    headers.get("idempotency-key").is_some_and(has_text)
}

/// A server does not see the spaces around a header's value.
fn has_text(value: &HeaderValue) -> bool {
    !value.as_bytes().trim_ascii().is_empty()
}

/// Whether a request has a key in some other place.
///
/// That may be made anew for each request, so it covers a repeat only by a function that shows a key itself.
#[inline(never)]
pub(crate) fn has_other_key(headers: &HeaderMap, path: &str, query: Option<&str>, body: &[u8]) -> bool {
    let query = query.unwrap_or_default().to_ascii_lowercase();
    let body = lowercase(&body[..body.len().min(SEARCHED_BYTES)]);
    let is_json = body.trim_start().starts_with(['{', '[']);
    headers.iter().any(|(name, value)| is_key_name(name.as_str()) && has_text(value))
        || form_has_key(&query)
        || if is_json { json_has_key(&body) } else { form_has_key(&body) }
        || holds_key_of_context(headers, path, [&query, &body])
}

/// Like `has_other_key`, for a request of reqwest's. A streaming body cannot be searched.
#[cfg(feature = "reqwest")]
pub(crate) fn request_has_other_key(request: &reqwest::Request) -> bool {
    let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
    has_other_key(request.headers(), request.url().path(), request.url().query(), body)
}

fn lowercase(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).to_ascii_lowercase()
}

/// Other characters than these would make it a piece of a text, and not a name.
fn is_key_name(name: &str) -> bool {
    if !name.contains("idempotency") {
        return false;
    }
    let letters = name.replace(['_', '-', '.', '[', ']'], "");
    letters.chars().all(|it| it.is_ascii_alphanumeric())
        && (letters.ends_with("idempotencykey") || letters.ends_with("idempotencytoken"))
}

/// A value must not be blank. Nor may it begin with an escape of JSON's or with one that has been cut short,
/// since those may stand for a space.
fn is_key_value(value: &str) -> bool {
    value.trim_start().starts_with(|it| !['\\', '%', char::REPLACEMENT_CHARACTER].contains(&it))
}

fn form_has_key(form: &str) -> bool {
    form_urlencoded::parse(form.as_bytes()).any(|(name, value)| is_key_name(&name) && is_key_value(&value))
}

/// Whether a field that is named as a key has a number, or a string that is not blank.
///
/// The text may be cut short, so it is split at its quotes and not parsed. A name that is quoted inside a
/// string ends in a backslash, which `is_key_name` refuses.
fn json_has_key(json: &str) -> bool {
    let parts: Vec<_> = json.split('"').collect();
    (1..parts.len()).filter(|&after| is_key_name(parts[after - 1])).any(|after| {
        match parts[after].trim().strip_prefix(':').map(str::trim_start) {
            Some("") => parts.get(after + 1).is_some_and(|string| is_key_value(string)),
            Some(value) => value.starts_with(|it: char| it.is_ascii_digit() || it == '-'),
            None => false,
        }
    })
}

/// Whether a request holds the `cx.idempotency_key()` of an attempt around it. `texts` are in lower case.
#[cfg(feature = "uuid")]
fn holds_key_of_context(headers: &HeaderMap, path: &str, texts: [&str; 2]) -> bool {
    crate::platform::keys::any(|key| {
        let forms = [key.hyphenated().to_string(), key.simple().to_string()];
        let holds_key = |text: &str| forms.iter().any(|form| text.contains(form));
        let mut others = headers.values().map(HeaderValue::as_bytes).chain([path.as_bytes()]);
        texts.into_iter().any(holds_key) || others.any(|text| holds_key(&lowercase(text)))
    })
}

#[cfg(not(feature = "uuid"))]
fn holds_key_of_context(_: &HeaderMap, _: &str, _: [&str; 2]) -> bool {
    false
}
