//! Comparisons in Spark's spelling. A literal is written in the form that it takes here, where Spark would give it another.

use super::ast::{Expr, Op, lit};
use super::bind::{constant, operand_digits};
use super::cast::{CastMode, cast_value};
use super::coerce::{adapt_literal, common_type, decimal_digits, is_floating, is_instant, literal_type};
use super::compare::{Comparison, to_decimal, to_nanos};
use super::eval::are_equal;
use super::spark::are_nested_alike;
use super::spell::{Speller, Term, exprs};
use crate::error::Result;
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::owned::Value;
use crate::value::types::{DataType, MAX_PRECISION};

impl Speller<'_> {
    pub(super) fn comparison(&mut self, op: &Op, left: Term, right: Term) -> Result<Expr> {
        if !are_nested_alike(&left.data_type, &right.data_type)
            && let Some(common) = common_type(&left.data_type, &right.data_type)
        {
            return Ok(Expr::new(op.clone(), vec![left.into_type(&common), right.into_type(&common)]));
        }
        let is_swapped = left.value.is_some() && right.value.is_none();
        let (subject, other) = if is_swapped { (right, left) } else { (left, right) };
        let comparison = match op {
            Op::Compare(comparison) if is_swapped => comparison.mirrored(),
            Op::Compare(comparison) => *comparison,
            _ => Comparison::Equal,
        };
        let Some(other) = compared_with(other, &subject.data_type, comparison)? else {
            return Ok(match op {
                Op::NullSafeEqual => lit(false),
                _ => self.never_equal(subject.expr, comparison == Comparison::NotEqual)?,
            });
        };
        let sides = if is_swapped { vec![other.expr, subject.expr] } else { vec![subject.expr, other.expr] };
        Ok(Expr::new(op.clone(), sides))
    }

    /// The outcome of a comparison with what the subject cannot equal. It is null where the subject is.
    fn never_equal(&mut self, subject: Expr, outcome: bool) -> Result<Expr> {
        let comparison = if outcome { Comparison::Equal } else { Comparison::NotEqual };
        Ok(self.copy(&subject)?.compared(comparison, subject))
    }

    pub(super) fn between(&mut self, mut terms: Vec<Term>) -> Result<Expr> {
        let subject = terms.remove(0);
        let comparisons = [Comparison::GreaterOrEqual, Comparison::LessOrEqual];
        if self.is_generated || subject.value.is_some() {
            let mut tests = Vec::new();
            for (end, comparison) in terms.into_iter().zip(comparisons) {
                tests.push(self.compared_copy(&subject, comparison, end)?);
            }
            return Ok(Expr::new(Op::And, tests));
        }
        let mut args = vec![subject.expr];
        for (end, comparison) in terms.into_iter().zip(comparisons) {
            args.extend(compared_with(end, &subject.data_type, comparison)?.map(|end| end.expr));
        }
        Ok(Expr::new(Op::Between, args))
    }

    fn compared_copy(&mut self, subject: &Term, comparison: Comparison, other: Term) -> Result<Expr> {
        let copy = Term {
            expr: self.copy(&subject.expr)?,
            data_type: subject.data_type.clone(),
            value: subject.value.clone(),
        };
        self.comparison(&Op::Compare(comparison), copy, other)
    }

    /// Spells `IN`. We compare each item with the subject on its own, but Spark casts them all to one type.
    pub(super) fn is_in(&mut self, mut terms: Vec<Term>) -> Result<Expr> {
        let subject = terms.remove(0);
        if terms.is_empty() {
            return Ok(lit(false));
        }
        let mut items = Vec::new();
        for term in terms {
            items.extend(compared_with(term, &subject.data_type, Comparison::Equal)?);
        }
        if items.is_empty() {
            return self.never_equal(subject.expr, false);
        }
        let meets = |item: &Term| common_type(&subject.data_type, &item.data_type);
        let mut types = items.iter().filter(|item| item.data_type != DataType::Void).map(meets);
        let first = types.next().flatten();
        let is_exact = |data_type: &Option<DataType>| data_type.as_ref().is_some_and(|to| decimal_digits(to).is_some());
        let has_order_of_its_own = subject.data_type != DataType::String
            && items.iter().all(|item| item.value.is_some())
            && (is_floating(&subject.data_type) || is_instant(&subject.data_type));
        let is_one_list =
            has_order_of_its_own || types.all(|other| other == first || is_exact(&other) && is_exact(&first));
        if is_one_list && (subject.value.is_none() || items.iter().all(|item| item.value.is_some())) {
            return Ok(subject.expr.is_in(exprs(items)));
        }
        let mut tests = Vec::new();
        for item in items {
            tests.push(self.compared_copy(&subject, Comparison::Equal, item)?);
        }
        Ok(tests.into_iter().reduce(Expr::or).unwrap_or_else(|| lit(false)))
    }

    pub(super) fn simple_case(&mut self, mut terms: Vec<Term>) -> Result<Expr> {
        let subject = terms.remove(0);
        let has_subject = subject.value.is_none();
        let last = terms.len() - 1;
        let mut args = Vec::new();
        for (index, term) in terms.into_iter().enumerate() {
            args.push(if index % 2 == 1 || index == last {
                term.expr
            } else if has_subject {
                equal_to(term, &subject.data_type)?
            } else {
                self.compared_copy(&subject, Comparison::Equal, term)?
            });
        }
        if has_subject {
            args.insert(0, subject.expr);
        }
        Ok(Expr::new(Op::Case { has_subject }, args))
    }
}

/// What to look for among values of that type: null if none can equal the term.
pub(super) fn equal_to(term: Term, among: &DataType) -> Result<Expr> {
    let found = compared_with(term, among, Comparison::Equal)?;
    Ok(found.map_or_else(|| lit(Value::Null).cast(among.clone()), |term| term.expr))
}

/// The right side of a comparison with a value of the type `subject`. `None` if they are tested for equality and cannot be equal.
fn compared_with(term: Term, subject: &DataType, comparison: Comparison) -> Result<Option<Term>> {
    let Some(typed) = &term.value else { return Ok(Some(term)) };
    let adapted = adapt_literal(typed, &term.data_type, subject)?;
    let value = adapted.as_ref().unwrap_or(typed);
    let value = match (neighbours(value, subject)?, comparison) {
        (Some(_), Comparison::Equal | Comparison::NotEqual) => return Ok(None),
        (Some([below, _]), Comparison::Greater | Comparison::LessOrEqual) => below,
        (Some([_, above]), _) => above,
        (None, _) if adapted.is_none() || spark_adapts_alike(typed, &term.data_type, subject, value) => {
            return Ok(Some(term));
        }
        (None, _) => value.clone(),
    };
    Ok(Some(Term { expr: lit(value.clone()), data_type: literal_type(&value)?, value: Some(value) }))
}

fn spark_adapts_alike(typed: &Value, from: &DataType, subject: &DataType, adapted: &Value) -> bool {
    let Some(common) = common_type(subject, from) else { return false };
    let is_as_exact = is_floating(&common) == adapted.as_f64().is_some();
    is_as_exact && cast_value(typed.clone(), from, &common, CastMode::Spark).is_ok_and(|cast| are_equal(&cast, adapted))
}

/// The values of the subject's type on either side of one that has more digits than Spark can compare with it.
fn neighbours(value: &Value, subject: &DataType) -> Result<Option<[Value; 2]>> {
    if let Value::TimestampNanos(_) | Value::TimestampNtzNanos(_) = value {
        let below = to_nanos(value).map(|nanos| nanos.div_euclid(1000) as i64);
        return Ok(below.map(|below| [Value::Timestamp(below), Value::Timestamp(below + 1)]));
    }
    let DataType::Decimal { precision, scale } = *subject else { return Ok(None) };
    let digits = operand_digits(&constant(value.clone(), literal_type(value)?));
    let (Some(number), Some((_, places))) = (to_decimal(value), digits) else { return Ok(None) };
    if places <= scale || precision - scale + places <= MAX_PRECISION {
        return Ok(None);
    }
    let Some(unit) = power_of_ten(places - scale).filter(|unit| number.unscaled() % unit != 0) else { return Ok(None) };
    let below = number.unscaled().div_euclid(unit);
    Ok(Some([below, below + 1].map(|unscaled| Decimal::new(unscaled, scale).into())))
}
