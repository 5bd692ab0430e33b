//! A store of your own. This one keeps its files in another, and prints what it is asked to do.

use std::sync::Arc;

use picodelta::{Entry, MemoryStorage, NewFile, NewTable, ReadAt, Result, Storage, Table};

struct Traced(MemoryStorage);

impl Storage for Traced {
    fn location(&self) -> &str {
        "traced://sales"
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        println!("open {path}");
        self.0.open(path)
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        println!("list {directory}");
        self.0.list(directory, after, visit)
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        println!("create {path}");
        self.0.create(path)
    }

    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()> {
        println!("commit {path}");
        self.0.put_if_absent(path, bytes)
    }

    fn replace(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.0.replace(path, bytes)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.0.delete(path)
    }
}

fn main() -> Result<()> {
    let mut txn = NewTable::inferred().begin_in(Arc::new(Traced(MemoryStorage::new())))?;
    txn.append(Table::open("fixtures/sales")?.snapshot()?.scan())?;
    println!("copied {} rows", txn.commit()?.rows_added);
    Ok(())
}
