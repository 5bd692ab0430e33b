use std::io::{self, BufWriter, Write};
use std::iter::Take;

use argh::FromArgs;
use picodelta::{HistoryEntry, Options, Table};
use serde_json::Value;

use super::failure::{Failure, Outcome};
use super::grid::{self, Grid};
use super::output::Stdout;
use super::report::{Item, Style, add_row, object, print_with};

/// List the commits that the log still holds, newest first.
#[derive(FromArgs)]
#[argh(subcommand, name = "history", help_triggers("-h", "--help"), example = "{command_name} sales --limit 5")]
pub struct History {
    /// the table
    #[argh(positional)]
    table: String,
    /// list at most this many commits
    #[argh(option)]
    limit: Option<usize>,
    /// say whether the commit with this id landed; the exit code is 1 if it did not
    #[argh(option, arg_name = "id")]
    commit_id: Option<String>,
    /// text (the default) or json
    #[argh(option, default = "Style::Text")]
    format: Style,
}

impl History {
    pub fn run(self, options: Options) -> Outcome {
        let history = Table::open_with(&self.table, options)?.history()?;
        let Some(id) = &self.commit_id else {
            let entries = history.take(self.limit.unwrap_or(usize::MAX));
            if self.format == Style::Json {
                return print_json(entries);
            }
            return print_text(entries);
        };
        let mut oldest = None;
        for entry in history {
            let entry = entry?;
            if entry.commit_id() == Some(id) {
                let answer = object! { "commit_id": id, "landed": true, "version": entry.version() };
                return self.format.print_or(&answer, &format!("commit {id} landed as version {}", entry.version()));
            }
            oldest = Some(entry.version());
        }
        let caveat = oldest
            .filter(|oldest| *oldest > 0)
            .map_or(String::new(), |oldest| format!(" in version {oldest} or later; the log before that is gone"));
        let answer =
            object! { "commit_id": id, "landed": false, "version": Item::Null, "oldest_version_checked": oldest };
        self.format.print_or(&answer, &format!("commit {id} did not land{caveat}"))?;
        Err(Failure::CheckSaidNo)
    }
}

/// Holds one page of the table at a time.
fn print_text(mut entries: Take<picodelta::History>) -> Outcome {
    print_with(&mut |out| {
        let mut grid = Grid::new(0, grid::screen_width());
        for entry in &mut entries {
            add_row(&mut grid, &describe(&entry?, cut_text, cut_details), out)?;
        }
        if grid.print(out)? == 0 {
            writeln!(out, "-")?;
        }
        Ok(())
    })
}

/// Holds one commit at a time.
fn print_json(entries: Take<picodelta::History>) -> Outcome {
    let mut out = BufWriter::new(Stdout::new());
    out.write_all(b"{\"commits\":[")?;
    for (index, entry) in entries.enumerate() {
        let entry = entry?;
        let mut item = describe(&entry, |text| text.into(), |json| Item::Json(json.to_owned()));
        item.extend(object! { "commit_id": entry.commit_id() });
        out.write_all(if index > 0 { b"," } else { b"" })?;
        serde_json::to_writer(&mut out, &item).map_err(io::Error::from)?;
    }
    out.write_all(b"]}\n")?;
    Ok(out.flush()?)
}

fn describe(entry: &HistoryEntry, text: fn(&str) -> Item, details: fn(&str) -> Item) -> Item {
    object! {
        "version": entry.version(),
        "timestamp": Item::time(entry.timestamp()),
        "operation": entry.operation().map(text),
        "parameters": entry.parameters().map(details),
        "metrics": entry.metrics().map(details),
    }
}

fn cut_text(text: &str) -> Item {
    grid::cut(text).into()
}

/// An object as `key=value` pairs.
fn cut_details(json: &str) -> Item {
    /// Longer text is shown as it is, since parsed JSON can take a hundred times the memory of its text.
    const LONGEST_PARSED: usize = 64 << 10;
    if json.len() > LONGEST_PARSED {
        return cut_text(json);
    }
    let Ok(Value::Object(members)) = serde_json::from_str(json) else {
        return cut_text(json);
    };
    let pair = |(key, value): (String, Value)| match value {
        Value::String(text) => (key, text),
        other => (key, other.to_string()),
    };
    cut_text(&Item::map(members.into_iter().map(pair)).inline())
}
