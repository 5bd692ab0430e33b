//! Tables that reach outside themselves, and files that are not what they seem.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::craft::*;
use crate::hostile::{COLUMN, COMMIT};
use crate::support::Sandbox;

// The exit codes of the kinds of error.
const NOT_FOUND: i32 = 3;
const CORRUPT: i32 = 5;
const UNSUPPORTED: i32 = 6;
const LIMIT_EXCEEDED: i32 = 7;

fn table_naming(sandbox: &Sandbox, path: &str) {
    sandbox.write(COMMIT, first_commit(COLUMN, "", &format!(r#"{{"add":{{"path":"{path}","size":1}}}}"#)));
}

#[test]
fn a_table_reaches_outside_itself_only_when_allowed_and_never_deletes_there() {
    let sandbox = Sandbox::new();
    sandbox.write("secret/data", Craft::new(INT32, REQUIRED, 1).data(1, PLAIN, &[7, 0, 0, 0]).bytes());
    table_naming(&sandbox, "link");
    symlink("../secret/data", sandbox.path("t/link")).unwrap();
    symlink("../secret", sandbox.path("t/folder")).unwrap();
    let absolute = sandbox.path("secret/data").display().to_string();
    for path in [
        "../secret/data",
        "%2e%2e%2fsecret/data",
        "a/../../secret/data",
        "link",
        "folder/data",
        &absolute,
        &format!("file://{absolute}"),
    ] {
        table_naming(&sandbox, path);
        sandbox.fails(&["read", "t"], LIMIT_EXCEEDED, &["--allow-external-paths"]);
        assert_eq!(sandbox.ok(&["read", "t", "--allow-external-paths"]), "{\"x\":7}\n", "{path}");
    }
    sandbox.ok(&["delete", "t", "--all", "--allow-external-paths"]);
    sandbox.ok(&["vacuum", "t", "--retain", "0s", "--force", "--apply", "--allow-external-paths"]);
    assert!(sandbox.path("secret/data").exists());
}

#[test]
fn a_pipe_in_a_table_is_not_opened() {
    let sandbox = Sandbox::new();
    table_naming(&sandbox, "pipe");
    assert!(Command::new("mkfifo").arg(sandbox.path("t/pipe")).status().unwrap().success());
    sandbox.fails(&["read", "t"], CORRUPT, &["pipe", "regular file"]);
}

#[test]
fn partition_values_and_names_cannot_steer_a_write() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rows.jsonl",
        format!("{{\"../..\":\"../../{}\",\"n\":1}}\n{{\"../..\":\"..\",\"n\":2}}\n", "x".repeat(5000)),
    );
    sandbox.ok(&["append", "inner/t", "rows.jsonl", "--create", "--partition-by", "../.."]);
    let names = |folder| fs::read_dir(sandbox.path(folder)).unwrap().count();
    assert_eq!([names(""), names("inner"), names("inner/t")], [2, 1, 3]);
    assert_eq!(sandbox.ok(&["read", "inner/t"]), fs::read_to_string(sandbox.path("rows.jsonl")).unwrap());
}

#[test]
fn control_characters_from_a_table_are_escaped_in_errors_and_reports() {
    let sandbox = Sandbox::new();
    table_naming(&sandbox, "%1b[2Jgone");
    sandbox.fails(&["read", "t"], NOT_FOUND, &[r"\u{1b}[2Jgone"]);
    assert!(!sandbox.ok(&["scan", "t", "--format", "paths"]).contains('\x1b'));
}

#[test]
fn vacuum_spares_what_a_hidden_link_keeps_alive() {
    let vacuum = ["vacuum", "t", "--retain", "0s", "--force", "--apply"];
    let row = Craft::new(INT32, REQUIRED, 1).data(1, PLAIN, &[7, 0, 0, 0]).bytes();
    for (link, target, code) in [("_link", "real", UNSUPPORTED), ("_folder/link", "../real", 0)] {
        let sandbox = Sandbox::new();
        table_naming(&sandbox, &format!("{link}/data"));
        sandbox.write("t/real/data", &row);
        sandbox.write("t/_folder/other", "");
        symlink(target, sandbox.path("t").join(link)).unwrap();
        assert_eq!(sandbox.command(&vacuum).output().unwrap().status.code(), Some(code), "{link}");
        assert_eq!(sandbox.ok(&["read", "t"]), "{\"x\":7}\n");
    }

    let sandbox = Sandbox::new();
    sandbox.write("t/real/00000000000000000000.json", first_commit(COLUMN, "", ""));
    symlink("real", sandbox.path("t/_delta_log")).unwrap();
    sandbox.fails(&vacuum, UNSUPPORTED, &["_delta_log", "symbolic link"]);
    assert_eq!(sandbox.ok(&["count", "t"]), "0\n");
}

#[test]
fn a_directory_in_the_place_of_the_next_commit_is_damage() {
    let sandbox = Sandbox::with_sales();
    fs::create_dir(sandbox.path("sales/_delta_log/00000000000000000003.json")).unwrap();
    sandbox.fails(&["delete", "sales", "--all"], CORRUPT, &["00000000000000000003.json", "regular file"]);
}
