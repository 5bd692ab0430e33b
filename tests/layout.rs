//! Imports go one way, as docs/architecture.md draws it.

use std::fs;
use std::path::{Path, PathBuf};

/// A folder may use those in later rows, and no other.
const ROWS: [&[&str]; 7] = [
    &["delta"],
    &["query"],
    &["expr", "text", "storage", "dremel"],
    &["format", "value", "sys"],
    &["json"],
    &["base"],
    &["error"],
];
/// These stand above the library, and can reach only its public API.
const OUTSIDE: [&str; 3] = ["lib", "main", "cli"];
/// Re-exports of the last row, which any folder may name.
const ERRORS: [&str; 3] = ["Error", "ErrorKind", "Result"];

fn row_of(folder: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&folder))
}

fn source_files(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    fs::read_dir(path).unwrap().flat_map(|entry| source_files(&entry.unwrap().path())).collect()
}

/// The lines of a file in `folder` that name something that is not below it. Comments and tests may.
fn upward_lines<'a>(folder: &str, code: &'a str) -> Vec<&'a str> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let is_allowed = |path: &str| {
        let first = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
        first == folder || ERRORS.contains(&first) || row_of(first) > row_of(folder)
    };
    code.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .filter(|line| !line.split("crate::").skip(1).all(is_allowed))
        .collect()
}

#[test]
fn a_folder_uses_only_the_rows_below_it() {
    let mut upward = Vec::new();
    for entry in fs::read_dir("src").unwrap() {
        let path = entry.unwrap().path();
        let folder = path.file_stem().unwrap().to_str().unwrap();
        if OUTSIDE.contains(&folder) {
            continue;
        }
        assert!(row_of(folder).is_some(), "`{folder}` has no place in the layout");
        for file in source_files(&path) {
            if file.iter().any(|part| part.to_string_lossy().trim_end_matches(".rs").ends_with("tests")) {
                continue;
            }
            let code = fs::read_to_string(&file).unwrap();
            upward.extend(upward_lines(folder, &code).iter().map(|line| format!("{}: {line}", file.display())));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn imports_from_above_from_the_same_row_and_through_the_export_list_are_found() {
    let code = "use crate::delta::log;\nuse crate::expr::Expr;\nuse crate::Table;\nuse crate::value::batch::Batch;";
    assert_eq!(upward_lines("text", code), ["use crate::delta::log;", "use crate::expr::Expr;", "use crate::Table;"]);
}
