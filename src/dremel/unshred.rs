//! Makes a variant column of the Parquet group that stores it, merging what was shredded.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::budget::{Budget, Buffer};
use crate::base::values::{ByteArrays, Values};
use crate::error::{Result, bail, error, excerpt};
use crate::value::column::{Column, Entries, Keys};
use crate::value::types::{DataType, Field, Schema};
use crate::value::variant::decode::validate;
use crate::value::variant::layout::{Dictionary, Encoded, id, malformed};
use crate::value::variant::writer::ValueWriter;
use crate::value::view::{ArrayRef, RowRef, ValueRef};

/// `stored` is the group read as a struct of `stored_type`, where a UUID is binary with the metadata key `uuid`.
pub(crate) fn assemble(stored: &Column, stored_type: &Schema, budget: &Budget) -> Result<Column> {
    let group = Group::new(stored_type)?;
    let metadata = binary_field(stored_type, "metadata")?.ok_or_else(|| malformed("it has no `metadata` column"))?;
    let Entries::Struct(parts) = &*stored.entries else { return Ok(Column::nulls(stored.len())) };
    let len = parts[metadata].len();
    let rows = (0..len).map(|index| RowRef::new(stored_type, parts, index));
    let is_whole = |row: RowRef| !row.at(group.value).is_null() && row.at(group.typed_value).is_null();
    let values = if group.value < parts.len() && rows.clone().all(is_whole) {
        for row in rows {
            validate(metadata_of(row, metadata)?, row.at(group.value).as_bytes().unwrap_or_default())?;
        }
        parts[group.value].clone()
    } else {
        let mut merger = Merger::new(budget)?;
        let mut values = ByteArrays::new(budget);
        for row in rows {
            values.push(merger.merge(metadata_of(row, metadata)?, &group, row)?)?;
        }
        Column { keys: Keys::Identity(len), entries: Entries::leaf(Values::Bytes(values), false) }
    };
    Ok(Column { keys: stored.keys.clone(), entries: Arc::new(Entries::Struct(vec![parts[metadata].clone(), values])) })
}

fn metadata_of<'a>(row: RowRef<'a>, position: usize) -> Result<&'a [u8]> {
    row.at(position).as_bytes().ok_or_else(|| malformed("its metadata is null"))
}

fn binary_field(schema: &Schema, name: &str) -> Result<Option<usize>> {
    let position = schema.fields().iter().position(|field| field.name == name);
    if position.is_some_and(|position| schema.fields()[position].data_type != DataType::Binary) {
        bail!(Corrupt, "a variant is malformed: its `{name}` column is not binary");
    }
    Ok(position)
}

/// A `value` with its `typed_value`. One that the file leaves out has a position past the end, which reads as null.
struct Group<'a> {
    value: usize,
    typed_value: usize,
    shredding: Shredding<'a>,
}

enum Shredding<'a> {
    Scalar(&'a DataType),
    Uuid,
    Array(Box<Group<'a>>),
    /// The fields, and their names again for looking up.
    Object(Vec<(&'a str, Group<'a>)>, HashSet<&'a [u8]>),
}

impl<'a> Group<'a> {
    fn new(schema: &'a Schema) -> Result<Self> {
        let value = binary_field(schema, "value")?;
        let typed_value = schema.fields().iter().position(|field| field.name == "typed_value");
        let shredding = match typed_value {
            Some(position) => Shredding::new(&schema.fields()[position])?,
            None if value.is_some() => Shredding::Scalar(&DataType::Void),
            None => return Err(malformed("a group has neither `value` nor `typed_value`")),
        };
        Ok(Group { value: value.unwrap_or(usize::MAX), typed_value: typed_value.unwrap_or(usize::MAX), shredding })
    }

    fn nested(data_type: &'a DataType) -> Result<Self> {
        let DataType::Struct(schema) = data_type else { return Err(malformed("a shredded part is not a group")) };
        Group::new(schema)
    }

    fn is_missing(&self, row: RowRef) -> bool {
        row.at(self.value).is_null() && row.at(self.typed_value).is_null()
    }
}

impl<'a> Shredding<'a> {
    fn new(field: &'a Field) -> Result<Self> {
        Ok(match &field.data_type {
            DataType::Struct(schema) => {
                let fields = schema.fields().iter().map(|field| Ok((field.name(), Group::nested(&field.data_type)?)));
                let names = schema.fields().iter().map(|field| field.name.as_bytes()).collect();
                Shredding::Object(fields.collect::<Result<_>>()?, names)
            }
            DataType::Array { element, .. } => Shredding::Array(Box::new(Group::nested(element)?)),
            DataType::Map { .. } | DataType::Variant => {
                bail!(Corrupt, "a variant is malformed: it cannot be shredded as {}", field.data_type)
            }
            DataType::Binary if field.metadata.contains_key("uuid") => Shredding::Uuid,
            scalar => Shredding::Scalar(scalar),
        })
    }
}

struct Merger<'a> {
    out: ValueWriter,
    metadata: &'a [u8],
    dictionary: Dictionary<'a>,
    /// The names of the dictionary with their ids, sorted once a name is looked up.
    index: Buffer<(&'a [u8], usize)>,
}

impl<'a> Merger<'a> {
    fn new(budget: &Budget) -> Result<Self> {
        let metadata = &[1, 0, 0];
        let dictionary = Dictionary::parse(metadata)?;
        Ok(Merger { out: ValueWriter::new(budget), metadata, dictionary, index: Buffer::new(budget) })
    }

    fn merge(&mut self, metadata: &'a [u8], group: &Group, row: RowRef) -> Result<&[u8]> {
        if !std::ptr::eq(metadata, self.metadata) && metadata != self.metadata {
            self.dictionary = Dictionary::parse(metadata)?;
            self.metadata = metadata;
            self.index.clear();
        }
        self.out.clear();
        self.write(group, row)?;
        validate(metadata, &self.out.bytes)?;
        Ok(&self.out.bytes)
    }

    fn write(&mut self, group: &Group, row: RowRef) -> Result<()> {
        match (row.at(group.value).as_bytes(), row.at(group.typed_value), &group.shredding) {
            (None, ValueRef::Null, _) => self.out.primitive(id::NULL, &[]),
            (Some(value), ValueRef::Null, _) => self.copy(value),
            (rest, ValueRef::Struct(shredded), Shredding::Object(fields, names)) => {
                self.write_object(fields, names, shredded, rest)
            }
            (Some(_), ..) => Err(malformed("it has both a `value` and a `typed_value`, and is not an object")),
            (None, ValueRef::Array(items), Shredding::Array(element)) => self.write_array(element, items),
            (None, scalar, shredding) => self.write_scalar(scalar, shredding),
        }
    }

    /// Copies the value that starts `bytes`.
    fn copy(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.bytes.extend_from_slice(&bytes[..Encoded::parse(bytes)?.1])
    }

    fn write_array(&mut self, element: &Group, items: ArrayRef) -> Result<()> {
        let opened = self.out.open();
        for item in items.iter() {
            self.out.item(0)?;
            self.write(element, item.as_struct().ok_or_else(|| malformed("the group of an element is null"))?)?;
        }
        self.out.close_array(opened)
    }

    fn write_object(
        &mut self,
        fields: &[(&str, Group)],
        names: &HashSet<&[u8]>,
        shredded: RowRef,
        rest: Option<&[u8]>,
    ) -> Result<()> {
        let opened = self.out.open();
        for ((name, group), field) in fields.iter().zip(shredded.values()) {
            if let Some(field) = field.as_struct().filter(|field| !group.is_missing(*field)) {
                let id = self.id_of(name)?;
                self.out.item(id)?;
                self.write(group, field)?;
            }
        }
        if let Some(rest) = rest {
            validate(self.metadata, rest)?;
            let Encoded::Object(others) = Encoded::parse(rest)?.0 else {
                return Err(malformed("it has shredded fields, but its `value` is not an object"));
            };
            for index in 0..others.len {
                // Refuses a shredded name even where that field is missing, since a reader of that field alone would disagree.
                if names.contains(self.dictionary.name(others.id(index))?) {
                    return Err(malformed("a shredded field is in its `value` too"));
                }
                self.out.item(others.id(index))?;
                self.copy(others.item(index))?;
            }
        }
        match self.out.close_object(opened, &self.dictionary)? {
            Some(_) => Err(malformed("an object has the same field twice")),
            None => Ok(()),
        }
    }

    fn id_of(&mut self, name: &str) -> Result<usize> {
        if self.index.is_empty() {
            for id in 0..self.dictionary.len {
                self.index.push((self.dictionary.name(id)?, id))?;
            }
            self.index.sort_unstable();
        }
        let found = self.index.binary_search_by_key(&name.as_bytes(), |&(name, _)| name);
        found.map(|at| self.index[at].1).map_err(|_| {
            error!(Corrupt, "a variant is malformed: the shredded field `{}` is not in its metadata", excerpt(name))
        })
    }

    fn write_scalar(&mut self, scalar: ValueRef, shredding: &Shredding) -> Result<()> {
        let out = &mut self.out;
        let (id, number, len) = match (scalar, shredding) {
            (ValueRef::Boolean(value), _) => return out.boolean(value),
            (ValueRef::String(text), _) => return out.primitive(id::STRING, text.as_bytes()),
            (ValueRef::Binary(bytes), Shredding::Uuid) if bytes.len() == 16 => return out.primitive(id::UUID, bytes),
            (ValueRef::Binary(bytes), Shredding::Scalar(_)) => return out.primitive(id::BINARY, bytes),
            (ValueRef::Decimal(value), Shredding::Scalar(DataType::Decimal { precision, .. })) => {
                return out.decimal(value, value.precision().max(*precision));
            }
            (ValueRef::Integer(n), Shredding::Scalar(DataType::Byte)) if i8::try_from(n).is_ok() => (id::INT8, n, 1),
            (ValueRef::Integer(n), Shredding::Scalar(DataType::Short)) if i16::try_from(n).is_ok() => (id::INT16, n, 2),
            (ValueRef::Integer(n), Shredding::Scalar(DataType::Integer)) => (id::INT32, n, 4),
            (ValueRef::Integer(n), _) => (id::INT64, n, 8),
            (ValueRef::Float(value), _) => (id::FLOAT, value.to_bits().into(), 4),
            (ValueRef::Double(value), _) => (id::DOUBLE, value.to_bits() as i64, 8),
            (ValueRef::Date(days), _) => (id::DATE, days.into(), 4),
            (ValueRef::Time(nanos), _) if nanos % 1000 == 0 => (id::TIME, nanos / 1000, 8),
            (ValueRef::Timestamp(ticks), _) => (id::TIMESTAMP, ticks, 8),
            (ValueRef::TimestampNtz(ticks), _) => (id::TIMESTAMP_NTZ, ticks, 8),
            (ValueRef::TimestampNanos(ticks), _) => (id::TIMESTAMP_NANOS, ticks, 8),
            (ValueRef::TimestampNtzNanos(ticks), _) => (id::TIMESTAMP_NTZ_NANOS, ticks, 8),
            _ => return Err(malformed("its `typed_value` has a type that variants lack")),
        };
        out.primitive(id, &number.to_le_bytes()[..len])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorKind, Field, Row, Value};

    /// Metadata with the names `a` and `b`.
    const A_AND_B: &[u8] = &[1, 2, 0, 1, 2, b'a', b'b'];

    /// A struct of the named values.
    fn record(fields: Vec<(&str, DataType, Value)>) -> (DataType, Value) {
        let schema = Schema::new(fields.iter().map(|(name, data_type, _)| Field::new(*name, data_type.clone())));
        let row = Row::new(&schema, fields.into_iter().map(|(.., value)| value)).unwrap();
        (DataType::Struct(schema), row.into())
    }

    fn group(value: Option<&[u8]>, (data_type, typed): (DataType, Value)) -> (DataType, Value) {
        let metadata = ("metadata", DataType::Binary, A_AND_B.into());
        record(vec![("typed_value", data_type, typed), ("value", DataType::Binary, value.into()), metadata])
    }

    fn merged((data_type, value): (DataType, Value)) -> Result<String> {
        let (budget, DataType::Struct(schema)) = (Budget::default(), &data_type) else { panic!() };
        let column = assemble(&Column::constant(&value, &data_type, 1, &budget)?, schema, &budget)?;
        Ok(column.get(0, &DataType::Variant).to_value().to_string())
    }

    #[test]
    fn shredded_parts_are_merged_as_the_specification_says() {
        let long = |n: Option<i64>| (DataType::Long, Value::from(n));
        let object = |name, (data_type, value)| record(vec![(name, data_type, value)]);
        let a_is_true: &[u8] = &[2, 1, 0, 0, 1, 4];
        assert_eq!(merged(group(None, long(Some(34)))).unwrap(), "34");
        assert_eq!(merged(group(None, long(None))).unwrap(), "null");
        assert_eq!(merged(group(Some(&[4]), long(None))).unwrap(), "true");
        assert_eq!(merged(group(None, object("b", group(None, long(None))))).unwrap(), "{}");
        assert_eq!(
            merged(group(Some(a_is_true), object("b", group(None, long(Some(1)))))).unwrap(),
            r#"{"a":true,"b":1}"#
        );
        let (element, seven) = group(None, long(Some(7)));
        let items = (DataType::array(element), vec![seven, group(None, long(None)).1].into());
        assert_eq!(merged(group(None, items)).unwrap(), "[7,null]");
        for invalid in [
            group(Some(&[4]), long(Some(1))),
            group(Some(&[4]), object("b", group(None, long(Some(1))))),
            group(Some(a_is_true), object("a", group(None, long(Some(1))))),
            group(Some(a_is_true), object("a", group(None, long(None)))),
            group(None, object("c", group(None, long(Some(1))))),
            group(Some(&[12]), long(None)),
        ] {
            assert_eq!(merged(invalid).unwrap_err().kind(), ErrorKind::Corrupt);
        }
    }
}
