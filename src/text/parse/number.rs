//! Parses numbers: the plain form that programs write on a fast path, and the many forms that people write on a slow one.

use super::convention::{COMMA, DOUBTFUL_COMMA, DOUBTFUL_POINT, Marks, POINT, Readings, THOUSANDS};
use crate::json::scanner::{ONES, every};

/// `[-]digits[.digits]` of at most 18 digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Plain {
    pub magnitude: i64,
    pub is_negative: bool,
    pub whole_digits: u8,
    pub scale: u8,
    /// What it shows about the decimal separator.
    pub marks: Marks,
}

pub(super) const POWERS: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

impl Plain {
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Plain> {
        let (is_negative, digits) = if let [b'-', rest @ ..] = text { (true, rest) } else { (false, text) };
        if digits.len() > 18 {
            return None;
        }
        let mut magnitude = 0;
        let rest = add_digits(digits, &mut magnitude);
        let whole_digits = digits.len() - rest.len();
        let (scale, marks) = match rest {
            _ if whole_digits == 0 => return None,
            [] => (0, 0),
            [b'.', fraction @ ..] if add_digits(fraction, &mut magnitude).is_empty() => {
                let is_doubtful = fraction.len() == 3 && whole_digits <= 3 && digits[0] != b'0';
                (fraction.len() as u8, if is_doubtful { DOUBTFUL_POINT } else { POINT })
            }
            _ => return None,
        };
        Some(Plain { magnitude, is_negative, whole_digits: whole_digits as u8, scale, marks })
    }

    /// Like `parse` on the last `len` bytes of `word`, with no branch on the length. It leaves out numbers with a sign
    /// or with three decimals.
    #[inline(always)]
    pub fn parse_short(word: [u8; 8], len: usize) -> Option<Plain> {
        let before = 8usize.checked_sub(len).filter(|before| *before < 8)?;
        let digits = (u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'))) & u64::MAX << (8 * before);
        let (digits, scale, whole_digits, marks) = match every(digits, b'.' ^ b'0') {
            0 => (digits, 0, len, 0),
            points => {
                let at = points.trailing_zeros() as usize / 8;
                let whole = digits & !(u64::MAX << (8 * at));
                let fraction = digits & (u64::MAX << 8) << (8 * at);
                (whole << 8 | fraction, 7 - at, at - before, POINT)
            }
        };
        if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 || whole_digits == 0 || scale == 3 {
            return None;
        }
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        let magnitude = (fours & 0xffff) as i64 * 10_000 + (fours >> 32) as i64;
        Some(Plain { magnitude, is_negative: false, whole_digits: whole_digits as u8, scale: scale as u8, marks })
    }

    #[inline(always)]
    pub fn signed(self) -> i64 {
        if self.is_negative { -self.magnitude } else { self.magnitude }
    }

    /// The nearest double, if one division gives it. A division is correctly rounded only when both operands are exact.
    #[inline(always)]
    pub fn to_f64(self) -> Option<f64> {
        if self.magnitude >= 1 << 53 {
            return None;
        }
        let value = self.magnitude as f64 / POWERS[usize::from(self.scale)] as f64;
        Some(if self.is_negative { -value } else { value })
    }

    #[inline(always)]
    pub fn to_f32(self) -> Option<f32> {
        if self.magnitude >= 1 << 24 || self.scale > 10 {
            return None;
        }
        let value = self.magnitude as f32 / POWERS[usize::from(self.scale)] as f32;
        Some(if self.is_negative { -value } else { value })
    }
}

/// Appends the digits that start `text` to `number`, and returns what follows them.
#[inline(always)]
fn add_digits<'a>(mut text: &'a [u8], number: &mut i64) -> &'a [u8] {
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        *number = *number * 10 + i64::from(digit - b'0');
        text = rest;
    }
    text
}

pub(super) fn is_non_finite(text: &[u8]) -> bool {
    let word = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|name| name.as_bytes().eq_ignore_ascii_case(word))
}

/// What a number can mean, each reading spelled `[-]digits[.digits][e[+-]digits]`.
pub(super) fn readings<'s>(
    text: &[u8],
    separator: Option<char>,
    [with_point, with_comma]: &'s mut [Vec<u8>; 2],
    marks: &mut Marks,
) -> Option<Readings<&'s [u8]>> {
    let text = str::from_utf8(text).ok()?;
    let first = if separator == Some(',') { None } else { respell(text, '.', with_point) };
    let second = if separator == Some('.') { None } else { respell(text, ',', with_comma) };
    let point = first.map(|_| &with_point[..]);
    let comma = second.map(|_| &with_comma[..]);
    let readings = Readings::of(point, comma, [POINT, COMMA], marks)?;
    *marks |= match readings {
        Readings::Two(_) if text.contains(',') => DOUBTFUL_COMMA,
        Readings::Two(_) => DOUBTFUL_POINT,
        Readings::One(_) if first.or(second) == Some(true) => THOUSANDS,
        Readings::One(_) => 0,
    };
    Some(readings)
}

/// Writes the plain form of a number with this decimal separator to `out`. Returns whether its digits were in groups.
fn respell(text: &str, separator: char, out: &mut Vec<u8>) -> Option<bool> {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    let negative = text.strip_prefix(['-', '\u{2212}']).or_else(bracketed).or(text.strip_suffix('-'));
    let text = negative.or(text.strip_prefix('+')).unwrap_or(text);
    let (mantissa, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let (whole, fraction) = mantissa.split_once(separator).unwrap_or((mantissa, ""));
    let power = exponent.get(1..).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
    let is_valid = is_digits(fraction) && power.is_none_or(|power| !power.is_empty() && is_digits(power));
    let is_grouped = !is_digits(whole);
    if !is_valid || whole.len() + fraction.len() == 0 || (is_grouped && (power.is_some() || !is_in_groups(whole))) {
        return None;
    }
    out.clear();
    if negative.is_some() {
        out.push(b'-');
    }
    out.extend(whole.bytes().filter(u8::is_ascii_digit));
    if !fraction.is_empty() {
        out.push(b'.');
    }
    out.extend(fraction.bytes().chain(exponent.bytes()));
    Some(is_grouped)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the digits are in groups of three, or, between commas, in India's groups of two before the last three.
fn is_in_groups(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|c| ",. '\u{2019}\u{a0}\u{202f}\u{2009}".contains(*c)) else { return false };
    let mut groups = whole.split(mark);
    let first = groups.next().unwrap_or_default();
    let last = groups.next_back().unwrap_or_default();
    let all_have = |len| groups.clone().all(|group| group.len() == len);
    whole.split(mark).all(is_digits)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (all_have(3) || (mark == ',' && first.len() < 3 && all_have(2)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn short_numbers_parse_as_any_other(text in prop::collection::vec(prop_oneof![20 => b'0'..=b'9', 3 => Just(b'.'), 1 => any::<u8>()], 10), len in 0..=10usize) {
            let usual = Plain::parse(&text[10 - len..]).filter(|plain| len <= 8 && !plain.is_negative && plain.scale != 3);
            prop_assert_eq!(Plain::parse_short(*text.last_chunk().unwrap(), len), usual);
        }
    }
}
