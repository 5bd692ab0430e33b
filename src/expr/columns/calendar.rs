//! The common functions of dates and timestamps, on stored values.

use super::lanes::{map, or_decline, whole_result, wholes, zip};
use crate::base::budget::Budget;
use crate::error::Result;
use crate::expr::eval::TypedExpr;
use crate::expr::functions::time::Unit;
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, civil_from_days};
use crate::value::column::Column;
use crate::value::owned::Value;

pub(super) fn column(name: &str, node: &TypedExpr, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    let lane = |index: usize| wholes(&args[index], 0, budget);
    let unit = |index: usize| node.args[index].literal().and_then(Value::as_str);
    let numbers = match (name, args.len()) {
        (_, 1) => {
            let part = or_decline!(part(name));
            map(&or_decline!(lane(0)?), budget, |instant| Some(part(instant)))?
        }
        ("date_add", 2) => zip(&or_decline!(lane(0)?), &or_decline!(lane(1)?), budget, i64::checked_add)?,
        ("date_sub" | "datediff", 2) => zip(&or_decline!(lane(0)?), &or_decline!(lane(1)?), budget, i64::checked_sub)?,
        ("date_trunc", 2) => {
            let unit = or_decline!(unit(0).and_then(Unit::singular));
            map(&or_decline!(lane(1)?), budget, |micros| match unit {
                Unit::Micros(step) => micros.div_euclid(step).checked_mul(step),
                _ => unit.first_day(micros.div_euclid(MICROS_PER_DAY)).checked_mul(MICROS_PER_DAY),
            })?
        }
        ("interval", 3) => {
            let unit = or_decline!(unit(2).and_then(Unit::named));
            zip(&or_decline!(lane(0)?), &or_decline!(lane(1)?), budget, |micros, count| unit.add(micros, count))?
        }
        _ => None,
    };
    whole_result(or_decline!(numbers), &node.data_type, args, budget)
}

/// The function of that name that takes days or microseconds.
fn part(name: &str) -> Option<fn(i64) -> i64> {
    Some(match name {
        "year" => |days| civil_from_days(days).0,
        "quarter" => |days| civil_from_days(days).1.div_ceil(3).into(),
        "month" => |days| civil_from_days(days).1.into(),
        "day" => |days| civil_from_days(days).2.into(),
        "dayofweek" => |days| (days + 4).rem_euclid(7) + 1,
        "hour" => |micros| micros.div_euclid(3600 * MICROS_PER_SECOND).rem_euclid(24),
        "minute" => |micros| micros.div_euclid(60 * MICROS_PER_SECOND).rem_euclid(60),
        "second" => |micros| micros.div_euclid(MICROS_PER_SECOND).rem_euclid(60),
        _ => return None,
    })
}
