//! Tables and JSON. All that a command prints passes through here, and is made safe.

use std::io::{self, BufWriter, StdoutLock, Write};

use serde_json::Value;

use crate::text::{escape, hide_passwords, printable};

pub(crate) struct Output {
    stdout: BufWriter<StdoutLock<'static>>,
    pub(crate) is_json: bool,
}

/// The widths of a table's columns. They only grow, so that a table can be printed in parts.
#[derive(Default)]
pub(crate) struct Columns(Vec<usize>);

impl Output {
    pub(crate) fn new(is_json: bool) -> Self {
        Self { stdout: BufWriter::new(io::stdout().lock()), is_json }
    }

    pub(crate) fn line(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.stdout, "{}", printable(text))
    }

    pub(crate) fn json(&mut self, value: Value) -> io::Result<()> {
        writeln!(self.stdout, "{}", json_text(value))
    }

    /// Prints one item of an array that is too long to hold in memory.
    pub(crate) fn json_item(&mut self, is_first: bool, value: Value) -> io::Result<()> {
        writeln!(self.stdout, "{}{}", if is_first { '[' } else { ',' }, json_text(value))
    }

    pub(crate) fn table<const N: usize>(
        &mut self,
        head: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        self.rows(&mut Columns::default(), [head.map(String::from)].into_iter().chain(rows))
    }

    pub(crate) fn rows<const N: usize>(
        &mut self,
        Columns(widths): &mut Columns,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> io::Result<()> {
        /// The widest that a column grows. A longer key then shifts only its own row.
        const WIDEST: usize = 60;
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
        widths.resize(N, 0);
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().min(WIDEST).max(*width);
            }
        }
        for row in rows {
            let line: String =
                row.iter().zip(&*widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            writeln!(self.stdout, "{}", line.trim_end())?;
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

/// Prints JSON with all control characters escaped. JSON itself lets DEL and the C1 controls through.
fn json_text(mut value: Value) -> String {
    hide_passwords_in(&mut value);
    escape(&value.to_string(), |control| format!("\\u{:04x}", u32::from(control)))
}

fn hide_passwords_in(value: &mut Value) {
    match value {
        Value::String(text) => *text = hide_passwords(text),
        Value::Array(items) => items.iter_mut().for_each(hide_passwords_in),
        Value::Object(fields) => fields.values_mut().for_each(hide_passwords_in),
        _ => {}
    }
}
