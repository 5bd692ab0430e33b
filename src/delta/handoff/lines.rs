//! The JSON lines that one process hands to another: tasks and receipts.

use crate::base::budget::Budget;
use crate::base::limits::Limit;
use crate::delta::action::{Action, Metadata, TextMap};
use crate::error::{Context, Result, bail, excerpt};
use crate::json::walker::Walker;
use crate::value::text::scalar::write_json_string;

/// The version of both formats. A line that an older release would misread needs a new one.
const FORMAT: &str = "1";

/// Takes the value of the member with this key.
pub(crate) type Member<'m, 'a> = &'m mut dyn FnMut(&str, &mut Walker<'a>) -> Result<()>;

/// A line being written. Its first member gives its kind and format.
#[derive(Clone)]
pub(crate) struct Line(Vec<u8>);

impl Line {
    pub fn new(kind: &str) -> Line {
        Line(format!("{{\"{kind}\":{FORMAT}").into_bytes())
    }

    pub fn json(&mut self, key: &str, json: &str) {
        self.0.extend([",\"", key, "\":", json].concat().bytes());
    }

    pub fn text(&mut self, key: &str, text: &str) {
        self.json(key, "");
        write_json_string(&mut self.0, text.as_bytes());
    }

    /// The action as a member, spelled as in a commit.
    pub fn action(&mut self, action: &Action<'_>) {
        let start = self.0.len();
        action.write_line(&mut self.0);
        self.0[start] = b',';
        self.0.truncate(self.0.len() - b"}\n".len());
    }

    pub fn actions(&mut self, key: &str, actions: &mut dyn Iterator<Item = Action<'_>>) {
        self.json(key, "[");
        for (index, action) in actions.enumerate() {
            self.0.extend((index > 0).then_some(b','));
            action.write_line(&mut self.0);
            self.0.pop();
        }
        self.0.push(b']');
    }

    /// Refuses a line that could not be read back within the same limits.
    pub fn finish(mut self, budget: &Budget) -> Result<String> {
        self.0.push(b'}');
        budget.check(Limit::LineBytes, self.0.len() as u64)?;
        Ok(String::from_utf8_lossy(&self.0).into_owned())
    }
}

/// Reads a line that must be of this kind.
pub(crate) fn parse_line<'a>(line: &'a str, kind: &str, member: Member<'_, 'a>) -> Result<()> {
    // The format comes first, wherever a tool has put it, since another one may give the members other types.
    let mut json = Walker::new(line);
    let mut format = None;
    json.object(&mut |key, json| json.raw().map(|raw| format = format.or((key == kind).then_some(raw))))
        .and_then(|()| json.end())
        .at(|| format!("not a {kind}"))?;
    match format {
        Some(FORMAT) => Walker::new(line).object(&mut |key, json| if json.null() { Ok(()) } else { member(key, json) }),
        Some(other) => bail!(Unsupported, "the {kind} has format {}; this release reads {FORMAT}", excerpt(other)),
        None => bail!(InvalidInput, "not a {kind}: it has no member `{kind}`"),
    }
}

impl Metadata<'static> {
    /// The id, the schema, the partitioning and some properties. Other properties can be large, or secret.
    pub fn essentials(self, is_needed: fn(&str) -> bool) -> Self {
        let Metadata { id, format, schema_string, partition_columns, configuration, .. } = self;
        let configuration = TextMap(configuration.0.into_iter().filter(|(key, _)| is_needed(key)).collect());
        Metadata { id, format, schema_string, partition_columns, configuration, ..Metadata::default() }
    }
}
