//! Rows with one field a line.

use std::fmt::{self, Write as _};
use std::io::{self, BufWriter, Write};

use picodelta::{Printable, Scan};
use unicode_width::UnicodeWidthStr;

use super::failure::Outcome;

/// A longer name pushes its own value to the right, and no other.
const WIDEST_NAME: usize = 40;

pub fn write_records(scan: &Scan, out: &mut dyn Write) -> Outcome {
    let schema = scan.schema()?;
    let names: Vec<String> = schema.fields().iter().map(|field| Printable(field.name()).to_string()).collect();
    let width = names.iter().map(|name| name.width()).filter(|width| *width <= WIDEST_NAME).max().unwrap_or(0);
    let mut out = Escaping { out: BufWriter::new(out), outcome: Ok(()) };
    let mut number = 0u64;
    for batch in scan.batches()? {
        for row in batch?.rows() {
            number += 1;
            writeln!(out.out, "--- row {number} ---")?;
            for (name, value) in names.iter().zip(row.values()) {
                write!(out.out, "{name}{:1$}  ", "", width.saturating_sub(name.width()))?;
                out.print(format_args!("{value}"))?;
                writeln!(out.out)?;
            }
        }
    }
    Ok(out.out.flush()?)
}

/// Escapes control characters piece by piece, since a value's text can be far larger than the value.
struct Escaping<W> {
    out: W,
    outcome: io::Result<()>,
}

impl<W: Write> Escaping<W> {
    fn print(&mut self, text: fmt::Arguments) -> io::Result<()> {
        let _ = self.write_fmt(text);
        std::mem::replace(&mut self.outcome, Ok(()))
    }
}

impl<W: Write> fmt::Write for Escaping<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.outcome = write!(self.out, "{}", Printable(text));
        self.outcome.as_ref().map_err(|_| fmt::Error).copied()
    }
}
