//! Coverage counts the lines of an annotated body.

use std::fs;

use crate::program::compiler;

/// Each function starts a line, and its one branch is on the next.
const SOURCE: &str = "#[retry(network)] pub async fn borrows(rare: bool) -> Result<u8> {
    if rare { Ok(0) } else { Ok(1) } }
#[retry(network)] pub async fn shares(text: String) -> Result<u8> { let rare = text.is_empty();
    if rare { Ok(0) } else { Ok(1) } }
#[retry(network, attempt_timeout = 1s)] pub async fn takes_a_field(pair: (bool, String)) -> Result<u8> {
    if pair.0 { Ok(0) } else { Ok(1) } }
#[retry(network, blocking)] pub fn blocks(rare: bool) -> Result<u8> {
    if rare { Ok(0) } else { Ok(1) } }
#[retry(network)] pub fn returns_a_future(rare: bool) -> impl Future<Output = Result<u8>> { async move {
    if rare { Ok(0) } else { Ok(1) } } }
use {retry_runtime::retry, std::io::Result};
";

#[rustversion::attr(not(stable(1.95)), ignore = "it reads MIR as Rust 1.95 prints it")]
#[test]
fn each_branch_has_a_region() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("covered.rs");
    fs::write(&file, SOURCE).unwrap();
    let flags = ["--edition=2024", "--crate-type=lib", "-Cinstrument-coverage", "--emit=mir=-"];
    let output = compiler("rustc").args(flags).arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mir = String::from_utf8(output.stdout).unwrap();
    for line in [2, 4, 6, 8, 10] {
        let place = format!("covered.rs:{line}:");
        let regions =
            mir.lines().filter(|it| it.trim_start().starts_with("coverage ") && it.contains(&place));
        assert!(regions.count() >= 3, "line {line} lacks a region for its test or for a branch");
    }
}
