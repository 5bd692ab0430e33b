//! Dates and times as people write them.

use super::convention::{DAY_FIRST, DOUBTFUL_DATE, MONTH_FIRST, Marks, OTHER_DATE, Readings};
use super::hints::DateOrder;
use crate::value::calendar::{SECONDS_PER_DAY, days_from_civil, days_in_month};
use crate::value::text::parse::Moment;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Days since 1970 of exactly `yyyy-mm-dd`.
#[inline(always)]
pub(super) fn iso_date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    // All eight digits at once: each is checked to be below ten, then joined to its neighbour.
    let digits = u64::from_le_bytes([y0, y1, y2, y3, m0, m1, d0, d1]) ^ 0x3030_3030_3030_3030;
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let [century, _, year, _, month, _, day, _] = (digits * 10 + (digits >> 8)).to_le_bytes();
    days(i64::from(century) * 100 + i64::from(year), month.into(), day.into())
}

#[inline(always)]
fn days(year: i64, month: u32, day: u32) -> Option<i64> {
    let exists = (1..=12).contains(&month) && day >= 1 && (day <= 28 || day <= days_in_month(year, month));
    if exists { Some(days_from_civil(year, month, day)) } else { None }
}

/// What a date with an optional time can mean. A year of two digits needs `order`.
pub(super) fn readings(text: &[u8], order: Option<DateOrder>, marks: &mut Marks) -> Option<Readings<Moment>> {
    if let Some(moment) = Moment::parse(text) {
        return Some(Readings::One(moment));
    }
    let ([first, second, third], time) = split(text)?;
    let time = time_of_day(time)?;
    let on = |year: &[u8], month: &[u8], day: &[u8]| {
        let year = match (year.len(), number(year)?) {
            (4, year) => year,
            // The pivot of POSIX `strptime`.
            (2, year) if order.is_some() => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        let small = |part: &[u8]| if part.len() <= 2 { number(part) } else { None };
        let days = days(year.into(), small(month).or_else(|| month_named(month))?, small(day)?)?;
        Some(Moment { seconds: days * SECONDS_PER_DAY + time.seconds, ..time })
    };
    let is_named = number(first).is_none() || number(second).is_none();
    let moment = match order {
        _ if first.len() == 4 && number(first).is_some() => on(first, second, third),
        Some(DateOrder::YearFirst) if third.len() < 4 => on(first, second, third),
        _ if is_named => on(third, second, first).or_else(|| on(third, first, second)),
        Some(DateOrder::DayFirst) => on(third, second, first),
        Some(DateOrder::MonthFirst) => on(third, first, second),
        Some(DateOrder::YearFirst) => None,
        None => {
            let day_first = on(third, second, first);
            let month_first = on(third, first, second);
            let readings = Readings::of(day_first, month_first, [DAY_FIRST, MONTH_FIRST], marks)?;
            if matches!(readings, Readings::Two(_)) {
                *marks |= DOUBTFUL_DATE;
            }
            return Some(readings);
        }
    }?;
    *marks |= OTHER_DATE;
    Some(Readings::One(moment))
}

fn number(digits: &[u8]) -> Option<u32> {
    if !(1..=4).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    Some(digits.iter().fold(0, |n, digit| n * 10 + u32::from(digit - b'0')))
}

/// The month whose English name starts with these letters, of which there must be at least three.
fn month_named(name: &[u8]) -> Option<u32> {
    if name.len() < 3 {
        return None;
    }
    let starts =
        |month: &&str| month.as_bytes().get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(starts).map(|index| index as u32 + 1)
}

/// The three parts of the date, and what follows them.
fn split(mut text: &[u8]) -> Option<([&[u8]; 3], &[u8])> {
    if text.len() == 8 && text.iter().all(u8::is_ascii_digit) {
        return Some(([&text[..4], &text[4..6], &text[6..]], &[]));
    }
    let mut parts = [&text[..0]; 3];
    let mut gaps = [&text[..0]; 3];
    for (part, gap) in parts.iter_mut().zip(&mut gaps) {
        let is_like_first = if text.first()?.is_ascii_digit() { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
        *part = text.split_off(..text.iter().take_while(|byte| is_like_first(byte)).count())?;
        *gap = text.split_off(..text.iter().take(2).take_while(|byte| b"/-., ".contains(byte)).count())?;
    }
    let is_named = parts.iter().any(|part| month_named(part).is_some());
    let is_even = gaps[0] == gaps[1] && matches!(gaps[0], b"/" | b"-" | b"." | b". ");
    let ends_well = matches!((gaps[2], text), ([], [] | [b'T', _, ..]) | (b" " | b", " | b"  ", [_, ..]));
    let is_date = (is_named || is_even) && ends_well;
    if !is_date {
        return None;
    }
    Some((parts, text.strip_prefix(b"T").unwrap_or(text)))
}

/// A time, with a zone or with AM or PM, as a moment of 1970-01-01.
fn time_of_day(text: &[u8]) -> Option<Moment> {
    const EPOCH: &[u8] = b"1970-01-01 ";
    if text.is_empty() {
        return Some(Moment { seconds: 0, nanos: 0, has_time: false, has_zone: false });
    }
    let (clock, is_afternoon) = match text {
        [clock @ .., half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm'] => (clock, Some(half | 0x20 == b'p')),
        _ => (text, None),
    };
    // Recent locale data puts a narrow no-break space before AM and PM.
    let clock = clock.strip_suffix("\u{202f}".as_bytes()).unwrap_or(clock).trim_ascii_end();
    let mut buffer = [0; 48];
    let iso = buffer.get_mut(..EPOCH.len() + clock.len())?;
    // ISO 8601 also allows a comma before the fraction.
    for (to, &byte) in iso.iter_mut().zip(EPOCH.iter().chain(clock)) {
        *to = if byte == b',' { b'.' } else { byte };
    }
    let time = Moment::parse(iso)?;
    let Some(is_afternoon) = is_afternoon else { return Some(time) };
    let half_day = SECONDS_PER_DAY / 2;
    if time.has_zone || !(3600..half_day + 3600).contains(&time.seconds) {
        return None;
    }
    Some(Moment { seconds: time.seconds % half_day + i64::from(is_afternoon) * half_day, ..time })
}
