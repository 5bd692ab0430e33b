//! Builds a column value by value.

use std::sync::Arc;

use super::column::{Column, Entries, Keys, NULL};
use super::owned::Value;
use super::types::DataType;
use super::view::ValueRef;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::{ByteArrays, Values, append_short};
use crate::error::{Context, Error, Result, error, excerpt_of};

/// The typed `push_*` calls trust the caller to have checked range and scale; `push_value` checks.
pub(crate) struct ColumnBuilder {
    data_type: DataType,
    /// The rows up to the last null. Those after it have consecutive keys, which are filled in when needed.
    keys: Buffer<u32>,
    keyed_entries: u32,
    entries: u32,
    node: Growing,
}

enum Growing {
    Leaf(Values),
    Struct(Vec<ColumnBuilder>),
    /// The items of a list, or the keys and the values of a map, with where each entry ends.
    Repeated(Vec<ColumnBuilder>, Buffer<u32>),
}

macro_rules! typed_push {
    ($($name:ident($type:ty) => $kind:ident),*) => {$(
        #[inline]
        pub fn $name(&mut self, value: $type) -> Result<()> {
            let Growing::Leaf(Values::$kind(values)) = &mut self.node else { return Err(self.mismatch()) };
            self.entries += 1;
            values.push(value)
        }
    )*};
}

impl ColumnBuilder {
    pub fn new(data_type: &DataType, budget: &Budget) -> Self {
        let child = |data_type: &DataType| ColumnBuilder::new(data_type, budget);
        let node = match data_type {
            DataType::Struct(schema) => {
                Growing::Struct(schema.fields().iter().map(|field| child(&field.data_type)).collect())
            }
            DataType::Variant => Growing::Struct(vec![child(&DataType::Binary), child(&DataType::Binary)]),
            DataType::Array { element, .. } => Growing::Repeated(vec![child(element)], Buffer::new(budget)),
            DataType::Map { key, value, .. } => Growing::Repeated(vec![child(key), child(value)], Buffer::new(budget)),
            DataType::Void | DataType::Boolean => Growing::Leaf(Values::Boolean(Buffer::new(budget))),
            DataType::Byte | DataType::Short | DataType::Integer | DataType::Date => {
                Growing::Leaf(Values::Int32(Buffer::new(budget)))
            }
            DataType::Float => Growing::Leaf(Values::Float(Buffer::new(budget))),
            DataType::Double => Growing::Leaf(Values::Double(Buffer::new(budget))),
            DataType::String | DataType::Binary => Growing::Leaf(Values::Bytes(ByteArrays::new(budget))),
            DataType::Decimal { precision: 19.., .. } => Growing::Leaf(Values::Int128(Buffer::new(budget))),
            _ => Growing::Leaf(Values::Int64(Buffer::new(budget))),
        };
        ColumnBuilder { data_type: data_type.clone(), keys: Buffer::new(budget), keyed_entries: 0, entries: 0, node }
    }

    #[inline]
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The rows so far.
    #[inline]
    pub fn len(&self) -> usize {
        self.keys.len() + (self.entries - self.keyed_entries) as usize
    }

    #[inline]
    pub fn push_null(&mut self) -> Result<()> {
        self.fill_keys()?;
        self.keys.push(NULL)
    }

    #[inline]
    fn fill_keys(&mut self) -> Result<()> {
        let unkeyed = std::mem::replace(&mut self.keyed_entries, self.entries)..self.entries;
        self.keys.extend(unkeyed)
    }

    typed_push!(push_bool(bool) => Boolean, push_f32(f32) => Float, push_f64(f64) => Double, push_bytes(&[u8]) => Bytes);

    /// The string `bytes[..len]`. It is faster than `push_bytes` where more bytes follow it.
    #[inline(always)]
    pub fn push_prefix(&mut self, bytes: &[u8], len: usize) -> Result<()> {
        let Growing::Leaf(Values::Bytes(values)) = &mut self.node else { return Err(self.mismatch()) };
        let (ends, data) = values.room(1, len + 48)?;
        append_short::<48>(data, bytes, len);
        ends.push(data.len() as u32);
        self.entries += 1;
        Ok(())
    }

    /// An integer, date, time or unscaled decimal.
    #[inline]
    pub fn push_i64(&mut self, value: i64) -> Result<()> {
        self.entries += 1;
        match &mut self.node {
            Growing::Leaf(Values::Int64(values)) => values.push(value),
            Growing::Leaf(Values::Int32(values)) => values.push(value as i32),
            Growing::Leaf(Values::Int128(values)) => values.push(value.into()),
            _ => Err(self.mismatch()),
        }
    }

    /// An unscaled decimal.
    #[inline]
    pub fn push_i128(&mut self, value: i128) -> Result<()> {
        let Growing::Leaf(Values::Int128(values)) = &mut self.node else { return self.push_i64(value as i64) };
        self.entries += 1;
        values.push(value)
    }

    /// A struct's fields, a variant's metadata and value, a list's items, or a map's keys and values.
    #[inline]
    pub fn children(&mut self) -> &mut [ColumnBuilder] {
        match &mut self.node {
            Growing::Leaf(_) => &mut [],
            Growing::Struct(children) | Growing::Repeated(children, _) => children,
        }
    }

    /// Ends a nested value whose parts have been pushed to the children: for a struct, one to each.
    #[inline]
    pub fn end_nested(&mut self) -> Result<()> {
        self.entries += 1;
        let Growing::Repeated(children, ends) = &mut self.node else { return Ok(()) };
        if ends.is_empty() {
            ends.push(0)?;
        }
        ends.push(children[0].len() as u32)
    }

    /// Struct fields are taken by position. After an error the builder must be dropped.
    pub fn push_value(&mut self, value: &Value) -> Result<()> {
        let misfit = |data_type| error!(InvalidInput, "{:?} is not a {data_type}", excerpt_of(value));
        match (value, &self.data_type) {
            (Value::Null, _) => self.push_null(),
            (Value::Boolean(value), DataType::Boolean) => self.push_bool(*value),
            (Value::Integer(n), wanted) if wanted.integer_range().is_some_and(|(min, max)| (min..=max).contains(n)) => {
                self.push_i64(*n)
            }
            (Value::Float(value), DataType::Float) => self.push_f32(*value),
            (Value::Double(value), DataType::Double) => self.push_f64(*value),
            (Value::Decimal(value), wanted @ DataType::Decimal { precision, scale }) => {
                let fitted = value.fit(*precision, *scale).ok_or_else(|| misfit(wanted))?;
                self.push_i128(fitted.unscaled())
            }
            (Value::String(text), DataType::String) => self.push_bytes(text.as_bytes()),
            (Value::Binary(bytes), DataType::Binary) => self.push_bytes(bytes),
            (Value::Date(days), DataType::Date) => self.push_i64((*days).into()),
            (Value::Timestamp(ticks), DataType::Timestamp)
            | (Value::TimestampNtz(ticks), DataType::TimestampNtz)
            | (Value::TimestampNanos(ticks), DataType::TimestampNanos)
            | (Value::TimestampNtzNanos(ticks), DataType::TimestampNtzNanos)
            | (Value::Time(ticks), DataType::Time) => self.push_i64(*ticks),
            (Value::Variant(variant), DataType::Variant) => {
                self.children()[0].push_bytes(variant.metadata())?;
                self.children()[1].push_bytes(variant.value())?;
                self.end_nested()
            }
            (Value::Struct(row), DataType::Struct(schema)) if row.values.len() == schema.fields().len() => {
                for ((child, value), field) in self.children().iter_mut().zip(&row.values).zip(row.schema.fields()) {
                    child.push_value(value).at(|| format!("field `{}`", field.name))?;
                }
                self.end_nested()
            }
            (Value::Array(items), DataType::Array { .. }) => {
                items.iter().try_for_each(|item| self.children()[0].push_value(item))?;
                self.end_nested()
            }
            (Value::Map(entries), DataType::Map { .. }) => {
                for (key, value) in entries {
                    self.children()[0].push_value(key)?;
                    self.children()[1].push_value(value)?;
                }
                self.end_nested()
            }
            (_, wanted) => Err(misfit(wanted)),
        }
    }

    /// Copies a value of another column of the same type.
    #[inline]
    pub fn push_borrowed(&mut self, value: ValueRef<'_>) -> Result<()> {
        match value {
            ValueRef::Null => self.push_null(),
            ValueRef::Boolean(flag) => self.push_bool(flag),
            ValueRef::Float(number) => self.push_f32(number),
            ValueRef::Double(number) => self.push_f64(number),
            ValueRef::Decimal(number) => self.push_i128(number.unscaled()),
            ValueRef::String(text) => self.push_bytes(text.as_bytes()),
            ValueRef::Binary(bytes) => self.push_bytes(bytes),
            ValueRef::Date(days) => self.push_i64(days.into()),
            ValueRef::Integer(number)
            | ValueRef::Timestamp(number)
            | ValueRef::TimestampNtz(number)
            | ValueRef::TimestampNanos(number)
            | ValueRef::TimestampNtzNanos(number)
            | ValueRef::Time(number) => self.push_i64(number),
            ValueRef::Variant(_) | ValueRef::Struct(_) | ValueRef::Array(_) | ValueRef::Map(_) => {
                self.push_parts(value)
            }
        }
    }

    fn push_parts(&mut self, value: ValueRef<'_>) -> Result<()> {
        match (value, self.children()) {
            (ValueRef::Variant(variant), [metadata, bytes]) => {
                metadata.push_bytes(variant.metadata())?;
                bytes.push_bytes(variant.value())?;
            }
            (ValueRef::Struct(row), fields) => {
                fields.iter_mut().zip(row.values()).try_for_each(|(field, value)| field.push_borrowed(value))?;
            }
            (ValueRef::Array(items), [child]) => items.iter().try_for_each(|item| child.push_borrowed(item))?,
            (ValueRef::Map(pairs), [keys, values]) => {
                for (key, value) in pairs.iter() {
                    keys.push_borrowed(key)?;
                    values.push_borrowed(value)?;
                }
            }
            _ => return Err(self.mismatch()),
        }
        self.end_nested()
    }

    pub fn finish(mut self) -> Result<Column> {
        let keys = if self.keys.is_empty() {
            Keys::Identity(self.entries as usize)
        } else {
            self.fill_keys()?;
            Keys::listed(self.keys)
        };
        let finish_all =
            |children: Vec<ColumnBuilder>| children.into_iter().map(Self::finish).collect::<Result<Vec<_>>>();
        let entries = match self.node {
            Growing::Leaf(Values::Bytes(text)) if self.data_type == DataType::String => {
                Entries::leaf(Values::Text(text.into_strings()?), false)
            }
            Growing::Leaf(values) => Entries::leaf(values, false),
            Growing::Struct(fields) => Arc::new(Entries::Struct(finish_all(fields)?)),
            Growing::Repeated(children, offsets) => Arc::new(Entries::repeated(offsets, finish_all(children)?)),
        };
        Ok(Column { keys, entries })
    }

    #[cold]
    fn mismatch(&self) -> Error {
        error!(InvalidInput, "a value of another type was given for a {}", self.data_type)
    }
}
