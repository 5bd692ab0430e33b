//! The types that actions are made of, each with its form in a commit and in a checkpoint.

use std::borrow::Cow;

use crate::error::Result;
use crate::json::walker::{Walker, unquote};
use crate::value::footprint::allocated;
use crate::value::owned::Value;
use crate::value::types::DataType;
use crate::value::view::ValueRef;

/// A type that an action, or a field of one, can have.
pub(crate) trait Part<'a>: Default {
    fn from_json(json: &mut Walker<'a>) -> Result<Self>;

    /// The value has been read as `data_type` or a projection of it. Null gives the default.
    fn from_value(value: ValueRef<'a>) -> Self;

    fn data_type() -> DataType;

    /// `data_type` is this type's own, passed in so that rows share their schemas.
    fn to_value(&self, data_type: &DataType) -> Value;

    /// The bytes on the heap, once it is owned.
    fn heap_bytes(&self) -> usize {
        0
    }
}

/// The next value, where null means the same as absent.
#[inline]
pub(super) fn next_or_default<'a, T: Part<'a>>(json: &mut Walker<'a>) -> Result<T> {
    if json.null() { Ok(T::default()) } else { T::from_json(json) }
}

/// Defines a struct of the protocol from one list of its fields and their keys.
macro_rules! record {
    ($(#[$about:meta])* $name:ident $(<$life:lifetime>)? { $($(#[$note:meta])* $field:ident $key:literal: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct $name $(<$life>)? {
            $($(#[$note])* pub $field: $type,)*
        }

        impl<'a> Part<'a> for $name $(<$life>)? {
            fn from_json(json: &mut Walker<'a>) -> Result<Self> {
                let mut record = Self::default();
                json.members(&mut |key, json| {
                    match &*key {
                        $($key => record.$field = next_or_default(json)?,)*
                        _ => drop(json.raw()?),
                    }
                    Ok(())
                })?;
                Ok(record)
            }

            fn from_value(value: ValueRef<'a>) -> Self {
                let mut record = Self::default();
                let Some(row) = value.as_struct() else { return record };
                for (field, value) in row.schema().fields().iter().zip(row.values()) {
                    match field.name() {
                        $($key => record.$field = Part::from_value(value),)*
                        _ => {}
                    }
                }
                record
            }

            fn data_type() -> DataType {
                DataType::Struct(Schema::new(vec![$(Field::new($key, <$type as Part<'a>>::data_type()),)*]))
            }

            fn to_value(&self, data_type: &DataType) -> Value {
                let DataType::Struct(schema) = data_type else { return Value::Null };
                let values = schema.fields().iter().map(|field| match field.name() {
                    $($key => Part::to_value(&self.$field, field.data_type()),)*
                    _ => Value::Null,
                });
                Value::Struct(Row { schema: schema.clone(), values: values.collect() })
            }

            fn heap_bytes(&self) -> usize {
                0 $(+ Part::heap_bytes(&self.$field))*
            }
        }
    };
}

pub(super) use record;

macro_rules! scalar_part {
    ($($type:ty, $data_type:ident, $what:literal, $read:expr;)*) => {$(
        impl<'a> Part<'a> for $type {
            fn from_json(json: &mut Walker<'a>) -> Result<Self> {
                json.scalar($what)
            }

            #[inline]
            fn from_value(value: ValueRef<'a>) -> Self {
                $read(value).unwrap_or_default()
            }

            fn data_type() -> DataType {
                DataType::$data_type
            }

            fn to_value(&self, _: &DataType) -> Value {
                Value::from(*self)
            }
        }
    )*};
}

scalar_part! {
    bool, Boolean, "true or false", ValueRef::as_bool;
    i32, Integer, "a 32-bit integer", |value: ValueRef| value.as_i64().and_then(|wide| i32::try_from(wide).ok());
    i64, Long, "an integer", ValueRef::as_i64;
}

impl<'a> Part<'a> for Cow<'a, str> {
    fn from_json(json: &mut Walker<'a>) -> Result<Self> {
        json.string()
    }

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Self {
        Cow::Borrowed(value.as_str().unwrap_or_default())
    }

    fn data_type() -> DataType {
        DataType::String
    }

    fn to_value(&self, _: &DataType) -> Value {
        Value::from(&**self)
    }

    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

impl<'a> Part<'a> for String {
    fn from_json(json: &mut Walker<'a>) -> Result<Self> {
        json.string().map(Cow::into_owned)
    }

    fn from_value(value: ValueRef<'a>) -> Self {
        value.as_str().unwrap_or_default().to_owned()
    }

    fn data_type() -> DataType {
        DataType::String
    }

    fn to_value(&self, _: &DataType) -> Value {
        Value::from(self.as_str())
    }

    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

impl<'a, T: Part<'a>> Part<'a> for Option<T> {
    /// Parses a value that is present. `next_or_default` has already taken a null.
    fn from_json(json: &mut Walker<'a>) -> Result<Self> {
        T::from_json(json).map(Some)
    }

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Self {
        if value.is_null() { None } else { Some(T::from_value(value)) }
    }

    fn data_type() -> DataType {
        T::data_type()
    }

    fn to_value(&self, data_type: &DataType) -> Value {
        self.as_ref().map_or(Value::Null, |part| part.to_value(data_type))
    }

    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or(0, T::heap_bytes)
    }
}

impl<'a> Part<'a> for Vec<String> {
    fn from_json(json: &mut Walker<'a>) -> Result<Self> {
        let mut items = Vec::new();
        json.array(&mut |json| String::from_json(json).map(|item| items.push(item)))?;
        Ok(items)
    }

    fn from_value(value: ValueRef<'a>) -> Self {
        value.as_array().map_or_else(Vec::new, |items| items.iter().map(String::from_value).collect())
    }

    fn data_type() -> DataType {
        DataType::array(DataType::String)
    }

    fn to_value(&self, _: &DataType) -> Value {
        Value::Array(self.iter().map(|item| Value::from(item.as_str())).collect())
    }

    fn heap_bytes(&self) -> usize {
        self.iter().map(|item| size_of::<String>() + allocated(item.len())).sum()
    }
}

/// A map from strings to strings or null, in stored order. Of equal keys the last counts.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TextMap<'a>(pub Vec<(Cow<'a, str>, Option<Cow<'a, str>>)>);

impl TextMap<'_> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|(key, value)| (&**key, value.as_deref()))
    }

    pub fn into_owned(self) -> TextMap<'static> {
        TextMap(self.0.into_iter().map(|(key, value)| (owned(key), value.map(owned))).collect())
    }
}

pub(super) fn owned(text: Cow<'_, str>) -> Cow<'static, str> {
    Cow::Owned(text.into_owned())
}

impl<'a> Part<'a> for TextMap<'a> {
    fn from_json(json: &mut Walker<'a>) -> Result<Self> {
        let mut entries = Vec::new();
        json.members(&mut |key, json| {
            // Spark reads a number or a boolean here as its text.
            let value = match json.peek() {
                Some(b'"') => Some(json.string()?),
                _ => Some(json.raw()?).filter(|raw| *raw != "null").map(Cow::Borrowed),
            };
            entries.push((key, value));
            Ok(())
        })?;
        Ok(TextMap(entries))
    }

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Self {
        let entry = |(key, value)| (Part::from_value(key), Part::from_value(value));
        TextMap(value.as_map().map_or_else(Vec::new, |entries| entries.iter().map(entry).collect()))
    }

    fn data_type() -> DataType {
        DataType::map(DataType::String, DataType::String)
    }

    fn to_value(&self, _: &DataType) -> Value {
        Value::Map(self.iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    fn heap_bytes(&self) -> usize {
        let texts = self.iter().map(|(key, value)| allocated(key.len()) + allocated(value.map_or(0, str::len)));
        size_of_val(&*self.0) + texts.sum::<usize>()
    }
}

/// A file's statistics: JSON inside a JSON string, which stays escaped until someone asks for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct StatsText<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) is_quoted: bool,
}

impl<'a> StatsText<'a> {
    pub fn new(json: impl Into<Cow<'a, str>>) -> Self {
        StatsText { text: json.into(), is_quoted: false }
    }

    /// Text that cannot be unescaped counts as no statistics.
    pub fn json(&self) -> Cow<'_, str> {
        if self.is_quoted { unquote(&self.text).unwrap_or(Cow::Borrowed("{}")) } else { Cow::Borrowed(&self.text) }
    }

    /// What follows the key `numRecords`, if that comes first, as it does from every known writer.
    pub fn after_leading_count_key(&self) -> Option<&str> {
        self.text.strip_prefix(if self.is_quoted { r#""{\"numRecords\":"# } else { r#"{"numRecords":"# })
    }

    pub fn into_owned(self) -> StatsText<'static> {
        StatsText { text: owned(self.text), is_quoted: self.is_quoted }
    }
}

impl PartialEq for StatsText<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl<'a> Part<'a> for StatsText<'a> {
    fn from_json(json: &mut Walker<'a>) -> Result<Self> {
        let raw = json.raw()?;
        Ok(StatsText { text: Cow::Borrowed(raw), is_quoted: raw.starts_with('"') })
    }

    fn from_value(value: ValueRef<'a>) -> Self {
        StatsText::new(Cow::from_value(value))
    }

    fn data_type() -> DataType {
        DataType::String
    }

    fn to_value(&self, _: &DataType) -> Value {
        Value::String(self.json().into_owned())
    }

    fn heap_bytes(&self) -> usize {
        self.text.len()
    }
}
