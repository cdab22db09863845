//! Every pair of options either works, or is one compile error in our own words.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

const CURVES: [&str; 3] = ["exponential(20s)", "batch", "policy = POLICY"];

const OPTIONS: &[&str] = &[
    "factor = 1.5",
    "max_attempts = 6",
    "foreground",
    "max_delay = 2m",
    "max_retry_after = 1h",
    "jitter",
    "deadline = 20h",
    "reset_after = 10m",
    "on = Fault::Busy | Fault::Limited",
    "when = |error| !matches!(error, Fault::Expired)",
    "until = |calls| *calls > 0",
    "until = |calls| *calls > 0, poll_after = |_| None",
    "retry_after = |_| Some(Duration::from_secs(50))",
    "idempotent = false",
    "case(on = Fault::Limited, fixed(1m), max_attempts = 2)",
    "recover(on = Fault::Limited, with = MEND)",
    "fallback = |_, _| Ok(0)",
    "fallback = async |_, _| Ok(0)",
    "map_err = |error, _| error",
    "within = Duration::from_secs(99_999)",
    "attempt_timeout = 1h",
    "cancel = std::future::pending::<()>()",
    "inner_retries = false",
    "context = _cx",
    "durable(store = &world.store, key = world.key, input = &text), name = \"pair\"",
    "budget = &world.budget",
    "breaker = &world.breaker",
    "cooldown = &world.cooldown",
    "wait_for = tokio::task::yield_now()",
    "hedge = 1m",
    "on_retry = |_, _| {}",
    "on_retry = async |_, _| tokio::task::yield_now().await",
    "on_give_up = |_, _| {}",
    "on_give_up = async |_, _| tokio::task::yield_now().await",
    "control = &world.control",
    "level = debug",
    "log_error = false",
    "doc = false",
    "clone(text)",
    "keep(text)",
    "blocking",
    "sleep = tokio::time::sleep",
    "seed = u64::from(std::process::id())",
];

fn pairs() -> Vec<String> {
    let with_curves =
        CURVES.iter().flat_map(|curve| OPTIONS.iter().map(move |option| format!("{curve}, {option}")));
    let with_each_other = OPTIONS.iter().enumerate().flat_map(|(index, first)| {
        OPTIONS[index + 1..].iter().map(move |second| format!("{}, {first}, {second}", CURVES[0]))
    });
    with_curves.chain(with_each_other).collect()
}

#[derive(Clone, Copy)]
enum Form {
    Attribute,
    Block,
}

/// A program with a line for each pair that is not `refused`.
fn program(form: Form, pairs: &[String], refused: &BTreeMap<usize, Vec<String>>) -> String {
    let (mut lines, mut calls) = (String::new(), String::new());
    for (index, options) in pairs.iter().enumerate() {
        if !refused.contains_key(&index) {
            let (keyword, awaited, mend) = match options.contains("blocking") {
                true => ("", "", "Ok::<_, Fault>(())"),
                false => ("async", ".await", "async { Ok::<_, Fault>(()) }"),
            };
            let (written, signature) =
                (options.replace("MEND", mend), "(world: &World, text: String) -> Result<u32, Fault>");
            lines += &match form {
                Form::Attribute => format!(
                    "#[retry({written}, crate = runtime)] {keyword} fn f{index}{signature} {{ world.call(&text) }}"
                ),
                Form::Block => format!(
                    "{keyword} fn f{index}{signature} {{ retrying!({written}, crate = runtime, {keyword} || world.call(&text)){awaited} }}"
                ),
            };
            calls += &format!(
                "({options:?}, |world| Box::pin(async {{ f{index}(world, \"text\".into()){awaited} }})),"
            );
        }
        lines.push('\n');
    }
    lines + &format!("#[allow(dead_code)] mod prelude; use prelude::*; fn main() {{ run(&[{calls}]) }}")
}

/// Whether that build of this package has the feature `testing`, which the one for the test `shipped` lacks.
fn has_testing(library: &Path) -> bool {
    String::from_utf8_lossy(&fs::read(library).unwrap()).contains(retry_tests::WITH_TESTING)
}

/// The errors and warnings on each line. One with a code is the compiler's own.
fn compile(folder: &Path, source: &str, emit: &str) -> BTreeMap<usize, Vec<String>> {
    let libraries = env::current_exe().unwrap().parent().unwrap().to_owned();
    let is_ours = |name: &str| name.starts_with("libretry_tests-") && name.ends_with(".rlib");
    let builds = fs::read_dir(&libraries).unwrap().map(Result::unwrap);
    let builds =
        builds.filter(|file| is_ours(&file.file_name().to_string_lossy()) && has_testing(&file.path()));
    let newest = builds.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path();
    fs::write(folder.join("pairs.rs"), source).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.current_dir(folder).args(["pairs.rs", "--edition=2024", "--error-format=json", emit]);
    rustc
        .arg(format!("-Ldependency={}", libraries.display()))
        .arg(format!("--extern=retry_tests={}", newest.display()));
    let output = rustc.output().unwrap();
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for line in String::from_utf8(output.stderr).unwrap().lines() {
        let diagnostic: Value = serde_json::from_str(line).expect(line);
        if let Some(line) = diagnostic["spans"][0]["line_start"].as_u64() {
            assert!(diagnostic["code"].is_null(), "{}", diagnostic["rendered"].as_str().unwrap());
            found.entry(line as usize - 1).or_default().push(diagnostic["message"].as_str().unwrap().into());
        }
    }
    assert_eq!(output.status.success(), found.is_empty());
    found
}

#[test]
#[ignore = "compiles a thousand functions; `.ci/run` runs it"]
fn every_pair_works_or_is_one_clear_error() {
    check(Form::Attribute, pairs());
}

#[test]
#[ignore = "compiles a thousand functions; `.ci/run` runs it"]
fn the_same_holds_in_a_block() {
    check(Form::Block, pairs().into_iter().filter(|pair| !pair.contains("doc = ")).collect());
}

fn check(form: Form, pairs: Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("prelude.rs"), include_str!("prelude.rs")).unwrap();
    let refused = compile(folder.path(), &program(form, &pairs, &BTreeMap::new()), "--emit=metadata");
    for (index, messages) in &refused {
        assert!(
            matches!(&messages[..], [message] if message.contains("; ")),
            "{}: {messages:?}",
            pairs[*index]
        );
    }
    println!("{} of {} pairs are refused", refused.len(), pairs.len());
    assert!((10..50).contains(&refused.len()));
    assert_eq!(compile(folder.path(), &program(form, &pairs, &refused), "--emit=link"), BTreeMap::new());
    assert!(Command::new(folder.path().join("pairs")).status().unwrap().success());
}

#[test]
fn every_option_of_the_table_is_in_a_pair() {
    let table = include_str!("../../../retry-macros/src/parse/options/table.rs");
    let names: Vec<_> = table.split("option(\"").skip(1).filter_map(|row| row.split('"').next()).collect();
    let all = pairs().join(", ") + ", crate";
    assert!(names.len() > 30);
    for name in names {
        assert!(all.contains(&format!(", {name}")), "{name}");
    }
}
