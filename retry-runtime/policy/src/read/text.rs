//! A whole policy as one line of text, in the attribute's syntax.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::reader::{PlanReader, unquote};
use super::wording::Quoted;
use crate::Plan;

/// The longest policy text that is read.
pub const MAX_TEXT_BYTES: usize = 4096;

/// Reads and checks text such as `exponential(30s), max_attempts = 8`.
pub fn parse_plan(text: &str) -> Result<Plan, String> {
    read(text)?.finish()
}

/// Like `parse_plan`, but for the text in a stored record.
pub fn parse_stored_plan(text: &str) -> Result<Plan, String> {
    read(text)?.finish_with(Plan::first_stored_violation)
}

fn read(text: &str) -> Result<PlanReader, String> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("the policy text is {} bytes long; the limit is 4 KiB", text.len()));
    }
    let mut reader = PlanReader::default();
    for option in split(unquote(text.trim_start_matches('\u{feff}').trim()))? {
        let call = option.split_once('(').filter(|(name, _)| !name.contains('='));
        let Some((name, arguments)) = call else {
            set_pair(&mut reader, option)?;
            continue;
        };
        let Some(arguments) = arguments.strip_suffix(')') else {
            return Err(format!("{} goes on after its `)`; put a comma between options", Quoted(option)));
        };
        let mut arguments = split(arguments)?.into_iter();
        reader.set(name, arguments.next())?;
        for argument in arguments {
            if !argument.to_lowercase().starts_with("factor") {
                return Err(format!(
                    "{} cannot stand inside the parentheses, which hold the first wait (decimals take a point) \
                     and `factor = …`; write other options after them",
                    Quoted(argument)
                ));
            }
            set_pair(&mut reader, argument)?;
        }
    }
    Ok(reader)
}

fn set_pair(reader: &mut PlanReader, option: &str) -> Result<(), String> {
    match option.split_once(['=', ':']) {
        Some((key, value)) => reader.set(key, Some(value)),
        None => reader.set(option, None),
    }
}

/// The parts between commas and line ends, outside parentheses.
fn split(text: &str) -> Result<Vec<&str>, String> {
    let (mut depth, mut balanced) = (0_i32, true);
    let parts = text.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        balanced &= depth >= 0;
        depth == 0 && matches!(c, ',' | '\n')
    });
    let parts = parts.map(str::trim).filter(|part| !part.is_empty()).collect();
    if balanced && depth == 0 {
        Ok(parts)
    } else {
        Err(format!("the parentheses in {} do not pair up", Quoted(text)))
    }
}
