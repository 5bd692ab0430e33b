//! The table, version or file that a command is about.

use picodelta::{At, Error, ErrorKind, Expr, Input, Options, Scan, Snapshot, Table};

use super::arguments::split_names;
use super::failure::{Failure, Outcome, tell, tell_notes};

/// What `--version` and `--timestamp` ask for.
pub fn at(version: Option<i64>, timestamp: Option<String>) -> Outcome<At> {
    match (version, timestamp) {
        (Some(_), Some(_)) => Err(Failure::usage("give --version or --timestamp, not both")),
        (Some(back @ ..0), None) => Ok(At::Back(back.unsigned_abs())),
        (Some(version), None) => Ok(At::Version(version.unsigned_abs())),
        (None, Some(time)) => {
            At::parse_timestamp(&time).map_err(|error| Failure::usage(format!("--timestamp: {error}")))
        }
        (None, None) => Ok(At::Latest),
    }
}

pub fn snapshot(table: &str, at: At, options: Options) -> Outcome<Snapshot> {
    Ok(Table::open_with(table, options)?.snapshot_at(at)?)
}

/// Parses the value of a flag that takes an expression.
pub fn expression(flag: &str, text: &str) -> Outcome<Expr> {
    let expr: Expr = text.parse().map_err(|error: Error| Failure::within(flag, &error))?;
    if flag != "--set"
        && let Some(test) = expr.test_without_column()
    {
        let shown: String = test.to_string().chars().take(100).collect();
        tell(&format!(
            "note: {flag}: {shown} names no column, so it is the same for every row; \
             quotes make a string, and backticks a name, as in `unit price`"
        ));
    }
    Ok(expr)
}

/// Opens a table or any other input, and tells what was guessed about it.
pub fn open(input: Input, at: At, options: Options) -> Outcome<Scan> {
    let has_no_versions =
        |error: &Error| error.kind() == ErrorKind::InvalidInput && error.to_string().ends_with("has no versions");
    let scan = match Scan::open(input, at, options) {
        Err(error) if has_no_versions(&error) => return Err(Failure::usage(error.to_string())),
        opened => opened?,
    };
    tell_notes(scan.notes());
    Ok(scan)
}

/// Applies `--columns` and `--where`.
pub fn narrow(mut scan: Scan, columns: Option<&str>, filter: Option<&str>) -> Outcome<Scan> {
    if let Some(columns) = columns {
        scan = scan.select(split_names(columns));
    }
    filter.into_iter().try_fold(scan, |scan, text| Ok(scan.filter(expression("--where", text)?)))
}
