//! Writes a table and follows it: a refresh looks for the protocol and metadata only in the commits that are new.
//! Each scan still replays the log from the last checkpoint.

use std::sync::Arc;

use picodelta::{MemoryStorage, NewTable, Options, Row, Schema, Table};

fn main() -> picodelta::Result<()> {
    let (storage, schema): (_, Schema) = (Arc::new(MemoryStorage::new()), "id long not null, city string".parse()?);
    NewTable::new(schema.clone()).begin_in(storage.clone())?.commit()?;
    let mut snapshot = Table::with_storage(storage, Options::new())?.snapshot()?;

    for (id, city) in [(1, "Oslo"), (2, "Lima")] {
        let mut txn = snapshot.begin()?;
        txn.append([Row::new(&schema, [id.into(), city.into()])?])?;
        txn.commit()?;

        snapshot = snapshot.refresh()?;
        println!("version {} has {} rows", snapshot.version(), snapshot.scan().count()?);
    }
    Ok(())
}
