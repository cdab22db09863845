//! What the loop looks like. `SNAPSHOTS=overwrite` writes the files anew.

use std::fs;
use std::path::Path;

use super::tokens;

fn assert_snapshot(name: &str, options: &str, item: &str) {
    let expansion =
        prettyplease::unparse(&syn::parse2(super::attribute(tokens(options), tokens(item))).unwrap());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/snapshots").join(name);
    if std::env::var("SNAPSHOTS").as_deref() == Ok("overwrite") {
        fs::write(&path, &expansion).unwrap();
    }
    assert_eq!(expansion, fs::read_to_string(path).unwrap());
}

#[test]
fn the_usual_loop() {
    assert_snapshot(
        "usual.txt",
        "exponential(30s), max_attempts = 8, on = TransientHttpError, doc = false",
        "async fn upload(api: &Api, payload: &[u8]) -> Result<Receipt, UploadError> { api.put(payload).await }",
    );
}

#[test]
fn the_loop_in_steps() {
    assert_snapshot(
        "in_steps.txt",
        "network, deadline = 1h, on_retry = async |_, _| self.renew().await, doc = false",
        "async fn send(&mut self, body: String) -> io::Result<()> { self.put(body).await }",
    );
}

#[test]
fn a_body_that_does_not_parse_is_still_in_the_loop() {
    let expansion =
        super::attribute(tokens("network"), tokens("async fn f(a: String) -> R { a. ; let }")).to_string();
    assert!(
        expansion.contains("loop")
            && expansion.contains("{ a . ; let }")
            && !expansion.contains("compile_error")
    );
}
