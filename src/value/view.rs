//! The borrowed value tree.

use std::fmt;

use super::column::{Column, Entries, NULL, item_range};
use super::decimal::Decimal;
use super::owned::{Row, Value, allocated};
use super::types::{DataType, Schema};
use super::variant::VariantRef;
use crate::base::budget::Charge;
use crate::base::values::Values;
use crate::error::Result;

/// One value borrowed from a [`Batch`](crate::Batch). The variants mean what those of [`Value`] do.
///
/// It displays as a [`Value`] does. With a precision, as in `{:.80}`, the text beyond it is never made, however large
/// the value.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is documented on `Value`")]
pub enum ValueRef<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal(Decimal),
    String(&'a str),
    Binary(&'a [u8]),
    Date(i32),
    Timestamp(i64),
    TimestampNtz(i64),
    TimestampNanos(i64),
    TimestampNtzNanos(i64),
    Time(i64),
    Variant(VariantRef<'a>),
    Struct(RowRef<'a>),
    Array(ArrayRef<'a>),
    Map(MapRef<'a>),
}

impl Column {
    #[inline(always)]
    pub(crate) fn get<'a>(&'a self, row: usize, data_type: &'a DataType) -> ValueRef<'a> {
        match (self.keys.get(row), &*self.entries) {
            (NULL, _) => ValueRef::Null,
            (key, Entries::Leaf(leaf)) => scalar(&leaf.values, key as usize, data_type),
            (key, entries) => nested(entries, key as usize, data_type),
        }
    }
}

/// One entry of a leaf, as its type.
#[inline(always)]
pub(crate) fn scalar<'a>(values: &'a Values, key: usize, data_type: &DataType) -> ValueRef<'a> {
    match values {
        Values::Boolean(values) => ValueRef::Boolean(values[key]),
        Values::Int32(values) if matches!(data_type, DataType::Date) => ValueRef::Date(values[key]),
        Values::Int32(values) => ValueRef::Integer(values[key].into()),
        Values::Int64(values) => match data_type {
            DataType::Decimal { scale, .. } => ValueRef::Decimal(Decimal::new(values[key].into(), *scale)),
            DataType::Timestamp => ValueRef::Timestamp(values[key]),
            DataType::TimestampNtz => ValueRef::TimestampNtz(values[key]),
            DataType::TimestampNanos => ValueRef::TimestampNanos(values[key]),
            DataType::TimestampNtzNanos => ValueRef::TimestampNtzNanos(values[key]),
            DataType::Time => ValueRef::Time(values[key]),
            _ => ValueRef::Integer(values[key]),
        },
        Values::Int128(values) => {
            let scale = if let DataType::Decimal { scale, .. } = data_type { *scale } else { 0 };
            ValueRef::Decimal(Decimal::new(values[key], scale))
        }
        Values::Float(values) => ValueRef::Float(values[key]),
        Values::Double(values) => ValueRef::Double(values[key]),
        Values::Bytes(values) => ValueRef::Binary(values.view().get(key)),
        Values::Text(values) => ValueRef::String(values.get(key)),
    }
}

#[inline]
pub(crate) fn nested<'a>(entries: &'a Entries, key: usize, data_type: &'a DataType) -> ValueRef<'a> {
    match (entries, data_type) {
        (Entries::Struct(columns), DataType::Struct(schema)) => ValueRef::Struct(RowRef::new(schema, columns, key)),
        (Entries::Struct(parts), DataType::Variant) => {
            let part = |index: usize| parts[index].get(key, &DataType::Binary).as_bytes().unwrap_or_default();
            ValueRef::Variant(VariantRef::from_valid(part(0), part(1)))
        }
        (Entries::List { offsets, items }, DataType::Array { element, .. }) => {
            let range = item_range(offsets, key);
            ValueRef::Array(ArrayRef { items, element, start: range.start as u32, end: range.end as u32 })
        }
        (Entries::Map { .. }, DataType::Map { .. }) => ValueRef::Map(MapRef { entries, data_type, key }),
        _ => ValueRef::Null,
    }
}

impl<'a> ValueRef<'a> {
    /// Whether this is [`ValueRef::Null`].
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, ValueRef::Null)
    }

    /// The value of a `boolean`.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        if let ValueRef::Boolean(value) = self { Some(value) } else { None }
    }

    /// The value of an integer of any width.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        if let ValueRef::Integer(value) = self { Some(value) } else { None }
    }

    /// The value of a `float` or a `double`.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            ValueRef::Float(value) => Some(value.into()),
            ValueRef::Double(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a `decimal`.
    #[inline]
    pub fn as_decimal(self) -> Option<Decimal> {
        if let ValueRef::Decimal(value) = self { Some(value) } else { None }
    }

    /// The text of a `string`.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        if let ValueRef::String(value) = self { Some(value) } else { None }
    }

    /// The bytes of a `binary`.
    #[inline]
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let ValueRef::Binary(value) = self { Some(value) } else { None }
    }

    /// The days since 1970-01-01 of a `date`.
    #[inline]
    pub fn as_date(self) -> Option<i32> {
        if let ValueRef::Date(days) = self { Some(days) } else { None }
    }

    /// The microseconds since 1970 of a `timestamp`, or of a `timestamp_ntz` taken as UTC.
    ///
    /// The types in nanoseconds give `None`, since they would lose digits.
    #[inline]
    pub fn as_timestamp(self) -> Option<i64> {
        if let ValueRef::Timestamp(micros) | ValueRef::TimestampNtz(micros) = self { Some(micros) } else { None }
    }

    /// The value of a `variant`.
    #[inline]
    pub fn as_variant(self) -> Option<VariantRef<'a>> {
        if let ValueRef::Variant(value) = self { Some(value) } else { None }
    }

    /// The fields of a `struct`.
    #[inline]
    pub fn as_struct(self) -> Option<RowRef<'a>> {
        if let ValueRef::Struct(value) = self { Some(value) } else { None }
    }

    /// The elements of an `array`.
    #[inline]
    pub fn as_array(self) -> Option<ArrayRef<'a>> {
        if let ValueRef::Array(value) = self { Some(value) } else { None }
    }

    /// The entries of a `map`.
    #[inline]
    pub fn as_map(self) -> Option<MapRef<'a>> {
        if let ValueRef::Map(value) = self { Some(value) } else { None }
    }

    /// The bytes that an owned copy takes. A null in a list is no bytes in a file, and a whole [`Value`] in a copy.
    #[inline]
    pub(crate) fn owned_bytes(self) -> usize {
        match self {
            ValueRef::String(text) => allocated(text.len()),
            ValueRef::Binary(bytes) => allocated(bytes.len()),
            ValueRef::Variant(variant) => allocated(variant.metadata().len() + variant.value().len()),
            ValueRef::Struct(row) => row.owned_bytes(),
            ValueRef::Array(items) => owned_bytes(&mut items.iter()),
            ValueRef::Map(entries) => owned_bytes(&mut entries.iter().flat_map(|(key, value)| [key, value])),
            _ => 0,
        }
    }

    /// An owned copy, which is added to the charge before it is made.
    pub(crate) fn to_charged_value(self, charge: &mut Charge) -> Result<Value> {
        charge.grow(self.owned_bytes())?;
        Ok(self.to_value())
    }

    /// An owned copy.
    #[inline]
    pub fn to_value(self) -> Value {
        match self {
            ValueRef::Null => Value::Null,
            ValueRef::Boolean(value) => Value::Boolean(value),
            ValueRef::Integer(value) => Value::Integer(value),
            ValueRef::Float(value) => Value::Float(value),
            ValueRef::Double(value) => Value::Double(value),
            ValueRef::Decimal(value) => Value::Decimal(value),
            ValueRef::String(value) => Value::String(value.to_owned()),
            ValueRef::Binary(value) => Value::Binary(value.to_owned()),
            ValueRef::Date(value) => Value::Date(value),
            ValueRef::Timestamp(value) => Value::Timestamp(value),
            ValueRef::TimestampNtz(value) => Value::TimestampNtz(value),
            ValueRef::TimestampNanos(value) => Value::TimestampNanos(value),
            ValueRef::TimestampNtzNanos(value) => Value::TimestampNtzNanos(value),
            ValueRef::Time(value) => Value::Time(value),
            ValueRef::Variant(value) => Value::Variant(value.to_variant()),
            ValueRef::Struct(row) => Value::Struct(row.to_row()),
            ValueRef::Array(items) => Value::Array(items.to_values()),
            ValueRef::Map(entries) => Value::Map(entries.to_values()),
        }
    }
}

fn owned_bytes(parts: &mut dyn Iterator<Item = ValueRef<'_>>) -> usize {
    allocated(
        parts.fold(0, |total: usize, part| total.saturating_add(part.owned_bytes()).saturating_add(size_of::<Value>())),
    )
}

/// One row, or the value of a struct, borrowed from a [`Batch`](crate::Batch).
#[derive(Clone, Copy)]
pub struct RowRef<'a> {
    schema: &'a Schema,
    columns: &'a [Column],
    index: usize,
}

impl<'a> RowRef<'a> {
    #[inline]
    pub(crate) fn new(schema: &'a Schema, columns: &'a [Column], index: usize) -> Self {
        RowRef { schema, columns, index }
    }

    /// The names and types of the values.
    pub fn schema(self) -> &'a Schema {
        self.schema
    }

    /// The value of the field of that name, ignoring letter case. In a loop, [`RowRef::at`] is faster.
    pub fn get(self, name: &str) -> Option<ValueRef<'a>> {
        Some(self.at(self.schema.index_of(name)?))
    }

    /// The value at a position in the schema, or null if there is no such position.
    #[inline]
    pub fn at(self, position: usize) -> ValueRef<'a> {
        match (self.columns.get(position), self.schema.fields().get(position)) {
            (Some(column), Some(field)) => column.get(self.index, &field.data_type),
            _ => ValueRef::Null,
        }
    }

    /// The values, in the schema's order.
    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = ValueRef<'a>> {
        let fields = self.schema.fields();
        self.columns.iter().zip(fields).map(move |(column, field)| column.get(self.index, &field.data_type))
    }

    /// The bytes that an owned copy takes.
    pub(crate) fn owned_bytes(self) -> usize {
        let mut total = self.columns.len() * size_of::<Value>();
        for (column, field) in self.columns.iter().zip(self.schema.fields()) {
            if column.values().is_none_or(|values| values.byte_view().is_some()) {
                total = total.saturating_add(column.get(self.index, &field.data_type).owned_bytes());
            }
        }
        allocated(total)
    }

    /// An owned copy.
    pub fn to_row(self) -> Row {
        Row { schema: self.schema.clone(), values: self.values().map(ValueRef::to_value).collect() }
    }
}

/// The elements of an array, borrowed from a [`Batch`](crate::Batch).
#[derive(Clone, Copy)]
pub struct ArrayRef<'a> {
    items: &'a Column,
    element: &'a DataType,
    start: u32,
    end: u32,
}

impl<'a> ArrayRef<'a> {
    /// The elements, in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = ValueRef<'a>> {
        (self.start..self.end).map(move |row| self.items.get(row as usize, self.element))
    }

    /// The element at a position, counted from 0.
    #[inline]
    pub fn get(self, position: usize) -> Option<ValueRef<'a>> {
        let row = (self.start as usize..self.end as usize).nth(position)?;
        Some(self.items.get(row, self.element))
    }

    fn to_values(self) -> Vec<Value> {
        self.iter().map(ValueRef::to_value).collect()
    }
}

/// The entries of a map, borrowed from a [`Batch`](crate::Batch).
#[derive(Clone, Copy)]
pub struct MapRef<'a> {
    entries: &'a Entries,
    data_type: &'a DataType,
    key: usize,
}

impl<'a> MapRef<'a> {
    /// The keys and values, in stored order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (ValueRef<'a>, ValueRef<'a>)> {
        let range = if let Entries::Map { offsets, .. } = self.entries { item_range(offsets, self.key) } else { 0..0 };
        range.map(move |row| match (self.entries, self.data_type) {
            (Entries::Map { keys, values, .. }, DataType::Map { key, value, .. }) => {
                (keys.get(row, key), values.get(row, value))
            }
            _ => (ValueRef::Null, ValueRef::Null),
        })
    }

    pub(super) fn has_string_keys(self) -> bool {
        matches!(self.data_type, DataType::Map { key, .. } if **key == DataType::String)
    }

    fn to_values(self) -> Vec<(Value, Value)> {
        self.iter().map(|(key, value)| (key.to_value(), value.to_value())).collect()
    }
}

impl fmt::Debug for RowRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.schema.fields().iter().map(|field| field.name()).zip(self.values())).finish()
    }
}

impl fmt::Debug for ArrayRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Debug for MapRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}
