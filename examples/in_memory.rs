//! Reads a table, and a Parquet file, from bytes in memory.

use std::sync::Arc;

use picodelta::{Format, MemoryStorage, Options, ParquetFile, Storage, Table};

const COMMIT: &str = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"1","schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"at\",\"type\":\"timestamp\"}]}"}}
{"add":{"path":"times.parquet","size":233}}"#;

fn main() -> picodelta::Result<()> {
    let parquet: &[u8] = include_bytes!("../fixtures/int96.parquet");
    println!("the file has {} rows", ParquetFile::from_reader(Arc::new(parquet), Options::new())?.row_count());

    let storage = MemoryStorage::new();
    storage.put_if_absent("times.parquet", parquet)?;
    storage.put_if_absent("_delta_log/00000000000000000000.json", COMMIT.as_bytes())?;
    let table = Table::with_storage(Arc::new(storage), Options::new())?;
    table.snapshot()?.scan().write_to(std::io::stdout(), Format::Csv)?;
    Ok(())
}
