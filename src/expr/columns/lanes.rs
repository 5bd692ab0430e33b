//! Columns as plain slices with a number for every row, which is what kernels loop over.
//!
//! A null gets a filler, so that no loop has to test for it. The result is null there whatever the kernel computed.

use std::ops::Deref;

use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::compare::to_double;
use crate::value::column::{Column, Entries, Keys, NULL};
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::types::DataType;

pub(super) enum Lane<'a, T> {
    Stored(&'a [T]),
    Made(Buffer<T>),
}

impl<T> Deref for Lane<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Lane::Stored(numbers) => numbers,
            Lane::Made(numbers) => numbers,
        }
    }
}

/// Gives `Ok(None)` from a kernel if the option is empty.
macro_rules! or_decline {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}

pub(super) use or_decline;

#[inline]
fn gather<S: Copy, T: Copy>(
    stored: &[S],
    keys: &Keys,
    filler: T,
    budget: &Budget,
    mut convert: impl FnMut(S) -> T,
) -> Result<Buffer<T>> {
    let mut entry = |key: u32| stored.get(key as usize).map_or(filler, |&number| convert(number));
    match keys {
        Keys::Identity(len) => Buffer::collect(budget, stored[..*len].iter().map(|&number| convert(number))),
        Keys::Repeated { key, len } => Buffer::collect(budget, std::iter::repeat_n(entry(*key), *len)),
        Keys::Listed(keys) => Buffer::collect(budget, keys.iter().map(|&key| entry(key))),
    }
}

/// The stored integers of booleans, integers, decimals, dates or times, if all of them fit in 64 bits.
pub(super) fn wholes<'a>(column: &'a Column, filler: i64, budget: &Budget) -> Result<Option<Lane<'a, i64>>> {
    let keys = &column.keys;
    let mut all_fit = true;
    let numbers = match (or_decline!(column.values()), keys) {
        (Values::Int64(numbers), Keys::Identity(len)) => return Ok(Some(Lane::Stored(&numbers[..*len]))),
        (Values::Int64(numbers), _) => gather(numbers, keys, filler, budget, |number| number)?,
        (Values::Int32(numbers), _) => gather(numbers, keys, filler, budget, i64::from)?,
        (Values::Boolean(flags), _) => gather(flags, keys, filler, budget, i64::from)?,
        (Values::Int128(numbers), _) => gather(numbers, keys, filler, budget, |number| {
            all_fit &= i128::from(number as i64) == number;
            number as i64
        })?,
        _ => return Ok(None),
    };
    Ok(if all_fit { Some(Lane::Made(numbers)) } else { None })
}

/// `wholes`, each times `factor`.
pub(super) fn scaled<'a>(column: &'a Column, factor: i128, budget: &Budget) -> Result<Option<Lane<'a, i64>>> {
    let numbers = or_decline!(wholes(column, 0, budget)?);
    if factor == 1 {
        return Ok(Some(numbers));
    }
    let factor = or_decline!(i64::try_from(factor).ok());
    Ok(map(&numbers, budget, |number| number.checked_mul(factor))?.map(Lane::Made))
}

/// `wholes` in 128 bits.
pub(super) fn wides(column: &Column, filler: i64, budget: &Budget) -> Result<Option<Buffer<i128>>> {
    if let Some(Values::Int128(numbers)) = column.values() {
        return gather(numbers, &column.keys, filler.into(), budget, |number| number).map(Some);
    }
    Buffer::collect(budget, or_decline!(wholes(column, filler, budget)?).iter().map(|&number| number.into())).map(Some)
}

/// The nearest doubles to numbers of any type.
pub(super) fn reals<'a>(column: &'a Column, data_type: &DataType, budget: &Budget) -> Result<Option<Lane<'a, f64>>> {
    let keys = &column.keys;
    let numbers = match (or_decline!(column.values()), keys) {
        (Values::Double(numbers), Keys::Identity(len)) => return Ok(Some(Lane::Stored(&numbers[..*len]))),
        (Values::Double(numbers), _) => gather(numbers, keys, 1.0, budget, |number| number)?,
        (Values::Float(numbers), _) => gather(numbers, keys, 1.0, budget, f64::from)?,
        _ => {
            let numbers = or_decline!(wholes(column, 1, budget)?);
            let scale = scale_of(data_type);
            let unit = or_decline!(power_of_ten(scale)) as f64;
            // Where both are exact as doubles, the one division rounds correctly.
            let nearest = |&number: &i64| match number.unsigned_abs() >> 53 {
                _ if scale == 0 => number as f64,
                0 if scale <= 18 => number as f64 / unit,
                _ => to_double(&Decimal::new(number.into(), scale).into()).unwrap_or_default(),
            };
            Buffer::collect(budget, numbers.iter().map(nearest))?
        }
    };
    Ok(Some(Lane::Made(numbers)))
}

/// The places after the point, which an integer has none of.
pub(super) fn scale_of(data_type: &DataType) -> u8 {
    if let DataType::Decimal { scale, .. } = data_type { *scale } else { 0 }
}

/// The results for each number, unless one has none.
#[inline]
pub(super) fn map<A: Copy, T: Default>(
    numbers: &[A],
    budget: &Budget,
    compute: impl Fn(A) -> Option<T>,
) -> Result<Option<Buffer<T>>> {
    zip(numbers, numbers, budget, |number, _| compute(number))
}

/// The results for each pair, unless one has none. The loop does not stop there, so that it needs no branch.
#[inline]
pub(super) fn zip<A: Copy, T: Default>(
    left: &[A],
    right: &[A],
    budget: &Budget,
    compute: impl Fn(A, A) -> Option<T>,
) -> Result<Option<Buffer<T>>> {
    let mut has_all = true;
    let mut results = Buffer::new(budget);
    results.room(left.len())?.extend(left.iter().zip(right).map(|(&a, &b)| {
        let result = compute(a, b);
        has_all &= result.is_some();
        result.unwrap_or_default()
    }));
    Ok(if has_all { Some(results) } else { None })
}

pub(super) fn has_nulls(keys: &Keys) -> bool {
    match keys {
        Keys::Identity(_) => false,
        Keys::Repeated { key, .. } => *key == NULL,
        Keys::Listed(keys) => keys.iter().fold(false, |has_null, &key| has_null | (key == NULL)),
    }
}

/// Sets the key of each row to `NULL` where `source` has a null.
pub(super) fn copy_nulls(keys: &mut [u32], source: &Keys) {
    match source {
        Keys::Listed(source) => {
            keys.iter_mut().zip(source.iter()).for_each(|(key, &from)| *key |= if from == NULL { NULL } else { 0 });
        }
        Keys::Repeated { key: NULL, .. } => keys.fill(NULL),
        _ => {}
    }
}

/// The column of a kernel's results, which is null where any argument is.
pub(super) fn result(values: Values, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    let mut keys = Keys::Identity(values.len());
    if args.iter().any(|arg| has_nulls(&arg.keys)) {
        let mut listed = Buffer::collect(budget, 0..values.len() as u32)?;
        args.iter().for_each(|arg| copy_nulls(&mut listed, &arg.keys));
        keys = Keys::listed(listed);
    }
    Ok(Some(Column { keys, entries: Entries::leaf(values, false) }))
}

/// `result` for the stored integers of a type, if all are in its range.
pub(super) fn whole_result(
    numbers: Buffer<i64>,
    data_type: &DataType,
    args: &[Column],
    budget: &Budget,
) -> Result<Option<Column>> {
    let (min, max) = match *data_type {
        DataType::Decimal { precision: 19.., .. } => {
            return wide_result(Buffer::collect(budget, numbers.iter().map(|&n| n.into()))?, data_type, args, budget);
        }
        DataType::Decimal { precision, .. } => (1 - 10i64.pow(precision.into()), 10i64.pow(precision.into()) - 1),
        DataType::Date => (i32::MIN.into(), i32::MAX.into()),
        _ => data_type.integer_range().unwrap_or((i64::MIN, i64::MAX)),
    };
    let is_in_range = |number: i64| number.wrapping_sub(min) as u64 <= max.abs_diff(min);
    let values = if matches!(data_type, DataType::Byte | DataType::Short | DataType::Integer | DataType::Date) {
        Values::Int32(or_decline!(map(&numbers, budget, |n| is_in_range(n).then_some(n as i32))?))
    } else if max == i64::MAX || numbers.iter().fold(true, |all, &number| all & is_in_range(number)) {
        Values::Int64(numbers)
    } else {
        return Ok(None);
    };
    result(values, args, budget)
}

/// `whole_result` for numbers of 128 bits.
pub(super) fn wide_result(
    numbers: Buffer<i128>,
    data_type: &DataType,
    args: &[Column],
    budget: &Budget,
) -> Result<Option<Column>> {
    let DataType::Decimal { precision: precision @ 19.., .. } = *data_type else {
        let narrow = or_decline!(map(&numbers, budget, |number| i64::try_from(number).ok())?);
        return whole_result(narrow, data_type, args, budget);
    };
    let max = or_decline!(power_of_ten(precision)) - 1;
    if !numbers.iter().fold(true, |all, &number| all & (number.wrapping_add(max) as u128 <= 2 * max as u128)) {
        return Ok(None);
    }
    result(Values::Int128(numbers), args, budget)
}

/// The quotient, halves going away from zero.
pub(super) fn rounded_quotient(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let is_half_or_more = 2 * (dividend - quotient * divisor).unsigned_abs() >= divisor.unsigned_abs();
    Some(quotient + if is_half_or_more { dividend.signum() * divisor.signum() } else { 0 })
}
