//! Operators and functions in Spark's spelling, with the casts that Spark does not make by itself.

use super::arithmetic::Operator;
use super::ast::{Expr, Op, lit};
use super::bind::{constant, operand_digits};
use super::cast::{CastMode, cast_value};
use super::coerce::{common_type, decimal_digits, is_instant, is_integer, is_number};
use super::ddl::simple_type;
use super::functions::time::{Unit, singular_unit, takes_unit, truncation_unit_place};
use super::spark::{has_cast_function, is_arithmetic, is_decimal, is_written_number};
use super::spell::{Speller, Term, exprs};
use super::spell_compare::equal_to;
use crate::error::Result;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// Spells calls and operators. The terms of each method have passed the binder, so their number and their types are right.
impl Speller<'_> {
    pub(super) fn arithmetic(&self, op: &Op, mut terms: Vec<Term>) -> Expr {
        let dates = terms.iter().filter(|term| term.data_type == DataType::Date).count();
        if dates == 2 {
            return Expr::call("datediff", exprs(terms));
        }
        let has_decimal = terms.iter().any(|term| is_decimal(&term.data_type));
        let common = common_type(&terms[0].data_type, &terms[1].data_type).unwrap_or(DataType::Void);
        for term in &mut terms {
            match (&term.data_type, &term.value) {
                (DataType::Long | DataType::String | DataType::Void, _) if dates == 1 => {
                    convert(term, &DataType::Integer)
                }
                (DataType::String, _) if *op == Op::Arithmetic(Operator::Divide) => convert(term, &DataType::Double),
                (DataType::String, _) => convert(term, &common),
                (DataType::Void, _) if common == DataType::Void => convert(term, &DataType::Long),
                // Beside a decimal, Spark counts the digits of an integer only if it is written out.
                (_, Some(number @ Value::Integer(_))) if has_decimal && !is_written_number(&term.expr) => {
                    term.expr = lit(number.clone());
                }
                _ => {}
            }
        }
        Expr::new(op.clone(), exprs(terms))
    }

    /// An instant plus or minus a count of a unit.
    pub(super) fn shift(&self, mut terms: Vec<Term>, op: &Op, result: &DataType) -> Expr {
        let (unit, factor) = unit_of(&terms.remove(2));
        let count = terms.remove(1);
        let instant = terms.remove(0);
        let written = whole_value(&count).and_then(|count| count.checked_mul(factor));
        // Delta allows no interval in a generated column.
        if let (Some(count), false) = (written, self.is_generated) {
            let instant = if is_instant(&instant.data_type) { instant.expr } else { instant.into_type(result) };
            return Expr::new(op.clone(), vec![instant, Expr::call("interval", vec![lit(count), lit(unit)])]);
        }
        let sign = if *op == Op::Arithmetic(Operator::Subtract) { -1 } else { 1 };
        if *result != DataType::Date {
            return Expr::call("timestampadd", vec![lit(unit), times(count, sign * factor), instant.into_type(result)]);
        }
        let is_long =
            written.is_none() && !matches!(count.data_type, DataType::Byte | DataType::Short | DataType::Integer);
        let count = times(count, sign * factor * if unit == "YEAR" { 12 } else { 1 });
        let count = if is_long { count.cast(DataType::Integer) } else { count };
        Expr::call(if unit == "DAY" { "date_add" } else { "add_months" }, vec![instant.expr, count])
    }

    pub(super) fn like(&self, terms: Vec<Term>, ignore_case: bool, escape: char) -> Expr {
        if !ignore_case {
            return Expr::new(Op::Like { ignore_case, escape }, exprs(terms));
        }
        let escape = escape.to_lowercase().next().unwrap_or(escape);
        if !self.is_generated {
            return Expr::new(Op::Like { ignore_case, escape }, exprs(terms));
        }
        let lowered = terms.into_iter().map(|term| Expr::call("lower", vec![term.expr]));
        Expr::new(Op::Like { ignore_case: false, escape }, lowered.collect())
    }

    pub(super) fn call(&mut self, name: &str, mut terms: Vec<Term>, result: &DataType) -> Result<Expr> {
        let Some(first) = terms.first().map(|first| first.data_type.clone()) else {
            let is_today = self.is_generated && name.starts_with("current_");
            let now = || Term { expr: Expr::call("now", Vec::new()), data_type: DataType::Timestamp, value: None };
            return Ok(if is_today { now().into_type(result) } else { Expr::call(name, Vec::new()) });
        };
        match (name, terms.len()) {
            _ if takes_unit(name, terms.len()) => {
                let (unit, factor) = unit_of(&terms.remove(0));
                if !name.ends_with("add") {
                    return Ok(difference(unit, factor, terms));
                }
                let count = times(terms.remove(0), factor);
                return Ok(Expr::call("timestampadd", vec![lit(unit), count, terms.remove(0).into_type(result)]));
            }
            _ if simple_type(name).is_some() && !has_cast_function(name) => {
                return Ok(terms.remove(0).into_type(result));
            }
            ("to_date" | "to_timestamp" | "to_timestamp_ntz", 1) if first != DataType::String => {
                return Ok(terms.remove(0).into_type(result));
            }
            ("greatest" | "least", 1) => return Ok(terms.remove(0).expr),
            ("greatest" | "least", _) if terms.iter().any(|term| term.data_type == DataType::String) => {
                terms.iter_mut().for_each(|term| convert(term, result));
            }
            ("pmod", _) if is_decimal(result) => {
                // Spark's result has no more whole digits than the dividend, which may be too few.
                let whole = |digits: Option<(u8, u8)>| digits.map_or(0, |(precision, scale)| precision - scale);
                let own = operand_digits(&constant(terms[0].value.clone().unwrap_or_default(), first));
                if whole(own) < whole(decimal_digits(result)) {
                    convert(&mut terms[0], result);
                }
                return Ok(self.arithmetic(&Op::Call(name.to_owned()), terms));
            }
            _ if is_arithmetic(&Op::Call(name.to_owned())) => {
                return Ok(self.arithmetic(&Op::Call(name.to_owned()), terms));
            }
            ("like", 3) if terms[2].value.as_ref().is_some_and(|escape| escape.as_str().is_some()) => {
                let escape = terms.remove(2).value.and_then(|escape| escape.as_str()?.chars().next());
                return Ok(self.like(terms, false, escape.unwrap_or('\\')));
            }
            ("array_size", _) => return Ok(Expr::call("size", exprs(terms))),
            ("contains" | "startswith" | "endswith", _) if self.is_generated => {
                return Ok(by_position(name, exprs(terms)));
            }
            ("lpad" | "rpad", _) if first == DataType::Binary => convert(&mut terms[0], &DataType::String),
            ("to_date" | "to_timestamp" | "try_to_timestamp" | "try_to_date" | "to_timestamp_ntz", 2) => {
                convert(&mut terms[0], &DataType::String)
            }
            ("date_add" | "dateadd" | "date_sub", _)
                if matches!(terms[1].data_type, DataType::Long | DataType::String) =>
            {
                convert(&mut terms[1], &DataType::Integer);
            }
            ("unix_date", _) => convert(&mut terms[0], &DataType::Date),
            ("unix_timestamp" | "to_unix_timestamp", 1) if first == DataType::String => {
                convert(&mut terms[0], &DataType::Timestamp)
            }
            ("unix_seconds" | "unix_millis" | "unix_micros", _) => convert(&mut terms[0], &DataType::Timestamp),
            ("timestamp_seconds" | "timestamp_millis" | "timestamp_micros", _) if !is_number(&first) => {
                convert(&mut terms[0], &DataType::Long);
            }
            ("date_part" | "datepart", _) if !is_instant(&terms[1].data_type) => {
                convert(&mut terms[1], &DataType::Timestamp)
            }
            ("concat_ws", _) => {
                let arrays = terms.iter_mut().filter(|term| matches!(term.data_type, DataType::Array { .. }));
                arrays.for_each(|term| convert(term, &DataType::array(DataType::String)));
            }
            ("nullif", _) => {
                let unwanted = equal_to(terms.remove(1), &first)?;
                return Ok(Expr::call(name, vec![terms.remove(0).expr, unwanted]));
            }
            ("array_contains" | "element_at" | "try_element_at", _) => return self.search(name, terms),
            _ => {}
        }
        if let Some(unit) = truncation_unit_place(name).map(|place| &mut terms[place])
            && let Some(singular) = unit.value.as_ref().and_then(Value::as_str).and_then(singular_unit)
        {
            unit.expr = lit(singular);
        }
        Ok(Expr::call(name, exprs(terms)))
    }

    fn search(&mut self, name: &str, mut terms: Vec<Term>) -> Result<Expr> {
        let mut sought = terms.remove(1);
        let mut collection = terms.remove(0);
        let among = match &collection.data_type {
            DataType::Map { key, .. } => (**key).clone(),
            DataType::Array { element, .. } if name == "array_contains" => (**element).clone(),
            _ => return Ok(Expr::call(name, vec![collection.expr, sought.into_type(&DataType::Integer)])),
        };
        // Spark casts no string here, and a key only to a type that holds it.
        let fitted = sought
            .value
            .clone()
            .and_then(|value| cast_value(value, &sought.data_type, &among, CastMode::Lossless).ok());
        if let Some(value) = fitted {
            if sought.data_type != among {
                sought.expr = lit(value).cast(among);
            }
        } else if sought.data_type != DataType::String
            && let Some(common) = common_type(&among, &sought.data_type)
        {
            convert(&mut sought, &common);
            let wider = match &collection.data_type {
                DataType::Map { value, .. } => DataType::map(common.clone(), (**value).clone()),
                _ => DataType::array(common.clone()),
            };
            if common != among {
                convert(&mut collection, &wider);
            }
        } else {
            sought.expr = equal_to(sought.clone(), &among)?;
        }
        Ok(Expr::call(name, vec![collection.expr, sought.expr]))
    }
}

pub(super) fn convert(term: &mut Term, to: &DataType) {
    if term.data_type == *to {
        return;
    }
    let expr = term.clone().into_type(to);
    *term = Term { expr, data_type: to.clone(), value: None };
}

/// The word for a unit in Spark's intervals, and how many of those it is.
fn unit_of(term: &Term) -> (&'static str, i64) {
    let unit = term.value.as_ref().and_then(Value::as_str).and_then(Unit::named);
    unit.unwrap_or(Unit::Micros(1)).in_intervals()
}

/// `timestampdiff` in units that are `factor` of Spark's.
fn difference(unit: &str, factor: i64, instants: Vec<Term>) -> Expr {
    let instants = instants.into_iter().map(|instant| instant.into_type(&DataType::Timestamp));
    let count = Expr::call("timestampdiff", [lit(unit)].into_iter().chain(instants).collect());
    if factor == 1 { count } else { Expr::new(Op::Arithmetic(Operator::Quotient), vec![count, lit(factor)]) }
}

fn whole_value(term: &Term) -> Option<i64> {
    cast_value(term.value.clone()?, &term.data_type, &DataType::Long, CastMode::Sql).ok()?.as_i64()
}

fn times(count: Term, factor: i64) -> Expr {
    if let Some(product) = whole_value(&count).and_then(|count| count.checked_mul(factor)) {
        return lit(product);
    }
    let count = if is_integer(&count.data_type) { count.expr } else { count.into_type(&DataType::Long) };
    if factor == 1 { count } else { Expr::new(Op::Arithmetic(Operator::Multiply), vec![count, lit(factor)]) }
}

/// `contains`, `startswith` or `endswith` by `instr`, which Delta allows in a generated column.
fn by_position(name: &str, args: Vec<Expr>) -> Expr {
    match name {
        "contains" => Expr::call("instr", args).gt(0),
        "startswith" => Expr::call("instr", args).eq(1),
        _ => Expr::call("instr", args.into_iter().map(|arg| Expr::call("reverse", vec![arg])).collect()).eq(1),
    }
}
