//! Values as bytes that sort as Spark sorts the values.
//!
//! No value's bytes are the start of another's of the same type, so those of several keys can follow one another.

use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::float_rank;
use crate::expr::select::Order;
use crate::value::column::{Column, NULL};
use crate::value::types::DataType;
use crate::value::view::ValueRef;

/// The first byte of a key.
const NULL_FIRST: u8 = 0;
const PRESENT: u8 = 1;
const NULL_LAST: u8 = 2;

fn null_byte(order: Order) -> u8 {
    if order.has_nulls_first { NULL_FIRST } else { NULL_LAST }
}

#[inline(always)]
pub(super) fn write_key(out: &mut Buffer<u8>, value: ValueRef, data_type: &DataType, order: Order) -> Result<()> {
    if value.is_null() {
        return out.push(null_byte(order));
    }
    out.push(PRESENT)?;
    let start = out.len();
    write_ascending(out, value, data_type)?;
    if order.is_descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
    Ok(())
}

fn unsigned_32(number: i32) -> u32 {
    (number ^ i32::MIN) as u32
}

fn unsigned_64(number: i64) -> u64 {
    (number ^ i64::MIN) as u64
}

#[inline(always)]
fn write_ascending(out: &mut Buffer<u8>, value: ValueRef, data_type: &DataType) -> Result<()> {
    use ValueRef::*;
    let wide = match value {
        Boolean(value) => return out.push(value.into()),
        Date(days) => return out.extend_from_slice(&unsigned_32(days).to_be_bytes()),
        Integer(number) if !matches!(data_type, DataType::Long) => {
            return out.extend_from_slice(&unsigned_32(number as i32).to_be_bytes());
        }
        Integer(n) | Timestamp(n) | TimestampNtz(n) | TimestampNanos(n) | TimestampNtzNanos(n) | Time(n) => n,
        Float(number) => float_rank(number.into()),
        Double(number) => float_rank(number),
        Decimal(number) if matches!(data_type, DataType::Decimal { precision: ..=18, .. }) => number.unscaled() as i64,
        Decimal(number) => return out.extend_from_slice(&(number.unscaled() ^ i128::MIN).to_be_bytes()),
        String(text) => {
            // UTF-8 has no byte 255, so raising each by one frees zero to mark the end.
            let out = out.room(text.len() + 1)?;
            out.extend(text.bytes().map(|byte| byte.wrapping_add(1)));
            out.push(0);
            return Ok(());
        }
        _ => return write_sequence(out, value, data_type),
    };
    out.extend_from_slice(&unsigned_64(wide).to_be_bytes())
}

/// Writes bytes, items or fields. Among those a null is lowest, and a sequence that ends is lower still.
fn write_sequence(out: &mut Buffer<u8>, value: ValueRef, data_type: &DataType) -> Result<()> {
    let mut write_part = |part: ValueRef, data_type: &DataType| {
        out.push(if part.is_null() { 1 } else { 2 })?;
        if part.is_null() { Ok(()) } else { write_ascending(out, part, data_type) }
    };
    match (value, data_type) {
        (ValueRef::Array(items), DataType::Array { element, .. }) => {
            items.iter().try_for_each(|item| write_part(item, element))?;
        }
        (ValueRef::Struct(row), DataType::Struct(schema)) => {
            row.values().zip(schema.fields()).try_for_each(|(part, field)| write_part(part, &field.data_type))?;
        }
        // Zero marks the end, so the bytes 0 and 1 take two.
        (ValueRef::Binary(bytes), _) => {
            for &byte in bytes {
                if byte <= 1 {
                    out.push(1)?;
                }
                out.push(byte)?;
            }
        }
        _ => {}
    }
    out.push(0)
}

/// The rows whose key in this column may not be above the start of `bound`. Only numbers and times rule any out.
pub(super) fn contenders(column: &Column, order: Order, bound: &[u8], budget: &Budget) -> Result<Buffer<u32>> {
    // A key is a byte that tells null from a value, and then the value in up to 16 bytes.
    let (&first, value) = bound.split_first().unwrap_or((&0, &[]));
    let mut start = [0; 16];
    let len = value.len().min(start.len());
    start[..len].copy_from_slice(&value[..len]);
    let bound = (first, u128::from_be_bytes(start));
    let flip = if order.is_descending { u64::MAX } else { 0 };
    let wide_flip = if order.is_descending { u128::MAX } else { 0 };
    let is_null_in = null_byte(order) <= first;
    let is_in = |key: u128| (PRESENT, key) <= bound;
    let mut rows = Buffer::new(budget);
    let all = 0..column.len() as u32;
    macro_rules! keep_where {
        ($values:ident, $key:expr) => {
            rows.room(all.len())?.extend(all.filter(|&row| match column.keys.get(row as usize) {
                NULL => is_null_in,
                entry => is_in($key($values[entry as usize])),
            }))
        };
    }
    match column.values() {
        Some(Values::Int32(values)) => keep_where!(values, |n| u128::from(unsigned_32(n) ^ flip as u32) << 96),
        Some(Values::Int64(values)) => keep_where!(values, |n| u128::from(unsigned_64(n) ^ flip) << 64),
        Some(Values::Int128(values)) => keep_where!(values, |n| (n ^ i128::MIN) as u128 ^ wide_flip),
        Some(Values::Double(values)) => keep_where!(values, |n| u128::from(unsigned_64(float_rank(n)) ^ flip) << 64),
        _ => rows.extend(all)?,
    }
    Ok(rows)
}
