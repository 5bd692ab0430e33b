//! Any rows come back from a table, and from each format that it is written to, as they went in.

use std::io::Cursor;
use std::sync::Arc;

use picodelta::{Format, Input, NewTable, Options, ParquetFile, Row, Scan, Schema};
use proptest::prelude::*;

use crate::generate::{exactly, schema_and_rows, seeded, table_of};

fn scan_of<'a>(schema: &Schema, rows: impl Into<picodelta::Source<'a>>) -> Scan {
    table_of(NewTable::new(schema.clone()), rows, Options::new()).snapshot().unwrap().scan()
}

fn rows_of(scan: &Scan) -> Vec<Row> {
    scan.rows().unwrap().map(Result::unwrap).collect()
}

fn written(scan: &Scan, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    scan.write_to(&mut bytes, format).unwrap();
    bytes
}

#[test]
fn a_column_name_cannot_pass_for_a_line_about_the_file() {
    for name in [
        "sep=#",
        "SEP=;",
        "\u{feff}a",
        "[",
        " {",
        "[1]",
        "<html>",
        "PAR1",
        "PARE",
        "PARENT_ID",
        "BZh91AY",
        "PK\u{3}\u{4}",
    ] {
        let schema = Schema::new([picodelta::Field::new(name, picodelta::DataType::String)]);
        let rows = [Row::new(&schema, ["x\u{1}".into()]).unwrap()];
        let text = written(&scan_of(&schema, rows.clone()), Format::Csv);
        assert_eq!(rows_of(&scan_of(&schema, Input::reader("text", Cursor::new(text)))), rows);
    }
}

#[test]
fn a_string_of_spaces_is_no_empty_row() {
    let schema: Schema = "s string not null".parse().unwrap();
    let rows = [" ", "\t", "  "].map(|text| Row::new(&schema, [text.into()]).unwrap());
    for format in [Format::Csv, Format::Tsv, Format::ExcelCsv] {
        let text = written(&scan_of(&schema, rows.clone()), format);
        assert_eq!(rows_of(&scan_of(&schema, Input::reader("text", Cursor::new(text)))), rows);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn rows_survive_a_table_and_a_parquet_file((schema, rows) in schema_and_rows()) {
        let scan = scan_of(&schema, rows.clone());
        prop_assert_eq!(exactly(rows_of(&scan)), exactly(rows.clone()));
        let file = ParquetFile::from_reader(Arc::new(written(&scan, Format::Parquet)), Options::new()).unwrap();
        prop_assert_eq!(file.schema(), &schema);
        prop_assert_eq!(exactly(rows_of(&file.scan())), exactly(rows));
    }

    #[test]
    fn rows_survive_each_text_format((schema, rows) in schema_and_rows()) {
        let scan = scan_of(&schema, rows.clone());
        for format in [Format::JsonLines, Format::Csv, Format::Tsv] {
            let text = written(&scan, format);
            let again = scan_of(&schema, Input::reader("text", Cursor::new(text.clone())));
            prop_assert_eq!(exactly(rows_of(&again)), exactly(rows.clone()), "{}", String::from_utf8_lossy(&text));
        }
    }

    /// Repeating the rows makes dictionaries, whose entries the fast route renders once.
    #[test]
    fn text_from_columns_equals_text_from_owned_rows((schema, rows) in schema_and_rows(), repeats in 1..5usize) {
        let rows: Vec<Row> = rows.iter().cycle().take(rows.len() * repeats).cloned().collect();
        let expected: String = rows.iter().map(|row| format!("{row}\n")).collect();
        prop_assert_eq!(String::from_utf8(written(&scan_of(&schema, rows), Format::JsonLines)).unwrap(), expected);
    }

    #[test]
    fn rows_survive_being_spilled_by_partition((schema, rows) in schema_and_rows()) {
        let keyed = Schema::new([picodelta::Field::new("key", picodelta::DataType::Long)].into_iter().chain(schema.fields().iter().cloned()));
        let with_key = |(key, row): (i64, &Row)| Row::new(&keyed, [key.into()].into_iter().chain(row.values().iter().cloned())).unwrap();
        let rows: Vec<Row> = (0..20).zip(rows.iter().cycle()).map(with_key).collect();
        let table = table_of(NewTable::new(keyed.clone()).partition_by(["key"]), rows.clone(), Options::new());
        let mut found = rows_of(&table.snapshot().unwrap().scan());
        found.sort_by_key(|row| row["key"].as_i64());
        prop_assert_eq!(exactly(found), exactly(rows));
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    /// Enough rows for several pages and batches, so that threads have something to reorder.
    #[test]
    fn long_columns_are_the_same_for_any_thread_count((schema, rows) in schema_and_rows(), threads in 2..5usize) {
        let many = || rows.iter().cycle().take(if rows.is_empty() { 0 } else { 23_000 }).cloned();
        let table = table_of(NewTable::new(schema), many(), Options::new().threads(threads));
        let lines: Vec<String> = rows.iter().map(|row| format!("{row}\n")).collect();
        let expected: String = lines.iter().cycle().take(many().count()).map(String::as_str).collect();
        prop_assert!(written(&table.snapshot().unwrap().scan(), Format::JsonLines) == expected.as_bytes());
    }
}
