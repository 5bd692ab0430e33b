use argh::FromArgs;
use picodelta::{HistoryEntry, Options, Table};

use super::failure::{Failure, Outcome};
use super::report::{Item, Style, object};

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
            let entries =
                history.take(self.limit.unwrap_or(usize::MAX)).map(|entry| Ok(describe(&entry?, self.format)));
            let commits = Item::List(entries.collect::<Outcome<_>>()?);
            return self.format.print(&if self.format == Style::Json {
                object! { "commits": commits }
            } else {
                commits
            });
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

fn describe(entry: &HistoryEntry, style: Style) -> Item {
    let details = |json: &str| match serde_json::from_str(json) {
        Ok(serde_json::Value::Object(members)) if style == Style::Text => Item::map(
            members
                .into_iter()
                .map(|(key, value)| (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))),
        ),
        _ => Item::Json(json.to_owned()),
    };
    let mut described = object! {
        "version": entry.version(),
        "timestamp": Item::time(entry.timestamp()),
        "operation": entry.operation(),
        "parameters": entry.parameters().map(details),
        "metrics": entry.metrics().map(details),
    };
    if style == Style::Json {
        described.extend(object! { "commit_id": entry.commit_id() });
    }
    described
}
