//! What a command tells its caller is what happened.

use serde_json::json;

use super::support::*;

#[cfg(target_os = "linux")]
#[test]
fn finished_work_exits_with_0_when_nothing_can_be_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "id\n1\n2\n");
    let code = |line: &str| {
        let full = || std::fs::File::options().write(true).open("/dev/full").unwrap();
        let words: Vec<&str> = line.split(' ').collect();
        sandbox.command(&words).stdout(full()).stderr(full()).status().unwrap().code().unwrap()
    };
    for line in ["append t in.csv --create", "delete t --where id=1", "checkpoint t", "vacuum t --apply"] {
        assert_eq!(code(line), 0, "{line}");
    }
    assert_eq!(sandbox.row(&["read", "t"]), json!({"id": 2}));
    // All that these give is what they print.
    for line in ["append t in.csv --dry-run", "stage t in.csv", "vacuum t", "count t"] {
        assert_eq!(code(line), 9, "{line}");
    }
}

#[test]
fn application_versions_are_recorded_shown_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "id\n1\n");
    sandbox.write("none.csv", "id\n");
    sandbox.ok(&["append", "t", "in.csv", "--create", "--txn", "a:70", "--txn", "b:1"]);
    let skipped = sandbox.run(&["append", "t", "in.csv", "--txn", "a:5"]);
    assert!(skipped.code == 0 && skipped.err.contains("version 70 of the application `a`"), "{}", skipped.err);
    assert_eq!(sandbox.json(&["append", "t", "none.csv", "--txn", "b:2"])["committed"], false);
    assert_eq!(sandbox.json(&["append", "t", "--record-empty", "none.csv", "--txn", "b:3"])["committed"], true);
    assert_eq!(sandbox.run(&["append", "t", "none.csv", "--record-empty"]).code, 2);
    let table = sandbox.json(&["inspect", "t"]);
    assert_eq!((&table["app_versions"], &table["rows"]), (&json!({"a": 70, "b": 3}), &json!(1)));
}
