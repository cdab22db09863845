//! Compiles the cases as one program, with a line for each, and runs it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::generate::Case;

const LINTS: [&str; 4] = ["-Wclippy::pedantic", "-Wclippy::nursery", "-Wclippy::restriction", "-Wunused"];

/// What came of each case, by its index.
#[derive(Default)]
pub(crate) struct Program {
    /// The first error, as it is printed.
    pub(crate) errors: BTreeMap<usize, String>,
    pub(crate) warnings: BTreeMap<usize, BTreeSet<String>>,
    /// The events of a call that succeeds at once, and of one that fails twice first.
    pub(crate) logs: BTreeMap<usize, Vec<Vec<String>>>,
}

impl Program {
    pub(crate) fn run(cases: &[Case], edition: &str, is_annotated: bool) -> Self {
        let (folder, mut program) = (tempfile::tempdir().unwrap(), Self::default());
        fs::write(folder.path().join("prelude.rs"), include_str!("prelude.rs")).unwrap();
        // Errors keep lints from running, so the cases that have one are left out of the next round.
        while {
            fs::write(folder.path().join("cases.rs"), program.source(cases, is_annotated)).unwrap();
            !program.compile(folder.path(), edition)
        } {}
        let output = Command::new(folder.path().join("cases")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        for line in String::from_utf8(output.stdout).unwrap().lines() {
            let (index, events) = line.split_once('|').unwrap();
            program
                .logs
                .entry(index.parse().unwrap())
                .or_default()
                .push(events.split('|').map(String::from).collect());
        }
        program
    }

    fn source(&self, cases: &[Case], is_annotated: bool) -> String {
        let (mut source, mut calls) = (String::new(), String::new());
        for (index, case) in cases.iter().enumerate() {
            if !self.errors.contains_key(&index) {
                let wait = if case.is_blocking { "blocking" } else { "sleep = pause" };
                let attribute = format!("#[retry_runtime::retry(fixed(1ms), foreground, on = _, {wait})]");
                // The columns stay the same.
                let attribute = if is_annotated { attribute } else { " ".repeat(attribute.len()) };
                source += &case.code.replace("ATTRIBUTE", &attribute);
                calls += &format!("run({index}, call{index});");
            }
            source.push('\n');
        }
        source + &format!("#[allow(warnings)] mod prelude; use prelude::*; fn main() {{ {calls} }}")
    }

    /// Whether it compiled.
    fn compile(&mut self, folder: &Path, edition: &str) -> bool {
        let output = compiler("clippy-driver")
            .arg(folder.join("cases.rs"))
            .args(["--error-format=json", "--edition", edition, "--out-dir"])
            .arg(folder)
            .args(LINTS)
            .output()
            .expect("this test needs clippy");
        let (known_errors, report) = (self.errors.len(), String::from_utf8(output.stderr).unwrap());
        for diagnostic in report.lines().map(|line| serde_json::from_str::<Value>(line).expect(&report)) {
            let Some((line, column)) = diagnostic["spans"].as_array().unwrap().iter().find_map(place) else {
                continue;
            };
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            if diagnostic["level"] == "error" {
                self.errors.entry(line - 1).or_insert_with(|| text(&diagnostic["rendered"]));
            } else if output.status.success() {
                let warning = format!("{} at {column}", text(&diagnostic["code"]["code"]));
                self.warnings.entry(line - 1).or_default().insert(warning);
            }
        }
        assert!(output.status.success() || self.errors.len() > known_errors, "{report}");
        output.status.success()
    }
}

/// The line and column among the cases that a span is at, or was expanded from.
fn place(span: &Value) -> Option<(usize, u64)> {
    match span["file_name"].as_str()? {
        file if file.ends_with("cases.rs") => {
            Some((span["line_start"].as_u64()? as usize, span["column_start"].as_u64()?))
        }
        _ => place(&span["expansion"]["span"]),
    }
}

/// A compiler that has the newest build of the runtime, which is no older than this test's own.
pub(crate) fn compiler(name: &str) -> Command {
    let libraries = env::current_exe().unwrap().parent().unwrap().to_owned();
    let is_runtime = |name: &str| name.starts_with("libretry_runtime-") && name.ends_with(".rlib");
    let files = fs::read_dir(&libraries).unwrap().map(Result::unwrap);
    let builds = files.filter(|file| is_runtime(&file.file_name().to_string_lossy()));
    let runtime = builds.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path();
    let mut command = Command::new(name);
    command.arg(format!("-Ldependency={}", libraries.display()));
    command.arg(format!("--extern=retry_runtime={}", runtime.display()));
    // The path of the runtime's source, which errors quote, starts at the workspace.
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command
}
