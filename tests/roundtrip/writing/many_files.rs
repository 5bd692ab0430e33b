//! Operations on a log that is larger than the memory limit.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use picodelta::{
    At, Entry, ErrorKind, Limits, NewFile, Options, ReadAt, Report, Result, Storage, Table, Transaction, Vacuum, lit,
};
use serde_json::json;

use super::support::{FEED, Store, assert_refused, commit_path, new_table, rows, sql};

const FILES: u64 = 1000;
const MEMORY: u64 = 2 << 20;

/// Version 2 has `FILES` files of one row in two partitions, whose statistics together exceed `MEMORY`.
fn large_store() -> Store {
    let store =
        Store::create(new_table("id long, p long", &[FEED, "delta.checkpointInterval=1000"]).partition_by(["p"]));
    store.append("7 0");
    let first = store.actions(1, "add").remove(0);
    let data = store.bytes(first["path"].as_str().unwrap());
    let stats = json!({"numRecords": 1, "minValues": {"gone": "a".repeat(2200)}}).to_string();
    let mut actions = vec![json!({"remove": {"path": first["path"], "dataChange": true}})];
    for number in 0..FILES {
        let path = format!("{number}.parquet");
        store.0.insert(&path, data.clone(), SystemTime::now() - Duration::from_secs(60));
        actions.push(json!({"add": {
            "path": path, "partitionValues": {"p": (number % 2).to_string()}, "size": data.len(),
            "modificationTime": number / 100, "dataChange": true, "stats": stats,
        }}));
    }
    store.commit_json(&actions);
    store
}

fn limited(storage: Arc<dyn Storage>) -> Table {
    let mut limits = Limits::default();
    limits.memory = MEMORY;
    Table::with_storage(storage, Options::new().threads(1).limits(limits)).unwrap()
}

fn change(table: &Table, operation: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<Report> {
    let mut txn = table.snapshot()?.begin()?;
    operation(&mut txn)?;
    txn.commit()
}

fn paths(store: &Store, version: u64, action: &str) -> Vec<String> {
    store.actions(version, action).iter().map(|file| file["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn all_files_go_and_come_back_in_their_order_within_less_memory_than_their_log() {
    let store = large_store();
    let table = limited(store.shared());
    let original = paths(&store, 2, "add");

    let deleted = change(&table, |txn| txn.delete(lit(true))).unwrap();
    assert_eq!((deleted.files_removed, deleted.rows_removed), (FILES, FILES));
    assert_eq!(paths(&store, 3, "remove"), original);
    assert_eq!(table.changes(3, Some(3)).unwrap().count().unwrap(), FILES);

    let restored = change(&table, |txn| txn.restore(At::Version(2))).unwrap();
    assert_eq!((restored.files_added, restored.rows_added), (FILES, FILES));
    assert_eq!(store.actions(4, "add"), store.actions(2, "add"));

    let half = change(&table, |txn| txn.overwrite_where(sql("p = 1"), rows("id long, p long", "8 1"))).unwrap();
    assert_eq!((half.files_removed, half.files_added), (FILES / 2, 1));
    let diff = table.snapshot().unwrap().commit_diff().unwrap();
    assert_eq!((diff.rows_removed, diff.rows_added, diff.partitions.len()), (FILES / 2, 1, 1));
    assert_eq!(table.snapshot().unwrap().scan().count().unwrap(), FILES / 2 + 1);
    assert_eq!(table.vacuum(Vacuum::new()).unwrap().files, [""; 0]);
}

#[test]
fn a_partition_of_more_files_than_one_round_is_compacted_into_one() {
    let store = large_store();
    let report = change(&limited(store.shared()), |txn| txn.optimize(Default::default())).unwrap();
    assert_eq!((report.files_removed, report.files_added), (FILES, 2));
    assert_eq!(store.snapshot().scan().filter(sql("p = 1 AND id = 7")).count().unwrap(), FILES / 2);
}

/// What happens when a commit that comes in parts is finished.
#[derive(Clone, Copy)]
enum Finish {
    /// The store takes no commit in parts.
    NotOffered,
    /// Another writer takes the version first, once.
    LosesOnce,
    /// The store's second request meets the file that its first made.
    MeetsItself,
}

#[derive(Clone)]
struct Wrapped {
    store: Store,
    finish: Finish,
    has_lost: Arc<AtomicBool>,
}

struct Parts {
    wrapped: Wrapped,
    path: String,
    bytes: Vec<u8>,
}

impl Storage for Wrapped {
    fn location(&self) -> &str {
        self.store.0.location()
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        self.store.0.open(path)
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        self.store.0.list(directory, after, visit)
    }

    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.store.0.put_if_absent(path, bytes)
    }

    fn create_if_absent(&self, path: &str) -> Result<Option<Box<dyn NewFile>>> {
        if let Finish::NotOffered = self.finish {
            return Ok(None);
        }
        Ok(Some(Box::new(Parts { wrapped: self.clone(), path: path.to_owned(), bytes: Vec::new() })))
    }
}

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Parts {
    fn finish(self: Box<Self>) -> Result<()> {
        let Wrapped { store, finish, has_lost } = &self.wrapped;
        match finish {
            Finish::LosesOnce if !has_lost.swap(true, Relaxed) => store.commit_json(&[json!({"commitInfo": {}})]),
            Finish::MeetsItself => store.0.put_if_absent(&self.path, &self.bytes)?,
            _ => {}
        }
        store.0.put_if_absent(&self.path, &self.bytes)
    }
}

fn wrapped(store: &Store, finish: Finish) -> Table {
    limited(Arc::new(Wrapped { store: store.clone(), finish, has_lost: Arc::default() }))
}

#[test]
fn a_commit_in_parts_lands_once_whatever_it_meets() {
    for (finish, version) in [(Finish::LosesOnce, 4), (Finish::MeetsItself, 3)] {
        let store = large_store();
        assert_eq!(change(&wrapped(&store, finish), |txn| txn.delete(lit(true))).unwrap().version, version);
        assert_eq!(paths(&store, version, "remove").len() as u64, FILES);
        assert!(!store.paths().contains(&commit_path(version + 1)));
    }
}

#[test]
fn a_store_that_takes_only_whole_commits_gets_those_that_fit_in_memory() {
    let store = large_store();
    let table = wrapped(&store, Finish::NotOffered);
    assert_eq!(change(&table, |txn| txn.delete(lit(true))).unwrap().files_removed, FILES);
    let before = store.paths();
    assert_refused(change(&table, |txn| txn.restore(At::Version(2))), ErrorKind::LimitExceeded, "Limits::memory");
    assert_eq!(store.paths(), before);
}
