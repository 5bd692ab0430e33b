//! Dates and timestamps from strings, in just the spellings that Spark's `CAST` reads.

use super::cast::from_nanos;
use super::functions::time::checked_days;
use super::functions::zones::Zone;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// Reads `[±]yyyy[-m[m][-d[d][( |T)time]]]`, with no space around it. A date ignores whatever stands for the time.
pub(super) fn parse(text: &str, to: &DataType) -> Option<Value> {
    let (date, time) = text.split_once([' ', 'T']).map_or((text, None), |(date, time)| (date, Some(time)));
    let mut parts = date.strip_prefix(['+', '-']).unwrap_or(date).splitn(3, '-');
    let year = number(parts.next()?, 4, if *to == DataType::Date { 7 } else { 6 })?;
    let month = parts.next().map_or(Some(1), |month| number(month, 1, 2))?;
    let day = match parts.next() {
        Some(day) => number(day, 1, 2)?,
        None if time.is_none() => 1,
        None => return None,
    };
    let days = checked_days(if date.starts_with('-') { -year } else { year }, month, day)?;
    let (clock, zone) = match time {
        Some(time) if *to != DataType::Date => clock_and_zone(time)?,
        _ => (0, Zone::Fixed(0)),
    };
    let offset = zone.offset(days * 86_400 + clock / 1_000_000_000, true)?;
    let offset = if matches!(to, DataType::Timestamp | DataType::TimestampNanos) { offset } else { 0 };
    from_nanos(i128::from(days * 86_400 - offset) * 1_000_000_000 + i128::from(clock), to, false)
}

/// Whether Spark may read a text that `parse` refuses: a word such as `today`, a time alone, or an unknown zone.
pub(super) fn needs_clock_or_zones(text: &str) -> bool {
    let text = text.trim();
    let first_word = text.split(' ').next().unwrap_or_default();
    let is_special =
        ["epoch", "now", "today", "tomorrow", "yesterday"].iter().any(|w| w.eq_ignore_ascii_case(first_word));
    let is_time = match text.strip_prefix('T') {
        Some(time) => clock_and_zone(time).is_some(),
        None => text.contains(':') && clock_and_zone(text).is_some(),
    };
    let after_clock = text.split_once(':').map_or("", |(_, rest)| rest);
    let zone = after_clock.trim_start_matches(|c: char| c.is_ascii_digit() || ":. ".contains(c));
    is_special || is_time || zone.starts_with(|c: char| c.is_ascii_uppercase()) && !["AM", "PM"].contains(&zone)
}

/// The nanoseconds since midnight and the zone of `h[h][:m[m][:s[s][.fraction][zone]]]`.
fn clock_and_zone(time: &str) -> Option<(i64, Zone)> {
    let mut parts = time.splitn(3, ':');
    let hour = number(parts.next()?, 1, 2)?;
    let minute = parts.next().map_or(Some(0), |minute| number(minute, 1, 2))?;
    let (second, rest) = leading_digits(parts.next().unwrap_or("0"));
    let second = number(second, 1, 2)?;
    let (fraction, zone) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
    if hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let nanos: i64 = format!("{fraction:0<9.9}").parse().ok()?;
    let zone = if zone.trim().is_empty() { Zone::Fixed(0) } else { Zone::named(zone.trim()).ok()? };
    Some((((hour * 60 + minute) * 60 + second) * 1_000_000_000 + nanos, zone))
}

/// The seconds of a zone such as `+01:00`, `GMT-8` or `Z`.
pub(super) fn offset(zone: &str) -> Option<i64> {
    let signed = ["UTC", "GMT", "UT"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    if signed.is_empty() || zone == "Z" {
        return Some(0);
    }
    let digits = signed.strip_prefix(['+', '-']).filter(|digits| digits.is_ascii())?;
    let parts: Vec<&str> = match digits.len() {
        _ if digits.contains(':') => digits.splitn(3, ':').collect(),
        4 => vec![&digits[..2], &digits[2..]],
        6 => vec![&digits[..2], &digits[2..4], &digits[4..]],
        _ => vec![digits],
    };
    let mut seconds = 0;
    for (part, unit) in parts.into_iter().zip([3600, 60, 1]) {
        seconds += unit * number(part, 1, 2).filter(|count| *count < 60)?;
    }
    if seconds > 18 * 3600 {
        return None;
    }
    Some(if signed.starts_with('-') { -seconds } else { seconds })
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn number(text: &str, fewest: usize, most: usize) -> Option<i64> {
    let is_number = (fewest..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { text.parse().ok() } else { None }
}
