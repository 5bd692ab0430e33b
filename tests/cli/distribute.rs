//! Tasks and receipts.

use std::fs;

use picodelta::{ErrorKind, Input, Table};
use serde_json::{Value, json};

use crate::support::Sandbox;

const ROWS: [&str; 3] = [r#"{"id":1,"p":"a b"}"#, r#"{"id":2,"p":"c/d"}"#, r#"{"id":3,"p":null}"#];

/// A table `t`, and the receipts `one` of the first row and `two` of the others.
fn staged(properties: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let flags = properties.iter().flat_map(|property| ["--property", property]);
    sandbox
        .ok(&["create", "t", "id long, p string", "--partition-by", "p"].into_iter().chain(flags).collect::<Vec<_>>());
    stage(&sandbox, "one", &ROWS[..1]);
    stage(&sandbox, "two", &ROWS[1..]);
    sandbox
}

fn stage(sandbox: &Sandbox, receipt: &str, rows: &[&str]) {
    sandbox.write("rows.jsonl", rows.join("\n"));
    sandbox.write(receipt, sandbox.ok(&["stage", "t", "rows.jsonl"]));
}

/// Saves the first line of a file as `edited`, with one value replaced.
fn edit(sandbox: &Sandbox, name: &str, pointer: &str, value: Value) {
    let text = fs::read_to_string(sandbox.path(name)).unwrap();
    let mut line: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    *line.pointer_mut(pointer).unwrap() = value;
    sandbox.write("edited", line.to_string());
}

#[track_caller]
fn assert_repeat(sandbox: &Sandbox, arguments: &[&str]) {
    let run = sandbox.run(arguments);
    assert!(run.code == 0 && run.err.contains("left out") && run.out.contains("nothing changed"), "{}", run.err);
}

#[test]
fn tasks_give_the_rows_of_their_scan_without_the_log() {
    let sandbox = Sandbox::with_sales();
    let choice = ["--where", "region <> 'us' AND price > 20", "--columns", "store.city,region,id"];
    let expected = sandbox.ok(&[&["read", "sales"], &choice[..]].concat());
    let tasks = sandbox.ok(&[&["scan", "sales", "--format", "tasks"], &choice[..]].concat());
    assert!(tasks.lines().count() > 1 && expected.lines().count() > 1);
    fs::remove_dir_all(sandbox.path("sales/_delta_log")).unwrap();
    sandbox.write("tasks", &tasks);
    assert_eq!(sandbox.ok(&["read", "--task", "tasks"]), expected);
    let each = tasks.lines().map(|task| sandbox.run_with_input(&["read", "--task", "-"], task).out);
    assert_eq!(each.collect::<String>(), expected);
    assert_eq!(sandbox.ok(&["read", "--task", "-"]), "");
}

#[test]
fn a_task_carries_mapping_and_deletion_vector_and_any_table_name() {
    let sandbox = staged(&["delta.columnMapping.mode=id", "delta.enableDeletionVectors=true"]);
    stage(&sandbox, "one", &[ROWS[0], r#"{"id":4,"p":"a b"}"#]);
    sandbox.ok(&["commit", "t", "one", "two"]);
    sandbox.ok(&["delete", "t", "--where", "id = 4"]);
    sandbox.ok(&["alter", "t", "rename-column", "id", "key"]);
    fs::rename(sandbox.path("t"), sandbox.path("é %20")).unwrap();
    let tasks = sandbox.ok(&["scan", "é %20", "--format", "tasks"]);
    assert!(tasks.contains("pathOrInlineDv"));
    sandbox.write("tasks", tasks);
    assert_eq!(sandbox.lines(&["read", "--task", "tasks"]), ROWS.map(|row| row.replace("id", "key")));
}

#[test]
fn a_bad_task_is_refused() {
    let sandbox = Sandbox::with_sales();
    let tasks = sandbox.ok(&["scan", "sales", "--format", "tasks", "--where", "id > 0"]);
    sandbox.write("tasks", &tasks);
    for (pointer, value, code, words) in [
        ("/task", json!(2), 6, "format 2"),
        ("/add/path", json!("../x.parquet"), 7, "outside the table"),
        ("/add", json!(null), 4, "no path"),
        ("/protocol/minReaderVersion", json!(9), 6, "version 9"),
        ("/metaData/schemaString", json!("["), 4, "schema"),
        ("/filter", json!("id >"), 4, "filter"),
    ] {
        edit(&sandbox, "tasks", pointer, value);
        sandbox.fails(&["read", "--task", "edited"], code, &["edited line 1", words]);
    }
    sandbox.write("mixed", sandbox.ok(&["scan", "sales", "--format", "tasks"]) + &tasks);
    sandbox.fails(&["read", "--task", "mixed"], 4, &["another scan"]);
    sandbox.write("cut", &tasks[..100]);
    sandbox.fails(&["read", "--task", "cut"], 4, &["not a task"]);
    sandbox.fails(&["read", "--task", "tasks", "--max-line-bytes", "100"], 7, &["--max-line-bytes"]);
    sandbox.fails(&["read", "sales", "--task", "tasks"], 2, &["either"]);
    sandbox.fails(&["scan", "sales", "--format", "tasks", "--columns", "nothing"], 4, &["nothing"]);
}

#[test]
fn receipts_become_one_version_and_count_once() {
    let sandbox = staged(&["delta.enableRowTracking=true"]);
    assert_eq!(sandbox.json(&["commit", "t", "one", "two", "--dry-run"])["rows_added"], 3);
    assert_eq!(sandbox.ok(&["read", "t"]), "");
    let report = sandbox.json(&["commit", "t", "one", "two", "one"]);
    assert_eq!([&report["version"], &report["rows_added"], &report["files_added"]], [1, 3, 3]);
    assert_repeat(&sandbox, &["commit", "t", "two", "one"]);
    assert_eq!(sandbox.lines(&["read", "t"]), ROWS);
    sandbox.ok(&["verify", "t"]);
}

#[test]
fn a_receipt_stays_committed_after_its_tombstones_are_gone() {
    let sandbox = staged(&["delta.deletedFileRetentionDuration=interval 0 seconds"]);
    sandbox.ok(&["commit", "t", "one"]);
    sandbox.ok(&["delete", "t", "--all"]);
    assert_repeat(&sandbox, &["commit", "t", "one"]);
    sandbox.ok(&["checkpoint", "t"]);
    assert!(!sandbox.ok(&["read", "t/_delta_log/00000000000000000002.checkpoint.parquet"]).contains("part-"));
    assert_repeat(&sandbox, &["commit", "t", "one"]);
    fs::remove_file(sandbox.path("t/_delta_log/00000000000000000001.json")).unwrap();
    sandbox.fails(&["commit", "t", "one"], 4, &["too old"]);
}

#[test]
fn an_overwrite_replaces_the_rows_once() {
    let sandbox = staged(&["delta.enableChangeDataFeed=true"]);
    sandbox.ok(&["commit", "t", "one"]);
    sandbox.fails(&["commit", "t", "one", "two", "--overwrite"], 4, &["would lose"]);
    sandbox.fails(&["commit", "t", "-", "--overwrite"], 4, &["no receipt"]);
    stage(&sandbox, "two", &ROWS[1..]);
    assert_eq!(sandbox.json(&["commit", "t", "two", "--overwrite"])["rows_removed"], 1);
    assert_repeat(&sandbox, &["commit", "t", "two", "--overwrite"]);
    assert_eq!(sandbox.lines(&["read", "t"]), ROWS[1..]);
}

#[test]
fn of_writers_that_race_with_one_receipt_only_one_adds_it() {
    let sandbox = staged(&[]);
    let snapshot = Table::open(sandbox.path("t")).unwrap().snapshot().unwrap();
    let [first, same, overlapping] = [&["one"][..], &["one"], &["one", "two"]].map(|names| {
        let mut txn = snapshot.begin().unwrap();
        txn.append_receipts(names.iter().map(|name| Input::path(sandbox.path(name)))).unwrap();
        txn
    });
    assert!(first.commit().unwrap().has_changes);
    assert!(!same.commit().unwrap().has_changes);
    assert_eq!(overlapping.commit().unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(sandbox.json(&["commit", "t", "one", "two"])["rows_added"], 2);
    assert_eq!(sandbox.lines(&["read", "t"]), ROWS);
}

#[test]
fn a_receipt_must_fit_the_table_as_it_is_now() {
    let sandbox = staged(&[]);
    sandbox.ok(&["create", "u", "id long, p string", "--partition-by", "p"]);
    sandbox.fails(&["commit", "u", "one"], 4, &["another table"]);
    sandbox.ok(&["alter", "t", "set-property", "owner=me"]);
    sandbox.ok(&["commit", "t", "one"]);
    sandbox.ok(&["alter", "t", "add-constraint", "small", "id < 2"]);
    sandbox.fails(&["commit", "t", "two"], 4, &["other constraints"]);
    sandbox.fails(&["stage", "t", "rows.jsonl"], 4, &["small"]);
    sandbox.ok(&["alter", "t", "add-column", "more int"]);
    sandbox.fails(&["commit", "t", "two"], 4, &["another schema"]);
}

#[test]
fn a_bad_receipt_commits_nothing() {
    let sandbox = staged(&[]);
    for (pointer, value, code, words) in [
        ("/receipt", json!(2), 6, "format 2"),
        ("/files", json!(null), 4, "lacks"),
        ("/version", json!(99), 4, "version 99"),
        ("/metaData/partitionColumns", json!([]), 4, "other partition columns"),
        ("/files/0", json!({"remove": {"path": "x"}}), 4, "only add"),
        ("/files/0/add/path", json!("../rows.jsonl"), 4, "outside"),
        ("/files/0/add/path", json!("_delta_log/00000000000000000000.json"), 4, "outside"),
        ("/files/0/add/path", json!("gone.parquet"), 3, "gone.parquet"),
        ("/files/0/add/size", json!(1), 4, "receipt says 1"),
        ("/files/0/add/stats", json!(r#"{"numRecords":9}"#), 4, "1 rows"),
        ("/files/0/add/partitionValues", json!({}), 4, "each partition column"),
    ] {
        edit(&sandbox, "one", pointer, value);
        sandbox.fails(&["commit", "t", "two", "edited", "--allow-external-paths"], code, &[words]);
    }
    assert_eq!(sandbox.json(&["commit", "t", "one", "two"])["version"], 1);
}

#[test]
fn a_table_with_an_identity_column_cannot_be_staged_into() {
    let sandbox = Sandbox::new();
    let metadata = json!({"delta.identity.start": 1, "delta.identity.step": 1});
    let fields = json!([{"name": "id", "type": "long", "metadata": metadata}, {"name": "p", "type": "string"}]);
    sandbox.ok(&["create", "t", &json!({"type": "struct", "fields": fields}).to_string()]);
    sandbox.write("rows.jsonl", r#"{"p":"a"}"#);
    sandbox.fails(&["stage", "t", "rows.jsonl"], 6, &["identity column"]);
}

#[test]
fn an_unmarked_variant_in_a_parquet_input_is_staged_as_one() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "plain", "l array<struct<value: binary, metadata: binary>>"]);
    // The specification's int8 3 and empty dictionary.
    sandbox.write("rows.jsonl", r#"{"l":[{"value":"DAM=","metadata":"AQAA"},null]}"#);
    sandbox.ok(&["append", "plain", "rows.jsonl"]);
    sandbox.ok(&["read", "plain", "--output", "rows.parquet"]);
    sandbox.ok(&["create", "t", "l array<variant>"]);
    sandbox.write("one", sandbox.ok(&["stage", "t", "rows.parquet"]));
    sandbox.ok(&["commit", "t", "one"]);
    assert_eq!(sandbox.lines(&["read", "t"]), [r#"{"l":[3,null]}"#]);
}

#[test]
fn an_overwrite_conflicts_with_rows_that_changed_since_it_was_staged() {
    let sandbox = staged(&[]);
    sandbox.ok(&["commit", "t", "one"]);
    stage(&sandbox, "later", &ROWS[..1]);
    sandbox.fails(&["commit", "t", "later", "two", "--overwrite"], 8, &["version 1 changed the rows"]);
    sandbox.ok(&["append", "t", "rows.jsonl"]);
    stage(&sandbox, "two", &ROWS[1..]);
    assert_eq!(sandbox.json(&["optimize", "t"])["files_removed"], 2);
    assert_eq!(sandbox.json(&["commit", "t", "two", "--overwrite"])["rows_removed"], 2);
    stage(&sandbox, "one", &ROWS[..1]);
    sandbox.ok(&["delete", "t", "--where", "id = 2"]);
    sandbox.fails(&["commit", "t", "one", "--overwrite"], 8, &["version 5 changed the rows"]);
    assert_repeat(&sandbox, &["commit", "t", "two", "--overwrite"]);

    stage(&sandbox, "none", &[]);
    let committed = [(); 2].map(|()| sandbox.json(&["commit", "t", "none", "--overwrite"])["committed"].clone());
    assert_eq!(committed, [true, false]);
}

#[test]
fn a_receipt_may_be_newer_than_the_transaction_that_commits_it() {
    let sandbox = staged(&[]);
    let mut txn = Table::open(sandbox.path("t")).unwrap().snapshot().unwrap().begin().unwrap();
    sandbox.ok(&["commit", "t", "one"]);
    stage(&sandbox, "two", &ROWS[1..]);
    txn.append_receipts([Input::path(sandbox.path("two"))]).unwrap();
    assert_eq!(txn.commit().unwrap().version, 2);
}

#[test]
fn the_files_of_a_receipt_must_fit_the_columns() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "t", "id int not null, p string not null", "--partition-by", "p"]);
    stage(&sandbox, "one", &ROWS[..1]);
    for value in [json!(null), json!("")] {
        edit(&sandbox, "one", "/files/0/add/partitionValues/p", value);
        sandbox.fails(&["commit", "t", "edited"], 4, &["`p` is NOT NULL"]);
    }
    for (schema, row, words) in [
        ("id string", r#"{"id":"no"}"#, "string values where the table has integer"),
        ("id long", r#"{"id":9000000000}"#, "long values where the table has integer"),
        ("id int", r#"{"id":null}"#, "`id` is NOT NULL"),
        ("other int", r#"{"other":1}"#, "`id` is NOT NULL"),
    ] {
        sandbox.write("row.jsonl", row);
        sandbox.ok(&["create", "u", schema]);
        sandbox.ok(&["append", "u", "row.jsonl"]);
        sandbox.ok(&["read", "u", "--output", "t/other.parquet"]);
        fs::remove_dir_all(sandbox.path("u")).unwrap();
        edit(&sandbox, "one", "/files/0/add/path", json!("other.parquet"));
        let size = fs::metadata(sandbox.path("t/other.parquet")).unwrap().len();
        edit(&sandbox, "edited", "/files/0/add/size", json!(size));
        sandbox.fails(&["commit", "t", "edited"], 4, &["other.parquet", words]);
    }
}

#[test]
fn staged_files_of_every_type_fit_their_table() {
    let schema = "id long not null, a boolean, b byte, c short, d int, e float, f double, g decimal(5,2), \
        h decimal(15,2), i decimal(38,2), j string, k binary, l date, m timestamp, n timestamp_ntz, o variant, q void, \
        r array<struct<x: byte>>, s map<short, array<date>>, t struct<x: int, y: void> not null";
    for mapping in ["none", "name", "id"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&["create", "t", schema, "--property", &format!("delta.columnMapping.mode={mapping}")]);
        stage(&sandbox, "one", &[r#"{"id":1,"t":{"x":null}}"#]);
        assert_eq!(sandbox.json(&["commit", "t", "one"])["rows_added"], 1);
    }
}

#[test]
fn blank_lines_are_skipped_and_counted_and_a_run_of_them_has_a_limit() {
    let sandbox = staged(&[]);
    let blanks = " \r\n".repeat(50_000);
    let receipt = fs::read_to_string(sandbox.path("one")).unwrap();
    sandbox.write("spaced", [&*blanks, &receipt, &blanks].concat());
    sandbox.ok(&["commit", "t", "spaced", "--max-line-bytes", "200000"]);
    sandbox.write("wrong", [&*blanks, &receipt, "\nno"].concat());
    sandbox.fails(&["commit", "t", "wrong"], 4, &["wrong line 50003"]);
    sandbox.fails(&["read", "--task", "spaced", "--max-line-bytes", "100000"], 7, &["--max-line-bytes"]);
}
