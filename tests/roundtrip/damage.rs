//! Damaged files give rows or an error, and never a panic; and operations can be stopped.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use picodelta::{
    Cancel, ErrorKind, Format, Limits, MemoryStorage, NewTable, Options, ParquetFile, Result, Row, Scan, Schema,
    Storage, Table,
};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::generate::{seeded, table_of};

fn files_below(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = |path: &Path| match path.file_name().unwrap().to_str().unwrap() {
        name if path.is_dir() => {
            files_below(path).into_iter().map(|(below, bytes)| (format!("{name}/{below}"), bytes)).collect()
        }
        name => vec![(name.to_owned(), fs::read(path).unwrap())],
    };
    paths.iter().flat_map(|path| files(path)).collect()
}

/// Flips bits in a byte, or with no bits to flip, cuts the file there.
fn damage(bytes: &mut Vec<u8>, (at, bits): (Index, u8)) {
    let at = at.index(bytes.len());
    if bits == 0 { bytes.truncate(at) } else { bytes[at] ^= bits }
}

fn harm() -> impl Strategy<Value = (Index, u8)> {
    (any::<Index>(), prop_oneof![1 => Just(0), 4 => (0..8).prop_map(|bit| 1u8 << bit), 2 => any::<u8>()])
}

fn tight() -> Options {
    let mut limits = Limits::default();
    limits.memory = 64 << 20;
    limits.rows = 10_000;
    Options::new().limits(limits).threads(1)
}

fn text_of(scan: Scan) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    scan.clone().filter("id > 9".parse()?).count()?;
    scan.write_to(&mut text, Format::JsonLines).map(|_| text)
}

fn is_clear_refusal(outcome: &Result<Vec<u8>>) -> bool {
    use ErrorKind::*;
    outcome
        .as_ref()
        .err()
        .is_none_or(|error| matches!(error.kind(), Corrupt | Unsupported | LimitExceeded | NotFound | InvalidInput))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_damaged_parquet_fixture_gives_rows_or_a_refusal(file in any::<Index>(), harm in harm()) {
        let mut files = files_below(Path::new("fixtures/parquet"));
        let (_, mut bytes) = files.swap_remove(file.index(files.len()));
        damage(&mut bytes, harm);
        let outcome = ParquetFile::from_reader(Arc::new(bytes), tight()).and_then(|file| text_of(file.scan()));
        prop_assert!(is_clear_refusal(&outcome), "{outcome:?}");
    }

    #[test]
    fn a_damaged_table_gives_rows_or_a_refusal(file in any::<Index>(), harm in harm()) {
        let mut files = files_below(Path::new("fixtures/sales"));
        let storage = MemoryStorage::new();
        damage(&mut file.get_mut(&mut files).1, harm);
        files.iter().for_each(|(path, bytes)| storage.replace(path, bytes).unwrap());
        let outcome = Table::with_storage(Arc::new(storage), tight()).and_then(|table| text_of(table.snapshot()?.scan()));
        prop_assert!(is_clear_refusal(&outcome), "{outcome:?}");
    }
}

#[test]
fn no_flipped_bit_in_our_own_pages_becomes_data() {
    let sales = Table::open("fixtures/sales").unwrap().snapshot().unwrap().scan();
    let mut file = Vec::new();
    sales.write_to(&mut file, Format::Parquet).unwrap();
    let expected = text_of(sales).unwrap();
    let chunks = ParquetFile::from_reader(Arc::new(file.clone()), tight()).unwrap().column_chunks().unwrap();
    let mut refused = 0;
    for at in 4..4 + chunks.iter().map(|chunk| chunk.bytes as usize).sum::<usize>() {
        let mut flipped = file.clone();
        flipped[at] ^= 1 << (at % 8);
        match text_of(ParquetFile::from_reader(Arc::new(flipped), tight()).unwrap().scan()) {
            Ok(text) => assert!(text == expected, "byte {at}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn a_running_scan_can_be_cancelled() {
    let (schema, cancel): (Schema, _) = ("id long".parse().unwrap(), Cancel::new());
    let rows = (0..30_000).map(|id| Row::new(&schema, [id.into()]).unwrap());
    let table = table_of(NewTable::new(schema.clone()), rows, Options::new().cancel_with(cancel.clone()));
    let mut batches = table.snapshot().unwrap().scan().batches().unwrap();
    assert!(batches.next().unwrap().is_ok());
    cancel.cancel();
    assert_eq!(batches.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(batches.next().is_none());
}
