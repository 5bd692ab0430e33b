//! Functions of dates and timestamps, all in UTC.

use super::Parameter::{Day, Instant, Long, Text, Whole};
use super::{Call, DATE, Function, INTEGER, LONG, Returns, TEXT, TIMESTAMP, function, pattern, pattern_parse};
use crate::error::{Error, Result, bail, error, excerpt};
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days, days_from_civil, days_in_month};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::types::DataType;

const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;

pub(super) static FUNCTIONS: &[Function] = &[
    function("year", &[Day], INTEGER, |call| Ok(civil(call).0.into())),
    function("quarter", &[Day], INTEGER, |call| Ok(civil(call).1.div_ceil(3).into())),
    function("month", &[Day], INTEGER, |call| Ok(civil(call).1.into())),
    function("day", &[Day], INTEGER, |call| Ok(civil(call).2.into())),
    function("dayofyear", &[Day], INTEGER, |call| Ok(day_of_year(call.whole(0)).into())),
    function("dayofweek", &[Day], INTEGER, |call| Ok((weekday(call.whole(0) + 1) + 1).into())),
    function("weekday", &[Day], INTEGER, |call| Ok(weekday(call.whole(0)).into())),
    function("weekofyear", &[Day], INTEGER, |call| {
        // A week belongs to the year of its Thursday.
        Ok(((day_of_year(call.whole(0) - weekday(call.whole(0)) + 3) + 6) / 7).into())
    }),
    function(ISO_WEEKDAY, &[Day], INTEGER, |call| Ok((weekday(call.whole(0)) + 1).into())),
    function(WEEK_YEAR, &[Day], INTEGER, |call| {
        Ok(civil_from_days(call.whole(0) - weekday(call.whole(0)) + 3).0.into())
    }),
    function("hour", &[Instant], INTEGER, |call| Ok(call.whole(0).div_euclid(MICROS_PER_HOUR).rem_euclid(24).into())),
    function("minute", &[Instant], INTEGER, |call| {
        Ok(call.whole(0).div_euclid(MICROS_PER_MINUTE).rem_euclid(60).into())
    }),
    function("second", &[Instant], INTEGER, |call| {
        Ok(call.whole(0).div_euclid(MICROS_PER_SECOND).rem_euclid(60).into())
    }),
    function(EXACT_SECOND, &[Instant], Returns::Always(DataType::Decimal { precision: 8, scale: 6 }), |call| {
        Ok(Decimal::new(call.whole(0).rem_euclid(MICROS_PER_MINUTE).into(), 6).into())
    }),
    function("date_add", &[Day, Long], DATE, |call| date(call.whole(0).checked_add(call.whole(1)))),
    function("date_sub", &[Day, Long], DATE, |call| date(call.whole(0).checked_sub(call.whole(1)))),
    function("datediff", &[Day, Day], INTEGER, |call| {
        i32::try_from(call.whole(0) - call.whole(1)).map(Value::from).map_err(|_| out_of_range())
    }),
    function("add_months", &[Day, Whole], DATE, |call| date(add_months(call.whole(0), call.whole(1)))),
    function("last_day", &[Day], DATE, |call| {
        let (year, month, _) = civil(call);
        date(Some(days_from_civil(year, month, days_in_month(year, month))))
    }),
    function("make_date", &[Whole, Whole, Whole], DATE, |call| {
        let year = call.whole(0);
        let month = call.whole(1);
        let day = call.whole(2);
        date(Some(
            checked_days(year, month, day).ok_or_else(|| error!(InvalidInput, "{year}-{month}-{day} is not a date"))?,
        ))
    }),
    function("trunc", &[Day, Text], DATE, |call| match Unit::singular(call.text(1)) {
        Some(unit @ (Unit::Months(_) | Unit::Week)) => date(Some(unit.first_day(call.whole(0)))),
        _ => Ok(Value::Null),
    }),
    function("date_trunc", &[Text, Instant], TIMESTAMP, |call| match Unit::singular(call.text(0)) {
        Some(Unit::Micros(step)) => timestamp(call.whole(1).div_euclid(step).checked_mul(step)),
        Some(unit) => timestamp(unit.first_day(call.whole(1).div_euclid(MICROS_PER_DAY)).checked_mul(MICROS_PER_DAY)),
        None => Ok(Value::Null),
    }),
    function("date_format", &[Instant, Text], TEXT, |call| {
        call.make_room(call.text(1).len().saturating_mul(pattern::MOST_GROWTH))?;
        pattern::format(call.whole(0), call.text(1)).map(Value::String)
    }),
    function("to_date", &[Text, Text], DATE, |call| date(Some(parsed(call)?.instant.div_euclid(MICROS_PER_DAY)))),
    function("to_timestamp", &[Text, Text], TIMESTAMP, |call| Ok(Value::Timestamp(parsed(call)?.instant))),
    function("unix_timestamp", &[Instant], LONG, |call| Ok((call.whole(0) / MICROS_PER_SECOND).into())),
    function("unix_millis", &[Instant], LONG, |call| Ok(call.whole(0).div_euclid(1000).into())),
    function("unix_micros", &[Instant], LONG, |call| Ok(call.whole(0).into())),
    function("timestamp_seconds", &[Long], TIMESTAMP, |call| timestamp(call.whole(0).checked_mul(MICROS_PER_SECOND))),
    function("timestamp_millis", &[Long], TIMESTAMP, |call| timestamp(call.whole(0).checked_mul(1000))),
    function("timestamp_micros", &[Long], TIMESTAMP, |call| timestamp(Some(call.whole(0)))),
];

/// The functions that only `EXTRACT` stands for. Their names have a space, so that no call can spell them.
const EXACT_SECOND: &str = "extract second";
const ISO_WEEKDAY: &str = "extract dow_iso";
const WEEK_YEAR: &str = "extract yearofweek";

/// `unix_timestamp`, `try_to_timestamp` and `to_timestamp_ntz` with a pattern.
pub static SECONDS_OF_TEXT: Function =
    function("unix_timestamp", &[Text, Text], LONG, |call| Ok((parsed(call)?.instant / MICROS_PER_SECOND).into()));
pub static TRY_PARSE: Function = function("try_to_timestamp", &[Text, Text], TIMESTAMP, |call| {
    Ok(pattern_parse::parse(call.text(0), call.text(1))?.map(|time| Value::Timestamp(time.instant)).into())
});
pub static PARSE_CLOCK: Function =
    function("to_timestamp_ntz", &[Text, Text], Returns::Always(DataType::TimestampNtz), |call| {
        Ok(Value::TimestampNtz(parsed(call)?.clock))
    });

fn parsed(call: &Call<'_>) -> Result<pattern_parse::Parsed> {
    let (text, pattern) = (call.text(0), call.text(1));
    let mismatch = || error!(InvalidInput, "{:?} does not fit the pattern {:?}", excerpt(text), excerpt(pattern));
    pattern_parse::parse(text, pattern)?.ok_or_else(mismatch)
}

pub static ADD_INTERVAL: Function = function("interval", &[Instant, Whole, Text], TIMESTAMP, |call| {
    timestamp(Unit::named(call.text(2)).and_then(|unit| unit.add(call.whole(0), call.whole(1))))
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Months(u32),
    Week,
    Micros(i64),
}

impl Unit {
    pub fn named(name: &str) -> Option<Unit> {
        Unit::singular(singular_unit(name).unwrap_or(name))
    }

    pub fn singular(name: &str) -> Option<Unit> {
        Some(match name.to_ascii_lowercase().as_str() {
            "year" | "yyyy" | "yy" => Unit::Months(12),
            "quarter" => Unit::Months(3),
            "month" | "mon" | "mm" => Unit::Months(1),
            "week" => Unit::Week,
            "day" | "dd" => Unit::Micros(MICROS_PER_DAY),
            "hour" => Unit::Micros(MICROS_PER_HOUR),
            "minute" => Unit::Micros(MICROS_PER_MINUTE),
            "second" => Unit::Micros(MICROS_PER_SECOND),
            "millisecond" => Unit::Micros(1000),
            "microsecond" => Unit::Micros(1),
            _ => return None,
        })
    }

    /// The word for this unit in Spark's intervals, which have no quarters, and how many of those it is.
    pub fn in_intervals(self) -> (&'static str, i64) {
        match self {
            Unit::Months(12) => ("YEAR", 1),
            Unit::Months(count) => ("MONTH", count.into()),
            Unit::Week => ("DAY", 7),
            Unit::Micros(MICROS_PER_DAY) => ("DAY", 1),
            Unit::Micros(MICROS_PER_HOUR) => ("HOUR", 1),
            Unit::Micros(MICROS_PER_MINUTE) => ("MINUTE", 1),
            Unit::Micros(MICROS_PER_SECOND) => ("SECOND", 1),
            Unit::Micros(1000) => ("MILLISECOND", 1),
            Unit::Micros(count) => ("MICROSECOND", count),
        }
    }

    pub fn is_whole_days(self) -> bool {
        !matches!(self, Unit::Micros(..MICROS_PER_DAY))
    }

    /// The first day of the unit that has this day.
    pub fn first_day(self, days: i64) -> i64 {
        let (year, month, _) = civil_from_days(days);
        match self {
            Unit::Months(count) => days_from_civil(year, month - (month - 1) % count, 1),
            Unit::Week => days - weekday(days),
            Unit::Micros(_) => days,
        }
    }

    pub fn add(self, micros: i64, count: i64) -> Option<i64> {
        let days = micros.div_euclid(MICROS_PER_DAY);
        let (count, step) = match self {
            Unit::Months(months) => (add_months(days, count.checked_mul(months.into())?)? - days, MICROS_PER_DAY),
            Unit::Week => (count, 7 * MICROS_PER_DAY),
            Unit::Micros(step) => (count, step),
        };
        micros.checked_add(count.checked_mul(step)?)
    }
}

/// The unit without its `s`, if it has one.
pub fn singular_unit(name: &str) -> Option<&str> {
    name.strip_suffix(['s', 'S'])
}

/// Which argument of a function that truncates is the unit.
pub fn truncation_unit_place(function: &str) -> Option<usize> {
    ["date_trunc", "trunc"].iter().position(|name| *name == function)
}

/// Whether the first of that many arguments is a bare word for a unit.
pub fn takes_unit(function: &str, arguments: usize) -> bool {
    let names = ["timestampadd", "dateadd", "date_add", "timestampdiff", "datediff", "date_diff", "timediff"];
    arguments == 3 && names.contains(&function)
}

/// The function that `EXTRACT(part FROM ..)` stands for.
pub fn part_function(part: &str) -> Result<&'static str> {
    Ok(match part.to_ascii_lowercase().as_str() {
        "year" | "years" | "y" | "yr" | "yrs" => "year",
        "quarter" | "qtr" => "quarter",
        "month" | "months" | "mon" | "mons" => "month",
        "week" | "weeks" | "w" => "weekofyear",
        "day" | "days" | "d" => "day",
        "dayofweek" | "dow" => "dayofweek",
        "dayofweek_iso" | "dow_iso" => ISO_WEEKDAY,
        "yearofweek" => WEEK_YEAR,
        "doy" => "dayofyear",
        "hour" | "hours" | "h" | "hr" | "hrs" => "hour",
        "minute" | "minutes" | "m" | "min" | "mins" => "minute",
        "second" | "seconds" | "s" | "sec" | "secs" => EXACT_SECOND,
        _ => bail!(InvalidInput, "`{}` is not a part of a date or a time", excerpt(part)),
    })
}

fn civil(call: &Call<'_>) -> (i64, u32, u32) {
    civil_from_days(call.whole(0))
}

/// The day of the week, where Monday is 0.
pub(super) fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

pub(super) fn day_of_year(days: i64) -> i64 {
    days - days_from_civil(civil_from_days(days).0, 1, 1) + 1
}

pub fn checked_days(year: i64, month: i64, day: i64) -> Option<i64> {
    let exists = i32::try_from(year).is_ok()
        && (1..=12).contains(&month)
        && (1..=days_in_month(year, month as u32).into()).contains(&day);
    exists.then(|| days_from_civil(year, month as u32, day as u32))
}

/// Adds months to a date. A day that the new month lacks becomes its last.
fn add_months(days: i64, count: i64) -> Option<i64> {
    let (year, month, day) = civil_from_days(days);
    let months = (year * 12 + i64::from(month) - 1).checked_add(count)?;
    let year = months.div_euclid(12);
    let month = months.rem_euclid(12) + 1;
    checked_days(year, month, day.min(days_in_month(year, month as u32)).into())
}

pub(super) fn date(days: Option<i64>) -> Result<Value> {
    days.and_then(|days| i32::try_from(days).ok()).map(Value::Date).ok_or_else(out_of_range)
}

pub(super) fn timestamp(micros: Option<i64>) -> Result<Value> {
    micros.map(Value::Timestamp).ok_or_else(out_of_range)
}

pub(super) fn out_of_range() -> Error {
    error!(InvalidInput, "the result overflows its type")
}
