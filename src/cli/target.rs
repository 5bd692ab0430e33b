//! The table, version or file that a command is about.

use picodelta::{At, Error, ErrorKind, Expr, Options, ParquetFile, Scan, Snapshot, Table};

use super::failure::{Failure, Outcome, tell};

pub enum Target {
    Table(Snapshot),
    File(ParquetFile),
}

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

impl Target {
    pub fn open(location: &str, at: At, options: Options) -> Outcome<Target> {
        let has_no_versions = |error: &Error| error.kind() == ErrorKind::InvalidInput && error.file() == Some(location);
        let scan = match Scan::open(location, at, options) {
            Err(error) if at != At::Latest && has_no_versions(&error) => return Err(Failure::usage(error.to_string())),
            opened => opened?,
        };
        Ok(match scan.parquet_file() {
            Some(file) => Target::File(file.clone()),
            None => Target::Table(scan.snapshot()?.clone()),
        })
    }

    pub fn scan(&self, filter: Option<String>) -> Outcome<Scan> {
        let scan = match self {
            Target::Table(snapshot) => snapshot.scan(),
            Target::File(file) => file.scan(),
        };
        filter.into_iter().try_fold(scan, |scan, text| Ok(scan.filter(expression("--where", &text)?)))
    }
}
