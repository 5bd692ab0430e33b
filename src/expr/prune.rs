//! What the bounds of columns prove about a condition.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::bind::constant;
use super::coerce::{decimal_digits, is_floating, is_instant, is_number};
use super::compare::{Comparison, compare};
use super::eval::{Inputs, Operation, Scope, TypedExpr, are_equal, first_not_below};
use super::kernel::bytes_of;
use super::like::Pattern;
use super::room::Room;
use crate::error::Result;
use crate::value::bounds::Bounds;
use crate::value::owned::Value;

/// For which of some rows a condition is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    NoRows,
    Unknown,
    AllRows,
}

/// The values that a condition may take.
#[derive(Clone, Copy)]
struct Outcomes {
    may_be_true: bool,
    may_be_false: bool,
    may_be_null: bool,
}

impl Outcomes {
    const ANY: Outcomes = Outcomes { may_be_true: true, may_be_false: true, may_be_null: true };

    fn only(value: Option<bool>) -> Self {
        Outcomes { may_be_true: value == Some(true), may_be_false: value == Some(false), may_be_null: value.is_none() }
    }

    /// For a test that is null just where its operand is.
    fn of_test(operand: &Bounds, may_be_true: bool, may_be_false: bool) -> Self {
        let has_values = !operand.has_only_nulls;
        Outcomes {
            may_be_true: may_be_true && has_values,
            may_be_false: may_be_false && has_values,
            may_be_null: !operand.has_no_nulls || !has_values,
        }
    }

    fn inverted_if(self, invert: bool) -> Self {
        if invert { Outcomes { may_be_true: self.may_be_false, may_be_false: self.may_be_true, ..self } } else { self }
    }

    fn and(self, other: Self) -> Self {
        let null_wins = |a: Self, b: Self| a.may_be_null && (b.may_be_null || b.may_be_true);
        Outcomes {
            may_be_true: self.may_be_true && other.may_be_true,
            may_be_false: self.may_be_false || other.may_be_false,
            may_be_null: null_wins(self, other) || null_wins(other, self),
        }
    }
}

/// Decides whether no row, every row or only some rows can match.
///
/// Statistics may rule rows out. That every row matches rests on constants alone, since rows are returned, counted and
/// deleted on that verdict without being tested.
pub(super) fn verdict(root: &TypedExpr, inputs: &[Bounds], room: Room<'_>) -> Verdict {
    let verdict = verdict_if_true(root, inputs, room);
    if verdict != Verdict::AllRows {
        return verdict;
    }
    let only_constant = |input: &Bounds| Bounds { constant: input.constant.clone(), ..Bounds::default() };
    verdict_if_true(root, &inputs.iter().map(only_constant).collect::<Vec<_>>(), room)
}

fn verdict_if_true(root: &TypedExpr, inputs: &[Bounds], room: Room<'_>) -> Verdict {
    match (Evidence { inputs, subject: &Bounds::default(), room }).outcomes(root) {
        Some(Outcomes { may_be_true: false, .. }) => Verdict::NoRows,
        Some(Outcomes { may_be_false: false, may_be_null: false, .. }) => Verdict::AllRows,
        _ => Verdict::Unknown,
    }
}

/// Works out what the bounds allow for each node.
/// Its methods give `None` when an evaluation fails, which is left for the rows themselves to report.
#[derive(Clone, Copy)]
struct Evidence<'a> {
    inputs: &'a [Bounds],
    subject: &'a Bounds,
    room: Room<'a>,
}

impl Inputs for Evidence<'_> {
    fn get(&self, input: usize, _: Room<'_>) -> Result<Cow<'_, Value>> {
        Ok(self.inputs[input].constant.as_ref().map_or(Cow::Owned(Value::Null), Cow::Borrowed))
    }
}

impl<'a> Evidence<'a> {
    fn is_constant(&self, node: &TypedExpr) -> bool {
        node.reads_only(&mut |input| self.inputs[input].constant.is_some())
            && (self.subject.constant.is_some() || !node.needs_subject())
            && !node.involves_lambda()
    }

    fn value(&self, node: &TypedExpr) -> Option<Value> {
        let scope = Scope::new(self, self.room).with_subject(self.subject.constant.as_ref().unwrap_or(&Value::Null));
        node.eval(scope).ok().map(Cow::into_owned)
    }

    fn outcomes(&self, node: &TypedExpr) -> Option<Outcomes> {
        match &node.kind {
            Operation::And | Operation::Or => {
                // OR is the inverse of the AND of the inverses.
                let is_or = matches!(node.kind, Operation::Or);
                let mut all = Outcomes::only(Some(true));
                for term in &node.args {
                    all = all.and(self.outcomes(term)?.inverted_if(is_or));
                    if !all.may_be_true && !all.may_be_null {
                        break;
                    }
                }
                Some(all.inverted_if(is_or))
            }
            Operation::Not => Some(self.outcomes(&node.args[0])?.inverted_if(true)),
            _ if self.is_constant(node) => Some(Outcomes::only(self.value(node)?.as_bool())),
            Operation::With => Evidence { subject: &*self.bounds(&node.args[0])?, ..*self }.outcomes(&node.args[1]),
            _ => self.test(node),
        }
    }

    fn test(&self, node: &TypedExpr) -> Option<Outcomes> {
        Some(match &node.kind {
            Operation::Input(_) | Operation::Subject => {
                compared(&*self.bounds(node)?, false, Comparison::Equal, &true.into())
            }
            Operation::IsNull => null_test(&*self.bounds(&node.args[0])?),
            Operation::Like(pattern) => like(&*self.bounds(&node.args[0])?, pattern),
            Operation::InSet { items, has_null } => {
                in_set(&*self.bounds(&node.args[0])?, is_floating(&node.args[0].data_type), items, *has_null)
            }
            Operation::Compare(comparison) => self.comparison(node, *comparison, false)?,
            Operation::NullSafeEqual => self.comparison(node, Comparison::Equal, true)?,
            _ => Outcomes::ANY,
        })
    }

    fn comparison(&self, node: &TypedExpr, comparison: Comparison, is_null_safe: bool) -> Option<Outcomes> {
        let (operand, constant, comparison) = match &node.args[..] {
            [operand, constant] if self.is_constant(constant) => (operand, constant, comparison),
            [constant, operand] if self.is_constant(constant) => (operand, constant, comparison.mirrored()),
            _ => return Some(Outcomes::ANY),
        };
        let bounds = self.bounds(operand)?;
        let constant = self.value(constant)?;
        if constant.is_null() {
            return Some(if is_null_safe { null_test(&bounds) } else { Outcomes::only(None) });
        }
        let mut outcomes = compared(&bounds, is_floating(&operand.data_type), comparison, &constant);
        if is_null_safe {
            outcomes.may_be_false |= std::mem::take(&mut outcomes.may_be_null);
        }
        Some(outcomes)
    }

    fn bounds(&self, node: &TypedExpr) -> Option<Cow<'a, Bounds>> {
        Some(match node.kind {
            Operation::Input(input) => Cow::Borrowed(&self.inputs[input]),
            Operation::Subject => Cow::Borrowed(self.subject),
            _ if self.is_constant(node) => Cow::Owned(Bounds::constant(self.value(node)?)),
            _ if is_condition(node) => {
                let Outcomes { may_be_true, may_be_false, may_be_null } = self.outcomes(node)?;
                Cow::Owned(Bounds {
                    min: Some((!may_be_false).into()),
                    max: Some(may_be_true.into()),
                    has_no_nulls: !may_be_null,
                    has_only_nulls: !may_be_true && !may_be_false,
                    ..Bounds::default()
                })
            }
            _ if keeps_order(node) => {
                let operand = self.bounds(&node.args[0])?;
                let image = |end: &Option<Value>| {
                    let args = vec![constant(end.clone()?, node.args[0].data_type.clone())];
                    self.value(&TypedExpr { kind: node.kind.clone(), args, data_type: node.data_type.clone() })
                };
                Cow::Owned(Bounds {
                    min: image(&operand.min),
                    max: image(&operand.max),
                    has_no_nans: true,
                    ..(*operand).clone()
                })
            }
            _ => Cow::Owned(Bounds::default()),
        })
    }
}

fn is_condition(node: &TypedExpr) -> bool {
    use Operation::*;
    matches!(node.kind, And | Or | Not | IsNull | Compare(_) | NullSafeEqual | InSet { .. } | Like(_))
}

/// Whether a node of one argument is null only where that is, and never gives less for more.
fn keeps_order(node: &TypedExpr) -> bool {
    match (&node.kind, &node.args[..]) {
        (Operation::Cast { or_null: false, .. }, [TypedExpr { data_type: from, .. }]) => {
            is_instant(from) && is_instant(&node.data_type)
                || decimal_digits(from).is_some() && is_number(&node.data_type)
        }
        (Operation::Call(function), [_]) => function.name == "year",
        _ => false,
    }
}

fn null_test(operand: &Bounds) -> Outcomes {
    let may_be_true = !operand.has_no_nulls || operand.has_only_nulls;
    Outcomes { may_be_true, may_be_false: !operand.has_only_nulls, may_be_null: false }
}

/// How the highest value that the bounds allow, NaN aside, compares with `value`.
fn compare_top(bounds: &Bounds, value: &Value) -> Ordering {
    let Some(max) = &bounds.max else { return Ordering::Greater };
    let extends_max = bytes_of(value).zip(bytes_of(max)).is_some_and(|(value, max)| value.starts_with(max));
    if bounds.max_is_prefix && extends_max {
        return Ordering::Greater;
    }
    compare(max, value).unwrap_or(Ordering::Greater)
}

fn compared(operand: &Bounds, is_floating: bool, comparison: Comparison, constant: &Value) -> Outcomes {
    let bottom = operand.min.as_ref().and_then(|min| compare(min, constant)).unwrap_or(Ordering::Less);
    let top = compare_top(operand, constant);
    let may_have_nan = is_floating && !operand.has_no_nans;
    let nan = if may_have_nan { compare(&Value::Double(f64::NAN), constant) } else { None };
    // Bounds that contradict each other prove nothing.
    let is_possible = |order: Ordering| (bottom..=top).contains(&order) || bottom > top || nan == Some(order);
    let may_be = |outcome: bool| {
        [Ordering::Less, Ordering::Equal, Ordering::Greater]
            .into_iter()
            .any(|order| is_possible(order) && comparison.accepts(order) == outcome)
    };
    Outcomes::of_test(operand, may_be(true), may_be(false))
}

fn in_set(operand: &Bounds, is_floating: bool, items: &[Value], has_null: bool) -> Outcomes {
    let may_have_nan = is_floating && !operand.has_no_nans;
    let lowest = items.get(operand.min.as_ref().map_or(0, |min| first_not_below(items, min)));
    let may_match = lowest.is_some_and(|item| compare_top(operand, item).is_ge())
        || may_have_nan && items.last().and_then(Value::as_f64).is_some_and(f64::is_nan);
    let is_only_value =
        |item| operand.min.as_ref().is_some_and(|min| are_equal(min, item)) && compare_top(operand, item).is_eq();
    let may_miss = may_have_nan || !lowest.is_some_and(is_only_value);
    let mut outcomes = Outcomes::of_test(operand, may_match, may_miss);
    if has_null {
        outcomes.may_be_null |= std::mem::take(&mut outcomes.may_be_false);
    }
    outcomes
}

fn like(operand: &Bounds, pattern: &Pattern) -> Outcomes {
    let prefix = pattern.prefix();
    let min = operand.min.as_ref().and_then(bytes_of);
    let max = operand.max.as_ref().and_then(bytes_of);
    let has_prefix = |end: Option<&[u8]>| end.unwrap_or_default().starts_with(prefix);
    let all_above = min.is_some_and(|min| min > prefix && !min.starts_with(prefix));
    let all_below = max.is_some_and(|max| max < prefix && !(operand.max_is_prefix && prefix.starts_with(max)));
    let all_match = pattern.is_only_prefix() && has_prefix(min) && has_prefix(max);
    Outcomes::of_test(operand, !all_above && !all_below, !all_match)
}

/// Whether statistics could show that `node` is never `value`. `has_subject` says that they bound the subject.
pub(super) fn can_rule_out(node: &TypedExpr, value: bool, has_subject: bool) -> bool {
    let mut terms = node.args.iter().map(|term| can_rule_out(term, value, has_subject));
    match (&node.kind, value) {
        (Operation::And, true) | (Operation::Or, false) => terms.any(|can| can),
        (Operation::And, false) | (Operation::Or, true) => terms.all(|can| can),
        (Operation::Not, _) => can_rule_out(&node.args[0], !value, has_subject),
        (Operation::Literal(constant), _) => constant.as_bool() != Some(value),
        (Operation::With, _) => can_rule_out(&node.args[1], value, is_bounded(&node.args[0], has_subject)),
        (Operation::Input(_) | Operation::Subject, _) => is_bounded(node, has_subject),
        (Operation::Compare(_) | Operation::NullSafeEqual, _) if node.args[1].literal().is_none() => false,
        (Operation::Like(pattern), _) if pattern.prefix().is_empty() => false,
        _ => is_condition(node) && is_bounded(&node.args[0], has_subject),
    }
}

fn is_bounded(node: &TypedExpr, has_subject: bool) -> bool {
    match node.kind {
        Operation::Input(_) => true,
        Operation::Subject => has_subject,
        _ => (keeps_order(node) || is_condition(node)) && node.args.iter().any(|arg| is_bounded(arg, has_subject)),
    }
}
