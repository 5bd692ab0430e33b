//! Functions that count the time between instants, and that build instants from numbers.

use super::Parameter::{Day, Flag, Instant, Long, Number, Text, Whole};
use super::time::{Unit, checked_days, date, out_of_range, timestamp, weekday};
use super::zones::Zone;
use super::{Call, DATE, DOUBLE, Function, INTEGER, LONG, Returns, TEXT, TIMESTAMP, function, pattern};
use crate::error::{Result, bail, error, excerpt};
use crate::expr::cast::to_number;
use crate::expr::compare::to_decimal;
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days, days_in_month};
use crate::value::owned::Value;
use crate::value::types::DataType;

pub(super) static FUNCTIONS: &[Function] = &[
    function("months_between", &[Instant, Instant, Flag], DOUBLE, |call| Ok(months_between(call).into()))
        .last_optional(),
    function("next_day", &[Day, Text], DATE, next_day),
    function("unix_seconds", &[Instant], LONG, |call| Ok(call.whole(0).div_euclid(MICROS_PER_SECOND).into())),
    function("unix_date", &[Day], INTEGER, |call| Ok(call.whole(0).into())),
    function("date_from_unix_date", &[Whole], DATE, |call| date(Some(call.whole(0)))),
    function("from_unixtime", &[Long, Text], TEXT, |call| {
        let micros = call.whole(0).checked_mul(MICROS_PER_SECOND).ok_or_else(out_of_range)?;
        call.make_room(call.text(1).len().saturating_mul(pattern::MOST_GROWTH))?;
        pattern::format(micros, call.value(1).as_str().unwrap_or(pattern::DEFAULT)).map(Value::String)
    })
    .last_optional(),
    function("make_timestamp", &[Whole, Whole, Whole, Whole, Whole, Number, Text], TIMESTAMP, make_timestamp)
        .last_optional(),
];

/// `timestampdiff(unit, start, end)`: how many whole units lie between the two.
pub static DIFFERENCE: Function = function("timestampdiff", &[Text, Instant, Instant], LONG, |call| {
    let (start, end) = (call.whole(1), call.whole(2));
    let micros = i128::from(end) - i128::from(start);
    let count = match Unit::named(call.text(0)) {
        Some(Unit::Months(months)) => (whole_months(start, end) / i64::from(months)).into(),
        Some(Unit::Week) => micros / i128::from(7 * MICROS_PER_DAY),
        Some(Unit::Micros(step)) => micros / i128::from(step),
        None => bail!(InvalidInput, "`{}` is not a unit of time", excerpt(call.text(0))),
    };
    i64::try_from(count).map(Value::from).map_err(|_| out_of_range())
});

/// `sequence(first, last, count, unit)` of timestamps. Each is so many steps from the first, so none loses its day.
pub static SEQUENCE: Function = function(
    "sequence",
    &[Instant, Instant, Long, Text],
    Returns::By(|_| Ok(DataType::array(DataType::Timestamp))),
    |call| {
        let (first, last, count) = (call.whole(0), call.whole(1), call.whole(2));
        let unit = Unit::named(call.text(3)).filter(|_| count != 0 && (first == last || (last > first) == (count > 0)));
        let unit =
            unit.ok_or_else(|| error!(InvalidInput, "the steps do not lead from the first value to the last"))?;
        let mut values = Vec::new();
        while let Some(next) = count.checked_mul(values.len() as i64).and_then(|steps| unit.add(first, steps))
            && (if count > 0 { next <= last } else { next >= last })
        {
            call.make_room(3 * size_of::<Value>() * (values.len() + 1))?;
            values.push(Value::Timestamp(next));
        }
        Ok(Value::Array(values))
    },
);

/// `timestamp_seconds` of a number with a fraction. A decimal must not be finer than a microsecond.
pub static FROM_FRACTION: Function =
    function("timestamp of seconds", &[Number], TIMESTAMP, |call| match to_decimal(call.value(0)) {
        Some(seconds) => timestamp(seconds.rescale(6).and_then(|micros| i64::try_from(micros.unscaled()).ok())),
        None if call.real(0).is_finite() => Ok(Value::Timestamp((call.real(0) * 1e6) as i64)),
        None => Ok(Value::Null),
    });

/// The months since the year 0, the day of the month, and the microseconds of the day.
fn month_day_time(micros: i64) -> (i64, i64, i64) {
    let (year, month, day) = civil_from_days(micros.div_euclid(MICROS_PER_DAY));
    (year * 12 + i64::from(month) - 1, day.into(), micros.rem_euclid(MICROS_PER_DAY))
}

/// A month is whole once its day is reached again. As in Java, a last day counts only if it has the start's time.
fn whole_months(start: i64, end: i64) -> i64 {
    let whole_days = (i128::from(end) - i128::from(start)) / i128::from(MICROS_PER_DAY);
    let (start_month, start_day, _) = month_day_time(start);
    let (end_month, end_day, _) = month_day_time((i128::from(start) + whole_days * i128::from(MICROS_PER_DAY)) as i64);
    (32 * (end_month - start_month) + end_day - start_day) / 32
}

/// A month has 31 days here. Equal days, and two last days, are whole months apart.
fn months_between(call: &Call<'_>) -> f64 {
    let (end_month, end_day, end_time) = month_day_time(call.whole(0));
    let (start_month, start_day, start_time) = month_day_time(call.whole(1));
    let is_last =
        |month: i64, day: i64| day == i64::from(days_in_month(month.div_euclid(12), month.rem_euclid(12) as u32 + 1));
    let months = (end_month - start_month) as f64;
    if end_day == start_day || (is_last(end_month, end_day) && is_last(start_month, start_day)) {
        return months;
    }
    let seconds = (end_day - start_day) * 86_400 + end_time / MICROS_PER_SECOND - start_time / MICROS_PER_SECOND;
    let exact = months + seconds as f64 / (31.0 * 86_400.0);
    if call.value(2).as_bool() == Some(false) { exact } else { (exact * 1e8 + 0.5).floor() / 1e8 }
}

fn next_day(call: &Call<'_>) -> Result<Value> {
    let given = call.text(1);
    let is_named = |name: &&str| [&name[..2], &name[..3], name].iter().any(|form| form.eq_ignore_ascii_case(given));
    let Some(wanted) = pattern::WEEKDAYS.iter().position(is_named) else {
        bail!(InvalidInput, "`{}` is no day of the week", excerpt(given));
    };
    let tomorrow = call.whole(0) + 1;
    date(Some(tomorrow + (wanted as i64 - weekday(tomorrow)).rem_euclid(7)))
}

/// The second can be exactly 60, which is the start of the next minute.
fn make_timestamp(call: &Call<'_>) -> Result<Value> {
    let invalid = || error!(InvalidInput, "these numbers are no date and time");
    let days = checked_days(call.whole(0), call.whole(1), call.whole(2)).ok_or_else(invalid)?;
    let seconds = to_number(call.value(5), &DataType::Decimal { precision: 16, scale: 6 }, false);
    let micros = seconds.and_then(|seconds| seconds.as_decimal()).ok_or_else(invalid)?.unscaled() as i64;
    let (hour, minute) = (call.whole(3), call.whole(4));
    if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0..=60 * MICROS_PER_SECOND).contains(&micros) {
        return Err(invalid());
    }
    let time = (hour * 60 + minute) * 60 * MICROS_PER_SECOND + micros;
    let zone = Zone::named(call.value(6).as_str().unwrap_or("UTC"))?;
    timestamp(days.checked_mul(MICROS_PER_DAY).and_then(|start| zone.instant_of(start.checked_add(time)?)))
}
