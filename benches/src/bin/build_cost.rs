//! What the attribute costs to build, measured on a generated crate.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

const PRELUDE: &str = r#"
#[derive(Debug)] pub struct Busy;
#[derive(Debug)] pub enum Failure { Busy(Busy), Denied }
impl std::fmt::Display for Busy { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str("busy") } }
impl std::fmt::Display for Failure { fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { f.write_str("failed") } }
impl std::error::Error for Busy {}
impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> { if let Self::Busy(busy) = self { Some(busy) } else { None } }
}
pub async fn put(payload: &[u8], n: u32) -> Result<u32, Failure> { std::hint::black_box(Ok(n + payload.len() as u32)) }
"#;

const ANNOTATED: &str = "
#[retry_runtime::retry(exponential(30s), max_attempts = 8, on = Busy)]
pub async fn f_N_(payload: &[u8]) -> Result<u32, Failure> { let n = put(payload, _N_).await?; Ok(n + 1) }";

const BY_HAND: &str = "
pub async fn f_N_(payload: &[u8]) -> Result<u32, Failure> {
    let mut attempt = 1_u32;
    loop {
        let wait = {
            let outcome: Result<u32, Failure> = async { let n = put(payload, _N_).await?; Ok(n + 1) }.await;
            match outcome {
                Err(Failure::Busy(_)) if attempt < 8 => std::time::Duration::from_secs(18_000.min(30 << (attempt - 1))),
                outcome => return outcome,
            }
        };
        attempt += 1;
        tokio::time::sleep(wait).await;
    }
}";

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Result<Self> {
        let (folder, runtime) =
            (tempfile::tempdir()?, Path::new(env!("CARGO_MANIFEST_DIR")).join("../retry-runtime"));
        let manifest = format!(
            "[package]\nname = 'scratch'\nedition = '2024'\n[dependencies]\nretry-runtime = {{ path = {runtime:?} }}\n\
             tokio = {{ version = '1', features = ['macros', 'rt', 'time'] }}\n[profile.release]\nstrip = true"
        );
        fs::create_dir(folder.path().join("src"))?;
        fs::write(folder.path().join("Cargo.toml"), manifest)?;
        Ok(Self(folder))
    }

    /// With `boxed`, `main` keeps every function alive, so that code is generated for it.
    fn write(&self, template: &str, functions: usize, boxed: bool) -> Result<()> {
        let each = |template: &str| {
            (0..functions).map(|n| template.replace("_N_", &n.to_string())).collect::<String>()
        };
        let keep = "std::hint::black_box::<Box<dyn Future<Output = _>>>(Box::new(f_N_(&[])));";
        let main = if boxed { each(keep) } else { String::new() };
        Ok(fs::write(
            self.0.path().join("src/main.rs"),
            format!("{PRELUDE}{}\nfn main() {{ {main} }}", each(template)),
        )?)
    }

    fn cargo(&self, arguments: &[&str]) -> Result<String> {
        let mut cargo = Command::new("cargo");
        cargo
            .args(arguments)
            .current_dir(self.0.path())
            .env("CARGO_INCREMENTAL", "0")
            .env_remove("CARGO_TARGET_DIR");
        let output = cargo.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn check_seconds(&self, template: &str, functions: usize) -> Result<f64> {
        self.write(template, functions, false)?;
        let start = Instant::now();
        self.cargo(&["check"])?;
        Ok(start.elapsed().as_secs_f64())
    }

    fn code_bytes(&self, template: &str) -> Result<u64> {
        let size = |functions| -> Result<u64> {
            self.write(template, functions, true)?;
            self.cargo(&["build", "--release"])?;
            Ok(fs::metadata(self.0.path().join("target/release/scratch"))?.len())
        };
        Ok((size(300)? - size(100)?) / 200)
    }
}

fn main() -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.check_seconds(ANNOTATED, 1)?;
    let tree = scratch.cargo(&["tree", "--prefix", "none", "--no-dedupe"])?;
    let crates: std::collections::BTreeSet<_> =
        tree.lines().skip(1).filter_map(|line| line.split(" (").next()).collect();
    println!("{} crates: {crates:?}", crates.len());

    // The two alternate, and the best round of each counts, since other load only adds time.
    let (mut annotated, mut by_hand) = (f64::MAX, f64::MAX);
    for _ in 0..7 {
        annotated = annotated.min(scratch.check_seconds(ANNOTATED, 500)?);
        by_hand = by_hand.min(scratch.check_seconds(BY_HAND, 500)?);
    }
    println!(
        "cargo check, 500 functions: {annotated:.2} s annotated, {by_hand:.2} s by hand, ratio {:.2}",
        annotated / by_hand
    );
    let (annotated, by_hand) =
        (scratch.check_seconds(ANNOTATED, 5000)?, scratch.check_seconds(BY_HAND, 5000)?);
    println!("cargo check, 5,000 functions: {annotated:.1} s annotated, {by_hand:.1} s by hand");
    println!(
        "binary bytes for each function: {} annotated, {} by hand",
        scratch.code_bytes(ANNOTATED)?,
        scratch.code_bytes(BY_HAND)?
    );
    Ok(())
}
