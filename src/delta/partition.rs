//! Partition values to and from their text in the log.

use std::collections::HashMap;

use super::action::TextMap;
use crate::error::{Result, bail, error, excerpt};
use crate::value::calendar::MICROS_PER_SECOND;
use crate::value::decimal::Decimal;
use crate::value::owned::{Row, Value};
use crate::value::text::java::java_float;
use crate::value::text::parse::{Moment, parse_date};
use crate::value::types::{DataType, Schema};

/// The columns that a table is partitioned by.
#[derive(Clone, Debug)]
pub(crate) struct Partitioning {
    /// In the order of `partitionColumns`.
    pub schema: Schema,
    /// The position of each in the table's schema.
    pub positions: Vec<usize>,
    /// From a stored name in lower case to its place in `schema`.
    places: HashMap<String, usize>,
    /// For each column up to the last of them, whether it is one.
    is_member: Vec<bool>,
}

/// A partition value whose text a rewrite must keep, since other engines would read ours as another value.
///
/// Spark takes a time without a zone to be in its session's zone, and delta-rs's escaped bytes as they stand.
#[derive(Clone, Debug)]
pub(crate) struct Spelling {
    /// Among the partition columns.
    pub place: usize,
    pub value: Value,
    pub text: String,
}

/// The spellings of the files that the rows of a batch came from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    New,
    File(&'a [Spelling]),
    EachRow(&'a [&'a [Spelling]]),
}

impl<'a> Origin<'a> {
    pub fn of_row(self, row: usize) -> &'a [Spelling] {
        match self {
            Origin::New => &[],
            Origin::File(spellings) => spellings,
            Origin::EachRow(rows) => rows[row],
        }
    }
}

impl Partitioning {
    pub fn new(table: &Schema, names: &[String]) -> Result<Self> {
        let mut positions = Vec::new();
        let mut places = HashMap::new();
        for name in names {
            let Some(position) = table.index_of(name) else {
                bail!(Corrupt, "the partition column `{}` is not in the schema", excerpt(name));
            };
            let field = &table.fields()[position];
            if field.data_type.is_nested() {
                bail!(Corrupt, "the partition column `{}` has a nested type", excerpt(name));
            }
            if places.insert(field.stored_name().to_lowercase(), positions.len()).is_some() {
                bail!(Corrupt, "the partition column `{}` is listed twice", excerpt(name));
            }
            positions.push(position);
        }
        let schema = Schema::new(positions.iter().map(|&position| table.fields()[position].clone()));
        let mut is_member = vec![false; positions.iter().max().map_or(0, |last| last + 1)];
        for &position in &positions {
            is_member[position] = true;
        }
        Ok(Partitioning { schema, positions, places, is_member })
    }

    /// Whether the column at this position of the table's schema is a partition column.
    pub fn has(&self, position: usize) -> bool {
        self.is_member.get(position) == Some(&true)
    }

    /// The values of an action's `partitionValues`. A column that it leaves out is null.
    pub fn parse(&self, texts: &TextMap<'_>) -> Result<Row> {
        let mut values = vec![Value::Null; self.positions.len()];
        for (key, text) in texts.iter() {
            let Some(&place) = self.places.get(&key.to_lowercase()) else { continue };
            let field = &self.schema.fields()[place];
            let text = text.unwrap_or_default();
            values[place] = parse_value(text, &field.data_type).ok_or_else(|| {
                let text = excerpt(text);
                let name = excerpt(&field.name);
                error!(Corrupt, "the value \"{text}\" of the partition column `{name}` is no {}", field.data_type)
                    .with_column(&field.name)
            })?;
        }
        Row::new(&self.schema, values)
    }

    /// Those of an action's `partitionValues` that must keep their text, in the order of the columns.
    pub fn spellings(&self, texts: &TextMap<'_>) -> Vec<Spelling> {
        let mut spellings = Vec::new();
        for (key, text) in texts.iter() {
            let Some((&place, text)) = self.places.get(&key.to_lowercase()).zip(text) else { continue };
            let data_type = &self.schema.fields()[place].data_type;
            let is_ambiguous = match data_type {
                DataType::Timestamp => !text.ends_with('Z'),
                DataType::Binary => unescape_bytes(text.as_bytes()).is_some(),
                _ => false,
            };
            if is_ambiguous && let Some(value) = parse_value(text, data_type).filter(|value| !value.is_null()) {
                spellings.push(Spelling { place, value, text: text.to_owned() });
            }
        }
        spellings.sort_by_key(|spelling| spelling.place);
        spellings
    }
}

/// Parses a partition value. The empty string is null for every type, and a time without a zone is UTC.
pub(crate) fn parse_value(text: &str, data_type: &DataType) -> Option<Value> {
    let bytes = text.as_bytes();
    Some(match data_type {
        _ if text.is_empty() => Value::Null,
        // Nothing can read or filter on a column of a type that we lack, so its values are not needed.
        DataType::Void | DataType::Unsupported(_) => Value::Null,
        DataType::String => Value::from(text),
        DataType::Binary => Value::Binary(unescape_bytes(bytes).unwrap_or_else(|| bytes.to_vec())),
        DataType::Boolean => Value::Boolean(text.to_ascii_lowercase().parse().ok()?),
        DataType::Float => Value::Float(text.parse().ok()?),
        DataType::Double => Value::Double(text.parse().ok()?),
        DataType::Decimal { precision, scale } => Value::Decimal(Decimal::parse(bytes)?.fit(*precision, *scale)?),
        DataType::Date => Value::Date(parse_date(bytes)?),
        DataType::Timestamp => Value::Timestamp(Moment::parse(bytes)?.floor_micros()?),
        DataType::TimestampNtz => Value::TimestampNtz(Moment::parse(bytes)?.floor_micros()?),
        _ => {
            let (lowest, highest) = data_type.integer_range()?;
            Value::Integer(text.parse().ok().filter(|number| (lowest..=highest).contains(number))?)
        }
    })
}

/// Decodes delta-rs's spelling of bytes, six characters `\u00XX` for each. Spark stores the bytes themselves.
fn unescape_bytes(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |escape: &[u8]| match *escape {
        [b'\\', b'u', b'0', b'0', high, low] => Some((digit(high)? * 16 + digit(low)?) as u8),
        _ => None,
    };
    text.chunks(6).map(byte).collect()
}

/// The text of a partition value, or nothing for null. Empty text and bytes become null, as the protocol has it.
pub(crate) fn serialize_value(value: &Value) -> Result<Option<String>> {
    let text = match value {
        Value::Null => return Ok(None),
        Value::Binary(bytes) => match str::from_utf8(bytes) {
            Ok(text) if text.is_empty() || unescape_bytes(bytes).is_none() => text.to_owned(),
            _ => bail!(InvalidInput, "a binary partition value must be plain UTF-8, or engines read it differently"),
        },
        Value::Float(_) | Value::Double(_) => java_float(value),
        Value::Timestamp(micros) => format!("{}Z", to_the_microsecond(*micros)),
        Value::TimestampNtz(micros) => to_the_microsecond(*micros).replace('T', " "),
        Value::Variant(_) | Value::Struct(_) | Value::Array(_) | Value::Map(_) => {
            bail!(InvalidInput, "a nested value cannot be a partition value")
        }
        _ => value.to_string(),
    };
    if text.is_empty() { Ok(None) } else { Ok(Some(text)) }
}

fn to_the_microsecond(micros: i64) -> String {
    let text = Value::TimestampNtz(micros).to_string();
    format!("{}.{:06}", text.split('.').next().unwrap_or_default(), micros.rem_euclid(MICROS_PER_SECOND))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::types::Field;

    const PRICE: DataType = DataType::Decimal { precision: 5, scale: 2 };

    #[test]
    fn every_type_has_the_spelling_of_the_protocol_or_of_java() {
        for (text, data_type, value) in [
            ("true", DataType::Boolean, Value::Boolean(true)),
            ("-128", DataType::Byte, Value::Integer(-128)),
            ("1.0E10", DataType::Double, Value::Double(1e10)),
            ("-1.25E-4", DataType::Double, Value::Double(-0.000125)),
            ("0.001", DataType::Double, Value::Double(0.001)),
            ("1200.0", DataType::Double, Value::Double(1200.0)),
            ("0.0", DataType::Double, Value::Double(0.0)),
            ("1.1", DataType::Float, Value::Float(1.1)),
            ("-Infinity", DataType::Float, Value::Float(f32::NEG_INFINITY)),
            ("-0.50", PRICE, Value::Decimal(Decimal::new(-50, 2))),
            ("a%20b", DataType::String, Value::from("a%20b")),
            ("\u{1}é", DataType::Binary, Value::Binary(vec![1, 0xc3, 0xa9])),
            ("1970-01-02", DataType::Date, Value::Date(1)),
            ("1969-12-31T23:59:59.999000Z", DataType::Timestamp, Value::Timestamp(-1000)),
            ("1970-01-01 00:00:01.000000", DataType::TimestampNtz, Value::TimestampNtz(1_000_000)),
        ] {
            assert_eq!(serialize_value(&value).unwrap().as_deref(), Some(text));
            assert_eq!(parse_value(text, &data_type), Some(value));
            assert_eq!(parse_value("", &data_type), Some(Value::Null));
        }
    }

    #[test]
    fn other_writers_spellings_are_read_and_what_does_not_fit_is_not() {
        assert_eq!(parse_value("1970-01-01 00:00:01", &DataType::Timestamp), Some(Value::Timestamp(1_000_000)));
        assert_eq!(parse_value("1.5", &PRICE), Some(Value::Decimal(Decimal::new(150, 2))));
        assert_eq!(parse_value(r"\u0001\u00FF", &DataType::Binary), Some(Value::Binary(vec![1, 255])));
        assert_eq!([parse_value("128", &DataType::Byte), parse_value("1.234", &PRICE)], [None, None]);
        assert!(serialize_value(&Value::Binary(vec![255])).is_err());
    }

    #[test]
    fn values_are_matched_by_stored_name_in_partition_order() {
        let renamed = Field { stored_name: Some("col-1".into()), ..Field::new("a", DataType::Long) };
        let table = Schema::new([renamed, Field::new("b", DataType::Long), Field::new("c", DataType::Long)]);
        let partitioning = Partitioning::new(&table, &["c".into(), "A".into()]).unwrap();
        let texts = TextMap(vec![("col-1".into(), Some("7".into())), ("a".into(), Some("8".into()))]);
        assert_eq!(partitioning.parse(&texts).unwrap().values(), [Value::Null, Value::Integer(7)]);
        assert!(Partitioning::new(&table, &["d".into()]).is_err());
    }
}
