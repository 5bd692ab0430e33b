use argh::FromArgs;
use picodelta::{Finding, Options, Printable, Table, Verification};

use super::failure::{Failure, Outcome};
use super::report::{Item, Style, object};
use super::target::at;
use super::{flags, output};

/// Decode every row of a version and hold it against the log. The exit code is 1 if anything is wrong.
#[derive(FromArgs)]
#[argh(subcommand, name = "verify", help_triggers("-h", "--help"), example = "{command_name} sales --format json")]
pub struct Verify {
    /// the table
    #[argh(positional)]
    table: String,
    /// the version to verify; -1 is the one before the latest
    #[argh(option)]
    version: Option<i64>,
    /// verify the table as it was at this date or ISO 8601 time
    #[argh(option)]
    timestamp: Option<String>,
    /// text (the default) or json
    #[argh(option, default = "Style::Text")]
    format: Style,
}

impl Verify {
    pub fn run(self, options: Options) -> Outcome {
        let at = at(self.version, self.timestamp)?;
        let mut verification = Table::open_with(&self.table, options)?.verify(at)?;
        for note in &mut verification.notes {
            *note = flags::note(note);
        }
        for finding in &mut verification.findings {
            finding.message = flags::note(&finding.message);
        }
        let printed = match self.format {
            Style::Text => output::print(&as_text(&verification)),
            Style::Json => self.format.print(&as_json(&verification)),
        };
        // Findings outrank a failure to print, since the verdict stands even if nobody read it.
        if verification.findings.is_empty() { printed } else { Err(Failure::CheckSaidNo) }
    }
}

fn as_json(verification: &Verification) -> Item {
    let describe = |finding: &Finding| object! { "kind": Item::text(finding.kind), "place": &finding.place, "message": &finding.message };
    object! {
        "version": verification.version,
        "ok": verification.findings.is_empty(),
        "files": verification.files,
        "rows": verification.rows,
        "findings": Item::list(verification.findings.iter().map(describe)),
        "notes": Item::list(&verification.notes),
    }
}

fn as_text(verification: &Verification) -> String {
    let Verification { version, files, rows, findings, notes, .. } = verification;
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let subject = version.map_or("the table".to_owned(), |version| format!("version {version}"));
    let verdict = match findings.len() {
        0 => "is sound".to_owned(),
        count => format!("has {}", counted(count as u64, "finding")),
    };
    let findings = findings.iter().map(|finding| format!("{finding}\n"));
    let notes = notes.iter().map(|note| format!("note: {}\n", Printable(note)));
    let total = format!("{subject} {verdict}: checked {} and {}\n", counted(*files, "file"), counted(*rows, "row"));
    findings.chain(notes).chain([total]).collect()
}
