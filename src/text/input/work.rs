//! The work on one chunk of a text, which any thread can do.

use std::sync::Arc;

use super::report::{Findings, ends_with_total};
use super::source::Source;
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::error::{Context, Error, Result};
use crate::text::parse::chunk::{Chunk, Chunks, Place};
use crate::text::parse::encoding::{self, Repertoire};
use crate::text::parse::hints::{Hints, InputFormat, TextEncoding};
use crate::text::parse::parser::{Doubts, Fault, Parser};
use crate::text::parse::plan::{Omission, Plan};
use crate::text::parse::stream::Lookahead;
use crate::text::parse::syntax::{Binding, Syntax};
use crate::value::batch::Batch;

/// What every thread needs to know.
#[derive(Clone)]
pub(super) struct Text {
    pub name: String,
    pub hints: Hints,
    pub format: Option<InputFormat>,
    pub encoding: Option<TextEncoding>,
    pub has_mark: bool,
    pub budget: Budget,
}

/// The rows of a chunk.
pub(crate) struct Parsed {
    pub batch: Batch,
    pub omissions: Buffer<Omission>,
}

/// The outcome of work on a chunk.
pub(super) struct Worked<T> {
    pub chunk: Chunk,
    pub repertoire: Option<TextEncoding>,
    /// It is empty if a doubt was deferred.
    pub outcome: Result<Option<T>>,
}

impl Text {
    /// Calls `work` with the chunk as UTF-8, and puts the place in front of its error.
    pub fn work<T>(&self, chunk: Chunk, work: impl FnOnce(&Chunk, &[u8], &mut Fault) -> Result<T>) -> Worked<T> {
        let mut fault = Fault::default();
        let decoded = encoding::to_utf8(&chunk.text, self.encoding, &self.budget, &mut fault.offset);
        let (repertoire, text) = match &decoded {
            Ok(Repertoire::Windows1252(text)) => (Some(TextEncoding::Windows1252), text),
            Ok(Repertoire::Utf8) => (Some(TextEncoding::Utf8), &chunk.text),
            Ok(Repertoire::Ascii) => (None, &chunk.text),
            Err(_) => {
                let outcome =
                    decoded.map(|_| None).map_err(|error| self.locate(error, chunk.place, &chunk.text, &fault));
                return Worked { chunk, repertoire: None, outcome };
            }
        };
        let outcome = match work(&chunk, text, &mut fault) {
            Err(_) if fault.is_deferral => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.locate(error, chunk.place, text, &fault)),
        };
        Worked { chunk, repertoire, outcome }
    }

    pub fn locate(&self, error: Error, place: Place, text: &[u8], fault: &Fault) -> Error {
        let line = place.after(&text[..fault.offset.min(text.len())]).line;
        let Some(column) = &fault.column else { return error.in_line(&self.name, line) };
        let error = error.at(format_args!("{} line {line}, column `{column}`", self.name));
        error.with_file(&self.name).with_line(line).with_column(column)
    }

    /// A text must not be UTF-8 in one place and Windows-1252 in another.
    pub fn check_repertoire(
        &self,
        so_far: &mut Option<TextEncoding>,
        found: Option<TextEncoding>,
        chunk: &Chunk,
    ) -> Result<()> {
        if found.is_none_or(|found| *so_far.get_or_insert(found) == found) {
            return Ok(());
        }
        let fault =
            Fault { offset: chunk.text.iter().position(|byte| !byte.is_ascii()).unwrap_or(0), ..Fault::default() };
        Err(self.locate(encoding::not_one_encoding(), chunk.place, &chunk.text, &fault))
    }

    /// The text of `source` from `place` on.
    pub fn replay(&self, source: &Source, place: Place) -> Result<Lookahead> {
        source.replay(place.offset, self.hints.encoding.or(self.encoding)).in_file(|| &self.name)
    }

    /// Cuts the text that starts at `place` into chunks, for a schema of so many nodes.
    pub fn chunks(&self, text: Lookahead, syntax: &Syntax, place: Place, nodes: usize) -> Chunks {
        // A short JSON row becomes a null in every column that it lacks, so wide schemas get smaller chunks.
        let spread = if syntax.delimiter().is_some() { 1 } else { nodes / 64 + 1 };
        let size = (self.budget.share(share::TEXT_CHUNK) / spread).max(1 << 10);
        Chunks::new(&self.name, text, place, syntax.framing, size)
    }

    pub fn parse(&self, reader: &Reader, doubts: Doubts, chunk: Chunk) -> Worked<(Parsed, Findings)> {
        self.work(chunk, |chunk, text, fault| {
            let mut parser = Parser::new(&reader.plan, &self.hints, doubts, &self.budget)?;
            let parsed = reader.syntax.parse(&mut parser, &reader.binding, chunk, text);
            *fault = std::mem::take(&mut parser.fault);
            let ends_with_total = reader.syntax.delimiter().is_some_and(|delimiter| ends_with_total(chunk, delimiter));
            let (batch, empty_rows) = parsed?;
            let findings = Findings { marks: parser.marks(), empty_rows, ends_with_total };
            Ok((Parsed { batch, omissions: parser.omissions }, findings))
        })
    }
}

/// How the input is read as one schema.
pub(super) struct Reader {
    pub plan: Plan,
    pub syntax: Arc<Syntax>,
    pub binding: Binding,
    /// What becomes of a doubtful value before a survey.
    pub first_doubts: Doubts<'static>,
}
