//! Timestamps as text by Spark's datetime patterns, such as `yyyy-MM-dd HH:mm`.

use super::time::{day_of_year, weekday};
use crate::error::{Error, Result, error};
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days};

pub(super) const DEFAULT: &str = "yyyy-MM-dd HH:mm:ss";
/// The most bytes that one byte of a pattern is written as.
pub(super) const MOST_GROWTH: usize = 8;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub(super) enum Piece<'a> {
    Text(&'a str),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

/// Splits off the first piece of a pattern that is not empty.
pub(super) fn first_piece(pattern: &str) -> Result<(Piece<'_>, &str)> {
    let first = pattern.chars().next().unwrap_or_default();
    if let Some(quoted) = pattern.strip_prefix('\'') {
        let (text, rest) =
            quoted.split_once('\'').ok_or_else(|| error!(InvalidInput, "a quote in the pattern is never closed"))?;
        // Two quotes stand for one, inside quoted text as well as outside.
        let len = if text.is_empty() || rest.starts_with('\'') { text.len() + 1 } else { text.len() };
        let ends_after_quote = rest.starts_with("''") && !rest.starts_with("'''");
        return Ok((Piece::Text(&quoted[..len]), if ends_after_quote { &rest[2..] } else { rest }));
    }
    let len = if "[]".contains(first) { 1 } else { pattern.len() - pattern.trim_start_matches(first).len() };
    let (run, rest) = pattern.split_at(len);
    let is_field = first.is_ascii_alphabetic() || "[]{}#".contains(first);
    Ok((if is_field { Piece::Field(first, run.len()) } else { Piece::Text(run) }, rest))
}

pub(super) fn unsupported(letter: char, count: usize) -> Error {
    error!(InvalidInput, "`{}` in a datetime pattern is not supported", letter.to_string().repeat(count.min(20)))
}

pub fn format(micros: i64, mut pattern: &str) -> Result<String> {
    let mut out = String::new();
    let mut open_sections = 0usize;
    while !pattern.is_empty() {
        let piece;
        (piece, pattern) = first_piece(pattern)?;
        match piece {
            Piece::Text(text) => out += text,
            // A timestamp has every field, so each optional section is written.
            Piece::Field('[', _) => open_sections += 1,
            Piece::Field(']', _) if open_sections > 0 => open_sections -= 1,
            Piece::Field(letter, count) => {
                out += &format_field(micros, letter, count).ok_or_else(|| unsupported(letter, count))?
            }
        }
    }
    Ok(out)
}

fn format_field(micros: i64, letter: char, count: usize) -> Option<String> {
    let days = micros.div_euclid(MICROS_PER_DAY);
    let seconds = micros.rem_euclid(MICROS_PER_DAY) / MICROS_PER_SECOND;
    let (year, month, day) = civil_from_days(days);
    let name = |name: &str| Some(if count == 4 { name } else { &name[..3] }.to_owned());
    let number = match (letter, count) {
        ('y', 2) => year.abs() % 100,
        ('y', 3) if year < 0 => return Some(format!("{year:04}")),
        ('y', 4..=6) if year < 0 || year >= 10i64.pow(count as u32) => return Some(format!("{year:+00$}", count + 1)),
        ('y', ..=6) => year,
        ('Q' | 'q', ..=2) => month.div_ceil(3).into(),
        ('Q' | 'q', 3) => return Some(format!("Q{}", month.div_ceil(3))),
        ('Q' | 'q', 4) => return Some(format!("{} quarter", ["1st", "2nd", "3rd", "4th"][(month as usize - 1) / 3])),
        ('G', ..=3) if year > 0 => return Some("AD".to_owned()),
        ('M' | 'L', ..=2) => month.into(),
        ('M' | 'L', 3 | 4) => return name(MONTHS[month as usize - 1]),
        ('E', ..=4) => return name(WEEKDAYS[weekday(days) as usize]),
        ('d', ..=2) => day.into(),
        ('D', ..=3) => day_of_year(days),
        ('H', ..=2) => seconds / 3600,
        ('h', ..=2) => (seconds / 3600 + 11) % 12 + 1,
        ('k', ..=2) => (seconds / 3600 + 23) % 24 + 1,
        ('K', ..=2) => seconds / 3600 % 12,
        ('m', ..=2) => seconds / 60 % 60,
        ('s', ..=2) => seconds % 60,
        ('S', ..=9) => micros.rem_euclid(MICROS_PER_SECOND) * 1000 / 10i64.pow(9 - count as u32),
        ('a', 1) => return Some(if seconds < 12 * 3600 { "AM" } else { "PM" }.to_owned()),
        ('X', ..=5) | ('Z', 5) => return Some("Z".to_owned()),
        ('Z', ..=3) | ('x', 2 | 4) => return Some("+0000".to_owned()),
        ('x', 1) => return Some("+00".to_owned()),
        ('x', 3 | 5) => return Some("+00:00".to_owned()),
        ('Z', 4) | ('O', 1 | 4) => return Some("GMT".to_owned()),
        ('z', ..=3) | ('V', 2) => return Some("UTC".to_owned()),
        _ => return None,
    };
    Some(format!("{number:0count$}"))
}
