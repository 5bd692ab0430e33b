//! What the command line prints of a table that expands stays within the memory limit, as the library's part does.

#![cfg(unix)]

use std::process::Stdio;

use crate::design::Design;
use crate::excesses::EXCESSES;
use crate::support::Sandbox;

const READ: &[&str] = &["read", "t", "--format", "table"];
const INSPECT: &[&str] = &["inspect", "t"];
const INSPECT_JSON: &[&str] = &["inspect", "t", "--format", "json"];
const DIFF: &[&str] = &["diff", "t", "--from", "0"];
const DIFF_JSON: &[&str] = &["diff", "t", "--from", "0", "--format", "json"];
const VERIFY: &[&str] = &["verify", "t"];
/// Its report has the whole schema.
const ALTER: &[&str] = &["alter", "t", "add-column", "new long", "--dry-run"];

/// A table `t` with one excess. Its long texts are of a control character, which grows when it is escaped.
fn table_with(name: &str, size: usize) -> Sandbox {
    let excess = EXCESSES.iter().find(|excess| excess.name == name).unwrap();
    let mut design = Design::new(0, "\u{7f}");
    (excess.apply)(&mut design, size);
    let sandbox = Sandbox::new();
    for (path, bytes) in design.files() {
        sandbox.write(&format!("t/{path}"), bytes);
    }
    sandbox
}

/// Raises the limit until each command runs to its end, which it must do without ever passing its cap.
#[track_caller]
fn stay_within_the_limit(sandbox: &Sandbox, commands: &[&[&str]]) {
    for arguments in commands {
        // The program reserves 8 MiB as it starts, which no lower cap has room for.
        let mut mebibytes = 6;
        loop {
            let output = sandbox.capped(mebibytes, 1, arguments).stdout(Stdio::null()).output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            match output.status.code() {
                // `verify` has findings in a table that lacks data files.
                Some(0 | 1) => break,
                Some(7) if message.contains("--memory-limit") && mebibytes < 100 => mebibytes += mebibytes / 2,
                _ => panic!("{arguments:?} under {mebibytes} MiB, {}: {message:.300}", output.status),
            }
        }
    }
}

#[test]
fn a_large_schema_is_printed_within_the_limit() {
    for (excess, size) in [("long_name", 500_000), ("long_name_above_many_leaves", 150), ("many_columns", 5000)] {
        stay_within_the_limit(&table_with(excess, size), &[READ, INSPECT, DIFF, DIFF_JSON, ALTER]);
    }
}

#[test]
fn many_properties_and_applications_are_printed_within_the_limit() {
    stay_within_the_limit(&table_with("many_properties", 25_000), &[INSPECT, INSPECT_JSON, DIFF, DIFF_JSON]);
    stay_within_the_limit(&table_with("long_description", 1_000_000), &[INSPECT, DIFF]);
    stay_within_the_limit(&table_with("many_applications_and_domains", 10_000), &[INSPECT]);
}

#[test]
fn large_values_are_printed_within_the_limit() {
    stay_within_the_limit(&table_with("long_list", 500_000), &[READ]);
    stay_within_the_limit(&table_with("long_value_in_many_rows", 1000), &[READ]);
}

#[test]
fn the_chunks_of_a_wide_file_are_printed_within_the_limit() {
    stay_within_the_limit(&table_with("many_columns_with_values", 3000), &[&["inspect", "t/0.parquet"]]);
}

#[test]
fn a_long_history_is_printed_within_the_limit() {
    stay_within_the_limit(&table_with("long_history", 5000), &[&["history", "t"]]);
}

#[test]
fn many_files_are_printed_within_the_limit() {
    let sandbox = table_with("many_files", 8000);
    for n in 0..8000 {
        sandbox.write(&format!("t/{}{n}.parquet", "\u{7f}".repeat(200)), "");
    }
    let vacuum = ["vacuum", "t", "--retain", "0", "--force"];
    stay_within_the_limit(&sandbox, &[VERIFY, &["scan", "t", "--format", "tasks"], &vacuum]);
}
