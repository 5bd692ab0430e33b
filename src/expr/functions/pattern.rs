//! Timestamps to and from text by Spark's datetime patterns, such as `yyyy-MM-dd HH:mm`.

use super::time::{checked_days, day_of_year, weekday};
use crate::error::{Error, Result, error, excerpt};
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days};

const MONTHS: [&str; 12] = [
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
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

enum Piece<'a> {
    Text(&'a str),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

/// Splits off the first piece of a pattern that is not empty.
fn first_piece(pattern: &str) -> Result<(Piece<'_>, &str)> {
    let first = pattern.chars().next().unwrap_or_default();
    if let Some(quoted) = pattern.strip_prefix('\'') {
        let (text, rest) =
            quoted.split_once('\'').ok_or_else(|| error!(InvalidInput, "a quote in the pattern is never closed"))?;
        // Two quotes stand for one, inside quoted text as well as outside.
        let len = if text.is_empty() || rest.starts_with('\'') { text.len() + 1 } else { text.len() };
        let ends_after_quote = rest.starts_with("''") && !rest.starts_with("'''");
        return Ok((Piece::Text(&quoted[..len]), if ends_after_quote { &rest[2..] } else { rest }));
    }
    let (run, rest) = pattern.split_at(pattern.len() - pattern.trim_start_matches(first).len());
    let is_field = first.is_ascii_alphabetic() || "[]{}#".contains(first);
    Ok((if is_field { Piece::Field(first, run.len()) } else { Piece::Text(run) }, rest))
}

fn unsupported(letter: char, count: usize) -> Error {
    error!(InvalidInput, "`{}` in a datetime pattern is not supported", letter.to_string().repeat(count.min(20)))
}

pub fn format(micros: i64, mut pattern: &str) -> Result<String> {
    let mut out = String::new();
    while !pattern.is_empty() {
        let piece;
        (piece, pattern) = first_piece(pattern)?;
        match piece {
            Piece::Text(text) => out += text,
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
        ('M' | 'L', ..=2) => month.into(),
        ('M' | 'L', 3 | 4) => return name(MONTHS[month as usize - 1]),
        ('E', ..=4) => return name(WEEKDAYS[weekday(days) as usize]),
        ('d', ..=2) => day.into(),
        ('D', ..=3) => day_of_year(days),
        ('H', ..=2) => seconds / 3600,
        ('h', ..=2) => (seconds / 3600 + 11) % 12 + 1,
        ('m', ..=2) => seconds / 60 % 60,
        ('s', ..=2) => seconds % 60,
        ('S', ..=9) => micros.rem_euclid(MICROS_PER_SECOND) * 1000 / 10i64.pow(9 - count as u32),
        ('a', 1) => return Some(if seconds < 12 * 3600 { "AM" } else { "PM" }.to_owned()),
        ('X', ..=5) => return Some("Z".to_owned()),
        ('Z', ..=3) => return Some("+0000".to_owned()),
        _ => return None,
    };
    Some(format!("{number:0count$}"))
}

/// Whether a pattern to parse by has a field twice, or two of no fixed width in a row. Spark reads those otherwise.
pub fn is_ambiguous(mut pattern: &str) -> bool {
    let mut seen = Vec::new();
    let mut is_open = false;
    while !pattern.is_empty() {
        let Ok((piece, rest)) = first_piece(pattern) else { return false };
        pattern = rest;
        match piece {
            Piece::Field(letter, count) if seen.contains(&letter) || is_open && (count == 1 || letter == 'S') => {
                return true;
            }
            Piece::Field(letter, count) => {
                seen.push(letter);
                is_open |= count == 1 || letter == 'S';
            }
            Piece::Text(_) => is_open = false,
        }
    }
    false
}

/// Microseconds since 1970. Fields that the pattern lacks are those of 1970-01-01T00:00.
pub(super) fn parse(text: &str, pattern: &str) -> Result<i64> {
    let mismatch = || error!(InvalidInput, "{:?} does not fit the pattern {:?}", excerpt(text), excerpt(pattern));
    // The year, month, day, hour, minute, second and nanosecond.
    let mut fields = [1970, 1, 1, 0, 0, 0, 0];
    let mut rest = text;
    let mut pieces = pattern;
    while !pieces.is_empty() {
        let piece;
        (piece, pieces) = first_piece(pieces)?;
        rest = match piece {
            Piece::Text(literal) => rest.strip_prefix(literal),
            Piece::Field(letter, count) => {
                if count > 9 {
                    return Err(unsupported(letter, count));
                }
                let slot = "yMdHmsS".find(letter).ok_or_else(|| unsupported(letter, count))?;
                parse_field(rest, letter, count).map(|(number, rest)| {
                    fields[slot] = number;
                    rest
                })
            }
        }
        .ok_or_else(mismatch)?;
    }
    let [year, month, day, hour, minute, second, nanos] = fields;
    let is_valid = rest.is_empty() && hour < 24 && minute < 60 && second < 60;
    let days = if is_valid { checked_days(year, month, day) } else { None };
    let time = ((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + nanos / 1000;
    days.and_then(|days| days.checked_mul(MICROS_PER_DAY)?.checked_add(time)).ok_or_else(mismatch)
}

fn parse_field(text: &str, letter: char, count: usize) -> Option<(i64, &str)> {
    let (fewest, most) = match (letter, count) {
        ('M', 3..) => {
            return MONTHS.iter().zip(1..).find_map(|(name, month)| {
                let name = if count == 3 { &name[..3] } else { name };
                let (start, rest) = text.split_at_checked(name.len())?;
                start.eq_ignore_ascii_case(name).then_some((month, rest))
            });
        }
        ('S', _) => (1, count),
        ('y', 1) => (1, 6),
        (_, 1) => (1, 2),
        _ => (count, count),
    };
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    if digits.len() < fewest {
        return None;
    }
    let number: i64 = digits.parse().ok()?;
    match (letter, count) {
        ('y', 2) => Some((2000 + number, rest)),
        ('S', _) => Some((number * 10i64.pow(9 - digits.len() as u32), rest)),
        ('y', _) => Some((number, rest)),
        _ => (number < 100).then_some((number, rest)),
    }
}
