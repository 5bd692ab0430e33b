//! `tail`.

use std::io::{BufRead, BufReader};

use crate::support::Sandbox;

fn append(sandbox: &Sandbox, rows: &str) {
    let run =
        sandbox.run_with_input(&["append", "t", "-", "--create", "--merge-schema", "--input-format", "csv"], rows);
    assert_eq!(run.code, 0, "{}", run.err);
}

#[test]
fn appends_are_printed_and_compactions_are_passed_over() {
    let sandbox = Sandbox::new();
    append(&sandbox, "id\n1\n2\n");
    append(&sandbox, "id\n3\n");
    assert_eq!(sandbox.ok(&["tail", "t"]), "{\"id\":3,\"_commit_version\":1}\n");
    sandbox.ok(&["optimize", "t"]);
    assert_eq!(sandbox.ok(&["tail", "t"]), "");
    append(&sandbox, "id,more\n4,5\n");
    assert_eq!(sandbox.ok(&["tail", "t", "--from", "1", "--format", "csv"]), "id,more,_commit_version\n3,,1\n4,5,3\n");
    assert_eq!(sandbox.ok(&["tail", "t", "--from", "4"]), "");
    sandbox.fails(&["tail", "t", "--from", "5"], 3, &["version 5"]);
}

#[test]
fn a_commit_that_changes_rows_is_an_error_unless_it_is_skipped() {
    let sandbox = Sandbox::new();
    append(&sandbox, "id\n1\n2\n");
    sandbox.ok(&["update", "t", "--set", "id = 7", "--where", "id = 1"]);
    append(&sandbox, "id\n3\n");
    sandbox.fails(&["tail", "t", "--from", "0"], 4, &["version 1", "--skip-changes"]);
    let skipped = sandbox.ok(&["tail", "t", "--from", "0", "--skip-changes", "--format", "csv"]);
    assert_eq!(skipped, "id,_commit_version\n1,0\n2,0\n3,2\n");
}

#[test]
fn following_prints_each_commit_once_and_ends_at_a_change() {
    let sandbox = Sandbox::new();
    append(&sandbox, "id\n1\n");
    let mut child = sandbox.command(&["tail", "t", "--follow", "--format", "csv"]).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!([lines.next().unwrap(), lines.next().unwrap()], ["id,_commit_version", "1,0"]);
    sandbox.ok(&["checkpoint", "t"]);
    append(&sandbox, "id\n2\n");
    assert_eq!(lines.next().unwrap(), "2,1");
    append(&sandbox, "id,more\n3,4\n");
    sandbox.ok(&["delete", "t", "--all"]);
    assert_eq!(lines.collect::<Vec<_>>(), ["id,more,_commit_version", "3,4,2"]);
    assert_eq!(child.wait().unwrap().code(), Some(4));
}

#[test]
fn a_table_that_is_replaced_is_not_followed() {
    let sandbox = Sandbox::new();
    append(&sandbox, "id\n1\n");
    let mut tail = picodelta::Table::open(sandbox.path("t")).unwrap().tail(None).unwrap();
    assert_eq!(tail.poll().unwrap().count().unwrap(), 1);
    std::fs::remove_dir_all(sandbox.path("t")).unwrap();
    append(&sandbox, "id\n2\n");
    append(&sandbox, "id\n3\n");
    assert!(tail.poll().unwrap_err().to_string().contains("replaced by another table"));
}
