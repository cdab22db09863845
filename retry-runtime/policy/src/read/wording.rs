//! Messages about option names, for the attribute and for policy text alike.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};

use super::foreign::{FOREIGN, WITHOUT_EQUAL};

/// Prints the user's text in backticks, kept short and on one line.
pub(super) struct Quoted<'a>(pub(super) &'a str);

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

/// A message lists all the options if there are no more than this.
const FEW: usize = 6;

/// Whether two names differ only as `max_delay`, `maxDelay` and `MAX-DELAY` do.
pub(super) fn same_word(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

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
    let is_among = |words: &str| words.split(' ').any(|theirs| same_word(theirs, word));
    let foreign = FOREIGN.iter().find(|(words, ours, _)| known.contains(ours) && is_among(words));
    if let Some(&(_, ours, difference)) = foreign {
        return Unknown {
            message: format!("unknown option {quoted}; write `{ours}`, {difference}"),
            meant: Some(ours),
        };
    }
    let is_policy = known.contains(&"max_attempts");
    if let Some((_, advice)) = WITHOUT_EQUAL.iter().find(|(words, _)| is_policy && is_among(words)) {
        return Unknown { message: format!("unknown option {quoted}; {advice}"), meant: None };
    }
    // The word is cut short because no option is nearly this long, and `distance` is slow on long text.
    let lower: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let nearest = known.iter().map(|&name| (distance(&lower, name), name)).min();
    let meant = nearest.filter(|(edits, name)| *edits <= name.len().div_ceil(4)).map(|(_, name)| name);
    // A word such as `retry_budget` contains an option's name. That is enough to suggest it, but not to carry
    // on as if it were written.
    let inside =
        known.iter().filter(|name| name.len() > 4 && lower.contains(*name)).max_by_key(|name| name.len());
    let message = match meant.or(inside.copied()) {
        Some(name) => format!("unknown option {quoted}; did you mean `{name}`?"),
        None if known.len() <= FEW => {
            format!("unknown option {quoted}; the options are `{}`", known.join("`, `"))
        }
        None => format!("unknown option {quoted}; the docs of `retry_runtime::retry` list the options"),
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
