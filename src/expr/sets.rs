//! Turns `id = 1 OR id = 2 OR ..` into `id IN (1, 2, ..)`, and a chain of `AND id <> k` into `NOT IN`.

use std::collections::HashMap;

use super::coerce::is_floating;
use super::compare::{Comparison, sort};
use super::eval::{Operation, TypedExpr};
use crate::value::owned::Value;
use crate::value::types::DataType;

/// Fewer comparisons than this are faster than a set.
const FEWEST_TERMS: usize = 4;

/// The terms of an OR or an AND, with those that compare one column made into one.
///
/// A term moves only past others that cannot fail, so an error comes from the same rows.
pub(super) fn gather_sets(terms: Vec<TypedExpr>, is_or: bool) -> Vec<TypedExpr> {
    let gathered = if is_or { Comparison::Equal } else { Comparison::NotEqual };
    let mut groups: Vec<Vec<TypedExpr>> = Vec::new();
    let mut open_groups = HashMap::new();
    for term in terms {
        let mut place = groups.len();
        match compared_input(&term) {
            Some((input, comparison)) if comparison == gathered => place = *open_groups.entry(input).or_insert(place),
            Some(_) => {}
            None => open_groups = HashMap::new(),
        }
        match groups.get_mut(place) {
            Some(group) => group.push(term),
            None => groups.push(vec![term]),
        }
    }
    let mut terms = Vec::new();
    for group in groups {
        if group.len() < FEWEST_TERMS { terms.extend(group) } else { terms.push(set_of(group, is_or)) }
    }
    terms
}

/// The input that a term compares with a constant, if such constants have one order among themselves.
fn compared_input(term: &TypedExpr) -> Option<(usize, Comparison)> {
    let (Operation::Compare(comparison), [operand, constant]) = (&term.kind, &term.args[..]) else { return None };
    let Operation::Input(input) = operand.kind else { return None };
    let data_type = &operand.data_type;
    let is_scalar = !data_type.is_nested() && *data_type != DataType::Void;
    let is_alike = is_floating(data_type) == is_floating(&constant.data_type);
    (is_scalar && is_alike && !constant.literal()?.is_null()).then_some((input, *comparison))
}

fn set_of(group: Vec<TypedExpr>, is_or: bool) -> TypedExpr {
    let mut items: Vec<Value> = group.iter().filter_map(|term| term.args[1].literal().cloned()).collect();
    sort(&mut items);
    let condition = |kind, arg| TypedExpr { kind, args: vec![arg], data_type: DataType::Boolean };
    let is_in = condition(Operation::InSet { items, has_null: false }, group[0].args[0].clone());
    if is_or { is_in } else { condition(Operation::Not, is_in) }
}
