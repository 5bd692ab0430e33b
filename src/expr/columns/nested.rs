//! Looks into arrays, maps and structs where they are stored. A result shares its entries with its argument.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use super::compare::compare_borrowed;
use super::lanes::{or_decline, whole_result, wholes};
use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::expr::eval::TypedExpr;
use crate::expr::functions::Function;
use crate::expr::functions::nested::{ARRAY_CONTAINS, ELEMENT_AT, FIELD, ITEM, LOOKUP, STRUCT, TRY_ELEMENT_AT};
use crate::expr::kernel::truth_column;
use crate::value::column::{Column, Entries, Keys, NULL, item_range};
use crate::value::owned::Value;
use crate::value::types::DataType;

pub(super) fn column(
    function: &Function,
    node: &TypedExpr,
    args: &[Column],
    budget: &Budget,
) -> Result<Option<Column>> {
    let is = |special: &Function| ptr::eq(function, special);
    if is(&STRUCT) {
        return Ok(Some(Column {
            keys: Keys::Identity(args[0].len()),
            entries: Arc::new(Entries::Struct(args.to_vec())),
        }));
    } else if is(&FIELD) {
        let position = or_decline!(node.args[1].literal().and_then(Value::as_i64));
        return args[0].field(position as usize, budget).map(Some);
    }
    match (&*args[0].entries, &node.args[0].data_type) {
        (Entries::List { offsets, .. } | Entries::Map { offsets, .. }, _) if function.name == "size" => {
            let size = |row| match args[0].keys.get(row) {
                NULL => 0,
                key => item_range(offsets, key as usize).len() as i64,
            };
            whole_result(Buffer::collect(budget, (0..args[0].len()).map(size))?, &node.data_type, args, budget)
        }
        (Entries::List { offsets, items }, _) if is(&ITEM) || is(&ELEMENT_AT) || is(&TRY_ELEMENT_AT) => {
            let indexes = or_decline!(wholes(&args[1], 0, budget)?);
            let found = for_each_list(args, offsets, budget, &|row, mut list| {
                let item = match indexes[row] {
                    index if is(&ITEM) => usize::try_from(index).ok().and_then(|index| list.nth(index)),
                    0 => return None,
                    from_end @ ..0 => usize::try_from(-(from_end + 1)).ok().and_then(|index| list.nth_back(index)),
                    position => usize::try_from(position - 1).ok().and_then(|index| list.nth(index)),
                };
                if is(&TRY_ELEMENT_AT) { Some(item.map_or(NULL, |item| item as u32)) } else { Some(item? as u32) }
            })?;
            items.select(&Keys::listed(or_decline!(found)), budget).map(Some)
        }
        (Entries::List { offsets, items }, DataType::Array { element, .. }) if is(&ARRAY_CONTAINS) => {
            let truths = for_each_list(args, offsets, budget, &|row, mut list| {
                let sought = args[1].get(row, &node.args[1].data_type);
                let is_sought = |item| compare_borrowed(items.get(item, element), sought).is_some_and(|o| o.is_eq());
                let is_found = list.clone().any(is_sought);
                Some(if !is_found && list.any(|item| items.keys.get(item) == NULL) { NULL } else { is_found.into() })
            })?;
            truth_column(or_decline!(truths)).map(Some)
        }
        (Entries::Map { offsets, keys, values }, DataType::Map { key, .. }) if is(&LOOKUP) => {
            let found = for_each_list(args, offsets, budget, &|row, mut pairs| {
                let sought = args[1].get(row, &node.args[1].data_type);
                let is_sought =
                    |&pair: &usize| compare_borrowed(keys.get(pair, key), sought).is_some_and(|o| o.is_eq());
                Some(pairs.rfind(is_sought).map_or(NULL, |pair| pair as u32))
            })?;
            values.select(&Keys::listed(or_decline!(found)), budget).map(Some)
        }
        _ => Ok(None),
    }
}

/// A key for each row, from the items of its list or map. It is `NULL` where either argument is null.
fn for_each_list(
    args: &[Column],
    offsets: &[u32],
    budget: &Budget,
    key_for: &dyn Fn(usize, Range<usize>) -> Option<u32>,
) -> Result<Option<Buffer<u32>>> {
    let mut keys = Buffer::new(budget);
    for (row, key) in keys.extend_filled(NULL, args[0].len())?.iter_mut().enumerate() {
        budget.check_cancelled()?;
        let list = args[0].keys.get(row);
        if list != NULL && args[1].keys.get(row) != NULL {
            *key = or_decline!(key_for(row, item_range(offsets, list as usize)));
        }
    }
    Ok(Some(keys))
}
