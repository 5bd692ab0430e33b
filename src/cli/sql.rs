//! `sql`.

use argh::FromArgs;
use picodelta::{Options, Scan};

use super::failure::Outcome;
use super::rows::{self, RowFormat};

/// Print the result of one SELECT, in Spark SQL, over a table or a Parquet file.
#[derive(FromArgs)]
#[argh(
    subcommand,
    name = "sql",
    help_triggers("-h", "--help"),
    example = "{command_name} \"SELECT region, count(*) AS n FROM 'sales' GROUP BY region ORDER BY n DESC\""
)]
pub struct Sql {
    /// the query; FROM takes a path in quotes, and then VERSION AS OF n or TIMESTAMP AS OF 'time'
    #[argh(positional)]
    query: String,
    /// print at most this many rows
    #[argh(option)]
    limit: Option<u64>,
    /// table (the default on a terminal), jsonl (otherwise), csv, tsv, excel-csv or parquet
    #[argh(option)]
    format: Option<RowFormat>,
    /// write to this file, in the format of its extension
    #[argh(option, arg_name = "file")]
    output: Option<String>,
}

impl Sql {
    pub fn run(self, options: Options) -> Outcome {
        let scan = Scan::from_sql(&self.query, options)?;
        rows::print_with_hint(scan, self.limit, self.format, self.output.as_deref(), "select fewer")
    }
}
