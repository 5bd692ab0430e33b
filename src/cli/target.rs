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
    /// Opens a table or else a Parquet file, which is known by its content whatever its name.
    pub fn open(location: &str, at: At, options: Options) -> Outcome<Target> {
        let no_table = match Table::open_with(location, options.clone()) {
            Err(error) if error.kind() == ErrorKind::NotFound => error,
            opened => return Ok(Target::Table(opened?.snapshot_at(at)?)),
        };
        match ParquetFile::open_with(location, options) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(no_table.into()),
            Ok(_) if at != At::Latest => {
                Err(Failure::usage(format!("`{location}` is a Parquet file, which has no versions")))
            }
            opened => Ok(Target::File(opened?)),
        }
    }

    pub fn scan(&self, filter: Option<String>) -> Outcome<Scan> {
        let scan = match self {
            Target::Table(snapshot) => snapshot.scan(),
            Target::File(file) => file.scan(),
        };
        filter.into_iter().try_fold(scan, |scan, text| Ok(scan.filter(expression("--where", &text)?)))
    }
}
