//! Logs written line by line, as the protocol describes them.

mod checkpoints;
mod commits;
mod versions;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::checkpoint::Detail;
use super::commit_path;
use crate::base::budget::Budget;
use crate::delta::action::Action;
use crate::dremel::layout::Layout;
use crate::query::parquet_writer::ParquetWriter;
use crate::sys::parallel::Workers;
use crate::*;

pub(crate) const PROTOCOL: &str = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}"#;

/// The columns are `id long` and `p integer`.
pub(crate) fn metadata(partition_columns: &str, configuration: &str) -> String {
    let field = |name: &str, data_type: &str| format!(r#"{{\"name\":\"{name}\",\"type\":\"{data_type}\"}}"#);
    let schema = format!(r#"{{\"type\":\"struct\",\"fields\":[{},{}]}}"#, field("id", "long"), field("p", "integer"));
    let rest = format!(r#""partitionColumns":[{partition_columns}],"configuration":{{{configuration}}}"#);
    format!(r#"{{"metaData":{{"id":"t","format":{{"provider":"parquet"}},"schemaString":"{schema}",{rest}}}}}"#)
}

/// `more` is further members, each with a comma before it.
pub(crate) fn add_with(path: &str, more: &str) -> String {
    format!(r#"{{"add":{{"path":"{path}","size":10{more}}}}}"#)
}

pub(crate) fn add(path: &str) -> String {
    add_with(path, "")
}

pub(crate) fn remove(path: &str) -> String {
    format!(r#"{{"remove":{{"path":"{path}"}}}}"#)
}

pub(crate) fn vector(name: &str, rows: u32) -> String {
    format!(r#","deletionVector":{{"storageType":"p","pathOrInlineDv":"{name}","sizeInBytes":1,"cardinality":{rows}}}"#)
}

#[derive(Default)]
pub(crate) struct Log(pub MemoryStorage);

impl Log {
    /// Version 0 makes the table, and each version up to `latest` adds a file named after it.
    pub fn up_to(latest: u64) -> Log {
        let log = Log::default();
        log.commit(0, &[PROTOCOL, &metadata("", ""), &add("0")]);
        (1..=latest).for_each(|version| log.commit(version, &[&add(&version.to_string())]));
        log
    }

    /// The file's time is as many seconds as its version.
    pub fn commit(&self, version: u64, lines: &[&str]) {
        self.commit_at(version, version * 1000, lines);
    }

    pub fn commit_at(&self, version: u64, millis: u64, lines: &[&str]) {
        self.0.insert(commit_path(version), lines.join("\n"), UNIX_EPOCH + Duration::from_millis(millis));
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.0.replace(&format!("_delta_log/{name}"), bytes.as_ref()).unwrap();
    }

    pub fn put_checkpoint(&self, version: u64, suffix: &str, bytes: impl AsRef<[u8]>) {
        self.put(&format!("{version:020}.checkpoint.{suffix}"), bytes);
    }

    pub fn forget(&self, versions: std::ops::Range<u64>) {
        versions.for_each(|version| self.0.delete(&commit_path(version)).unwrap());
    }

    pub fn open(&self, options: Options) -> Table {
        Table::with_storage(Arc::new(self.0.clone()), options).unwrap()
    }

    pub fn at(&self, at: At) -> Result<Snapshot> {
        self.open(Options::new()).snapshot_at(at)
    }

    /// The live paths, sorted and joined by spaces.
    pub fn files(&self, at: At) -> Result<String> {
        let mut paths = Vec::new();
        for action in state(&self.at(at)?, &["add"])? {
            let Action::Add(add) = action else { panic!("{action:?}") };
            paths.push(add.path);
        }
        paths.sort();
        Ok(paths.join(" "))
    }
}

pub(crate) fn state(snapshot: &Snapshot, keys: &[&str]) -> Result<Vec<Action<'static>>> {
    let mut actions = Vec::new();
    snapshot.visit_state(keys, Detail::Full, &snapshot.options().budget(), &mut |action| {
        actions.push(action);
        Ok(())
    })?;
    Ok(actions)
}

pub(crate) fn parse(lines: &[&str]) -> Vec<Action<'static>> {
    let mut actions = Vec::new();
    for line in lines {
        let parsed = Action::parse_line(line, &mut |action| {
            actions.push(action.into_owned());
            Ok(())
        });
        parsed.unwrap();
    }
    actions
}

/// A checkpoint file with a row for each line.
pub(crate) fn parquet(lines: &[&str]) -> Vec<u8> {
    let schema = Action::schema(&["add", "remove", "metaData", "protocol", "txn", "domainMetadata", "sidecar"]);
    parquet_of(&schema, &parse(lines).iter().map(|action| action.to_row(&schema)).collect::<Vec<_>>())
}

pub(crate) fn parquet_of(schema: &Schema, rows: &[Row]) -> Vec<u8> {
    let budget = Budget::default();
    let mut file = Vec::new();
    let layout = Arc::new(Layout::new(schema, crate::dremel::layout::Voids::Store, &budget).unwrap());
    let mut writer = ParquetWriter::new(&layout, 1 << 24, Workers::new(1, &budget));
    let mut sink = |bytes: &[u8]| {
        file.extend_from_slice(bytes);
        Ok(())
    };
    writer.write(Batch::from_rows(schema, rows, &budget).unwrap(), &mut sink).unwrap();
    writer.finish(&mut sink).unwrap();
    file
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
    // A setting that the message names, such as `Limits::memory`, must be among the remedies too.
    if words.contains("::") {
        assert!(error.remedies().iter().any(|remedy| words.contains(&remedy.to_string())), "{error:?}");
    }
}
