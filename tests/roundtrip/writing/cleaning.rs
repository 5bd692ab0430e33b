//! Writers and readers between whose steps others commit, checkpoint and clean the log.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use picodelta::{
    At, Entry, Error, ErrorKind, NewFile, Options, ReadAt, Report, Result, Storage, Table, Transaction, Vacuum,
};

use super::support::*;

const SHORT_LOG: [&str; 2] = ["delta.logRetentionDuration=interval 0 seconds", "delta.checkpointInterval=1000"];

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    BeforePut,
    AfterPut,
    /// After a put that the store then reports as a collision, as one that retried it would.
    AfterRepeatedPut,
    /// Before so many files have been opened.
    BeforeOpen(usize),
}

/// A store at which something else happens once, at a chosen moment.
struct Stalling {
    store: Store,
    moment: Moment,
    opened: Mutex<usize>,
    meanwhile: Mutex<Option<fn(&Store)>>,
}

impl Stalling {
    fn new(store: &Store, moment: Moment, meanwhile: fn(&Store)) -> Arc<Stalling> {
        Arc::new(Stalling {
            store: store.clone(),
            moment,
            opened: Mutex::new(0),
            meanwhile: Mutex::new(Some(meanwhile)),
        })
    }

    fn table(self: &Arc<Self>) -> Table {
        Table::with_storage(self.clone(), Options::new().threads(1)).unwrap()
    }

    fn reach(&self, moment: Moment) -> bool {
        let meanwhile = self.meanwhile.lock().unwrap().take_if(|_| moment == self.moment);
        meanwhile.map(|meanwhile| meanwhile(&self.store)).is_some()
    }
}

impl Storage for Stalling {
    fn location(&self) -> &str {
        self.store.0.location()
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        let mut opened = self.opened.lock().unwrap();
        self.reach(Moment::BeforeOpen(*opened));
        *opened += 1;
        self.store.0.open(path)
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        self.store.0.list(directory, after, visit)
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        self.store.0.create(path)
    }

    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.reach(Moment::BeforePut);
        self.store.0.put_if_absent(path, bytes)?;
        self.reach(Moment::AfterPut);
        if self.reach(Moment::AfterRepeatedPut) {
            return Err(Error::new(ErrorKind::AlreadyExists, "the second request met the first"));
        }
        Ok(())
    }

    fn replace(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.store.0.replace(path, bytes)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.store.0.delete(path)
    }
}

fn clean(store: &Store) {
    store.snapshot().checkpoint().unwrap();
}

fn move_on(store: &Store) {
    store.append("8");
    store.append("9");
    clean(store);
}

fn stalled(
    store: &Store,
    moment: Moment,
    meanwhile: fn(&Store),
    change: impl FnOnce(&mut Transaction) -> Result<()>,
) -> Result<Report> {
    let mut txn = Stalling::new(store, moment, meanwhile).table().snapshot()?.begin()?;
    change(&mut txn)?;
    txn.commit()
}

fn append_one(txn: &mut Transaction) -> Result<()> {
    txn.append(rows("id long", "1"))
}

fn versions(table: &Table) -> Result<Vec<u64>> {
    table.history()?.map(|entry| Ok(entry?.version())).collect()
}

#[test]
fn a_writer_that_takes_a_cleaned_version_fails_and_leaves_nothing() {
    let store = Store::new("id long", &SHORT_LOG);
    assert_refused(stalled(&store, Moment::BeforePut, move_on, append_one), ErrorKind::Conflict, "nothing was written");
    assert_eq!(store.text(), "8, 9");
    assert!(!store.paths().contains(&commit_path(1)));
    assert_eq!(store.paths().iter().filter(|path| path.starts_with("part-")).count(), 2);
}

#[test]
fn a_commit_that_was_cleaned_after_it_landed_is_a_success() {
    for moment in [Moment::AfterPut, Moment::AfterRepeatedPut] {
        let store = Store::new("id long", &SHORT_LOG);
        assert_eq!(stalled(&store, moment, move_on, append_one).unwrap().version, 1);
        assert_eq!(store.text(), "1, 8, 9");
    }
}

#[test]
fn a_stalled_commit_of_receipts_is_told_what_happened() {
    for (moment, is_lost) in [(Moment::BeforePut, true), (Moment::AfterPut, false)] {
        let store = Store::new("id long", &SHORT_LOG);
        let receipt = store.begin().stage(rows("id long", "1")).unwrap();
        let outcome = stalled(&store, moment, move_on, |txn| txn.append_receipts([receipt.clone()]));
        assert_eq!(outcome.err().map(|error| error.kind()), is_lost.then_some(ErrorKind::Conflict));
        assert_eq!(store.text(), if is_lost { "8, 9" } else { "1, 8, 9" });
        if is_lost {
            assert_refused(store.begin().append_receipts([receipt]), ErrorKind::InvalidInput, "too old");
        } else {
            assert!(!store.change(|txn| txn.append_receipts([receipt])).has_changes);
        }
    }
}

#[test]
fn a_commit_that_leaves_no_trace_is_never_called_unwritten() {
    let set = |txn: &mut Transaction| txn.set_property("owner", "me");
    for moment in [Moment::BeforePut, Moment::AfterPut] {
        let store = Store::new("id long", &SHORT_LOG);
        assert_refused(stalled(&store, moment, move_on, set), ErrorKind::CommitUnknown, "was cleaned");
        assert_eq!(versions(&store.table()).unwrap().len(), 1);
    }
    // A checkpoint alone hides nothing, nor does a clean-up that stops at the version.
    assert_eq!(stalled(&Store::new("id long", &[]), Moment::AfterPut, move_on, set).unwrap().version, 1);
    assert_eq!(stalled(&Store::new("id long", &SHORT_LOG), Moment::AfterPut, clean, set).unwrap().version, 1);

    let store = Store::new("id long", &[SHORT_LOG[0], "delta.deletedFileRetentionDuration=interval 0 seconds"]);
    let forget = |store: &Store| {
        store.change(|txn| txn.delete(sql("id = 1")));
        store.0.replace(&commit_path(2), &store.aged(DAY).bytes(&commit_path(2))).unwrap();
        move_on(store);
    };
    assert_refused(stalled(&store, Moment::AfterPut, forget, append_one), ErrorKind::CommitUnknown, "was cleaned");
}

#[test]
fn a_stalled_creation_does_not_pass_for_the_table() {
    let store = Store::default();
    let create_first = |store: &Store| {
        new_table("id long", &SHORT_LOG).begin_in(store.shared()).unwrap().commit().unwrap();
        move_on(store);
    };
    let txn = new_table("name string", &[]).begin_in(Stalling::new(&store, Moment::BeforePut, create_first)).unwrap();
    assert_refused(txn.commit(), ErrorKind::AlreadyExists, "another writer created");
    assert_refused(store.text_at(0), ErrorKind::NotFound, "any more");
}

#[test]
fn an_entry_that_a_killed_writer_left_is_not_history() {
    for stray in [1, 2] {
        let store = Store::new("id long", &SHORT_LOG);
        let late = store.begin().with_app_version("job", 1).unwrap();
        store.append("7");
        let entry = store.bytes(&commit_path(1));
        move_on(&store);
        let time = store.snapshot().timestamp().unwrap().unwrap();
        store.0.insert(commit_path(stray), entry.clone(), SystemTime::now() + DAY);
        assert_eq!(versions(&store.table()).unwrap(), [3]);
        assert_eq!(store.table().snapshot_at(At::Timestamp(time)).unwrap().version(), 3);
        store.0.insert(commit_path(3 - stray), entry, SystemTime::now());
        assert_refused(late.commit(), ErrorKind::Conflict, "moved on");
    }
}

#[test]
fn every_reader_lists_again_when_a_log_file_vanishes() {
    let readers: [fn(&Table) -> Result<()>; 8] = [
        |table| text_of(table.snapshot()?.scan()).map(|text| assert_eq!(text, "2, 3")),
        |table| table.snapshot()?.summary().map(|summary| assert_eq!(summary.rows, Some(2))),
        |table| table.snapshot()?.timestamp().map(|time| assert!(time.is_some())),
        |table| table.snapshot_at(At::Timestamp(i64::MAX)).map(|latest| assert_eq!(latest.version(), 4)),
        |table| versions(table).map(|versions| assert_eq!(versions[0], 4)),
        |table| table.verify(At::Latest).map(|found| assert_eq!((found.findings, found.rows), (vec![], 2))),
        |table| table.vacuum(Vacuum::new().apply()).map(|found| assert!(found.files.is_empty())),
        |table| table.snapshot()?.checkpoint().map(drop),
    ];
    let start = Store::new("id long", &SHORT_LOG);
    start.append("1");
    clean(&start);
    start.append("2");
    start.change(|txn| txn.delete(sql("id = 1")));
    start.append("3");
    for reader in readers {
        for step in 0.. {
            let stalling = Stalling::new(&start.aged(DAY), Moment::BeforeOpen(step), clean);
            reader(&stalling.table()).unwrap();
            if stalling.meanwhile.lock().unwrap().is_some() {
                assert!(step > 2);
                break;
            }
        }
    }
}

#[test]
fn a_snapshot_whose_version_is_gone_says_so() {
    let store = Store::new("id long", &SHORT_LOG);
    store.append("1");
    let old = store.snapshot();
    move_on(&store);
    let error = old.scan().count().unwrap_err();
    assert!(error.is_outdated() && error.kind() == ErrorKind::NotFound, "{error}");
    assert!(old.verify().unwrap_err().is_outdated());
    assert_refused(old.begin().unwrap().delete(sql("id = 1")), ErrorKind::Conflict, "was cleaned");
}
