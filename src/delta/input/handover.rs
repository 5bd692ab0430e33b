//! The JSON lines that one process hands to another: tasks and receipts.

use super::source::Source;
use super::{Input, Origin};
use crate::delta::action::{Action, Metadata, TextMap};
use crate::delta::json::Walker;
use crate::dremel::input::encoding::Decoded;
use crate::dremel::text::scalar::write_json_string;
use crate::error::{Context, ErrorKind, Result, bail, error, excerpt};
use crate::format::budget::Budget;
use crate::format::limits::Limit;

/// The version of both formats. A line that an older release would misread needs a new one.
const FORMAT: &str = "1";
/// The most that a line grows by when it is parsed.
const PARSED_GROWTH: usize = 32;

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
    let (mut json, mut format) = (Walker::new(line), None);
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

impl Input {
    /// Visits the lines that are not blank. Errors name the line, and what is malformed is the input's fault.
    pub(crate) fn visit_lines(self, budget: &Budget, visit: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let opened = match self.origin {
            Origin::Path(path) => Source::open(&path, None, budget),
            Origin::Reader(reader) => Ok(Source::stream(reader, None, budget)),
        };
        let decoded = opened.and_then(|(_, bytes)| Decoded::new(bytes.decompressed()?, self.hints.encoding));
        let (mut text, mut number, mut blank_run) = (decoded.at(|| &self.name)?.text, 1u64, 0u64);
        while !text.fill(1).at(|| &self.name)?.is_empty() {
            let mut next_line = || {
                // Blanks are skipped a block at a time. Gigabytes of them compress to nothing, so a run has a limit too.
                let blanks = text.ahead().len() - text.ahead().trim_ascii_start().len();
                blank_run = if blanks > 0 { blank_run + blanks as u64 } else { 0 };
                if blanks > 0 {
                    number += text.ahead()[..blanks].iter().filter(|byte| **byte == b'\n').count() as u64;
                    text.consume(blanks);
                    return budget.check(Limit::LineBytes, blank_run).and_then(|()| budget.count_decoded(blanks));
                }
                let len = loop {
                    let (end, ahead) = (memchr::memchr(b'\n', text.ahead()), text.ahead().len());
                    budget.check(Limit::LineBytes, end.unwrap_or(ahead) as u64)?;
                    match end {
                        Some(end) => break end,
                        None if text.has_ended() => break ahead,
                        None => text.fill(2 * ahead)?,
                    };
                };
                budget.count_decoded(len)?;
                let _parsed = budget.charge(len.saturating_mul(PARSED_GROWTH))?;
                let line = str::from_utf8(&text.ahead()[..len]).map_err(|_| error!(InvalidInput, "it is not UTF-8"))?;
                visit(line.trim_ascii_end())?;
                text.consume(len);
                Ok::<_, crate::Error>(())
            };
            next_line()
                .map_err(|error| error.reclassify(ErrorKind::Corrupt, ErrorKind::InvalidInput))
                .at(|| format!("{} line {number}", self.name))?;
        }
        Ok(())
    }
}
