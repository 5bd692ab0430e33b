//! Every operation, on every kind of table that expands, under an allocator that counts.
//!
//! This is a program of its own with one test, since the allocator counts all threads. `SEED=N` gives the tables other
//! properties, and `ONLY=WORD` runs the excesses that have the word in their name.

#[path = "common/allocator.rs"]
mod allocator;
#[path = "common/craft.rs"]
mod craft;
#[path = "common/design.rs"]
mod design;
#[path = "common/excesses.rs"]
mod excesses;
#[path = "common/files.rs"]
mod files;
#[path = "common/operations.rs"]
mod operations;

use std::path::{Path, PathBuf};
use std::{env, fs};

use design::Design;
use excesses::{EXCESSES, Excess};
use files::Files;
use operations::{OPERATIONS, Operation, Subject};
use picodelta::{ErrorKind, Limit, Limits, Options, local_storage};

const LOWEST_LIMIT: u64 = 512 << 10;
const HIGHEST_LIMIT: u64 = 16 << 20;
/// For buffers of a fixed size, which the limit does not count.
const FIXED_BYTES: u64 = 256 << 10;

const OPEN: Operation = Operation { name: "open", run: |subject| subject.snapshot().map(drop) };

/// A table on the disk, where the files that an operation writes take no memory.
struct Trial {
    name: &'static str,
    folder: PathBuf,
    files: Files,
    subject: Subject,
    lacks_files: bool,
    failures: Vec<String>,
}

impl Trial {
    fn new(excess: &Excess, random: u32) -> Trial {
        let [low, high, letter, threads] = random.to_le_bytes();
        let mut design = Design::new(u16::from_le_bytes([low, high]), ["a", "é"][usize::from(letter % 2)]);
        (excess.apply)(&mut design, excess.size);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("memory-{}", std::process::id()));
        let subject = Subject {
            storage: local_storage(&folder).unwrap(),
            options: Options::new().threads([1, 1, 2, 4][usize::from(threads % 4)]),
            input: design.input().into(),
        };
        let lacks_files = design.absent_files > 0;
        let trial = Trial { name: excess.name, folder, files: design.files(), subject, lacks_files, failures: vec![] };
        trial.lay_files(&Files::new());
        trial
    }

    /// Makes the table what it was at first, from one that has the files `found`.
    fn lay_files(&self, found: &Files) {
        for path in found.keys().filter(|path| !self.files.contains_key(*path)) {
            fs::remove_file(self.folder.join(path)).unwrap();
        }
        for (path, bytes) in self.files.iter().filter(|(path, bytes)| found.get(*path) != Some(bytes)) {
            let path = self.folder.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }

    /// Raises the limit from `limit` until the operation is not refused, and gives the last one tried.
    ///
    /// What goes uncharged shows most under a limit that is only just enough.
    fn climb(&mut self, operation: &Operation, mut limit: u64) -> u64 {
        loop {
            let mut limits = Limits::default();
            limits.memory = limit;
            self.subject.options = self.subject.options.clone().limits(limits);
            let outcome = operation.measure(&self.subject, &self.files);
            self.lay_files(&outcome.files);
            if outcome.peak > limit + FIXED_BYTES {
                self.fail(operation, &format!("held {} KiB under a limit of {}", outcome.peak >> 10, limit >> 10));
            }
            let Some(error) = outcome.error else { return limit };
            match error.limit() {
                Some(exceeded) if exceeded.which == Limit::Memory && limit < HIGHEST_LIMIT => {
                    limit = exceeded.needed.max(limit * 2).min(HIGHEST_LIMIT);
                    continue;
                }
                Some(_) => {}
                None if self.lacks_files && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => {}
                // An operation that fails for another reason has not been put to the test.
                None => self.fail(operation, &error.to_string()),
            }
            return limit;
        }
    }

    fn fail(&mut self, operation: &Operation, what: &str) {
        self.failures.push(format!("{}, {}: {what:.300}", self.name, operation.name));
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.folder));
    }
}

#[test]
fn no_operation_holds_more_than_the_memory_limit() {
    let seed = env::var("SEED").unwrap_or_default();
    let only = env::var("ONLY").unwrap_or_default();
    let mut failures = Vec::new();
    for excess in EXCESSES.iter().filter(|excess| excess.name.contains(&only)) {
        let mut trial = Trial::new(excess, crc32fast::hash(format!("{seed} {}", excess.name).as_bytes()));
        let enough_to_open = trial.climb(&OPEN, LOWEST_LIMIT);
        assert!(enough_to_open < HIGHEST_LIMIT, "{} is too large to test an operation on", excess.name);
        for operation in OPERATIONS {
            trial.climb(operation, enough_to_open);
        }
        failures.append(&mut trial.failures);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
