//! Any schema and rows, shredded, written, read and assembled.

use std::sync::Arc;

use libfuzzer_sys::arbitrary::Unstructured;
use picodelta::{
    DataType, Decimal, Field, Format, Input, MemoryStorage, NewTable, ParquetFile, Result, Row, Scan, Schema, Source,
    Table, Value,
};

use crate::{check_pruning, check_routes, draw, filters_for, options, pick, text_of};

fn schema(input: &mut Unstructured, depth: usize) -> Schema {
    Schema::new((0..pick(input, &[1, 2, 3])).map(|at| match Field::new(format!("f{at}"), data_type(input, depth)) {
        field if draw(input) => field.not_null(),
        field => field,
    }))
}

fn data_type(input: &mut Unstructured, depth: usize) -> DataType {
    use DataType::*;
    match draw::<u8>(input) % if depth < 4 { 8 } else { 5 } {
        4 => {
            let precision = draw::<u8>(input) % 38 + 1;
            Decimal { precision, scale: draw::<u8>(input) % (precision + 1) }
        }
        5 => Struct(schema(input, depth + 1)),
        6 => Array { contains_null: draw(input), element: data_type(input, depth + 1).into() },
        7 => Map {
            value_contains_null: draw(input),
            key: pick(input, &[String, Long]).into(),
            value: data_type(input, depth + 1).into(),
        },
        _ => pick(
            input,
            &[
                Long,
                Boolean,
                Byte,
                Short,
                Integer,
                Float,
                Double,
                String,
                Binary,
                Date,
                Timestamp,
                TimestampNtz,
                Variant,
            ],
        ),
    }
}

fn row(input: &mut Unstructured, schema: &Schema) -> Row {
    Row::new(schema, schema.fields().iter().map(|field| value(input, field.data_type(), field.is_nullable()))).unwrap()
}

fn value(input: &mut Unstructured, data_type: &DataType, is_nullable: bool) -> Value {
    match data_type {
        _ if is_nullable && pick(input, &[false, false, true]) => Value::Null,
        DataType::Boolean => draw::<bool>(input).into(),
        DataType::Byte => draw::<i8>(input).into(),
        DataType::Short => draw::<i16>(input).into(),
        DataType::Integer => draw::<i32>(input).into(),
        DataType::Float => draw::<f32>(input).into(),
        DataType::Double => draw::<f64>(input).into(),
        DataType::Decimal { precision, scale } => {
            Decimal::new(draw::<i128>(input) % 10i128.pow((*precision).into()), *scale).into()
        }
        DataType::String => draw::<String>(input).into(),
        DataType::Binary => draw::<Vec<u8>>(input).into(),
        DataType::Date => Value::Date(draw(input)),
        DataType::Timestamp => Value::Timestamp(draw(input)),
        DataType::TimestampNtz => Value::TimestampNtz(draw(input)),
        DataType::Variant => Value::Variant(pick(input, &["1", "\"a\"", "[1.5,{\"k\":null}]"]).parse().unwrap()),
        DataType::Struct(schema) => row(input, schema).into(),
        DataType::Array { element, contains_null } => {
            Value::Array((0..draw::<u8>(input) % 4).map(|_| value(input, element, *contains_null)).collect())
        }
        DataType::Map { key, value: item, value_contains_null } => {
            let key = |at: u8| if **key == DataType::Long { i64::from(at).into() } else { at.to_string().into() };
            Value::Map(
                (0..draw::<u8>(input) % 4).map(|at| (key(at), value(input, item, *value_contains_null))).collect(),
            )
        }
        _ => draw::<i64>(input).into(),
    }
}

/// A new table in memory that holds the rows.
pub fn scan_of<'a>(table: NewTable, rows: impl Into<Source<'a>>) -> Result<Scan> {
    let storage = Arc::new(MemoryStorage::new());
    let mut txn = table.options(options()).begin_in(storage.clone())?;
    txn.append(rows)?;
    txn.commit()?;
    Ok(Table::with_storage(storage, options())
        .and_then(|table| table.snapshot())
        .expect("a committed table opens")
        .scan())
}

/// The text of a scan, appended to an empty table of its schema, gives the same rows.
pub fn check_text_round_trip(scan: &Scan, format: Format) {
    let Ok(text) = text_of(scan, format) else { return };
    match scan_of(NewTable::new(scan.schema().unwrap()), Input::reader("text", std::io::Cursor::new(text))) {
        Err(error) => assert_eq!(error.kind(), picodelta::ErrorKind::LimitExceeded, "{error}"),
        Ok(again) => {
            let [before, after] = [scan, &again].map(|scan| text_of(scan, Format::JsonLines).map(String::from_utf8));
            assert!(
                before.is_err() || after.is_err() || before.as_ref().ok() == after.as_ref().ok(),
                "{before:?} became {after:?}"
            );
        }
    }
}

fn check_rows(scan: &Scan, rows: &[Row]) {
    // `Debug` lets NaN equal itself.
    assert_eq!(format!("{:?}", check_routes(scan).unwrap()), format!("{rows:?}"));
}

/// Writes the rows to a table, and makes one check of it. The first byte chooses which.
pub fn roundtrip(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    let check = usize::from(draw::<u8>(input));
    let schema = schema(input, 0);
    let repeats = pick(input, &[1, 1, 3, 20]);
    let rows: Vec<Row> = (0..12).map_while(|_| (!input.is_empty()).then(|| row(input, &schema))).collect();
    let rows: Vec<Row> = rows.iter().flat_map(|row| std::iter::repeat_n(row.clone(), repeats)).collect();
    let scan = scan_of(NewTable::new(schema), rows.clone()).unwrap();
    let variant = check / 4;
    match check % 4 {
        0 => check_rows(&scan, &rows),
        1 => {
            let bytes = text_of(&scan, Format::Parquet).unwrap();
            check_rows(&ParquetFile::from_reader(Arc::new(bytes), options()).unwrap().scan(), &rows);
        }
        2 => {
            if let Some(filter) = filters_for(&rows).iter().cycle().nth(variant) {
                check_pruning(&scan, filter);
            }
        }
        _ => check_text_round_trip(&scan, [Format::JsonLines, Format::Csv, Format::Tsv][variant % 3]),
    }
}
