//! A store of your own. This one keeps its files in another, and prints what it is asked to do.
//!
//! Only `location`, `open` and `list` are required.

use std::sync::Arc;

use picodelta::{Entry, MemoryStorage, NewFile, NewTable, OpenHints, Options, ReadAt, Result, Storage, Table};

struct Traced(Arc<dyn Storage>);

impl Storage for Traced {
    fn location(&self) -> &str {
        self.0.location()
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        println!("open {path}");
        self.0.open(path)
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        println!("list {directory}");
        self.0.list(directory, after, visit)
    }

    // A store that is only read leaves out the next four.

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

    // The rest pass on what the other store can do. One across a network would return `Some(16)` here, and so get
    // read-ahead, overlapping requests and a cache of the log.

    fn concurrency(&self) -> Option<usize> {
        self.0.concurrency()
    }

    fn open_with(&self, path: &str, hints: &OpenHints) -> Result<Arc<dyn ReadAt>> {
        match hints.size() {
            Some(size) => println!("open {path}, of {size} bytes"),
            None => println!("open {path}"),
        }
        self.0.open_with(path, hints)
    }

    fn open_external(&self, location: &str) -> Result<Arc<dyn ReadAt>> {
        self.0.open_external(location)
    }

    fn for_options(&self, options: &Options) -> Option<Arc<dyn Storage>> {
        Some(Arc::new(Traced(self.0.for_options(options)?)))
    }

    fn canonical_location(&self) -> Option<String> {
        self.0.canonical_location()
    }
}

fn main() -> Result<()> {
    let storage = Arc::new(Traced(Arc::new(MemoryStorage::new())));
    let mut txn = NewTable::inferred().begin_in(storage.clone())?;
    txn.append(Table::open("fixtures/sales")?.snapshot()?.scan())?;
    println!("copied {} rows", txn.commit()?.rows_added);

    let copy = Table::with_storage(storage, Options::new())?;
    println!("read {} rows", copy.snapshot()?.scan().rows()?.count());
    Ok(())
}
