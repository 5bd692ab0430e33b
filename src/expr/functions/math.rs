//! Functions of numbers.

use super::Parameter::{Number, Real, Whole};
use super::{BOOLEAN, Call, DOUBLE, Function, Returns, function, strict};
use crate::error::{Result, error};
use crate::expr::arithmetic::fit_integer;
use crate::expr::cast::to_number;
use crate::expr::cast_text::round_text;
use crate::expr::compare::to_decimal;
use crate::expr::wide::Wide;
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::owned::Value;

pub(super) static FUNCTIONS: &[Function] = &[
    function("negative", &[Number], Returns::First, negative),
    function("abs", &[Number], Returns::First, |call| {
        let value = call.value(0);
        let is_negative =
            value.as_f64().is_some_and(f64::is_sign_negative) || to_decimal(value).is_some_and(|n| n.unscaled() < 0);
        if is_negative { negative(call) } else { Ok(value.clone()) }
    }),
    function("round", &[Number, Whole], Returns::Rounded, |call| in_range(call, round(call))).last_optional(),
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
    function("isnan", &[Real], BOOLEAN, |call| Ok(call.real(0).is_nan().into())).taking_nulls(),
];

fn in_range(call: &Call<'_>, result: Option<Value>) -> Result<Value> {
    result.ok_or_else(|| error!(InvalidInput, "the result for {} overflows the type {}", call.value(0), call.result))
}

fn negative(call: &Call<'_>) -> Result<Value> {
    let negated = match *call.value(0) {
        Value::Float(number) => Some(Value::Float(-number)),
        Value::Double(number) => Some(Value::Double(-number)),
        Value::Decimal(number) => number.unscaled().checked_neg().map(|n| Decimal::new(n, number.scale()).into()),
        _ => call.whole(0).checked_neg().and_then(|number| fit_integer(number, call.result)),
    };
    in_range(call, negated)
}

/// Applies `log`, or gives null where the logarithm is undefined.
fn logarithm(call: &Call<'_>, log: fn(f64) -> f64) -> Result<Value> {
    Ok(if call.real(0) <= 0.0 { Value::Null } else { log(call.real(0)).into() })
}

/// Rounds halves away from zero.
/// A binary fraction is rounded as it prints when it is a double, so 2.675 gives 2.68.
fn round(call: &Call<'_>) -> Option<Value> {
    let value = call.value(0);
    let places = call.whole(1).clamp(-400, 400) as i32;
    if let Some(number) = to_decimal(value) {
        let places = places.clamp(-39, number.scale().into());
        let rounded = Wide::new(number.unscaled()).shifted(places - i32::from(number.scale()))?;
        let rounded = Decimal::new(rounded.shifted((-places).max(0))?.narrow()?, places.max(0) as u8);
        return to_number(&rounded.into(), call.result, true);
    }
    let text = Value::Double(value.as_f64()?).to_string();
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    // This fails for NaN, for infinity, and where the place is far past the last digit: all stay as they are.
    let Some(whole) = round_text(&format!("{mantissa}e{}", exponent.parse::<i32>().ok()? + places), 0) else {
        return Some(value.clone());
    };
    let text = format!("{whole}e{}", -places);
    if let Value::Float(_) = value { text.parse().ok().map(Value::Float) } else { text.parse().ok().map(Value::Double) }
}

fn to_whole(call: &Call<'_>, is_up: bool) -> Option<Value> {
    let Some(number) = to_decimal(call.value(0)) else {
        return Some(Value::Integer(if is_up { call.real(0).ceil() } else { call.real(0).floor() } as i64));
    };
    let unit = power_of_ten(number.scale())?;
    let whole = number.unscaled().div_euclid(unit) + i128::from(is_up && number.unscaled() % unit != 0);
    to_number(&Decimal::new(whole, 0).into(), call.result, true)
}
