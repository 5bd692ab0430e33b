//! The logical types of rows.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use super::names::NameIndex;
use super::pairs::Pairs;
use crate::error::{Context, Result, bail, error, excerpt};

/// The most digits that a decimal can have.
pub(crate) const MAX_PRECISION: u8 = 38;

/// The type of a column or of a part of one. It displays as DDL, such as `array<decimal(10,2)>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields of the variants are named as the Delta protocol names them")]
pub enum DataType {
    /// Always null.
    Void,
    /// True or false.
    Boolean,
    /// An 8-bit signed integer.
    Byte,
    /// A 16-bit signed integer.
    Short,
    /// A 32-bit signed integer.
    Integer,
    /// A 64-bit signed integer.
    Long,
    /// A 32-bit binary floating-point number.
    Float,
    /// A 64-bit binary floating-point number.
    Double,
    /// An exact number of up to 38 digits, `scale` of them after the point.
    Decimal { precision: u8, scale: u8 },
    /// UTF-8 text.
    String,
    /// Any bytes.
    Binary,
    /// A day in the proleptic Gregorian calendar.
    Date,
    /// An instant, to the microsecond.
    Timestamp,
    /// A date and time without a zone, to the microsecond.
    TimestampNtz,
    /// An instant, to the nanosecond. Only plain Parquet files have this type.
    TimestampNanos,
    /// A date and time without a zone, to the nanosecond. Only plain Parquet files have this type.
    TimestampNtzNanos,
    /// A time of day, to the nanosecond. Only plain Parquet files have this type.
    Time,
    /// Semi-structured data.
    Variant,
    /// Named fields.
    Struct(Schema),
    /// A sequence of elements.
    Array { element: Box<DataType>, contains_null: bool },
    /// Pairs of a key, which is never null, and a value.
    Map { key: Box<DataType>, value: Box<DataType>, value_contains_null: bool },
    /// A type that a file or a table has and picodelta lacks, by its name there. Only the other columns can be read.
    Unsupported(Box<str>),
}

impl DataType {
    /// An array whose elements may be null.
    pub fn array(element: DataType) -> Self {
        DataType::Array { element: Box::new(element), contains_null: true }
    }

    /// A map whose values may be null.
    pub fn map(key: DataType, value: DataType) -> Self {
        DataType::Map { key: Box::new(key), value: Box::new(value), value_contains_null: true }
    }

    /// Whether values of this type have parts.
    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, DataType::Struct(_) | DataType::Array { .. } | DataType::Map { .. } | DataType::Variant)
    }

    /// Fails if this type or any part of it is one that we lack.
    pub(crate) fn check_supported(&self) -> Result<()> {
        match self {
            DataType::Unsupported(name) => bail!(Unsupported, "the type `{}` is not supported", excerpt(name)),
            DataType::Struct(schema) => schema.check_supported(),
            DataType::Array { element, .. } => element.check_supported(),
            DataType::Map { key, value, .. } => {
                key.check_supported()?;
                value.check_supported()
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn map_fields(&self, change: &mut dyn FnMut(Field) -> Field) -> DataType {
        let mut inner = |part: &DataType| Box::new(part.map_fields(change));
        match self {
            DataType::Array { element, contains_null } => {
                DataType::Array { element: inner(element), contains_null: *contains_null }
            }
            DataType::Map { key, value, value_contains_null } => {
                DataType::Map { key: inner(key), value: inner(value), value_contains_null: *value_contains_null }
            }
            DataType::Struct(schema) => DataType::Struct(schema.map_fields(change)),
            scalar => scalar.clone(),
        }
    }

    /// The smallest and largest value of an integer type.
    pub(crate) fn integer_range(&self) -> Option<(i64, i64)> {
        match self {
            DataType::Byte => Some((i8::MIN.into(), i8::MAX.into())),
            DataType::Short => Some((i16::MIN.into(), i16::MAX.into())),
            DataType::Integer => Some((i32::MIN.into(), i32::MAX.into())),
            DataType::Long => Some((i64::MIN, i64::MAX)),
            _ => None,
        }
    }
}

impl Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            DataType::Void => "void",
            DataType::Boolean => "boolean",
            DataType::Byte => "byte",
            DataType::Short => "short",
            DataType::Integer => "integer",
            DataType::Long => "long",
            DataType::Float => "float",
            DataType::Double => "double",
            DataType::String => "string",
            DataType::Binary => "binary",
            DataType::Date => "date",
            DataType::Timestamp => "timestamp",
            DataType::TimestampNtz => "timestamp_ntz",
            DataType::TimestampNanos => "timestamp_nanos",
            DataType::TimestampNtzNanos => "timestamp_ntz_nanos",
            DataType::Time => "time",
            DataType::Variant => "variant",
            DataType::Unsupported(name) => name,
            DataType::Decimal { precision, scale } => return write!(out, "decimal({precision},{scale})"),
            DataType::Array { element, .. } => return write!(out, "array<{element}>"),
            DataType::Map { key, value, .. } => return write!(out, "map<{key}, {value}>"),
            DataType::Struct(schema) => {
                out.write_str("struct<")?;
                schema.write_fields(out, ": ")?;
                ">"
            }
        };
        out.write_str(name)
    }
}

/// A column, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub(crate) name: String,
    pub(crate) data_type: DataType,
    pub(crate) nullable: bool,
    /// Each value is JSON text, so that what other writers put here survives a rewrite digit for digit.
    pub(crate) metadata: Pairs,
    /// The name in data files, where it is not `name`.
    pub(crate) stored_name: Option<String>,
    /// The Parquet field id in data files.
    pub(crate) stored_id: Option<i32>,
}

impl Field {
    /// A field that may be null.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        let metadata = Pairs::default();
        Field { name: name.into(), data_type, nullable: true, metadata, stored_name: None, stored_id: None }
    }

    /// The same field, forbidding null.
    pub fn not_null(self) -> Self {
        Field { nullable: false, ..self }
    }

    /// The name that users see.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Whether a value may be null.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// The keys of the field's metadata, each with its value as JSON text.
    pub fn metadata(&self) -> impl Iterator<Item = (&str, &str)> {
        self.metadata.iter().map(|(key, json)| (key.as_str(), json.as_str()))
    }

    /// The name in data files, statistics and partition values.
    pub(crate) fn stored_name(&self) -> &str {
        self.stored_name.as_deref().unwrap_or(&self.name)
    }

    pub(crate) fn with_type(&self, data_type: DataType) -> Self {
        Field { data_type, ..self.clone() }
    }
}

/// The fields of a table or of a struct, in order. Cloning is cheap. It displays as DDL.
#[derive(Clone, Default)]
pub struct Schema(Arc<Fields>);

#[derive(Default)]
struct Fields {
    list: Vec<Field>,
    /// Made for the first search among many fields.
    index: OnceLock<Box<NameIndex>>,
}

/// Up to this many fields are searched one by one, which is faster than hashing a name.
const FEW_FIELDS: usize = 32;

impl Schema {
    /// A schema of these fields.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Self {
        Schema(Arc::new(Fields { list: fields.into_iter().collect(), index: OnceLock::new() }))
    }

    /// The fields, in order.
    #[inline]
    pub fn fields(&self) -> &[Field] {
        &self.0.list
    }

    /// The position of the field of that name. An exact match wins; otherwise letter case is ignored.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        if self.fields().len() > FEW_FIELDS {
            return self.0.index.get_or_init(|| Box::new(NameIndex::new(self.fields()))).find(name);
        }
        let names = || self.fields().iter().map(Field::name);
        names().position(|own| own == name).or_else(|| names().position(|own| same_name(own, name)))
    }

    /// The positions of the fields that a path of names leads through. It enters only structs.
    pub(crate) fn positions_of(&self, path: &[String]) -> Option<Vec<usize>> {
        let mut positions = Vec::new();
        let mut inside = Some(self);
        for name in path {
            let schema = inside?;
            let position = schema.index_of(name)?;
            positions.push(position);
            inside =
                if let DataType::Struct(inner) = &schema.fields()[position].data_type { Some(inner) } else { None };
        }
        Some(positions)
    }

    /// Like `index_of`, with an error that suggests the nearest name.
    pub(crate) fn require(&self, name: &str) -> Result<usize> {
        self.index_of(name).ok_or_else(|| {
            let missing = error!(InvalidInput, "there is no column `{}`", excerpt(name)).with_column(name);
            let names = || self.fields().iter().map(Field::name);
            match nearest(name, names()) {
                Some(near) => missing.note(format_args!("did you mean `{}`?", excerpt(near))),
                None => {
                    missing.note(format_args!("the columns are {}", excerpt(&names().collect::<Vec<_>>().join(", "))))
                }
            }
        })
    }

    /// Fails, naming the column, if any has a type that we lack.
    pub(crate) fn check_supported(&self) -> Result<()> {
        let check = |field: &Field| field.data_type.check_supported().in_column(|| excerpt(&field.name));
        self.fields().iter().try_for_each(check)
    }

    /// Changes every field at every depth, the innermost first.
    pub(crate) fn map_fields(&self, change: &mut dyn FnMut(Field) -> Field) -> Schema {
        let changed = self.fields().iter().map(|field| {
            let data_type = field.data_type.map_fields(change);
            change(field.with_type(data_type))
        });
        Schema::new(changed)
    }

    /// The same schema, with the names that its fields have in data files.
    pub(crate) fn by_stored_names(&self) -> Schema {
        self.map_fields(&mut |field| Field { name: field.stored_name().to_owned(), ..field })
    }

    /// The same schema, stored under the names that users see.
    pub(crate) fn without_mapping(&self) -> Schema {
        self.map_fields(&mut |field| Field { stored_name: None, stored_id: None, ..field })
    }

    fn write_fields(&self, out: &mut fmt::Formatter<'_>, separator: &str) -> fmt::Result {
        self.fields().iter().enumerate().try_for_each(|(index, field)| {
            let comma = if index > 0 { ", " } else { "" };
            let constraint = if field.nullable { "" } else { " not null" };
            write!(out, "{comma}{}{separator}{}{constraint}", QuotedName(&field.name), field.data_type)
        })
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Schema) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.fields() == other.fields()
    }
}

impl Eq for Schema {}

impl fmt::Debug for Schema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Schema").field(&self.fields()).finish()
    }
}

impl Display for Schema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_fields(out, " ")
    }
}

/// Displays a name, in backquotes unless it is a plain identifier.
pub(crate) struct QuotedName<'a>(pub &'a str);

impl Display for QuotedName<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0;
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        if starts_well && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            out.write_str(name)
        } else {
            write!(out, "`{}`", name.replace('`', "``"))
        }
    }
}

/// Whether two names are equal ignoring letter case.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    // A letter takes one to four bytes in either case, so a far longer name need not be read.
    if a.len().min(b.len()) < a.len().max(b.len()) / 4 {
        return false;
    }
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// The candidate that `word` is most likely a mistyping of.
pub(crate) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Long names are cut, since the distance takes quadratic time.
    let letters = |text: &str| text.chars().take(64).flat_map(char::to_lowercase).collect::<Vec<_>>();
    let word = letters(word);
    let scored =
        candidates.into_iter().map(|candidate| (edit_distance(word.iter().copied(), &letters(candidate)), candidate));
    let (distance, candidate) = scored.min_by_key(|(distance, _)| *distance)?;
    (distance <= (word.len() / 3).max(2) && distance < word.len()).then_some(candidate)
}

/// The fewest characters to insert, remove or replace.
pub(crate) fn edit_distance(a: impl Iterator<Item = char>, b: &[char]) -> usize {
    let mut costs: Vec<usize> = (0..=b.len()).collect();
    for (i, from) in a.enumerate() {
        let mut diagonal = std::mem::replace(&mut costs[0], i + 1);
        for (j, to) in b.iter().enumerate() {
            let best = (diagonal + usize::from(from != *to)).min(costs[j] + 1).min(costs[j + 1] + 1);
            diagonal = std::mem::replace(&mut costs[j + 1], best);
        }
    }
    costs[b.len()]
}
