//! What the release of format version 1 stored still opens, and can be written to. `fixtures/format-1/make` wrote it.

use std::fs;
use std::path::{Path, PathBuf};

use picodelta::{At, ErrorKind, Input, Optimize, Options, Report, Result, Scan, Table, Transaction};

const FIXTURES: &str = "fixtures/format-1";

/// A copy of a fixture that a test may change.
struct Copy {
    folder: PathBuf,
    table: Table,
}

impl Copy {
    fn of(name: &str, test: &str) -> Copy {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("format-1-{test}-{}", std::process::id()));
        copy_folder(&Path::new(FIXTURES).join(name), &folder);
        Copy { table: Table::open(&folder).unwrap(), folder }
    }

    fn change(&self, operation: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<Report> {
        let mut txn = self.table.snapshot()?.begin()?;
        operation(&mut txn)?;
        txn.commit()
    }

    fn append(&self, json: &'static str) -> Result<Report> {
        self.change(|txn| txn.append(Input::reader("rows.jsonl", json.as_bytes())))
    }

    fn rows(&self, at: At) -> Vec<String> {
        sorted_rows(self.table.snapshot_at(at).unwrap().scan())
    }

    /// Compacts and checkpoints the table, which must leave it sound and with the same rows.
    fn assert_survives_upkeep(&self) {
        let before = self.rows(At::Latest);
        self.change(|txn| txn.optimize(Optimize::new())).unwrap();
        self.table.snapshot().unwrap().checkpoint().unwrap();
        assert_eq!(self.rows(At::Latest), before);
        assert_eq!(self.table.verify(At::Latest).unwrap().findings, []);
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).unwrap();
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let target = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            // Written anew, so that the log's age does not depend on that of the checkout.
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

/// Each row as its values, with spaces between them.
fn sorted_rows(scan: Scan) -> Vec<String> {
    let mut lines = Vec::new();
    for row in scan.rows().unwrap() {
        let values: Vec<String> = row.unwrap().values().iter().map(ToString::to_string).collect();
        lines.push(values.join(" "));
    }
    lines.sort();
    lines
}

#[test]
fn a_partitioned_table_keeps_its_versions_and_takes_its_old_receipt() {
    let copy = Copy::of("plain", "receipt");
    assert_eq!(copy.rows(At::Version(1)), [r#"1 eu ["a"]"#, "2 eu null", "3 null []"]);
    assert_eq!(copy.table.snapshot().unwrap().app_version("loader").unwrap(), Some(7));

    copy.change(|txn| txn.append_receipts([Input::path(format!("{FIXTURES}/receipt.jsonl"))])).unwrap();
    copy.append(r#"{"id":5,"region":"eu"}"#).unwrap();
    assert_eq!(copy.rows(At::Latest), [r#"1 eu ["a"]"#, "3 null []", r#"4 us ["b"]"#, "5 eu null"]);
    copy.assert_survives_upkeep();
}

#[test]
fn an_old_task_reads_its_rows() {
    let location = serde_json::to_string(&fs::canonicalize(format!("{FIXTURES}/plain")).unwrap()).unwrap();
    let task = fs::read_to_string(format!("{FIXTURES}/task.jsonl")).unwrap().replace("\"TABLE\"", &location);
    let scan = Scan::from_tasks(Input::bytes("task", task.into()), Options::new()).unwrap().unwrap();
    assert_eq!(sorted_rows(scan), [r#"1 eu ["a"]"#]);
}

#[test]
fn a_table_with_many_features_keeps_its_rows_and_changes() {
    let copy = Copy::of("features", "features");
    assert_eq!(copy.rows(At::Latest), [r#"1 ant {"legs":6}"#, "2 BEE [1.5]", "3 cat null"]);

    copy.append(r#"{"id":5000000000,"label":"dog"}"#).unwrap();
    let last = copy.change(|txn| txn.delete("id = 3".parse()?)).unwrap().version;
    assert_eq!(copy.rows(At::Latest), [r#"1 ant {"legs":6}"#, "2 BEE [1.5]", "5000000000 dog null"]);
    let changes = copy.table.changes(2, Some(last)).unwrap().select(["label", "_change_type"]);
    assert_eq!(sorted_rows(changes), ["BEE update_postimage", "bee update_preimage", "cat delete", "dog insert"]);
    copy.assert_survives_upkeep();
}

#[test]
fn expressions_in_the_old_spellings_keep_their_meaning() {
    let copy = Copy::of("rules", "rules");
    let too_late = copy.append(r#"{"ordered":"2024-01-01","shipped":"2024-02-01"}"#).unwrap_err();
    assert_eq!(too_late.kind(), ErrorKind::InvalidInput);

    copy.append(r#"{"ordered":"2024-01-01","shipped":"2024-01-31"}"#).unwrap();
    assert_eq!(copy.rows(At::Latest), ["1 2024-01-01 2024-01-04 3 none", "2 2024-01-01 2024-01-31 30 none"]);
    copy.assert_survives_upkeep();
}
