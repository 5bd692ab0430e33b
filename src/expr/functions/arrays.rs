//! Functions of arrays.

use std::cmp::Ordering;

use super::Parameter::{Any, Array, Element, Flag, Integer, Text, TextOrTexts, Whole};
use super::Returns::{By, First};
use super::{Call, Function, Returns, TEXT, function};
use crate::error::{Result, bail};
use crate::expr::bind::wrong_type;
use crate::expr::coerce::are_comparable;
use crate::expr::compare::{compare, sort};
use crate::expr::eval::{TypedExpr, are_equal, first_not_below};
use crate::value::owned::Value;
use crate::value::types::DataType;

const ELEMENT: Returns = By(|args| element_of(&args[0]));
const ORDERED: Returns = By(|args| ordered(args, args[0].data_type.clone()));
const ORDERED_ELEMENT: Returns = By(|args| ordered(args, element_of(&args[0])?));

pub(super) static FUNCTIONS: &[Function] = &[
    function("get", &[Array, Whole], ELEMENT, |call| {
        Ok(usize::try_from(call.whole(1)).ok().and_then(|index| call.items(0).get(index)).cloned().into())
    }),
    function("array_max", &[Array], ORDERED_ELEMENT, |call| Ok(extreme(call.items(0).iter(), Ordering::Greater))),
    function("array_min", &[Array], ORDERED_ELEMENT, |call| Ok(extreme(call.items(0).iter(), Ordering::Less))),
    function("array_position", &[Array, Element], By(|args| ordered(args, DataType::Long)), |call| {
        Ok(call.items(0).iter().position(|item| are_equal(item, call.value(1))).map_or(0, |at| at as i64 + 1).into())
    }),
    function("array_remove", &[Array, Element], ORDERED, |call| {
        Ok(array(call.items(0).iter().filter(|item| !are_equal(item, call.value(1)))))
    }),
    function("array_compact", &[Array], First, |call| Ok(array(call.items(0).iter().filter(|item| !item.is_null())))),
    function("array_append", &[Array, Element], First, |call| {
        Ok(call.value(0).as_array().map(|items| array(items.iter().chain([call.value(1)]))).into())
    })
    .taking_nulls(),
    function("array_prepend", &[Array, Element], First, |call| {
        Ok(call.value(0).as_array().map(|items| array([call.value(1)].into_iter().chain(items))).into())
    })
    .taking_nulls(),
    function("array_insert", &[Array, Whole, Element], First, insert).taking_nulls(),
    function("array_distinct", &[Array], ORDERED, |call| distinct(call, &|_| true)),
    function("array_union", &[Array, Array], ORDERED, |call| distinct(call, &|_| true)),
    function("array_intersect", &[Array, Array], ORDERED, |call| {
        let (first, second) = (Set::of(call, call.items(0))?, Set::of(call, call.items(1))?);
        distinct(call, &|item| first.has(item) && second.has(item))
    }),
    function("array_except", &[Array, Array], ORDERED, |call| {
        let second = Set::of(call, call.items(1))?;
        distinct(call, &|item| !second.has(item))
    }),
    function("arrays_overlap", &[Array, Array], By(|args| ordered(args, DataType::Boolean)), overlap),
    function("sort_array", &[Array, Flag], ORDERED, |call| {
        Ok(sorted(call.items(0), call.value(1).as_bool() != Some(false), true))
    })
    .last_optional(),
    function("array_sort", &[Array], ORDERED, |call| Ok(sorted(call.items(0), true, false))),
    function("array_join", &[TextOrTexts, Text, Text], TEXT, join).last_optional(),
    function("array_repeat", &[Any, Whole], By(|args| Ok(DataType::array(args[0].data_type.clone()))), |call| {
        let Some(count) = call.value(1).as_i64().map(|count| usize::try_from(count).unwrap_or(0)) else {
            return Ok(Value::Null);
        };
        call.make_room(count.saturating_mul(call.value(0).heap_bytes()))?;
        Ok(Value::Array(vec![call.value(0).clone(); count]))
    })
    .taking_nulls(),
    function("flatten", &[Array], By(flattened), |call| {
        let parts = call.items(0).iter().map(Value::as_array).collect::<Option<Vec<_>>>();
        Ok(parts.map(|parts| Value::Array(parts.concat())).into())
    }),
    function("slice", &[Array, Whole, Whole], First, slice),
    function("sequence", &[Integer, Integer, Integer], By(sequence_type), sequence).last_optional(),
];

/// `concat` of arrays.
pub static CONCAT: Function =
    function("concat arrays", &[Array, Array], First, |call| Ok(array(all_items(call)))).last_repeated();

/// `reverse` of an array.
pub static REVERSE: Function = function("reverse array", &[Array], First, |call| Ok(array(call.items(0).iter().rev())));

pub fn element_of(array: &TypedExpr) -> Result<DataType> {
    match &array.data_type {
        DataType::Array { element, .. } => Ok((**element).clone()),
        _ => Err(wrong_type("an array", array)),
    }
}

/// `result`, if the elements of the first argument have an order.
fn ordered(args: &[TypedExpr], result: DataType) -> Result<DataType> {
    let element = element_of(&args[0])?;
    if !are_comparable(&element, &element) {
        bail!(InvalidInput, "the type {element} has no order");
    }
    Ok(result)
}

fn flattened(args: &[TypedExpr]) -> Result<DataType> {
    match element_of(&args[0])? {
        inner @ DataType::Array { .. } => Ok(inner),
        _ => Err(wrong_type("an array of arrays", &args[0])),
    }
}

fn array<'a>(items: impl Iterator<Item = &'a Value>) -> Value {
    Value::Array(items.cloned().collect())
}

fn all_items<'a>(call: &'a Call<'_>) -> impl Iterator<Item = &'a Value> {
    call.values().filter_map(Value::as_array).flatten()
}

/// The greatest or the least value, ignoring nulls.
pub(super) fn extreme<'a>(values: impl Iterator<Item = &'a Value>, side: Ordering) -> Value {
    let values = values.filter(|value| !value.is_null());
    values.reduce(|best, next| if compare(next, best) == Some(side) { next } else { best }).cloned().into()
}

fn sorted(items: &[Value], ascends: bool, nulls_are_lowest: bool) -> Value {
    let mut values: Vec<Value> = items.iter().filter(|item| !item.is_null()).cloned().collect();
    let nulls = items.len() - values.len();
    sort(&mut values);
    values.resize(items.len(), Value::Null);
    if nulls_are_lowest {
        values.rotate_right(nulls);
    }
    if !ascends {
        values.reverse();
    }
    Value::Array(values)
}

/// Values to search among. Null is one of them like any other.
pub struct Set {
    sorted: Vec<Value>,
    has_null: bool,
}

impl Set {
    pub fn new<'a>(items: impl Iterator<Item = &'a Value>) -> Set {
        let (nulls, mut sorted): (Vec<Value>, Vec<Value>) = items.cloned().partition(Value::is_null);
        sort(&mut sorted);
        Set { sorted, has_null: !nulls.is_empty() }
    }

    fn of(call: &Call<'_>, items: &[Value]) -> Result<Set> {
        Set::make_room(call)?;
        Ok(Set::new(items.iter()))
    }

    /// Makes room for two sets of all the arguments' items, and for a result.
    fn make_room(call: &Call<'_>) -> Result<()> {
        call.make_room(6 * call.values().map(Value::content_bytes).sum::<usize>())
    }

    /// One more than the highest place.
    pub fn places(&self) -> usize {
        self.sorted.len() + 1
    }

    /// A number that equal values share.
    pub fn place(&self, value: &Value) -> Option<usize> {
        if value.is_null() {
            return self.has_null.then_some(self.sorted.len());
        }
        let place = first_not_below(&self.sorted, value);
        self.sorted.get(place).filter(|found| are_equal(found, value)).map(|_| place)
    }

    fn has(&self, value: &Value) -> bool {
        self.place(value).is_some()
    }
}

/// The first of each value that is wanted, among the items of all the arguments.
fn distinct(call: &Call<'_>, is_wanted: &dyn Fn(&Value) -> bool) -> Result<Value> {
    Set::make_room(call)?;
    let set = Set::new(all_items(call));
    let mut is_taken = vec![false; set.places()];
    let is_first = |item: &&Value| set.place(item).is_some_and(|place| !std::mem::replace(&mut is_taken[place], true));
    Ok(array(all_items(call).filter(|item| is_wanted(item)).filter(is_first)))
}

/// Without a common value, a null could have been one, unless an array is empty.
fn overlap(call: &Call<'_>) -> Result<Value> {
    let second = Set::of(call, call.items(1))?;
    if call.items(0).iter().any(|item| !item.is_null() && second.has(item)) {
        return Ok(true.into());
    }
    let is_unknown = !call.items(0).is_empty() && !call.items(1).is_empty() && all_items(call).any(Value::is_null);
    Ok(if is_unknown { Value::Null } else { false.into() })
}

/// A null is left out, unless there is a text for it.
fn join(call: &Call<'_>) -> Result<Value> {
    let Some(items) = call.value(0).as_array() else { bail!(InvalidInput, "expected an array, but found a string") };
    let parts: Vec<&str> = items.iter().filter_map(|item| item.as_str().or(call.value(2).as_str())).collect();
    let part_bytes = size_of::<&str>() + call.text(1).len();
    call.make_room(parts.iter().fold(0, |total, part| total.saturating_add(part.len() + part_bytes)))?;
    Ok(parts.join(call.text(1)).into())
}

/// A position outside the array is reached through nulls. At -1 the item becomes the last.
fn insert(call: &Call<'_>) -> Result<Value> {
    let (Some(items), Some(position)) = (call.value(0).as_array(), call.value(1).as_i64()) else {
        return Ok(Value::Null);
    };
    let Some(before) = usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX).checked_sub(1) else {
        bail!(InvalidInput, "the first element has the index 1, not 0");
    };
    let len = items.len().max(before);
    call.make_room(
        len.saturating_mul(2 * size_of::<Value>()).saturating_add(call.values().map(Value::heap_bytes).sum()),
    )?;
    let mut all = items.to_vec();
    all.resize(len, Value::Null);
    if position < 0 {
        all.rotate_right(len - items.len());
    }
    all.insert(if position < 0 { len - before } else { before }, call.value(2).clone());
    Ok(Value::Array(all))
}

fn slice(call: &Call<'_>) -> Result<Value> {
    let items = call.items(0);
    let Ok(len) = usize::try_from(call.whole(2)) else { bail!(InvalidInput, "the length is negative") };
    let start = match call.whole(1) {
        0 => bail!(InvalidInput, "the first element has the index 1, not 0"),
        from_end @ ..0 => items.len() as i64 + from_end,
        position => position - 1,
    };
    Ok(array(items.iter().skip(usize::try_from(start).unwrap_or(usize::MAX)).take(len)))
}

fn sequence_type(args: &[TypedExpr]) -> Result<DataType> {
    let widest =
        args.iter().map(|arg| &arg.data_type).max_by_key(|data_type| data_type.integer_range().map(|(_, most)| most));
    Ok(DataType::array(widest.cloned().unwrap_or(DataType::Integer)))
}

fn sequence(call: &Call<'_>) -> Result<Value> {
    let (first, last) = (i128::from(call.whole(0)), i128::from(call.whole(1)));
    let step = call.value(2).as_i64().map_or(if first <= last { 1 } else { -1 }, i128::from);
    if first != last && (last - first).signum() != step.signum() {
        bail!(InvalidInput, "steps of {step} do not lead from {first} to {last}");
    }
    let count = (last - first).checked_div(step).unwrap_or(0) + 1;
    call.make_room(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(size_of::<Value>()))?;
    Ok(Value::Array((0..count).map(|index| Value::Integer((first + index * step) as i64)).collect()))
}
