use std::io::{BufWriter, Write};
use std::str::FromStr;

use argh::FromArgs;
use picodelta::{Error, ErrorKind, Expr, Options, Plan, Printable, Snapshot, col};

use super::arguments::{parse_pair, split_names};
use super::distribute::print_tasks;
use super::failure::{Outcome, tell};
use super::output::Stdout;
use super::report::{Item, Style, object};
use super::target::{at, narrow, snapshot};

/// Show which files a read would open, without opening any.
#[derive(FromArgs)]
#[argh(
    subcommand,
    name = "scan",
    help_triggers("-h", "--help"),
    example = "{command_name} sales --partition region=eu --where \"price > 10\" --format paths"
)]
pub struct Scan {
    /// the table
    #[argh(positional)]
    table: String,
    /// the version to plan; -1 is the one before the latest
    #[argh(option)]
    version: Option<i64>,
    /// plan the table as it was at this date or ISO 8601 time
    #[argh(option)]
    timestamp: Option<String>,
    /// select the files that may have rows for which this expression is true
    #[argh(option, long = "where", arg_name = "expr")]
    filter: Option<String>,
    /// select a partition, as column=value; an empty value is null, and several values of one column select each
    #[argh(option, from_str_fn(parse_pair), arg_name = "k=v")]
    partition: Vec<(String, String)>,
    /// with --format tasks: the columns and nested fields to read, such as a,b.c
    #[argh(option)]
    columns: Option<String>,
    /// text (the default), json, paths (one selected file a line) or tasks (one a line, for `read --task`)
    #[argh(option, default = "PlanFormat::Report(Style::Text)")]
    format: PlanFormat,
}

enum PlanFormat {
    Report(Style),
    Paths,
    Tasks,
}

impl FromStr for PlanFormat {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "paths" => Ok(PlanFormat::Paths),
            "tasks" => Ok(PlanFormat::Tasks),
            _ => name.parse().map(PlanFormat::Report).map_err(|_| "expected text, json, paths or tasks"),
        }
    }
}

impl Scan {
    pub fn run(self, options: Options) -> Outcome {
        let snapshot = snapshot(&self.table, at(self.version, self.timestamp)?, options)?;
        let partitions = partition_filters(&snapshot, &self.partition)?;
        let scan = partitions
            .into_iter()
            .fold(narrow(snapshot.scan(), None, self.filter.as_deref())?, picodelta::Scan::filter);
        let scan = self.columns.iter().fold(scan, |scan, columns| scan.select(split_names(columns)));
        if self.columns.is_some() {
            scan.schema()?;
        }
        match self.format {
            PlanFormat::Tasks => print_tasks(&scan),
            PlanFormat::Report(style) => style.print(&describe(&scan.plan()?)),
            PlanFormat::Paths => print_paths(&self.table, &scan.plan()?),
        }
    }
}

fn partition_filters(snapshot: &Snapshot, pairs: &[(String, String)]) -> Outcome<Vec<Expr>> {
    let columns = picodelta::Schema::new(snapshot.partition_columns().iter().cloned());
    let mut filters: Vec<Option<Expr>> = vec![None; columns.fields().len()];
    for (name, value) in pairs {
        let Some(at) = columns.index_of(name) else {
            let known =
                if filters.is_empty() { "the table has none".to_owned() } else { format!("they are {columns}") };
            return Err(
                Error::new(ErrorKind::InvalidInput, format!("`{name}` is not a partition column; {known}")).into()
            );
        };
        let column = col(format!("`{}`", columns.fields()[at].name().replace('`', "``")).as_str());
        let test = if value.is_empty() { column.is_null() } else { column.eq(value.as_str()) };
        filters[at] = filters[at].take().into_iter().chain([test]).reduce(Expr::or);
    }
    Ok(filters.into_iter().flatten().collect())
}

fn describe(plan: &Plan) -> Item {
    object! {
        "files_total": plan.files_total(),
        "files_selected": plan.files().len(),
        "skipped_by_partition": plan.skipped_by_partition(),
        "skipped_by_stats": plan.skipped_by_stats(),
        "bytes_selected": plan.bytes_selected(),
        "pushed": plan.pushed().map(Item::text),
        "residual": plan.residual().map(Item::text),
    }
}

/// Prints one path a line. Each starts as the table's did, so that it can be opened from here.
fn print_paths(table: &str, plan: &Plan) -> Outcome {
    let mut out = BufWriter::with_capacity(64 << 10, Stdout::new());
    let prefix = format!("{}/", table.trim_end_matches('/'));
    for path in plan.files().iter().map(|file| file.path()) {
        let is_outside = path.bytes().find(|byte| matches!(byte, b':' | b'/')) == Some(b':') && path.contains("://");
        if !is_outside {
            out.write_all(prefix.as_bytes())?;
        }
        // Escapes control characters, so that a line break in a name cannot pass for a second file.
        let has_control = path.bytes().fold(false, |found, byte| found | (byte < b' '));
        if has_control {
            write!(out, "{}", Printable(path))?;
        } else {
            out.write_all(path.as_bytes())?;
        }
        out.write_all(b"\n")?;
    }
    out.flush()?;
    note_hidden_rows(plan);
    Ok(())
}

/// Warns of deletion vectors, since whoever opens the listed files as plain Parquet would get deleted rows back.
fn note_hidden_rows(plan: &Plan) {
    let hidden = || plan.files().iter().map(|file| file.hidden_rows()).filter(|rows| *rows > 0);
    let files = hidden().count();
    if files > 0 {
        let rows = hidden().fold(0, u64::saturating_add);
        tell(&format!(
            "note: deletion vectors hide {rows} of the rows in {files} of these files, and a plain Parquet reader will \
             show those deleted rows; use `read`, or `--format tasks`"
        ));
    }
}
