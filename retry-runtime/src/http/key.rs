//! Looks for an idempotency key in a request.

use ::http::HeaderMap;

/// A key is looked for in this much of a body, so that a large upload does not block its thread.
const SEARCHED_BYTES: usize = 64 * 1024;

/// Whether a request with these headers has the standard header, by which any caller may repeat it.
pub(crate) fn has_key(headers: &HeaderMap) -> bool {
    headers.get("idempotency-key").is_some_and(|key| !key.is_empty())
}

/// Whether a request has a key in some other place. `target` is its URL, or its path and query.
///
/// That may be made anew for each request, so it covers a repeat only by a function that shows a key itself.
#[inline(never)]
pub(crate) fn has_other_key(headers: &HeaderMap, target: &str, body: &[u8]) -> bool {
    if headers.iter().any(|(name, value)| name.as_str().contains("idempotency") && !value.is_empty()) {
        return true;
    }
    let body = &body[..body.len().min(SEARCHED_BYTES)];
    let (target, body) = (target.to_ascii_lowercase(), lowercase(body));
    #[cfg(feature = "uuid")]
    if let Some(key) = crate::platform::scope::key() {
        let forms = [key.hyphenated().to_string(), key.simple().to_string()];
        let holds_key = |text: &str| forms.iter().any(|form| text.contains(form));
        let is_in_header = headers.values().any(|value| holds_key(&lowercase(value.as_bytes())));
        if is_in_header || holds_key(&target) || holds_key(&body) {
            return true;
        }
    }
    has_key_field(&target) || has_key_field(&body)
}

fn lowercase(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).to_ascii_lowercase()
}

/// Whether a query, a form or JSON has a field with "idempotency" in its name, and with a value.
fn has_key_field(text: &str) -> bool {
    text.split("idempotency").skip(1).any(|rest| {
        let rest = rest.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_' || it == '-');
        if let Some(value) = rest.strip_prefix('=') {
            return value.starts_with(|it| it != '&');
        }
        let value = rest.strip_prefix('"').and_then(|rest| rest.trim_start().strip_prefix(':'));
        value.map(str::trim_start).is_some_and(|value| match value.strip_prefix('"') {
            Some(string) => !string.starts_with('"'),
            None => value.starts_with(|it: char| it.is_ascii_digit()),
        })
    })
}

/// Like `has_other_key`, for a request of reqwest's. A streaming body cannot be searched.
#[cfg(feature = "reqwest")]
pub(crate) fn request_has_other_key(request: &reqwest::Request) -> bool {
    let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
    has_other_key(request.headers(), request.url().as_str(), body)
}
