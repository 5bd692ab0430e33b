//! Decodes a Parquet file in full on one thread, with picodelta's row APIs and with the `parquet` crate's readers.
//!
//! `RUSTFLAGS= cargo run --release --manifest-path bench/rows/Cargo.toml -- FILE`
//!
//! The empty `RUSTFLAGS` leaves out the size flags of this repository, which an embedding program would not have.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::time::Instant;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::SerializedFileReader;
use picodelta::{ParquetFile, ValueRef};

type Rows = Result<usize, Box<dyn Error>>;

fn batches(path: &str) -> Rows {
    ParquetFile::open(path)?.scan().batches()?.map(|batch| Ok(black_box(batch?).len())).sum()
}

fn visit(value: ValueRef) {
    match value {
        ValueRef::Struct(row) => row.values().for_each(visit),
        ValueRef::Array(items) => items.iter().for_each(visit),
        scalar => _ = black_box(scalar),
    }
}

fn borrowed_values(path: &str) -> Rows {
    let batches = ParquetFile::open(path)?.scan().batches()?;
    batches.map(|batch| Ok(batch?.rows().map(|row| row.values().for_each(visit)).count())).sum()
}

fn owned_rows(path: &str) -> Rows {
    ParquetFile::open(path)?.scan().rows()?.map(|row| Ok(black_box(row).map(|_| 1)?)).sum()
}

fn arrow_batches(path: &str) -> Rows {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?.with_batch_size(8192).build()?;
    reader.map(|batch| Ok(black_box(batch?).num_rows())).sum()
}

fn records(path: &str) -> Rows {
    SerializedFileReader::new(File::open(path)?)?.into_iter().map(|row| Ok(black_box(row).map(|_| 1)?)).sum()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give a Parquet file")?;
    let readers = [
        ("picodelta, borrowed rows", batches as fn(&str) -> Rows),
        ("picodelta, borrowed rows, every value visited", borrowed_values),
        ("parquet, Arrow reader", arrow_batches),
        ("picodelta, owned rows", owned_rows),
        ("parquet, record reader", records),
    ];
    for (name, read) in readers {
        let mut best = f64::MAX;
        let mut rows = 0;
        for _ in 0..3 {
            let start = Instant::now();
            rows = read(&path)?;
            best = best.min(start.elapsed().as_secs_f64());
        }
        println!("{name:48}{best:7.3} s for {rows} rows");
    }
    Ok(())
}
