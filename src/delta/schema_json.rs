//! Schemas to and from the JSON of `metaData.schemaString`.

use std::collections::HashSet;

use super::properties::Mapping;
use super::widening::{is_widening, was_widening_in_preview};
use crate::base::limits::{Limit, Limits};
use crate::error::{Context, ErrorKind, Result, bail, error, excerpt};
use crate::json::walker::{Walker, unquote};
use crate::json::writer::{write_array, write_object, write_string};
use crate::value::footprint::allocated;
use crate::value::pairs::Pairs;
use crate::value::text::scalar::{to_text, write_boolean};
use crate::value::types::{DataType, Field, MAX_PRECISION, Schema};

pub(crate) const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
pub(crate) const COLUMN_ID: &str = "delta.columnMapping.id";
pub(crate) const TYPE_CHANGES: &str = "delta.typeChanges";

impl Schema {
    /// Reads a schema in the JSON of the Delta protocol, with any metadata of its fields.
    pub fn from_json(json: &str) -> Result<Schema> {
        let limits = Limits { depth: u64::MAX, columns: u64::MAX, ..Limits::default() };
        parse(json, Mapping::None, &limits, &mut |_| Ok(()))
            .map_err(|error| error.reclassify(ErrorKind::Corrupt, ErrorKind::InvalidInput))
    }

    /// The schema in the JSON of the Delta protocol.
    pub fn to_json(&self) -> String {
        to_json(self)
    }
}

/// Is told of memory before it is taken, and may refuse it.
pub(crate) type Count<'c> = &'c mut dyn FnMut(usize) -> Result<()>;

/// What a field takes beside its texts: its place in a growing list, in an index by name, and in a scan's projection.
const FIELD_BYTES: usize = 3 * size_of::<Field>();
/// The same three have its name.
const NAME_COPIES: usize = 3;

/// Reads a schema, giving its fields their stored names and ids under `mapping`. Faults are `Corrupt`.
pub(crate) fn parse(json: &str, mapping: Mapping, limits: &Limits, count: Count) -> Result<Schema> {
    let StoredSchema { schema, .. } = parse_stored(json, mapping, limits, count)?;
    schema.check_supported()?;
    Ok(schema)
}

/// A table's own schema.
pub(crate) struct StoredSchema {
    pub schema: Schema,
    /// Whether it has one of Spark's user-defined types, which read as the types that store them.
    pub has_user_type: bool,
}

/// Like `parse`, but a type that we lack spoils only its column.
pub(crate) fn parse_stored(json: &str, mapping: Mapping, limits: &Limits, count: Count) -> Result<StoredSchema> {
    let mut parser = Parser { mapping, limits, count, leaves: 0, met_user_type: false };
    let schema = parser.schema(json)?;
    Ok(StoredSchema { schema, has_user_type: parser.met_user_type })
}

struct Parser<'a> {
    mapping: Mapping,
    limits: &'a Limits,
    count: Count<'a>,
    leaves: u64,
    met_user_type: bool,
}

impl Parser<'_> {
    fn schema(&mut self, json: &str) -> Result<Schema> {
        let mut walker = Walker::new(json);
        let parsed = self.data_type(&mut walker, 0)?;
        walker.end()?;
        match parsed {
            DataType::Struct(schema) => Ok(schema),
            other => bail!(Corrupt, "it is {}, not a struct", excerpt(&other.to_string())),
        }
    }

    /// Column mapping does not reach into a user-defined type.
    fn storage_of_user_type(&mut self, walker: &mut Walker<'_>, depth: u64) -> Result<DataType> {
        let mapping = std::mem::replace(&mut self.mapping, Mapping::None);
        let storage = self.data_type(walker, depth);
        self.mapping = mapping;
        self.met_user_type = true;
        storage
    }

    fn count_leaf(&mut self) -> Result<()> {
        self.leaves += 1;
        self.limits.check(Limit::Columns, self.leaves)
    }

    /// `depth` counts the nested types around this one, the table's own struct included.
    fn data_type(&mut self, walker: &mut Walker<'_>, depth: u64) -> Result<DataType> {
        if walker.peek() == Some(b'"') {
            self.count_leaf()?;
            let name = walker.string()?;
            (self.count)(name.len())?;
            return primitive(&name);
        }
        self.limits.check(Limit::Depth, depth)?;
        (self.count)(FIELD_BYTES)?;
        let mut kind = String::new();
        let mut fields = None;
        let mut has_nulls = true;
        let mut element = None;
        let mut key = None;
        let mut value = None;
        let mut storage = None;
        walker.object(&mut |name, walker| {
            match name {
                "type" => kind = walker.string()?.into_owned(),
                "fields" => fields = Some(self.fields(walker, depth + 1)?),
                "elementType" => element = Some(Box::new(self.data_type(walker, depth + 1)?)),
                "keyType" => key = Some(Box::new(self.data_type(walker, depth + 1)?)),
                "valueType" => value = Some(Box::new(self.data_type(walker, depth + 1)?)),
                "sqlType" => storage = Some(self.storage_of_user_type(walker, depth + 1)?),
                "containsNull" | "valueContainsNull" => has_nulls = walker.raw()? != "false",
                _ => drop(walker.raw()?),
            }
            Ok(())
        })?;
        if kind == "udt"
            && let Some(storage) = storage
        {
            return Ok(storage);
        }
        Ok(match (&*kind, fields, element, key.zip(value)) {
            ("struct", Some(schema), ..) => DataType::Struct(schema),
            ("array", _, Some(element), _) => DataType::Array { element, contains_null: has_nulls },
            ("map", .., Some((key, value))) => DataType::Map { key, value, value_contains_null: has_nulls },
            ("struct" | "array" | "map" | "", ..) => bail!(Corrupt, "a nested type lacks its kind or its parts"),
            _ => {
                (self.count)(kind.len())?;
                DataType::Unsupported(kind.into())
            }
        })
    }

    fn fields(&mut self, walker: &mut Walker<'_>, depth: u64) -> Result<Schema> {
        let mut fields = Vec::new();
        walker.array(&mut |walker| {
            fields.push(self.field(walker, depth)?);
            Ok(())
        })?;
        if fields.is_empty() {
            self.count_leaf()?;
        }
        let mut names = HashSet::new();
        let mut stored_names = HashSet::new();
        let mut ids = HashSet::new();
        for field in &fields {
            if !names.insert(field.name.to_lowercase()) {
                bail!(Corrupt, "there are two columns named `{}`", excerpt(&field.name));
            }
            let repeats_name = field.stored_name.as_ref().is_some_and(|name| !stored_names.insert(name.to_lowercase()));
            if repeats_name || (self.mapping == Mapping::Id && !ids.insert(field.stored_id)) {
                bail!(Corrupt, "column `{}` has the physical name or id of another", excerpt(&field.name));
            }
        }
        Ok(Schema::new(fields))
    }

    fn field(&mut self, walker: &mut Walker<'_>, depth: u64) -> Result<Field> {
        let mut name = None;
        let mut data_type = None;
        let mut nullable = true;
        let mut metadata = Pairs::default();
        walker.object(&mut |key, walker| {
            match key {
                "name" => name = Some(walker.string()?.into_owned()),
                "type" => {
                    // Only a leaf adds its name to an error, or a deep schema would give a message as long.
                    let is_leaf = walker.peek() == Some(b'"');
                    data_type = Some(self.data_type(walker, depth).map_err(|error| match &name {
                        Some(name) if is_leaf => error.in_column(excerpt(name)),
                        _ => error,
                    })?);
                }
                "nullable" => nullable = walker.raw()? != "false",
                "metadata" if walker.peek() == Some(b'{') => walker.object(&mut |key, walker| {
                    let json = walker.raw()?;
                    let base = if metadata.is_empty() { Pairs::BASE_BYTES } else { 0 };
                    (self.count)(base + Pairs::entry_bytes(key, json))?;
                    metadata.insert(key.to_owned(), json.to_owned());
                    Ok(())
                })?,
                _ => drop(walker.raw()?),
            }
            Ok(())
        })?;
        let Some((name, data_type)) = name.zip(data_type) else { bail!(Corrupt, "a field lacks its name or its type") };
        let mut field = Field { nullable, metadata, ..Field::new(name, data_type) };
        let place = |field: &Field| format!("column `{}`", excerpt(&field.name));
        map_column(&mut field, self.mapping).at(|| place(&field))?;
        check_type_changes(&field).at(|| place(&field))?;
        let names = allocated(field.name.len()) + allocated(field.stored_name.as_ref().map_or(0, String::len));
        (self.count)(FIELD_BYTES + NAME_COPIES * names)?;
        Ok(field)
    }
}

fn primitive(name: &str) -> Result<DataType> {
    Ok(match name {
        "void" | "null" => DataType::Void,
        "boolean" => DataType::Boolean,
        "byte" => DataType::Byte,
        "short" => DataType::Short,
        "integer" => DataType::Integer,
        "long" => DataType::Long,
        "float" => DataType::Float,
        "double" => DataType::Double,
        "string" => DataType::String,
        "binary" => DataType::Binary,
        "date" => DataType::Date,
        "timestamp" => DataType::Timestamp,
        "timestamp_ntz" => DataType::TimestampNtz,
        "variant" => DataType::Variant,
        "decimal" => DataType::Decimal { precision: 10, scale: 0 },
        _ => match name.strip_prefix("decimal(") {
            Some(rest) => decimal(rest).ok_or_else(|| error!(Corrupt, "`{}` is no valid type", excerpt(name)))?,
            None => DataType::Unsupported(name.into()),
        },
    })
}

fn decimal(arguments: &str) -> Option<DataType> {
    let (precision, scale) = arguments.strip_suffix(')')?.split_once(',')?;
    let precision: u8 = precision.trim().parse().ok()?;
    let scale: u8 = scale.trim().parse().ok()?;
    if precision == 0 || scale > precision {
        return None;
    }
    if precision > MAX_PRECISION {
        return Some(DataType::Unsupported(format!("decimal({precision},{scale})").into()));
    }
    Some(DataType::Decimal { precision, scale })
}

fn map_column(field: &mut Field, mapping: Mapping) -> Result<()> {
    if mapping == Mapping::None {
        return Ok(());
    }
    // The name is kept, so it is read by a walker. `unquote` would leave it the room that its escapes took.
    let physical_name = field.metadata.get(PHYSICAL_NAME).and_then(|raw| Walker::new(raw).string().ok());
    field.stored_name = physical_name.map(Into::into);
    field.stored_id = field.metadata.get(COLUMN_ID).and_then(|raw| raw.parse().ok());
    if field.stored_name.is_none() {
        bail!(Corrupt, "column mapping is on, but it has no `{PHYSICAL_NAME}`");
    }
    if field.stored_id.is_none() && mapping == Mapping::Id {
        bail!(Corrupt, "columns are mapped by id, but it has no `{COLUMN_ID}`");
    }
    Ok(())
}

fn check_type_changes(field: &Field) -> Result<()> {
    let Some(changes) = field.metadata.get(TYPE_CHANGES) else { return Ok(()) };
    Walker::new(changes).array(&mut |walker| {
        let mut from = "";
        let mut to = "";
        let mut is_preview = false;
        walker.object(&mut |key, walker| {
            let raw = walker.raw()?;
            match key {
                "fromType" => from = raw,
                "toType" => to = raw,
                "tableVersion" => is_preview = true,
                _ => {}
            }
            Ok(())
        })?;
        let parse = |raw: &str| primitive(&unquote(raw)?).ok();
        let is_allowed =
            |(from, to)| from == to || is_widening(&from, &to) || (is_preview && was_widening_in_preview(&from, &to));
        if !parse(from).zip(parse(to)).is_some_and(is_allowed) {
            let from = excerpt(from);
            let to = excerpt(to);
            bail!(Unsupported, "its type was changed from {from} to {to}, which `typeWidening` does not allow");
        }
        Ok(())
    })
}

/// The `schemaString` of a schema. Stored names and ids appear only as far as the fields' metadata has them.
pub(crate) fn to_json(schema: &Schema) -> String {
    to_text(|out| write_struct(out, schema))
}

fn write_struct(out: &mut Vec<u8>, schema: &Schema) {
    write_object(out, |object| {
        write_string(object.member("type"), b"struct");
        write_array(object.member("fields"), |fields| {
            for field in schema.fields() {
                write_field(fields.item(), field);
            }
        });
    });
}

fn write_field(out: &mut Vec<u8>, field: &Field) {
    write_object(out, |object| {
        write_string(object.member("name"), field.name.as_bytes());
        write_type(object.member("type"), &field.data_type);
        write_boolean(object.member("nullable"), field.nullable);
        write_object(object.member("metadata"), |metadata| {
            for (key, json) in field.metadata() {
                metadata.raw_member(key, json);
            }
        });
    });
}

fn write_type(out: &mut Vec<u8>, data_type: &DataType) {
    match data_type {
        DataType::Struct(schema) => write_struct(out, schema),
        DataType::Array { element, contains_null } => write_object(out, |object| {
            write_string(object.member("type"), b"array");
            write_type(object.member("elementType"), element);
            write_boolean(object.member("containsNull"), *contains_null);
        }),
        DataType::Map { key, value, value_contains_null } => write_object(out, |object| {
            write_string(object.member("type"), b"map");
            write_type(object.member("keyType"), key);
            write_type(object.member("valueType"), value);
            write_boolean(object.member("valueContainsNull"), *value_contains_null);
        }),
        _ => write_string(out, data_type.to_string().as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn read(json: &str, mapping: Mapping) -> Result<Schema> {
        parse(json, mapping, &Limits::default(), &mut |_| Ok(()))
    }

    fn one_field(data_type: &str, metadata: &str) -> String {
        format!(
            r#"{{"type":"struct","fields":[{{"name":"a","type":{data_type},"nullable":false,"metadata":{metadata}}}]}}"#
        )
    }

    #[test]
    fn types_and_metadata_survive_digit_for_digit() {
        let array = r#"{"type":"array","elementType":"decimal(38,2)","containsNull":false}"#;
        let map = format!(r#"{{"type":"map","keyType":"string","valueType":{array},"valueContainsNull":true}}"#);
        let json = one_field(&map, r#"{"big":12345678901234567890.10,"list":[{"x": null}]}"#);
        let schema = read(&json, Mapping::None).unwrap();
        assert_eq!(schema.to_string(), "a map<string, array<decimal(38,2)>> not null");
        assert_eq!(to_json(&schema), json);
    }

    #[test]
    fn structs_nest_to_the_depth_limit_and_no_further() {
        let nested = |depth| (0..=depth).fold(r#""long""#.to_owned(), |inner, _| one_field(&inner, "{}"));
        assert_eq!(to_json(&read(&nested(64), Mapping::None).unwrap()), nested(64));
        for depth in [65, 2000] {
            assert_eq!(read(&nested(depth), Mapping::None).unwrap_err().kind(), ErrorKind::LimitExceeded);
        }
        let two_leaves = one_field(r#"{"type":"map","keyType":"long","valueType":"long"}"#, "{}");
        let refusal = parse(&two_leaves, Mapping::None, &Limits { columns: 1, ..Limits::default() }, &mut |_| Ok(()))
            .unwrap_err();
        assert_eq!(refusal.remedies(), [crate::Remedy::RaiseLimit(Limit::Columns)]);
    }

    #[test]
    fn mapping_reaches_fields_inside_arrays_and_must_be_complete() {
        let mapped = |name: &str, id: u8| format!(r#"{{"{PHYSICAL_NAME}":"{name}","{COLUMN_ID}":{id}}}"#);
        let array = |metadata: &str| format!(r#"{{"type":"array","elementType":{}}}"#, one_field("\"long\"", metadata));
        let json = one_field(&array(&mapped("inner", 2)), &mapped("outer", 1));
        let schema = read(&json, Mapping::Id).unwrap();
        let DataType::Array { element, .. } = &schema.fields()[0].data_type else { panic!() };
        let DataType::Struct(inner) = &**element else { panic!() };
        assert_eq!((inner.fields()[0].stored_name(), inner.fields()[0].stored_id), ("inner", Some(2)));
        assert_eq!(read(&json, Mapping::None).unwrap().fields()[0].stored_name(), "a");
        let partly = one_field(&array("{}"), &mapped("outer", 1));
        assert_eq!(read(&partly, Mapping::Name).unwrap_err().kind(), ErrorKind::Corrupt);
    }

    #[test]
    fn only_the_type_changes_of_the_protocol_are_read() {
        let allows = |from: &str, to: &str| {
            let changes = format!(r#"{{"{TYPE_CHANGES}":[{{"fromType":"{from}","toType":"{to}"}}]}}"#);
            read(&one_field(&format!("\"{to}\""), &changes), Mapping::None).is_ok()
        };
        assert!(allows("byte", "long") && allows("integer", "double") && allows("date", "timestamp_ntz"));
        assert!(allows("decimal(6, 2)", "decimal(10, 4)") && allows("long", "decimal(21,1)"));
        assert!(!allows("long", "double") && !allows("long", "integer") && !allows("date", "timestamp"));
        assert!(
            !allows("decimal(6,2)", "decimal(7,4)") && !allows("byte", "decimal(9,0)") && !allows("long", "string")
        );
    }

    #[test]
    fn a_change_from_the_preview_may_be_to_any_decimal_with_room() {
        let allows = |from: &str, to: &str| {
            let changes = format!(r#"{{"{TYPE_CHANGES}":[{{"fromType":"{from}","toType":"{to}","tableVersion":2}}]}}"#);
            read(&one_field(&format!("\"{to}\""), &changes), Mapping::None).is_ok()
        };
        assert!(allows("byte", "decimal(4,1)") && allows("short", "decimal(6,1)"));
        assert!(!allows("byte", "decimal(3,1)") && !allows("short", "decimal(5,1)") && !allows("long", "double"));
    }

    #[test]
    fn names_must_differ_in_more_than_case() {
        let json = r#"{"type":"struct","fields":[{"name":"a","type":"long"},{"name":"A","type":"long"}]}"#;
        assert!(read(json, Mapping::None).unwrap_err().to_string().contains("two columns"));
    }
}
