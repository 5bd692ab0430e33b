//! The common functions of strings, which go from stored text straight into the result's.

use super::lanes::{or_decline, result, whole_result, wholes};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::{ByteArrays, Strings, Values};
use crate::error::Result;
use crate::value::column::{Column, NULL};
use crate::value::types::DataType;

/// The longest string outside ASCII whose case is changed here, in a buffer that is not charged.
const MOST_FOREIGN_BYTES: usize = 1024;
/// The longest string that is joined here. A longer one may count as decoded, which the row form sees to.
const MOST_JOINED_BYTES: usize = 4096;

/// The result may take `spare` bytes.
pub(super) fn column(name: &str, args: &[Column], spare: usize, budget: &Budget) -> Result<Option<Column>> {
    let texts = or_decline!(Texts::of(&args[0]));
    let mut out = Output { texts: ByteArrays::new(budget), spare };
    let is_complete = match (name, args.len()) {
        ("length", 1) => return measure(texts, |text| text.chars().count(), args, budget),
        ("octet_length", 1) => return measure(texts, str::len, args, budget),
        ("lower" | "upper", 1) => out.change_case(texts, name == "upper")?,
        ("trim", 1) => out.parts(texts, &|text, _| text.trim_matches(' '))?,
        ("ltrim", 1) => out.parts(texts, &|text, _| text.trim_start_matches(' '))?,
        ("rtrim", 1) => out.parts(texts, &|text, _| text.trim_end_matches(' '))?,
        ("left" | "right", 2) | ("substring", 2 | 3) => {
            let second = or_decline!(wholes(&args[1], 0, budget)?);
            let last = or_decline!(wholes(&args[args.len() - 1], 0, budget)?);
            match (name, args.len()) {
                ("left", _) => out.parts(texts, &|text, row| characters(text, 0, second[row]))?,
                ("right", _) => {
                    out.parts(texts, &|text, row| characters(text, length(text).saturating_sub(second[row]), i64::MAX))?
                }
                (_, 2) => out.parts(texts, &|text, row| characters(text, start(text, second[row]), i64::MAX))?,
                _ => out.parts(texts, &|text, row| {
                    let start = start(text, second[row]);
                    characters(text, start, start.saturating_add(last[row]))
                })?,
            }
        }
        ("concat", _) => out.concat(&or_decline!(args.iter().map(Texts::of).collect::<Option<Vec<_>>>()), budget)?,
        _ => false,
    };
    if is_complete { result(Values::Text(out.texts.into_strings()?), args, budget) } else { Ok(None) }
}

/// A column of strings, in which a null reads as empty.
#[derive(Clone, Copy)]
struct Texts<'a> {
    column: &'a Column,
    entries: &'a Strings,
}

impl<'a> Texts<'a> {
    fn of(column: &'a Column) -> Option<Self> {
        if let Values::Text(entries) = column.values()? { Some(Texts { column, entries }) } else { None }
    }

    #[inline]
    fn get(self, row: usize) -> &'a str {
        match self.column.keys.get(row) {
            NULL => "",
            key => self.entries.get(key as usize),
        }
    }
}

fn measure(texts: Texts<'_>, size: fn(&str) -> usize, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    let mut sizes = Buffer::new(budget);
    for (row, out) in sizes.extend_zeroed(texts.column.len())?.iter_mut().enumerate() {
        budget.check_cancelled()?;
        *out = size(texts.get(row)) as i64;
    }
    whole_result(sizes, &DataType::Integer, args, budget)
}

/// The strings of a result. Its methods give false where they decline.
struct Output {
    texts: ByteArrays,
    spare: usize,
}

impl Output {
    /// Whether that many more bytes may be made, or gone through. Rows can repeat one long entry.
    fn admits(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.spare;
        self.spare = self.spare.saturating_sub(bytes);
        fits
    }

    fn parts(&mut self, texts: Texts<'_>, part: &dyn Fn(&str, usize) -> &str) -> Result<bool> {
        for row in 0..texts.column.len() {
            let text = texts.get(row);
            if !self.admits(text.len()) {
                return Ok(false);
            }
            self.texts.push(part(text, row).as_bytes())?;
        }
        Ok(true)
    }

    fn change_case(&mut self, texts: Texts<'_>, is_upper: bool) -> Result<bool> {
        for text in (0..texts.column.len()).map(|row| texts.get(row)) {
            if !self.admits(text.len()) {
                return Ok(false);
            } else if text.is_ascii() {
                let (ends, data) = self.texts.room(1, text.len())?;
                let start = data.len();
                data.extend_from_slice(text.as_bytes());
                if is_upper {
                    data[start..].make_ascii_uppercase()
                } else {
                    data[start..].make_ascii_lowercase()
                }
                ends.push(data.len() as u32);
            } else if text.len() <= MOST_FOREIGN_BYTES {
                self.texts.push(if is_upper { text.to_uppercase() } else { text.to_lowercase() }.as_bytes())?;
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn concat(&mut self, parts: &[Texts<'_>], budget: &Budget) -> Result<bool> {
        for row in 0..parts[0].column.len() {
            let len = parts.iter().map(|part| part.get(row).len()).sum();
            if len > MOST_JOINED_BYTES || !self.admits(len) {
                return Ok(false);
            }
            budget.check_cancelled()?;
            let (ends, data) = self.texts.room(1, len)?;
            parts.iter().for_each(|part| data.extend_from_slice(part.get(row).as_bytes()));
            ends.push(data.len() as u32);
        }
        Ok(true)
    }
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// Where `substring` starts, counted from 0. A position counts from 1, or from -1 at the end.
fn start(text: &str, position: i64) -> i64 {
    if position < 0 { length(text) + position } else { (position - 1).max(0) }
}

/// The characters from `start` to before `end` that the text has.
fn characters(text: &str, start: i64, end: i64) -> &str {
    let rest = &text[byte_of(text, start)..];
    &rest[..byte_of(rest, end.saturating_sub(start.max(0)))]
}

/// Where the character with that many before it starts, or the end of the text.
fn byte_of(text: &str, characters: i64) -> usize {
    let count = characters.clamp(0, text.len() as i64) as usize;
    if count == text.len() || text.as_bytes()[..count].is_ascii() {
        return count;
    }
    text.char_indices().nth(count).map_or(text.len(), |(at, _)| at)
}
