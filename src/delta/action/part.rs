//! The types that actions are made of, each with its form in a commit and in a checkpoint.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde_core::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::delta::json::unquote;
use crate::dremel::types::DataType;
use crate::dremel::value::Value;
use crate::dremel::view::ValueRef;

pub(crate) trait Part<'a>: Default {
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error>;

    /// The value has been read as `data_type` or a projection of it. Null gives the default.
    fn from_value(value: ValueRef<'a>) -> Self;

    fn data_type() -> DataType;

    /// `data_type` is this type's own, passed in so that rows share their schemas.
    fn to_value(&self, data_type: &DataType) -> Value;

    /// The bytes on the heap, once it is owned.
    fn weight(&self) -> usize {
        0
    }
}

/// Lets serde read a part.
pub(super) struct Json<T>(pub T);

impl<'a, T: Part<'a>> Deserialize<'a> for Json<T> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        T::from_json(json).map(Json)
    }
}

/// A part that is a JSON object.
pub(super) trait Object<'a>: Default {
    /// Takes the value of `key` from `members`.
    fn read_member<A: MapAccess<'a>>(&mut self, key: Cow<'a, str>, members: &mut A) -> Result<(), A::Error>;
}

pub(super) fn read_object<'a, T: Object<'a>, D: Deserializer<'a>>(json: D) -> Result<T, D::Error> {
    struct Members<T>(PhantomData<T>);

    impl<'a, T: Object<'a>> Visitor<'a> for Members<T> {
        type Value = T;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<T, A::Error> {
            let mut object = T::default();
            while let Some(Json(key)) = members.next_key()? {
                object.read_member(key, &mut members)?;
            }
            Ok(object)
        }
    }

    json.deserialize_map(Members(PhantomData))
}

/// The next value of an object, where null means the same as absent.
pub(super) fn next_or_default<'a, T: Part<'a>, A: MapAccess<'a>>(members: &mut A) -> Result<T, A::Error> {
    Ok(members.next_value::<Option<Json<T>>>()?.map_or_else(T::default, |Json(part)| part))
}

/// Defines a struct of the protocol from one list of its fields and their keys.
macro_rules! record {
    ($(#[$about:meta])* $name:ident $(<$life:lifetime>)? { $($(#[$note:meta])* $field:ident $key:literal: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct $name $(<$life>)? {
            $($(#[$note])* pub $field: $type,)*
        }

        impl<'a> Object<'a> for $name $(<$life>)? {
            fn read_member<A: MapAccess<'a>>(&mut self, key: Cow<'a, str>, members: &mut A) -> Result<(), A::Error> {
                match &*key {
                    $($key => self.$field = next_or_default(members)?,)*
                    _ => drop(members.next_value::<IgnoredAny>()?),
                }
                Ok(())
            }
        }

        impl<'a> Part<'a> for $name $(<$life>)? {
            fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
                read_object(json)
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

            fn weight(&self) -> usize {
                0 $(+ Part::weight(&self.$field))*
            }
        }
    };
}

pub(super) use record;

macro_rules! scalar_part {
    ($($type:ty, $data_type:ident, $read:expr;)*) => {$(
        impl<'a> Part<'a> for $type {
            fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
                Self::deserialize(json)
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
    bool, Boolean, ValueRef::as_bool;
    i32, Integer, |value: ValueRef| value.as_i64().and_then(|wide| i32::try_from(wide).ok());
    i64, Long, ValueRef::as_i64;
}

impl<'a> Part<'a> for Cow<'a, str> {
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        struct Text;

        impl<'a> Visitor<'a> for Text {
            type Value = Cow<'a, str>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a string")
            }

            fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self::Value, E> {
                Ok(Cow::Borrowed(text))
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Cow::Owned(text.to_owned()))
            }
        }

        json.deserialize_str(Text)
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

    fn weight(&self) -> usize {
        self.len()
    }
}

impl<'a> Part<'a> for String {
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        Cow::from_json(json).map(Cow::into_owned)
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

    fn weight(&self) -> usize {
        self.len()
    }
}

impl<'a, T: Part<'a>> Part<'a> for Option<T> {
    /// Null never gets here: see `next_or_default`.
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        T::from_json(json).map(Some)
    }

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Self {
        (!value.is_null()).then(|| T::from_value(value))
    }

    fn data_type() -> DataType {
        T::data_type()
    }

    fn to_value(&self, data_type: &DataType) -> Value {
        self.as_ref().map_or(Value::Null, |part| part.to_value(data_type))
    }

    fn weight(&self) -> usize {
        self.as_ref().map_or(0, T::weight)
    }
}

impl<'a> Part<'a> for Vec<String> {
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        Self::deserialize(json)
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

    fn weight(&self) -> usize {
        self.iter().map(|item| size_of::<String>() + item.len()).sum()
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

impl<'a> Object<'a> for TextMap<'a> {
    fn read_member<A: MapAccess<'a>>(&mut self, key: Cow<'a, str>, members: &mut A) -> Result<(), A::Error> {
        // Spark reads a number or a boolean here as its text.
        let value = match members.next_value::<&RawValue>()?.get() {
            "null" => None,
            raw if raw.starts_with('"') => Some(unquote(raw).ok_or_else(|| de::Error::custom("invalid escape"))?),
            raw => Some(Cow::Borrowed(raw)),
        };
        self.0.push((key, value));
        Ok(())
    }
}

impl<'a> Part<'a> for TextMap<'a> {
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        read_object(json)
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

    fn weight(&self) -> usize {
        size_of_val(&*self.0) + self.iter().map(|(key, value)| key.len() + value.map_or(0, str::len)).sum::<usize>()
    }
}

/// A file's statistics: JSON inside a JSON string, which stays escaped until someone asks for it.
#[derive(Clone, Debug, Default)]
pub(crate) struct StatsText<'a> {
    text: Cow<'a, str>,
    is_quoted: bool,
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
    fn from_json<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(json)?.get();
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

    fn weight(&self) -> usize {
        self.text.len()
    }
}
