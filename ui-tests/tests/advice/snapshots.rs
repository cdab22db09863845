//! Our messages, as the snapshots have them. A text counts as ours unless it is known to be the compiler's.

use std::collections::BTreeSet;

/// The errors whose words a library can choose: by `compile_error!`, a constant's panic and `on_unimplemented`.
const HEADS: [&str; 3] = ["error: ", "error[E0080]: evaluation panicked: ", "error[E0277]: "];

/// One of these is in each text that the compiler wrote under such a head.
const THE_COMPILERS: [&str; 6] = [
    "unexpected token",
    "is not a future",
    "must be a future",
    "this error originates in",
    "required for ",
    "` is implemented for `",
];

/// Each headline and note that gives advice, and each text that we place in the borrow checker's errors.
pub(crate) fn messages() -> BTreeSet<String> {
    let snapshots = crate::files("tests/cases", ".stderr");
    let errors = snapshots.iter().flat_map(|(_, text)| text.split("\n\n"));
    errors.flat_map(|error| worded(error).into_iter().chain(placed(error))).collect()
}

fn worded(error: &str) -> Vec<String> {
    let Some(error) = HEADS.iter().find_map(|head| error.strip_prefix(head)) else { return Vec::new() };
    let is_ours = |text: &&str| !THE_COMPILERS.iter().any(|words| text.contains(words));
    let notes = error.lines().filter_map(|line| line.trim_start().strip_prefix("= note: "));
    let notes: Vec<_> = notes.filter(is_ours).collect();
    // A headline gives its advice after a semicolon, or leaves that to its notes.
    let headline = error.lines().next().filter(is_ours).filter(|it| notes.is_empty() || it.contains("; "));
    headline.into_iter().chain(notes).map(String::from).collect()
}

fn placed(error: &str) -> Option<String> {
    let (text, _) = error.split_once("\"#[retry]: ")?.1.split_once('"')?;
    Some(text.split_whitespace().filter(|word| *word != "|").collect::<Vec<_>>().join(" "))
}
