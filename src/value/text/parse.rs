//! Reads the spellings that `scalar` writes, and their close relatives in ISO 8601 and in Spark.

use super::scalar::BASE64;
use crate::value::calendar::{SECONDS_PER_DAY, days_from_civil, days_in_month};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A point in time as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Since 1970 in UTC; a time without a zone counts as UTC.
    pub seconds: i64,
    pub nanos: u32,
    pub has_time: bool,
    pub has_zone: bool,
}

impl Moment {
    /// Reads `date[(T| )hh:mm[:ss[.fraction]][ ][Z|UTC|±hh[[:]mm]]]`.
    pub fn parse(text: &[u8]) -> Option<Moment> {
        let mut cursor = Cursor(text);
        let midnight = cursor.date()? * SECONDS_PER_DAY;
        if cursor.0.is_empty() {
            return Some(Moment { seconds: midnight, nanos: 0, has_time: false, has_zone: false });
        }
        if !(cursor.eat(b'T') || cursor.eat(b' ') || cursor.eat(b't')) {
            return None;
        }
        let time = cursor.time()?;
        let has_zone = !cursor.0.is_empty();
        let offset = if has_zone { cursor.zone()? } else { 0 };
        let seconds = midnight + time / NANOS_PER_SECOND - offset;
        let nanos = (time % NANOS_PER_SECOND) as u32;
        Some(Moment { seconds, nanos, has_time: true, has_zone })
    }

    /// Microseconds, unless the time is out of range or finer than that.
    pub fn micros(self) -> Option<i64> {
        if !self.nanos.is_multiple_of(1000) {
            return None;
        }
        self.floor_micros()
    }

    pub fn floor_micros(self) -> Option<i64> {
        i64::try_from(self.total_nanos().div_euclid(1000)).ok()
    }

    pub fn total_nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos)
    }
}

/// Reads `[±]yyyy-m[m]-d[d]` as days since 1970.
pub(crate) fn parse_date(text: &[u8]) -> Option<i32> {
    let mut cursor = Cursor(text);
    let days = cursor.date()?;
    if !cursor.0.is_empty() {
        return None;
    }
    i32::try_from(days).ok()
}

/// Reads `hh:mm[:ss[.fraction]]` as nanoseconds since midnight.
pub(crate) fn parse_time(text: &[u8]) -> Option<i64> {
    let mut cursor = Cursor(text);
    let nanos = cursor.time()?;
    if !cursor.0.is_empty() {
        return None;
    }
    Some(nanos)
}

/// Appends the bytes of padded base64.
pub(crate) fn parse_base64(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    const SYMBOLS: [u8; 256] = {
        let mut table = [u8::MAX; 256];
        let mut index = 0;
        while index < 64 {
            table[BASE64[index] as usize] = index as u8;
            index += 1;
        }
        table
    };
    if !text.len().is_multiple_of(4) {
        return None;
    }
    let unpadded = text.strip_suffix(b"==").or(text.strip_suffix(b"=")).unwrap_or(text);
    for group in unpadded.chunks(4) {
        let mut bits = 0;
        for (index, &byte) in group.iter().enumerate() {
            let symbol = SYMBOLS[usize::from(byte)];
            if symbol >= 64 {
                return None;
            }
            bits |= u32::from(symbol) << (18 - 6 * index);
        }
        out.extend_from_slice(&bits.to_be_bytes()[1..group.len()]);
    }
    Some(())
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let Some(rest) = self.0.strip_prefix(&[byte]) else { return false };
        self.0 = rest;
        true
    }

    #[inline]
    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let len = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(len);
        self.0 = rest;
        if len < fewest {
            return None;
        }
        Some(digits.iter().fold(0, |n, digit| n * 10 + u32::from(digit - b'0')))
    }

    #[inline]
    fn number_after(&mut self, separator: u8) -> Option<u32> {
        if !self.eat(separator) {
            return None;
        }
        self.number(1, 2)
    }

    #[inline]
    fn date(&mut self) -> Option<i64> {
        let sign = if !self.eat(b'+') && self.eat(b'-') { -1 } else { 1 };
        let year = sign * i64::from(self.number(4, 7)?);
        let month = self.number_after(b'-')?;
        let day = self.number_after(b'-')?;
        let exists = (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
        if !exists {
            return None;
        }
        Some(days_from_civil(year, month, day))
    }

    fn time(&mut self) -> Option<i64> {
        let hours = self.number(1, 2)?;
        let minutes = self.number_after(b':')?;
        let mut seconds = 0;
        let mut nanos = 0;
        if self.eat(b':') {
            seconds = self.number(1, 2)?;
            if self.eat(b'.') {
                let before = self.0.len();
                nanos = self.number(1, 9)? * 10u32.pow(9 - (before - self.0.len()) as u32);
            }
        }
        let exists = hours < 24 && minutes < 60 && seconds < 60;
        if !exists {
            return None;
        }
        Some(i64::from(hours * 3600 + minutes * 60 + seconds) * NANOS_PER_SECOND + i64::from(nanos))
    }

    /// Reads a zone, which must end the text, as seconds east of UTC.
    fn zone(&mut self) -> Option<i64> {
        self.eat(b' ');
        if matches!(self.0, b"Z" | b"z" | b"UTC" | b"GMT") {
            return Some(0);
        }
        let sign = if self.eat(b'+') {
            1
        } else if self.eat(b'-') {
            -1
        } else {
            return None;
        };
        let hours = self.number(1, 2)?;
        let minutes = if self.eat(b':') || !self.0.is_empty() { self.number(2, 2)? } else { 0 };
        if hours > 18 || minutes >= 60 || !self.0.is_empty() {
            return None;
        }
        Some(sign * i64::from(hours * 3600 + minutes * 60))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_has_many_spellings() {
        let micros = |text: &str| Moment::parse(text.as_bytes()).and_then(Moment::micros);
        for text in
            ["2024-01-31T12:00:00Z", "2024-1-31 12:00", "2024-01-31 13:30:00.000+01:30", "2024-01-31T07:00 -0500"]
        {
            assert_eq!(micros(text), Some(1_706_702_400_000_000), "{text}");
        }
        for text in ["2023-02-29", "2024-01-31T24:00", "2024-01-31T", "24-01-31", "2024-01-31 00:00:00.0000001"] {
            assert_eq!(micros(text), None, "{text}");
        }
    }

    #[test]
    fn base64_must_be_padded_and_in_the_alphabet() {
        let read = |text: &str| {
            let mut bytes = Vec::new();
            parse_base64(text.as_bytes(), &mut bytes).map(|()| bytes)
        };
        assert_eq!(read("Zm9vYg=="), Some(b"foob".to_vec()));
        assert_eq!(read("Zm8="), Some(b"fo".to_vec()));
        assert_eq!([read("Zm8"), read("Z==="), read("Zm 8")], [None, None, None]);
    }
}
