//! Timestamps from text by Spark's datetime patterns.

use super::pattern::{MONTHS, Piece, first_piece, unsupported};
use super::time::checked_days;
use super::zones::Zone;
use crate::error::Result;
use crate::expr::instant_text::offset;
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days};

/// The letters of the fields that are numbers, or stand for one.
const NUMBERS: &str = "yMdDHhamsS";

/// In microseconds since 1970.
pub(super) struct Parsed {
    /// The time as it is written.
    pub clock: i64,
    pub instant: i64,
}

/// What has been read of a text, and what is left.
#[derive(Clone, Copy)]
struct Reading<'a> {
    /// One for each of `NUMBERS`.
    numbers: [Option<i64>; NUMBERS.len()],
    zone: Option<&'a str>,
    rest: &'a str,
}

/// Whether a pattern to parse by has a field twice, or two of no fixed width in a row. Spark reads those otherwise.
pub fn is_ambiguous(mut pattern: &str) -> bool {
    let mut seen = Vec::new();
    let mut is_open = false;
    while !pattern.is_empty() {
        let Ok((piece, rest)) = first_piece(pattern) else { return false };
        pattern = rest;
        match piece {
            Piece::Field('[' | ']' | 'X' | 'x' | 'Z' | 'a', _) => is_open = false,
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

/// Gives nothing for a text that does not fit. Fields that the pattern lacks are those of 1970-01-01T00:00 in UTC.
pub(super) fn parse(text: &str, mut pattern: &str) -> Result<Option<Parsed>> {
    const DEEPEST: usize = 16;
    let mut reading = Some(Reading { numbers: [None; NUMBERS.len()], zone: None, rest: text });
    // What had been read at the start of each optional section that is open, to go back to if it does not fit.
    let mut sections = Vec::new();
    while !pattern.is_empty() {
        let piece;
        (piece, pattern) = first_piece(pattern)?;
        match piece {
            Piece::Text(literal) => reading = reading.and_then(|reading| reading.literal(literal)),
            Piece::Field('[', _) if sections.len() < DEEPEST => sections.push(reading),
            Piece::Field(']', _) if !sections.is_empty() => reading = reading.or(sections.pop().flatten()),
            Piece::Field(letter @ ('X' | 'x' | 'Z'), count @ ..=3) | Piece::Field(letter @ 'V', count @ 2) => {
                reading = reading.and_then(|reading| reading.zone(letter, count));
            }
            Piece::Field(letter, count) => {
                let slot = NUMBERS.find(letter).filter(|_| count <= 9).ok_or_else(|| unsupported(letter, count))?;
                reading = reading.and_then(|reading| reading.number(slot, letter, count));
            }
        }
    }
    Ok(reading.or(sections.into_iter().flatten().next_back()).and_then(Reading::finish))
}

impl<'a> Reading<'a> {
    /// Letter case does not count.
    fn literal(self, literal: &str) -> Option<Self> {
        let (start, rest) = self.rest.split_at_checked(literal.len())?;
        start.eq_ignore_ascii_case(literal).then_some(Reading { rest, ..self })
    }

    /// The place of the name that comes next, and what is left after it.
    fn one_of<'n>(self, names: impl Iterator<Item = &'n str>) -> Option<(i64, &'a str)> {
        names.zip(0..).find_map(|(name, place)| Some((place, self.literal(name)?.rest)))
    }

    fn zone(self, letter: char, count: usize) -> Option<Self> {
        let has_shape = |shape: &&str| {
            let fits = |(wanted, byte): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { wanted == byte };
            self.rest.len() > shape.len() && shape.bytes().zip(self.rest.bytes().skip(1)).all(fits)
        };
        let len = match (letter, count) {
            ('V', _) => {
                self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"/_+-:".contains(c)).unwrap_or(self.rest.len())
            }
            ('X', _) if self.rest.starts_with('Z') => 1,
            _ if !self.rest.starts_with(['+', '-']) => return None,
            ('X' | 'x', 1) => 1 + ["0000", "00"].into_iter().find(has_shape)?.len(),
            ('X' | 'x', 3) => 1 + Some("00:00").filter(has_shape)?.len(),
            _ => 1 + Some("0000").filter(has_shape)?.len(),
        };
        let (zone, rest) = self.rest.split_at(len);
        (letter == 'V' || offset(zone).is_some()).then_some(Reading { zone: Some(zone), rest, ..self })
    }

    fn number(mut self, slot: usize, letter: char, count: usize) -> Option<Self> {
        let (number, rest) = match (letter, count) {
            ('a', _) => self.one_of(["AM", "PM"].into_iter())?,
            ('M', 3) => self.one_of(MONTHS.iter().map(|name| &name[..3])).map(|(place, rest)| (place + 1, rest))?,
            ('M', 4..) => self.one_of(MONTHS.into_iter()).map(|(place, rest)| (place + 1, rest))?,
            _ => digits(self.rest, letter, count)?,
        };
        self.numbers[slot] = Some(number);
        Some(Reading { rest, ..self })
    }

    fn finish(self) -> Option<Parsed> {
        let [year, month, day, day_of_year, hour, hour_of_half, half, minute, second, nanos] = self.numbers;
        let year = year.unwrap_or(1970);
        let days = match day_of_year {
            Some(day_of_year) => checked_days(year, 1, 1)? + day_of_year - 1,
            None => checked_days(year, month.unwrap_or(1), day.unwrap_or(1))?,
        };
        let hour = hour.unwrap_or(hour_of_half.unwrap_or(0) % 12 + 12 * half.unwrap_or(0));
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        // Fields that say the same thing in two ways must agree.
        let (own_year, own_month, own_day) = civil_from_days(days);
        let given = [
            (Some(year), own_year),
            (month, own_month.into()),
            (day, own_day.into()),
            (half, hour / 12),
            (hour_of_half, (hour + 11) % 12 + 1),
        ];
        let agrees = given.iter().all(|(given, own)| given.is_none_or(|given| given == *own));
        if !agrees || !self.rest.is_empty() || hour > 23 || minute > 59 || second > 59 {
            return None;
        }
        let time = ((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + nanos.unwrap_or(0) / 1000;
        let clock = days.checked_mul(MICROS_PER_DAY)?.checked_add(time)?;
        let instant = self.zone.map_or(Some(clock), |zone| Zone::named(zone).ok()?.instant_of(clock))?;
        Some(Parsed { clock, instant })
    }
}

fn digits(text: &str, letter: char, count: usize) -> Option<(i64, &str)> {
    let (fewest, most) = match (letter, count) {
        ('S', _) => (1, count),
        ('y', 1) => (1, 6),
        ('D', _) => (count, 3),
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
        ('y' | 'D', _) => Some((number, rest)),
        _ => (number < 100).then_some((number, rest)),
    }
}
