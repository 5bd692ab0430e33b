//! Functions of numbers.

use super::Parameter::{Decimal, Long, Number, Real, Whole};
use super::{BOOLEAN, Call, DOUBLE, Function, LONG, Returns, function, strict};
use crate::error::{Result, error};
use crate::expr::arithmetic::{Operator, fit_integer};
use crate::expr::cast::to_number;
use crate::expr::cast_text::round_text;
use crate::expr::compare::to_decimal;
use crate::expr::wide::Wide;
use crate::value::decimal::{Decimal as Exact, power_of_ten};
use crate::value::owned::Value;

pub(super) static FUNCTIONS: &[Function] = &[
    function("negative", &[Number], Returns::First, negative),
    function("abs", &[Number], Returns::First, |call| {
        let value = call.value(0);
        let is_negative =
            value.as_f64().is_some_and(f64::is_sign_negative) || to_decimal(value).is_some_and(|n| n.unscaled() < 0);
        if is_negative { negative(call) } else { Ok(value.clone()) }
    }),
    function("round", &[Number, Whole], Returns::Rounded, |call| in_range(call, round(call, half_up))).last_optional(),
    function("bround", &[Number, Whole], Returns::Rounded, |call| in_range(call, round(call, half_even)))
        .last_optional(),
    function("rint", &[Real], DOUBLE, |call| Ok(call.real(0).round_ties_even().into())),
    function("floor", &[Number], Returns::Whole, |call| in_range(call, to_whole(call, false))),
    function("ceil", &[Number], Returns::Whole, |call| in_range(call, to_whole(call, true))),
    function("sign", &[Real], DOUBLE, |call| {
        Ok(if call.real(0) == 0.0 { call.real(0) } else { call.real(0).signum() }.into())
    }),
    function("sqrt", &[Real], DOUBLE, |call| Ok(call.real(0).sqrt().into())),
    function("pow", &[Real, Real], DOUBLE, |call| Ok(strict::pow(call.real(0), call.real(1)).into())),
    function("exp", &[Real], DOUBLE, |call| Ok(libm::exp(call.real(0)).into())),
    function("ln", &[Real], DOUBLE, |call| logarithm(call, strict::ln)),
    function("log10", &[Real], DOUBLE, |call| logarithm(call, strict::log10)),
    function("log2", &[Real], DOUBLE, |call| logarithm(call, strict::log2)),
    function("log", &[Real, Real], DOUBLE, |call| match call.value(1).as_f64() {
        None => logarithm(call, strict::ln),
        Some(number) if number <= 0.0 || call.real(0) <= 0.0 => Ok(Value::Null),
        Some(number) => Ok((strict::ln(number) / strict::ln(call.real(0))).into()),
    })
    .last_optional(),
    function("log1p", &[Real], DOUBLE, |call| {
        Ok(if call.real(0) <= -1.0 { Value::Null } else { libm::log1p(call.real(0)).into() })
    }),
    function("expm1", &[Real], DOUBLE, |call| Ok(libm::expm1(call.real(0)).into())),
    function("cbrt", &[Real], DOUBLE, |call| Ok(libm::cbrt(call.real(0)).into())),
    function("e", &[], DOUBLE, |_| Ok(std::f64::consts::E.into())),
    function("factorial", &[Whole], LONG, |call| {
        Ok((0..=20).contains(&call.whole(0)).then(|| (1..=call.whole(0)).product::<i64>()).into())
    }),
    function("width_bucket", &[Real, Real, Real, Long], LONG, |call| Ok(bucket(call).into())),
    function("isnan", &[Real], BOOLEAN, |call| Ok(call.real(0).is_nan().into())).taking_nulls(),
];

/// `floor` and `ceil` to a number of places.
pub static FLOOR_TO: Function =
    function("floor", &[Decimal, Whole], Returns::Rounded, |call| in_range(call, round(call, downward)));
pub static CEIL_TO: Function =
    function("ceil", &[Decimal, Whole], Returns::Rounded, |call| in_range(call, round(call, upward)));

pub static NAN_OR: Function =
    function("nanvl", &[Real, Real], DOUBLE, |call| Ok(call.value(call.real(0).is_nan().into()).clone()))
        .taking_nulls();

/// The binder gives these the operands and the result type of their operators.
pub static TRY_ADD: Function = function("try_add", &[], Returns::First, |call| or_null(call, Operator::Add));
pub static TRY_SUBTRACT: Function =
    function("try_subtract", &[], Returns::First, |call| or_null(call, Operator::Subtract));
pub static TRY_MULTIPLY: Function =
    function("try_multiply", &[], Returns::First, |call| or_null(call, Operator::Multiply));
pub static TRY_DIVIDE: Function = function("try_divide", &[], Returns::First, |call| or_null(call, Operator::Divide));
pub static TRY_REMAINDER: Function =
    function("try_mod", &[], Returns::First, |call| or_null(call, Operator::Remainder));

fn or_null(call: &Call<'_>, operator: Operator) -> Result<Value> {
    Ok(operator.apply(call.value(0), call.value(1), call.result).unwrap_or_default())
}

/// `width_bucket(value, first edge, last edge, buckets)`. The buckets 0 and one past the last take what lies outside.
fn bucket(call: &Call<'_>) -> Option<i64> {
    let (value, first, last, buckets) = (call.real(0), call.real(1), call.real(2), call.whole(3));
    if !(1..i64::MAX).contains(&buckets) || value.is_nan() || first == last || !first.is_finite() || !last.is_finite() {
        return None;
    }
    let direction = (last - first).signum();
    Some(match value * direction {
        value if value < first * direction => 0,
        value if value >= last * direction => buckets + 1,
        _ => ((buckets as f64 * (value - first) / (last - first)) as i64).saturating_add(1),
    })
}

fn in_range(call: &Call<'_>, result: Option<Value>) -> Result<Value> {
    result.ok_or_else(|| error!(InvalidInput, "the result for {} overflows the type {}", call.value(0), call.result))
}

fn negative(call: &Call<'_>) -> Result<Value> {
    let negated = match *call.value(0) {
        Value::Float(number) => Some(Value::Float(-number)),
        Value::Double(number) => Some(Value::Double(-number)),
        Value::Decimal(number) => number.unscaled().checked_neg().map(|n| Exact::new(n, number.scale()).into()),
        _ => call.whole(0).checked_neg().and_then(|number| fit_integer(number, call.result)),
    };
    in_range(call, negated)
}

/// Applies `log`, or gives null where the logarithm is undefined.
fn logarithm(call: &Call<'_>, log: fn(f64) -> f64) -> Result<Value> {
    Ok(if call.real(0) <= 0.0 { Value::Null } else { log(call.real(0)).into() })
}

/// Rounds a decimal to so many places, which are no more than it has and may be negative.
type Rounding = fn(Exact, i32) -> Option<Exact>;

/// Rounds halves away from zero.
fn half_up(number: Exact, places: i32) -> Option<Exact> {
    let rounded = Wide::new(number.unscaled()).shifted(places - i32::from(number.scale()))?;
    Some(Exact::new(rounded.shifted((-places).max(0))?.narrow()?, places.max(0) as u8))
}

pub(super) fn half_even(number: Exact, places: i32) -> Option<Exact> {
    round_with(number, places, |below, rest, unit| rest > unit - rest || (rest == unit - rest && below % 2 != 0))
}

fn downward(number: Exact, places: i32) -> Option<Exact> {
    round_with(number, places, |_, _, _| false)
}

fn upward(number: Exact, places: i32) -> Option<Exact> {
    round_with(number, places, |_, rest, _| rest > 0)
}

/// `goes_up` is given the whole units below the number, what is left over, and the unit.
fn round_with(number: Exact, places: i32, goes_up: fn(i128, i128, i128) -> bool) -> Option<Exact> {
    // A unit that overflows is more than twice any decimal that can be rounded to it.
    let unit = power_of_ten(u8::try_from(i32::from(number.scale()) - places).ok()?).unwrap_or(i128::MAX);
    let below = number.unscaled().div_euclid(unit);
    let units = below + i128::from(goes_up(below, number.unscaled().rem_euclid(unit), unit));
    Some(Exact::new(Wide::new(units).shifted((-places).max(0))?.narrow()?, places.max(0) as u8))
}

/// A binary fraction is rounded as it prints when it is a double, so 2.675 gives 2.68.
fn round(call: &Call<'_>, rounding: Rounding) -> Option<Value> {
    let value = call.value(0);
    let places = call.whole(1).clamp(-400, 400) as i32;
    if let Some(number) = to_decimal(value) {
        let places = places.clamp(-39, number.scale().into());
        return to_number(&rounding(number, places)?.into(), call.result, true);
    }
    let text = Value::Double(value.as_f64()?).to_string();
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    // This fails for NaN, for infinity, and where the place is far past the last digit: all stay as they are.
    // A double prints at most 17 digits, so 18 places keep all that decide how it rounds.
    let Some(shifted) = round_text(&format!("{mantissa}e{}", exponent.parse::<i32>().ok()? + places), 18) else {
        return Some(value.clone());
    };
    let text = format!("{}e{}", rounding(shifted, 0)?, -places);
    if let Value::Float(_) = value { text.parse().ok().map(Value::Float) } else { text.parse().ok().map(Value::Double) }
}

fn to_whole(call: &Call<'_>, is_up: bool) -> Option<Value> {
    let Some(number) = to_decimal(call.value(0)) else {
        return Some(Value::Integer(if is_up { call.real(0).ceil() } else { call.real(0).floor() } as i64));
    };
    let unit = power_of_ten(number.scale())?;
    let whole = number.unscaled().div_euclid(unit) + i128::from(is_up && number.unscaled() % unit != 0);
    to_number(&Exact::new(whole, 0).into(), call.result, true)
}
