//! Messages about option names, for the attribute and for policy text alike.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};

/// Someone's text in backticks, kept short and on one line.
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

const COUNTS_RETRIES: &str = "which counts calls, the first included: 3 retries are `max_attempts = 4`";
const COUNTS_CALLS: &str =
    "which counts calls, the first included: 3 tries (2 retries) are `max_attempts = 3`";

/// Other libraries' words, our word, and the difference.
const FOREIGN: &[(&str, &str, &str)] = &[
    (
        "max_retries max_times retries times max_retry retry_count max_retry_attempts",
        "max_attempts",
        COUNTS_RETRIES,
    ),
    ("tries max_tries attempts stop_after_attempt maximum_attempts", "max_attempts", COUNTS_CALLS),
    (
        "forever infinite unlimited indefinitely without_max_times",
        "max_attempts",
        "which is at most 30, since every call ends; with `reset_after`, a healthy run starts the count again",
    ),
    (
        "backoff min_delay base_delay initial_delay initial_interval initial_backoff fibonacci",
        "exponential",
        "as in `exponential(30s)`",
    ),
    ("constant delay interval wait wait_duration", "fixed", "as in `fixed(30s)`"),
    (
        "multiplier base backoff_multiplier backoff_coefficient",
        "factor",
        "as in `exponential(30s, factor = 1.5)`",
    ),
    ("max_interval maximum_interval max_backoff max_wait cap", "max_delay", "which caps each wait"),
    ("max_hint retry_after_max retry_after_limit", "max_retry_after", "the longest hint that is obeyed"),
    ("randomization_factor randomize", "jitter", "as in `jitter = 10%`"),
    (
        "max_elapsed_time total_delay total_timeout max_time stop_after_delay",
        "deadline",
        "which limits the whole call",
    ),
    (
        "timeout per_try_timeout",
        "attempt_timeout",
        "which limits one attempt; `deadline` starts no wait that would end past it",
    ),
    ("time_limit time_left inherit_deadline", "within", "which takes a deadline as a run-time `Duration`"),
    ("notify before_sleep", "on_retry", "as in `on_retry = |error, info| …`"),
    ("retry_if if condition should_retry should_handle", "when", "as in `when = |error| …`"),
    ("retry_on retry_for errors exceptions status status_codes", "on", "as in `on = Busy | status(409)`"),
    ("adjust", "retry_after", "which can only lengthen a wait"),
    ("circuit_breaker circuit", "breaker", "as in `breaker = &BREAKER`"),
    ("throttle rate_limit rate_limiter", "cooldown", "by which one call's hint holds back all that share it"),
    ("hedging hedged hedging_delay speculative backup_request", "hedge", "as in `hedge = 50ms`"),
    ("or_else default otherwise fallback_method", "fallback", "as in `fallback = |error, info| …`"),
    (
        "refresh reauth reauthenticate recovery",
        "recover",
        "as in `recover(on = Unauthorized, with = refresh())`",
    ),
    ("match cases rule per_error", "case", "as in `case(on = RateLimited, fixed(60s))`"),
    ("constraints precondition requires gate wait_until", "wait_for", "which is awaited before each attempt"),
    ("poll poll_interval", "poll_after", "which takes a hint from a value that `until` refuses"),
];

/// So few options that a message can name them all.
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
    let foreign = FOREIGN.iter().find(|(words, ours, _)| {
        known.contains(ours) && words.split(' ').any(|theirs| same_word(theirs, word))
    });
    if let Some(&(_, ours, difference)) = foreign {
        return Unknown {
            message: format!("unknown option {quoted}; write `{ours}`, {difference}"),
            meant: Some(ours),
        };
    }
    // No option is near so long, and the time that `distance` takes grows with the length.
    let lower: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let nearest = known.iter().map(|&name| (distance(&lower, name), name)).min();
    let meant = nearest.filter(|(edits, name)| *edits <= name.len().div_ceil(4)).map(|(_, name)| name);
    // As in `retry_budget`. That is enough to ask, but not to go on as if it were written.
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
