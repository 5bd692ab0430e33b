//! Wide tables and large values fit a memory limit that is far below their pages and dictionaries in all.

use std::sync::Arc;

use picodelta::{
    ErrorKind, Format, Limits, MemoryStorage, NewTable, Options, ParquetFile, Result, Row, Scan, Schema, Table, Value,
};

use crate::craft::{BYTE_ARRAY, Craft, PLAIN, REQUIRED, RLE_DICTIONARY, length_prefixed, numbers, runs};
use crate::generate::table_of;

fn within(kibibytes: u64) -> Options {
    let mut limits = Limits::default();
    limits.memory = kibibytes << 10;
    Options::new().limits(limits).threads(1)
}

fn open(file: &[u8], options: Options) -> ParquetFile {
    ParquetFile::from_reader(Arc::new(file.to_vec()), options).unwrap()
}

fn parquet_of(scan: Scan) -> Vec<u8> {
    let mut file = Vec::new();
    scan.write_to(&mut file, Format::Parquet).unwrap();
    file
}

#[track_caller]
fn assert_rows<'a>(scan: Scan, expected: impl IntoIterator<Item = &'a Row>) {
    let found: Vec<Row> = scan.rows().unwrap().collect::<Result<_>>().unwrap();
    assert!(found.iter().map(Row::values).eq(expected.into_iter().map(Row::values)));
}

/// Each column has about 40 KB in a dictionary or a page.
fn wide_rows() -> (Schema, Vec<Row>) {
    let group = |n| format!("keyed{n} string, plain{n} string, list{n} array<double>");
    let schema: Schema = format!("id long, {}", (0..12).map(group).collect::<Vec<_>>().join(", ")).parse().unwrap();
    let row = |id: i64| {
        let keyed = if id % 7 == 0 { Value::Null } else { format!("{:>100}", id % 400).into() };
        let list = Value::Array((0..id % 9).map(|item| (((id * 9 + item) % 3000) as f64).into()).collect());
        let group = [keyed, format!("{id:>36}").into(), list];
        Row::new(&schema, std::iter::once(id.into()).chain(group.into_iter().cycle().take(36))).unwrap()
    };
    let rows = (0..1000).map(row).collect();
    (schema, rows)
}

#[test]
fn a_row_group_whose_pages_exceed_the_limit_is_read_whole_and_filtered() {
    let (schema, rows) = wide_rows();
    let table = table_of(NewTable::new(schema), rows.clone(), Options::new());
    let file = open(&parquet_of(table.snapshot().unwrap().scan()), within(1024));
    assert!(file.column_chunks().unwrap().iter().map(|chunk| chunk.uncompressed_bytes).sum::<u64>() > 1 << 20);
    assert_rows(file.scan(), &rows);
    assert_rows(file.scan().filter("id % 50 = 0".parse().unwrap()), rows.iter().step_by(50));
    assert_rows(file.scan().limit(3), &rows[..3]);
}

#[test]
fn batches_that_the_caller_keeps_stop_counting() {
    let (schema, rows) = wide_rows();
    let table = table_of(NewTable::new(schema), rows.clone(), Options::new());
    let file = open(&parquet_of(table.snapshot().unwrap().scan()), within(1024));
    let kept: Vec<_> = file.scan().batches().unwrap().collect::<Result<_>>().unwrap();
    let found: Vec<Row> = kept.iter().flat_map(|batch| batch.rows()).map(|row| row.to_row()).collect();
    assert_eq!(found, rows);
}

#[test]
fn a_wide_table_is_written_in_shorter_row_groups() {
    let names: Vec<String> = (0..100).map(|n| format!("c{n} double")).collect();
    let schema: Schema = names.join(", ").parse().unwrap();
    let row = |id: i32| Row::new(&schema, vec![Value::from(f64::from(id).sqrt()); 100]).unwrap();
    let rows: Vec<Row> = (0..2000).map(row).collect();
    let storage = Arc::new(MemoryStorage::new());
    let mut txn = NewTable::new(schema.clone()).options(within(3 << 10)).begin_in(storage.clone()).unwrap();
    txn.append(rows.clone()).unwrap();
    txn.commit().unwrap();
    assert_rows(Table::with_storage(storage, within(3 << 10)).unwrap().snapshot().unwrap().scan(), &rows);
}

const VALUES: u8 = 60;

fn large_value(number: u8) -> Vec<u8> {
    vec![number; 50_000]
}

/// Three megabytes of plain values.
fn large_page() -> Vec<u8> {
    (0..VALUES).flat_map(|number| length_prefixed(&large_value(number))).collect()
}

/// Reads the numbers of the values, under a limit that holds one page and not two.
fn large_values_in(file: &Craft, filter: &str) -> Result<Vec<u8>> {
    let mut found = Vec::new();
    for row in open(&file.bytes(), within(5 << 10)).scan().filter(filter.parse()?).rows()? {
        let Value::Binary(value) = &row?[0] else { panic!("not binary") };
        assert!(*value == large_value(value[0]));
        found.push(value[0]);
    }
    Ok(found)
}

#[test]
fn a_large_dictionary_and_the_large_page_after_it_are_each_held_once() {
    let count = i64::from(VALUES);
    let keys = [vec![8], runs(&(0..VALUES).rev().map(|key| (1, key)).collect::<Vec<_>>())].concat();
    let file = Craft::new(BYTE_ARRAY, REQUIRED, 3 * count).dictionary(count, &large_page());
    let file = file.data(count, RLE_DICTIONARY, &keys).data(count, PLAIN, &large_page());
    let file = file.data(count, RLE_DICTIONARY, &keys);
    let expected: Vec<u8> = (0..VALUES).rev().chain(0..VALUES).chain((0..VALUES).rev()).collect();
    assert_eq!(large_values_in(&file, "true").unwrap(), expected);
    assert_eq!(large_values_in(&file, "length(x) > 1").unwrap(), expected);
}

#[test]
fn a_page_that_is_read_in_pieces_must_have_its_checksum() {
    let page = large_page();
    let with_checksum = |checksum: u32| {
        let mut file = Craft::new(BYTE_ARRAY, REQUIRED, VALUES.into());
        file.page_fields = numbers(&[(4, (checksum as i32).into())]);
        file.data(VALUES.into(), PLAIN, &page)
    };
    let checksum = crc32fast::hash(&page);
    assert_eq!(large_values_in(&with_checksum(checksum), "true").unwrap(), Vec::from_iter(0..VALUES));
    let refusal = large_values_in(&with_checksum(!checksum), "true").unwrap_err();
    assert!(refusal.kind() == ErrorKind::Corrupt && refusal.to_string().contains("fails its checksum"));
}
