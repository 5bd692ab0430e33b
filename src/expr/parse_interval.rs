//! Intervals. No value has that type: each becomes a count of one unit, in the call `interval(count, unit)`.

use super::arithmetic::Operator;
use super::ast::{Expr, Op, lit};
use super::functions::time::Unit;
use super::lexer::{Token, Tokens, at_character};
use crate::error::{Result, error};
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::value::decimal::Decimal;
use crate::value::types::DataType;

/// The fields of `DAY TO SECOND` and of `YEAR TO MONTH`, each with the character before it and its number of values.
const DAY_FIELDS: [(&str, char, i64); 4] =
    [("day", ' ', 0), ("hour", ' ', 24), ("minute", ':', 60), ("second", ':', 60)];
const YEAR_FIELDS: [(&str, char, i64); 2] = [("year", ' ', 0), ("month", '-', 12)];

/// A count as it is written, and a unit.
type Term = (String, String);

impl Tokens<'_> {
    pub(super) fn starts_interval(&self) -> bool {
        self.is(0, "interval") && (matches!(self.peek(1), Token::String(_)) || self.starts_term(1))
    }

    fn starts_term(&self, ahead: usize) -> bool {
        let ahead = ahead + usize::from(self.is(ahead, "-") || self.is(ahead, "+"));
        let is_unit = matches!(self.peek(ahead + 1), Token::Word(unit) if Unit::named(unit).is_some());
        is_unit && matches!(self.peek(ahead), Token::Number { suffix: "", .. } | Token::String(_))
    }

    /// `INTERVAL 1 DAY 2 HOURS`, `INTERVAL '3' DAY`, `INTERVAL '1 day 2 hours'` or `INTERVAL '1 02:30' DAY TO MINUTE`.
    pub(super) fn interval(&mut self) -> Result<Expr> {
        let position = self.position();
        self.skip(1);
        let is_quoted = matches!(self.peek(0), Token::String(_));
        let terms = if self.starts_term(0) { self.terms()? } else { Some(terms_in(&self.string()?)) };
        let (count, unit) = match terms.as_deref() {
            // One whole count stays as it is written.
            Some([(count, unit)]) if is_quoted && count.parse::<i64>().is_ok() => (lit(count.as_str()), unit.clone()),
            Some([(count, unit)]) if whole_count(count).is_some() => (lit(whole_count(count)), unit.clone()),
            terms => {
                let invalid =
                    || error!(InvalidInput, "this is no interval of years and months, nor one of days and time");
                let (count, unit) = terms.and_then(sum).ok_or_else(|| at_character(invalid(), position))?;
                (lit(count), unit.to_owned())
            }
        };
        Ok(Expr::call("interval", vec![count, lit(unit)]))
    }

    fn terms(&mut self) -> Result<Option<Vec<Term>>> {
        let mut terms = Vec::new();
        // A sign after a term is an operator if a date or another interval follows it.
        while self.starts_term(0) {
            let is_negated = self.eat("-");
            self.eat("+");
            let count = match self.peek(0) {
                Token::Number { digits, .. } => (*digits).to_owned(),
                Token::String(text) => text.trim().to_owned(),
                _ => break,
            };
            self.skip(1);
            let unit = self.name()?;
            let count = if is_negated { negated(&count) } else { count };
            if terms.is_empty() && self.eat("to") {
                return Ok(fields(&count, &unit, &self.name()?));
            }
            terms.push((count, unit));
        }
        Ok(Some(terms))
    }
}

fn whole_count(count: &str) -> Option<i64> {
    count.parse().ok()
}

fn negated(count: &str) -> String {
    count.strip_prefix('-').map_or_else(|| format!("-{}", count.trim_start_matches('+')), str::to_owned)
}

fn terms_in(text: &str) -> Vec<Term> {
    let words: Vec<&str> = text.split_whitespace().skip_while(|word| word.eq_ignore_ascii_case("interval")).collect();
    words.chunks(2).map(|pair| (pair[0].to_owned(), pair.get(1).copied().unwrap_or_default().to_owned())).collect()
}

/// The terms of a text such as `-1 02:30`, from the field `first` to the field `last`.
fn fields(text: &str, first: &str, last: &str) -> Option<Vec<Term>> {
    let all = if first.eq_ignore_ascii_case("year") { &YEAR_FIELDS[..] } else { &DAY_FIELDS[..] };
    let place = |name: &str| all.iter().position(|(field, ..)| field.eq_ignore_ascii_case(name));
    let [(leading, ..), later @ ..] = all.get(place(first)?..=place(last)?).filter(|used| used.len() > 1)? else {
        return None;
    };
    let sign = if text.starts_with('-') { "-" } else { "" };
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut terms = Vec::new();
    for (unit, separator, values) in later.iter().rev() {
        let (before, count) = rest.rsplit_once(*separator)?;
        count.parse::<f64>().ok().filter(|count| (0.0..*values as f64).contains(count))?;
        terms.push((format!("{sign}{count}"), (*unit).to_owned()));
        rest = before;
    }
    terms.push((format!("{sign}{rest}"), (*leading).to_owned()));
    Some(terms)
}

/// The total in the finest unit among the terms. Only seconds can have a fraction, and months do not mix with days.
fn sum(terms: &[Term]) -> Option<(i64, &'static str)> {
    let mut months = None::<i64>;
    let mut micros = None::<i64>;
    let mut finest = MICROS_PER_DAY;
    for (count, unit) in terms {
        let (total, amount) = match Unit::named(unit)? {
            Unit::Months(size) => (&mut months, whole_count(count)?.checked_mul(size.into())?),
            Unit::Week => (&mut micros, whole_count(count)?.checked_mul(7 * MICROS_PER_DAY)?),
            Unit::Micros(MICROS_PER_SECOND) if count.contains('.') => {
                finest = 1;
                (&mut micros, i64::try_from(Decimal::parse(count.as_bytes())?.rescale(6)?.unscaled()).ok()?)
            }
            Unit::Micros(size) => {
                finest = finest.min(size);
                (&mut micros, whole_count(count)?.checked_mul(size)?)
            }
        };
        *total = Some(total.unwrap_or(0).checked_add(amount)?);
    }
    match (months, micros) {
        (Some(months), None) => Some((months, "MONTH")),
        (None, Some(micros)) => Some((micros / finest, Unit::Micros(finest).in_intervals().0)),
        _ => None,
    }
}

/// An interval as a count of the finest unit of its kind.
struct Span {
    count: Expr,
    is_months: bool,
}

impl Span {
    /// Also reads the functions that make an interval.
    fn of(expr: &Expr) -> Option<Span> {
        let Op::Call(name) = &expr.op else { return None };
        let (sizes, is_months): (&[i64], bool) = match (name.as_str(), expr.args.len()) {
            ("make_ym_interval", ..=2) => (&[12, 1], true),
            ("make_dt_interval", ..=4) => {
                (&[MICROS_PER_DAY, 3600 * MICROS_PER_SECOND, 60 * MICROS_PER_SECOND, MICROS_PER_SECOND], false)
            }
            ("interval", 2) => match Unit::named(expr.args[1].as_text()?)? {
                Unit::Months(size) => (&[size.into()], true),
                Unit::Week => (&[7 * MICROS_PER_DAY], false),
                Unit::Micros(size) => (&[size], false),
            },
            _ => return None,
        };
        let scaled = |(count, size): (&Expr, &i64)| whole(arithmetic(Operator::Multiply, count.clone(), long(*size)));
        let count = expr.args.iter().zip(sizes).map(scaled).reduce(|sum, next| arithmetic(Operator::Add, sum, next));
        Some(Span { count: count.unwrap_or(lit(0)), is_months })
    }

    fn with(self, operator: Operator, operand: Expr) -> Expr {
        Span { count: whole(arithmetic(operator, self.count, operand)), ..self }.into_expr()
    }

    fn into_expr(self) -> Expr {
        Expr::call("interval", vec![self.count, lit(if self.is_months { "MONTH" } else { "MICROSECOND" })])
    }
}

fn long(number: i64) -> Expr {
    Expr::leaf(Op::Suffixed(number, DataType::Long))
}

fn arithmetic(operator: Operator, left: Expr, right: Expr) -> Expr {
    Expr::new(Op::Arithmetic(operator), vec![left, right])
}

fn whole(number: Expr) -> Expr {
    Expr::call("round", vec![number]).cast(DataType::Long)
}

fn is_span(expr: &Expr) -> bool {
    matches!(&expr.op, Op::Call(name) if ["interval", "make_interval", "make_ym_interval", "make_dt_interval"].contains(&name.as_str()))
}

/// The node for an operator, where one that computes with intervals is rewritten to compute with their counts.
pub(super) fn operation(op: Op, args: Vec<Expr>) -> Expr {
    let rewritten = if args.iter().any(is_span) { with_counts(&op, &args) } else { None };
    rewritten.unwrap_or_else(|| Expr::new(op, args))
}

fn with_counts(op: &Op, args: &[Expr]) -> Option<Expr> {
    use Operator::{Add, Divide, Multiply, Subtract};
    if let Op::Compare(_) | Op::NullSafeEqual | Op::Between = op {
        return Some(Expr::new(op.clone(), args.iter().map(micros_of).collect::<Option<_>>()?));
    } else if let (Op::Negate, [Expr { op: Op::Call(name), args: parts, .. }]) = (op, args)
        && name == "interval"
        && parts.len() == 2
    {
        return Some(Expr::call(name, vec![arithmetic(Multiply, parts[0].clone(), long(-1)), parts[1].clone()]));
    }
    let (Op::Arithmetic(operator), [left, right]) = (op, args) else { return None };
    if matches!(operator, Add | Subtract) && right.op == Op::Call("make_interval".to_owned()) {
        return shifted_by_parts(left, *operator, right);
    }
    let is_made = |expr: &Expr| expr.op != Op::Call("interval".to_owned());
    Some(match (*operator, Span::of(left), Span::of(right)) {
        (Multiply | Divide, Some(span), None) => span.with(*operator, right.clone()),
        (Multiply, None, Some(span)) => span.with(Multiply, left.clone()),
        (Add | Subtract, Some(a), Some(b)) if is_days(left) && is_days(right) => {
            let days = arithmetic(Operator::Quotient, arithmetic(*operator, a.count, b.count), long(MICROS_PER_DAY));
            Expr::call("interval", vec![days, lit("DAY")])
        }
        (Add | Subtract, Some(a), Some(b)) if a.is_months == b.is_months => a.with(*operator, b.count),
        (Add | Subtract, None, Some(span)) if is_made(right) => arithmetic(*operator, left.clone(), span.into_expr()),
        (Add, Some(span), None) if is_made(left) => arithmetic(Add, right.clone(), span.into_expr()),
        _ => return None,
    })
}

/// Whether this is an interval of whole days, which leaves a date a date.
fn is_days(interval: &Expr) -> bool {
    let unit = interval.args.get(1).and_then(Expr::as_text).and_then(Unit::named);
    matches!(unit, Some(Unit::Week | Unit::Micros(MICROS_PER_DAY)))
}

/// `instant + make_interval(years, months, weeks, days, hours, minutes, seconds)`, as months, then days, then time.
fn shifted_by_parts(instant: &Expr, operator: Operator, made: &Expr) -> Option<Expr> {
    let part = |index: usize| made.args.get(index).cloned().unwrap_or(lit(0));
    let months = Span::of(&Expr::call("make_ym_interval", vec![part(0), part(1)]))?.into_expr();
    let days = arithmetic(Operator::Add, arithmetic(Operator::Multiply, part(2), long(7)), part(3));
    let days = Expr::call("interval", vec![days, lit("DAY")]);
    let shifted = arithmetic(operator, arithmetic(operator, instant.clone(), months), days);
    let time = Span::of(&Expr::call("make_dt_interval", vec![lit(0), part(4), part(5), part(6)]))?.into_expr();
    match made.args.len() {
        ..=4 => Some(shifted),
        5..=7 => Some(arithmetic(operator, shifted, time)),
        _ => None,
    }
}

/// The microseconds of an interval of days and time, or of `end - start`.
fn micros_of(expr: &Expr) -> Option<Expr> {
    if expr.op == Op::Arithmetic(Operator::Subtract) {
        return Some(Expr::call("timestampdiff", vec![lit("MICROSECOND"), expr.args[1].clone(), expr.args[0].clone()]));
    }
    Span::of(expr).filter(|span| !span.is_months).map(|span| span.count)
}
