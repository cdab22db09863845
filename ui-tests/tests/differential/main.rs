//! Generated functions mean the same with the attribute as without it, or are refused in our words.

mod coverage;
mod generate;
mod program;

use std::collections::BTreeSet;

use generate::Case;
use program::Program;

/// One of these is in every error that says what to write.
const OUR_WORDS: [&str; 3] = ["#[retry]: ", "each attempt needs its own copy", "the body gives `self` away"];

#[rustversion::attr(not(stable(1.95)), ignore = "the lints are those of Rust 1.95")]
#[test]
fn a_function_stays_the_function() {
    let faults: Vec<_> = [("2021", 3), ("2024", 4)].into_iter().flat_map(compare).collect();
    assert!(faults.is_empty(), "{} faults:\n\n{}", faults.len(), faults.join("\n\n"));
}

fn compare((edition, seed): (&str, u64)) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let cases: Vec<_> = (0..200).map(|index| generate::case(&mut rng, index)).collect();
    let (plain, annotated) = (Program::run(&cases, edition, false), Program::run(&cases, edition, true));
    assert!(annotated.logs.len() > 160, "only {} functions compiled", annotated.logs.len());
    let judge = |(index, case): (usize, &Case)| {
        let fault = fault(case, index, &plain, &annotated).err()?;
        Some(format!("edition {edition}: {}\n{fault}", case.code))
    };
    cases.iter().enumerate().filter_map(judge).collect()
}

fn fault(case: &Case, index: usize, plain: &Program, annotated: &Program) -> Result<(), String> {
    if let Some(error) = plain.errors.get(&index) {
        return Err(format!("the plain function does not compile: {error}"));
    }
    if let Some(error) = annotated.errors.get(&index) {
        let is_ours = OUR_WORDS.iter().any(|words| error.contains(words));
        return if is_ours && case.may_be_refused { Ok(()) } else { Err(format!("refused: {error}")) };
    }
    first_try(case, &plain.logs[&index][0], &annotated.logs[&index][0])?;
    later_tries(case, &annotated.logs[&index][1])?;
    let warnings = |program: &Program| program.warnings.get(&index).cloned().unwrap_or_default();
    same_warnings(case, &warnings(plain), &warnings(annotated))
}

/// The verb and the path of a line of the log, and the argument that the path is in.
fn parts(event: &str) -> (&str, &str, &str) {
    let mut words = event.split(' ');
    let (verb, path) = (words.next().unwrap(), words.next().unwrap());
    (verb, path, path.split('.').next().unwrap())
}

/// All that the plain function does happens in the same order. The rest is a clone that is due, or its drop.
fn first_try(case: &Case, plain: &[String], annotated: &[String]) -> Result<(), String> {
    let (mut expected, mut clones, mut drops) = (plain.iter().peekable(), Vec::new(), Vec::new());
    let differs = || format!("the first try differs:\n  plain: {plain:?}\n  annotated: {annotated:?}");
    for event in annotated.iter().filter(|event| expected.next_if_eq(event).is_none()) {
        match parts(event) {
            ("clone", path, argument) if case.may_clone.contains(&argument) => clones.push(path),
            ("drop", path, _) => drops.push(path),
            _ => return Err(differs()),
        }
    }
    clones.sort_unstable();
    drops.sort_unstable();
    if expected.next().is_none() && clones == drops { Ok(()) } else { Err(differs()) }
}

/// Each attempt sees the same in the arguments that the function owns.
fn later_tries(case: &Case, log: &[String]) -> Result<(), String> {
    let is_seen =
        |event: &&String| matches!(parts(event), ("see", _, argument) if case.owned.contains(&argument));
    let attempts: Vec<Vec<_>> = log
        .split(|event| parts(event).0 == "end")
        .map(|events| events.iter().filter(is_seen).collect())
        .collect();
    match &attempts[..] {
        [first, second, third, _] if first == second && second == third => Ok(()),
        _ => Err(format!("the attempts differ: {log:?}")),
    }
}

/// No warning is added. Of the compiler's, only the one that the manual lists is lost.
fn same_warnings(case: &Case, plain: &BTreeSet<String>, annotated: &BTreeSet<String>) -> Result<(), String> {
    let may_be_lost = |warning: &String| {
        warning.starts_with("clippy::") || warning.starts_with("unused_mut") && case.code.contains("mut self")
    };
    let added: Vec<_> = annotated.difference(plain).collect();
    let lost: Vec<_> = plain.difference(annotated).filter(|warning| !may_be_lost(warning)).collect();
    if added.is_empty() && lost.is_empty() {
        Ok(())
    } else {
        Err(format!("warnings added: {added:?}, lost: {lost:?}"))
    }
}
