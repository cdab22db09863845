//! Durations as people write them.

use alloc::format;
use alloc::string::String;
use core::time::Duration;

use super::wording::Quoted;
use crate::print::{HOUR, MILLISECOND, MINUTE, SECOND};

const UNITS: [(u128, &[&str]); 5] = [
    (MILLISECOND, &["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (MINUTE, &["m", "min", "mins", "minute", "minutes"]),
    (HOUR, &["h", "hr", "hrs", "hour", "hours"]),
    (24 * HOUR, &["d", "day", "days"]),
];

/// Reads `250ms`, `1.5s`, `1h30m`, `30 Sec` or `PT30S`. The error names the cause and the fix.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let quoted = Quoted(text);
    if text.is_empty() {
        return Err("the duration is missing; write one such as `30s`".into());
    }
    if text.starts_with('-') {
        return Err(format!("{quoted} is negative; write a duration such as `30s`"));
    }
    let Some(period) = text.strip_prefix(['P', 'p']) else { return sum(text, &quoted) };
    let (days, time) = period.split_once(['T', 't']).unwrap_or((period, ""));
    // Before the `T`, an `M` is a month, which has no fixed length.
    if has_only(days, "D") && has_only(time, "HMS") && period.ends_with(|c| !matches!(c, 'T' | 't')) {
        sum(&[days, time].concat(), &quoted)
    } else {
        Err(format!("{quoted} is not a duration; write one such as `1h30m`, or `PT1H30M` in ISO 8601"))
    }
}

/// Whether `text` is numbers that are each followed by one of these letters.
fn has_only(text: &str, letters: &str) -> bool {
    let is_unit = |c: char| letters.contains(c.to_ascii_uppercase());
    let is_number = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_digit() || c == '.');
    text.split_inclusive(is_unit).all(|part| part.strip_suffix(is_unit).is_some_and(is_number))
}

/// Adds up numbers with units.
fn sum(text: &str, quoted: &Quoted<'_>) -> Result<Duration, String> {
    let (mut rest, mut total, mut previous_unit) = (text, 0_u128, u128::MAX);
    while !rest.is_empty() {
        let (number, after) = split_while(rest, |c| c.is_ascii_digit() || c == '_' || c == '.');
        let (word, after) = split_while(after.trim_start(), char::is_alphabetic);
        rest = after.trim_start();
        if !number.contains(|c: char| c.is_ascii_digit())
            || number.matches('.').count() > 1
            || (word.is_empty() && !rest.is_empty())
        {
            return Err(format!("{quoted} is not a duration; write one such as `250ms`, `1.5s` or `1h30m`"));
        }
        if word.is_empty() {
            return Err(format!("{quoted} needs a unit; add `ms`, `s`, `m` or `h`, as in `30s`"));
        }
        let known = UNITS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(word)));
        let Some(&(unit, _)) = known else {
            return Err(format!("unknown unit {}; write `ms`, `s`, `m`, `h` or `d`", Quoted(word)));
        };
        if unit >= previous_unit {
            return Err(format!(
                "{quoted} repeats or misorders its units; write the largest first, as in `1h30m`"
            ));
        }
        previous_unit = unit;
        let Some(part) = scale(number, unit) else {
            return Err(format!("{quoted} is finer than a nanosecond; write fewer decimal places"));
        };
        total = total.saturating_add(part);
    }
    match u64::try_from(total / SECOND) {
        Ok(seconds) => Ok(Duration::new(seconds, (total % SECOND) as u32)),
        Err(_) => {
            Err(format!("{quoted} is too long to hold; write a shorter duration (a wait is at most 5h)"))
        }
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

/// `number` times `unit`, saturating; `None` if that is not a whole number of nanoseconds.
fn scale(number: &str, unit: u128) -> Option<u128> {
    let value = |digits: &str| {
        let digits = digits.chars().filter_map(|c| c.to_digit(10));
        digits.fold(0_u128, |sum, digit| sum.saturating_mul(10).saturating_add(digit.into()))
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let fraction = fraction.trim_end_matches(['0', '_']);
    let places = fraction.chars().filter(char::is_ascii_digit).count();
    let divisor = 10_u128.checked_pow(places.try_into().ok()?)?;
    let scaled = value(fraction).checked_mul(unit)?;
    (scaled % divisor == 0).then(|| value(whole).saturating_mul(unit).saturating_add(scaled / divisor))
}
