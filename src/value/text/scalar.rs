//! The one spelling of each scalar. Nothing here allocates, other than by growing `out`.

use crate::value::calendar::{SECONDS_PER_DAY, civil_from_days};
use crate::value::decimal::power_of_ten;

const EIGHT_ZEROS: u64 = 0x3030_3030_3030_3030;
const HUNDRED_MILLION: u64 = 100_000_000;

/// Runs a writer of UTF-8 and returns what it wrote.
pub(crate) fn to_text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = Vec::new();
    write(&mut text);
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Appends the first `len` bytes. Copying all and cutting back is one move, where a copy of `len` would be a call.
#[inline(always)]
pub(crate) fn write_prefix<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// The ASCII digits of a number below 10^8, first digit in the low byte. Each step halves every lane, by a
/// multiplication that is exact for its range.
#[inline(always)]
fn eight_digits(n: u64) -> u64 {
    let fours = (n / 10_000) | (n % 10_000) << 32;
    let high = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = high | (fours - 100 * high) << 16;
    let high = (twos * 103) >> 10 & 0xf_000f_000f_000f;
    high | (twos - 10 * high) << 8 | EIGHT_ZEROS
}

#[inline(always)]
fn two_digits(n: u32) -> [u8; 2] {
    [b'0' + (n / 10) as u8, b'0' + (n % 10) as u8]
}

/// Writes a number below 10^8 with at least `width` digits, from 1 to 8.
#[inline(always)]
fn write_short(out: &mut Vec<u8>, n: u64, width: u32) {
    let digits = eight_digits(n);
    let zeros = ((digits ^ EIGHT_ZEROS).trailing_zeros() / 8).min(8 - width);
    write_prefix(out, &(digits >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize);
}

/// Writes at least `width` digits, and at least one.
#[inline(always)]
fn write_padded(out: &mut Vec<u8>, n: u64, width: u32) {
    if n < HUNDRED_MILLION && width <= 8 { write_short(out, n, width.max(1)) } else { write_long(out, n, width) }
}

fn write_long(out: &mut Vec<u8>, n: u64, width: u32) {
    write_padded(out, n / HUNDRED_MILLION, width.saturating_sub(8));
    out.extend_from_slice(&eight_digits(n % HUNDRED_MILLION).to_le_bytes());
}

fn write_wide(out: &mut Vec<u8>, n: u128, width: u32) {
    const CHUNK: u128 = 10u128.pow(16);
    match u64::try_from(n) {
        Ok(n) => write_padded(out, n, width),
        Err(_) => {
            write_wide(out, n / CHUNK, width.saturating_sub(16));
            write_padded(out, (n % CHUNK) as u64, 16);
        }
    }
}

#[inline]
pub(crate) fn write_boolean(out: &mut Vec<u8>, value: bool) {
    write_prefix(out, if value { b"true " } else { b"false" }, 5 - usize::from(value));
}

#[inline(always)]
pub(crate) fn write_integer(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    write_padded(out, value.unsigned_abs(), 1);
}

#[inline]
pub(crate) fn write_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    if unscaled < 0 {
        out.push(b'-');
    }
    let magnitude = unscaled.unsigned_abs();
    let scale = u32::from(scale);
    if magnitude < u128::from(HUNDRED_MILLION) && (1..8).contains(&scale) {
        let digits = eight_digits(magnitude as u64);
        let whole = 8 - scale;
        let zeros = ((digits ^ EIGHT_ZEROS).trailing_zeros() / 8).min(whole - 1);
        write_prefix(out, &(digits >> (8 * zeros)).to_le_bytes(), (whole - zeros) as usize);
        write_prefix(out, &(digits >> (8 * whole) << 8 | u64::from(b'.')).to_le_bytes(), scale as usize + 1);
    } else {
        write_wide_decimal(out, magnitude, scale);
    }
}

fn write_wide_decimal(out: &mut Vec<u8>, magnitude: u128, scale: u32) {
    let unit = power_of_ten(scale as u8).map_or(0, i128::unsigned_abs);
    let whole = magnitude.checked_div(unit).unwrap_or(0);
    write_wide(out, whole, 1);
    if scale > 0 {
        out.push(b'.');
        write_wide(out, magnitude - whole * unit, scale);
    }
}

/// Writes the shortest text that reads back as the same value of that type.
#[inline]
pub(crate) fn write_float<F: zmij::Float + Into<f64> + Copy>(out: &mut Vec<u8>, value: F) {
    let wide: f64 = value.into();
    let mut buffer = zmij::Buffer::new();
    let text = match wide {
        _ if wide.is_finite() => buffer.format_finite(value),
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    };
    out.extend_from_slice(text.as_bytes());
}

#[inline]
pub(crate) fn write_date(out: &mut Vec<u8>, days: i64) {
    let (year, month, day) = civil_from_days(days);
    match year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    write_padded(out, year.unsigned_abs(), 4);
    let [m0, m1] = two_digits(month);
    let [d0, d1] = two_digits(day);
    out.extend_from_slice(&[b'-', m0, m1, b'-', d0, d1]);
}

#[inline]
pub(crate) fn write_timestamp<const PER_SECOND: i64>(out: &mut Vec<u8>, ticks: i64, is_utc: bool) {
    let per_day = PER_SECOND * SECONDS_PER_DAY;
    write_date(out, ticks.div_euclid(per_day));
    out.push(b'T');
    write_time(out, ticks.rem_euclid(per_day) * (1_000_000_000 / PER_SECOND));
    if is_utc {
        out.push(b'Z');
    }
}

/// Writes a time of day, whose fraction has 0, 3, 6 or 9 digits.
#[inline]
pub(crate) fn write_time(out: &mut Vec<u8>, nanos: i64) {
    if nanos < 0 {
        out.push(b'-');
    }
    let seconds = nanos.unsigned_abs() / 1_000_000_000;
    let fraction = nanos.unsigned_abs() % 1_000_000_000;
    write_padded(out, seconds / 3600, 2);
    let [m0, m1] = two_digits((seconds / 60 % 60) as u32);
    let [s0, s1] = two_digits((seconds % 60) as u32);
    out.extend_from_slice(&[b':', m0, m1, b':', s0, s1]);
    if fraction != 0 {
        out.push(b'.');
        match fraction {
            _ if fraction.is_multiple_of(1_000_000) => write_padded(out, fraction / 1_000_000, 3),
            _ if fraction.is_multiple_of(1000) => write_padded(out, fraction / 1000, 6),
            _ => write_padded(out, fraction, 9),
        }
    }
}

pub(crate) const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

pub(crate) fn write_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    for group in bytes.chunks(3) {
        let byte = |index: usize| group.get(index).map_or(0, |&byte| usize::from(byte));
        let bits = byte(0) << 16 | byte(1) << 8 | byte(2);
        let symbol = |index: usize| if index <= group.len() { BASE64[bits >> (18 - 6 * index) & 63] } else { b'=' };
        out.extend_from_slice(&[symbol(0), symbol(1), symbol(2), symbol(3)]);
    }
}

/// Spells a UUID in lower case, with hyphens.
pub(crate) fn uuid_text(bytes: [u8; 16]) -> [u8; 36] {
    let mut text = [0; 36];
    uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut text);
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn integers_match_the_standard_library(value in any::<i64>(), shift in 0..64u32) {
            prop_assert_eq!(to_text(|out| write_integer(out, value >> shift)), (value >> shift).to_string());
        }

        #[test]
        fn decimals_are_their_digits_with_a_point(value in any::<i128>(), shift in 0..128u32, scale in 0..45usize) {
            let value = value >> shift;
            let mut expected = format!("{:01$}", value.unsigned_abs(), scale + 1);
            if scale > 0 {
                expected.insert(expected.len() - scale, '.');
            }
            let sign = if value < 0 { "-" } else { "" };
            prop_assert_eq!(to_text(|out| write_decimal(out, value, scale as u8)), format!("{sign}{expected}"));
        }
    }

    #[test]
    fn every_group_of_four_digits_is_right_in_both_halves() {
        for n in (0..10_000).flat_map(|n| [n * 10_001, n * 10_000 + 9999 - n]) {
            assert_eq!(&eight_digits(n).to_le_bytes(), format!("{n:08}").as_bytes());
        }
    }

    #[test]
    fn times_are_spelled_as_the_manual_says() {
        let micros = |ticks| to_text(|out| write_timestamp::<1_000_000>(out, ticks, true));
        assert_eq!(micros(1_706_702_400_123_456), "2024-01-31T12:00:00.123456Z");
        assert_eq!(micros(-1000), "1969-12-31T23:59:59.999Z");
        assert_eq!(micros(i64::MAX), "+294247-01-10T04:00:54.775807Z");
        assert_eq!(to_text(|out| write_date(out, -719_529)), "-0001-12-31");
        assert_eq!(to_text(|out| write_time(out, 1)), "00:00:00.000000001");
    }

    #[test]
    fn base64_matches_rfc_4648() {
        for (bytes, text) in [("", ""), ("f", "Zg=="), ("fo", "Zm8="), ("foobar", "Zm9vYmFy")] {
            assert_eq!(to_text(|out| write_base64(out, bytes.as_bytes())), text);
        }
    }
}
