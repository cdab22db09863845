//! Messages about option names, for the attribute and for policy text alike.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};

/// Someone's text in backticks, kept short and on one line.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        f.write_char('`')?;
        for c in chars.by_ref().take(48) {
            if matches!(c, '"' | '\'') { f.write_char(c)? } else { write!(f, "{}", c.escape_debug())? }
        }
        f.write_str(if chars.next().is_some() { "…`" } else { "`" })
    }
}

const COUNTS_RETRIES: &str = "which counts calls, the first included: 3 retries are `max_attempts = 4`";
const COUNTS_CALLS: &str =
    "which counts calls, the first included: 3 tries (2 retries) are `max_attempts = 3`";

/// Other libraries' words, our word, and the difference.
const FOREIGN: &[(&[&str], &str, &str)] = &[
    (
        &["max_retries", "max_times", "retries", "times", "max_retry", "retry_count"],
        "max_attempts",
        COUNTS_RETRIES,
    ),
    (&["tries", "max_tries", "attempts"], "max_attempts", COUNTS_CALLS),
    (
        &["backoff", "min_delay", "initial_delay", "initial_interval"],
        "exponential",
        "as in `exponential(30s)`",
    ),
    (&["constant", "delay", "interval"], "fixed", "as in `fixed(30s)`"),
    (&["multiplier", "base"], "factor", "as in `exponential(30s, factor = 1.5)`"),
    (&["max_interval", "max_backoff", "max_wait", "cap"], "max_delay", "which caps each wait"),
    (&["max_elapsed_time", "total_delay"], "deadline", "which limits the whole call"),
    (
        &["timeout"],
        "attempt_timeout",
        "which limits one attempt; `deadline` starts no wait that would end past it",
    ),
    (&["notify"], "on_retry", "as in `on_retry = |error, info| …`"),
    (&["retry_if", "if", "condition"], "when", "as in `when = |error| …`"),
    (&["adjust"], "retry_after", "which can only lengthen a wait"),
];

/// What to say about an option that does not exist.
#[derive(Debug)]
pub struct Unknown {
    /// The whole message.
    pub message: String,
    /// The option that was probably meant.
    pub meant: Option<&'static str>,
}

/// Explains that `word` is none of the `known` options.
pub fn unknown_option(word: &str, known: &[&'static str]) -> Unknown {
    let quoted = Quoted(word);
    let lower = word.to_lowercase();
    let foreign = FOREIGN.iter().find(|(words, ours, _)| words.contains(&&*lower) && known.contains(ours));
    if let Some(&(_, ours, difference)) = foreign {
        return Unknown {
            message: format!("unknown option {quoted}; write `{ours}`, {difference}"),
            meant: Some(ours),
        };
    }
    let nearest = known.iter().map(|&name| (distance(&lower, name), name)).min();
    let meant = nearest.filter(|(edits, name)| *edits <= name.len().div_ceil(4)).map(|(_, name)| name);
    let message = match meant {
        Some(name) => format!("unknown option {quoted}; did you mean `{name}`?"),
        None => format!("unknown option {quoted}; the options are `{}`", known.join("`, `")),
    };
    Unknown { message, meant }
}

/// Explains that an option stands twice.
pub fn repeated_option(name: &str) -> String {
    format!("`{name}` is given twice; remove one")
}

/// Edit distance, in which swapping two neighbours is one edit.
fn distance(a: &str, b: &str) -> usize {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let mut rows: Vec<Vec<usize>> = alloc::vec![(0..=b.len()).collect()];
    for i in 0..a.len() {
        let mut row = alloc::vec![i + 1];
        for j in 0..b.len() {
            let mut edits = (rows[i][j] + usize::from(a[i] != b[j])).min(rows[i][j + 1] + 1).min(row[j] + 1);
            if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                edits = edits.min(rows[i - 1][j - 1] + 1);
            }
            row.push(edits);
        }
        rows.push(row);
    }
    rows[a.len()][b.len()]
}
