//! The JSON lines that one process hands to another: tasks and receipts.

use crate::base::budget::Budget;
use crate::base::limits::Limit;
use crate::delta::action::{Action, Metadata, TextMap};
use crate::error::{Context, Result, bail, excerpt};
use crate::json::document::Document;
use crate::json::walker::Walker;
use crate::value::text::scalar::to_text;

/// The version of both formats. A line that an older release would misread needs a new one.
const FORMAT: u32 = 1;

/// Takes the value of the member with this key.
pub(crate) type Member<'m, 'a> = &'m mut dyn FnMut(&str, &mut Walker<'a>) -> Result<()>;

/// Starts a line, whose first member gives its kind and format.
pub(super) fn start_line(kind: &str) -> Document {
    Document::from_iter([(kind, FORMAT)])
}

/// Adds an action as a member, spelled as in a commit.
pub(super) fn add_action(line: &mut Document, action: &Action<'_>) -> Result<()> {
    line.add_json(action.key(), to_text(|out| action.write_body(out)))
}

/// Returns the text of a line. It refuses one that could not be read back within the same limits.
pub(super) fn finish_line(line: &Document, budget: &Budget) -> Result<String> {
    let text = line.to_string();
    budget.check(Limit::LineBytes, text.len() as u64)?;
    Ok(text)
}

/// Reads a line that must be of this kind.
pub(crate) fn parse_line<'a>(line: &'a str, kind: &str, member: Member<'_, 'a>) -> Result<()> {
    // The format is checked first, wherever a tool has put it, since another one may give the members other types.
    let Some(format) = find_format(line, kind).at(|| format!("not a {kind}"))? else {
        bail!(InvalidInput, "not a {kind}: it has no member `{kind}`");
    };
    if format.parse() != Ok(FORMAT) {
        bail!(Unsupported, "the {kind} has format {}; this release reads {FORMAT}", excerpt(format));
    }
    Walker::new(line).object(&mut |key, json| if json.null() { Ok(()) } else { member(key, json) })
}

/// Checks that the line is one object, and returns the text of its first member named `kind`.
fn find_format<'a>(line: &'a str, kind: &str) -> Result<Option<&'a str>> {
    let mut json = Walker::new(line);
    let mut format = None;
    json.object(&mut |key, json| {
        let raw = json.raw()?;
        if key == kind && format.is_none() {
            format = Some(raw);
        }
        Ok(())
    })?;
    json.end()?;
    Ok(format)
}

impl Metadata<'static> {
    /// Keeps the id, the schema, the partitioning and some properties. Other properties can be large, or secret.
    pub fn essentials(&self, is_needed: fn(&str) -> bool) -> Self {
        let needed = self.configuration.0.iter().filter(|(key, _)| is_needed(key));
        Metadata {
            id: self.id.clone(),
            format: self.format.clone(),
            schema_string: self.schema_string.clone(),
            partition_columns: self.partition_columns.clone(),
            configuration: TextMap(needed.cloned().collect()),
            ..Metadata::default()
        }
    }
}
