use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::*;
use crate::ErrorKind;

/// A new directory that is removed when dropped.
pub(crate) struct TempDir(pub PathBuf);

impl TempDir {
    pub fn new() -> Self {
        let path = std::env::temp_dir().join(format!("picodelta-test-{:016x}", getrandom::u64().unwrap()));
        fs::create_dir(&path).unwrap();
        TempDir(path)
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}

fn local(directory: &Path) -> LocalStorage {
    LocalStorage::new(directory, false).unwrap()
}

fn on_both_stores(test: impl Fn(&dyn Storage)) {
    test(&MemoryStorage::new());
    let directory = TempDir::new();
    test(&local(&directory.0.join("new/table")));
}

fn read(storage: &dyn Storage, path: &str) -> Result<String, ErrorKind> {
    let file = storage.open(path).map_err(|error| error.kind())?;
    let mut bytes = vec![0; file.size() as usize];
    file.read_at(0, &mut bytes).unwrap();
    Ok(String::from_utf8(bytes).unwrap())
}

fn names(storage: &dyn Storage, directory: &str, after: &str) -> Vec<String> {
    let mut names = Vec::new();
    let listed = storage.list(directory, after, &mut |entry| {
        let size = entry.details()?.map_or("/".to_owned(), |details| format!(" {}", details.size));
        names.push(format!("{}{size}", entry.name()));
        Ok(())
    });
    listed.unwrap();
    names.sort();
    names
}

#[test]
fn exactly_one_of_many_racing_puts_wins() {
    on_both_stores(|storage| {
        let put = |racer: usize| storage.put_if_absent("log/0", racer.to_string().as_bytes()).map_err(|e| e.kind());
        let outcomes = std::thread::scope(|scope| {
            [0, 1, 2, 3, 4, 5].map(|racer| scope.spawn(move || put(racer))).map(|racer| racer.join().unwrap())
        });
        let winner = outcomes.iter().position(Result::is_ok).unwrap();
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(ErrorKind::AlreadyExists)).count(), 5);
        assert_eq!(read(storage, "log/0"), Ok(winner.to_string()));
        assert_eq!(names(storage, "log", ""), ["0 1"]);
    });
}

#[test]
fn a_created_file_appears_only_when_finished_and_replaces_nothing() {
    on_both_stores(|storage| {
        let [first, second, abandoned] = ["one", "two", "three"].map(|text| {
            let mut file = storage.create("a/b/c").unwrap();
            file.write_all(text.as_bytes()).unwrap();
            file
        });
        assert_eq!(read(storage, "a/b/c"), Err(ErrorKind::NotFound));
        first.finish().unwrap();
        assert_eq!(second.finish().unwrap_err().kind(), ErrorKind::AlreadyExists);
        drop(abandoned);
        assert_eq!(read(storage, "a/b/c").unwrap(), "one");
        assert_eq!(names(storage, "a/b", ""), ["c 3"]);
    });
}

#[test]
fn replace_overwrites_and_delete_may_be_repeated() {
    on_both_stores(|storage| {
        storage.replace("x", b"old").unwrap();
        storage.replace("x", b"newer").unwrap();
        assert_eq!(read(storage, "x").unwrap(), "newer");
        assert_eq!(storage.open("x").unwrap().read_at(4, &mut [0; 2]).unwrap_err().kind(), ErrorKind::Corrupt);
        storage.delete("x").unwrap();
        storage.delete("x").unwrap();
        assert!(names(storage, "", "").is_empty());
    });
}

#[test]
fn a_listing_has_one_level_and_starts_after_a_name() {
    on_both_stores(|storage| {
        for path in ["d/a", "d/b", "d/c/1", "d/c/2", "d/e", "d2/f"] {
            storage.put_if_absent(path, b"12").unwrap();
        }
        assert_eq!(names(storage, "d", "a"), ["b 2", "c/", "e 2"]);
        assert_eq!(names(storage, "d", "c"), ["e 2"]);
        assert_eq!(names(storage, "", ""), ["d/", "d2/"]);
        assert!(names(storage, "none", "").is_empty());
    });
}

#[test]
fn a_file_in_the_way_of_a_directory_is_a_sure_failure_and_no_lost_race() {
    let directory = TempDir::new();
    let storage = local(&directory.0);
    storage.put_if_absent("log", b"").unwrap();
    assert_eq!(storage.put_if_absent("log/0", b"").unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(storage.put_if_absent("../0", b"").unwrap_err().kind(), ErrorKind::LimitExceeded);
}

#[cfg(unix)]
#[test]
fn links_may_not_lead_out_and_delete_never_follows_them() {
    use std::os::unix::fs::symlink;
    let directory = TempDir::new();
    let table = directory.0.join("table");
    let outside = directory.0.join("table2");
    local(&table).put_if_absent("own", b"own").unwrap();
    local(&outside).put_if_absent("other", b"other").unwrap();
    symlink("own", table.join("alias")).unwrap();
    symlink(outside.join("other"), table.join("file")).unwrap();
    symlink(&outside, table.join("directory")).unwrap();

    let confined = local(&table);
    let free = LocalStorage::new(&table, true).unwrap();
    assert_eq!(read(&confined, "alias").unwrap(), "own");
    for path in ["file", "directory/other"] {
        assert_eq!(read(&confined, path), Err(ErrorKind::LimitExceeded));
        assert_eq!(read(&free, path).unwrap(), "other");
    }
    assert_eq!(confined.create("directory/new").err().unwrap().kind(), ErrorKind::LimitExceeded);
    assert_eq!(confined.list("directory", "", &mut |_| Ok(())).unwrap_err().kind(), ErrorKind::LimitExceeded);
    assert_eq!(free.delete("directory/other").unwrap_err().kind(), ErrorKind::LimitExceeded);
    free.delete("file").unwrap();
    assert_eq!(names(&local(&outside), "", ""), ["other 5"]);
}

#[cfg(unix)]
#[test]
fn a_fifo_is_refused_without_waiting_for_a_writer() {
    let directory = TempDir::new();
    assert!(std::process::Command::new("mkfifo").arg(directory.0.join("pipe")).status().unwrap().success());
    assert_eq!(read(&local(&directory.0), "pipe"), Err(ErrorKind::Corrupt));
}

#[test]
fn a_large_file_that_is_synced_ahead_is_whole_or_absent() {
    let directory = TempDir::new();
    let storage = local(&directory.0).with_options(&crate::Options::new());
    let [kept, dropped] = ["kept", "dropped"].map(|name| {
        let mut file = storage.create(name).unwrap();
        (b'a'..=b't').for_each(|letter| file.write_all(&vec![letter; 1 << 20]).unwrap());
        file
    });
    kept.finish().unwrap();
    drop(dropped);
    assert_eq!(names(&storage, "", ""), [format!("kept {}", 20 << 20)]);
    assert!(read(&storage, "kept").unwrap().as_bytes().chunks(1 << 20).map(|part| part[0]).eq(b'a'..=b't'));
}
