//! Passes over a text input, with its chunks parsed side by side.
//!
//! Reading takes one pass, until a value turns up that has two readings. The rest of the input is then surveyed for
//! values that settle it, and reading goes on from that value's chunk.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::report::{Findings, ends_with_total};
use super::source::Source;
use crate::base::budget::{Budget, Buffer};
use crate::base::limits::Limit;
use crate::base::share;
use crate::error::{Context, Error, Printable, Remedy, Result, bail, error};
use crate::sys::parallel::Workers;
use crate::text::parse::chunk::{Chunk, Chunks, Place};
use crate::text::parse::convention::{self, COMMA, DOUBTFUL_POINT, Marks, POINT};
use crate::text::parse::encoding::{self, Decoded, Repertoire};
use crate::text::parse::hints::{Hints, InputFormat, TextEncoding};
use crate::text::parse::infer::Inference;
use crate::text::parse::observe::{Observations, Observer};
use crate::text::parse::parser::{Doubts, Fault, Parser};
use crate::text::parse::plan::{Omission, Plan};
use crate::text::parse::stream::Lookahead;
use crate::text::parse::syntax::{self, Binding, Head, Syntax};
use crate::value::batch::Batch;
use crate::value::types::Schema;

pub(crate) struct TextInput {
    text: Text,
    source: Source,
    /// The text from its start, until the first pass takes it.
    unread: Option<Lookahead>,
    /// Found on first use, since the table's columns help to find the header.
    syntax: Option<Arc<Syntax>>,
    /// What the bytes above 127 have been so far.
    repertoire: Option<TextEncoding>,
    has_decimal_commas: bool,
    notes: Vec<String>,
}

/// What every thread needs to know.
struct Text {
    name: String,
    hints: Hints,
    format: Option<InputFormat>,
    encoding: Option<TextEncoding>,
    has_mark: bool,
    budget: Budget,
}

/// The rows of a chunk.
pub(crate) struct Parsed {
    pub batch: Batch,
    pub omissions: Buffer<Omission>,
}

/// The outcome of work on a chunk.
struct Worked<T> {
    chunk: Chunk,
    repertoire: Option<TextEncoding>,
    /// It is empty if a doubt was deferred.
    outcome: Result<Option<T>>,
}

impl Text {
    /// Calls `work` with the chunk as UTF-8, and puts the place in front of its error.
    fn work<T>(&self, chunk: Chunk, work: impl FnOnce(&Chunk, &[u8], &mut Fault) -> Result<T>) -> Worked<T> {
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

    fn locate(&self, error: Error, place: Place, text: &[u8], fault: &Fault) -> Error {
        let line = place.after(&text[..fault.offset.min(text.len())]).line;
        let Some(column) = &fault.column else { return error.in_line(&self.name, line) };
        let error = error.at(format_args!("{} line {line}, column `{column}`", self.name));
        error.with_file(&self.name).with_line(line).with_column(column)
    }

    /// A text must not be UTF-8 in one place and Windows-1252 in another.
    fn check_repertoire(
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

    fn parse(&self, job: &Job, doubts: Doubts, chunk: Chunk) -> Worked<(Parsed, Findings)> {
        self.work(chunk, |chunk, text, fault| {
            let mut parser = Parser::new(&job.plan, &self.hints, doubts, &self.budget)?;
            let parsed = job.syntax.parse(&mut parser, &job.binding, chunk, text);
            *fault = std::mem::take(&mut parser.fault);
            let ends_with_total = job.syntax.delimiter().is_some_and(|delimiter| ends_with_total(chunk, delimiter));
            let (batch, empty_rows) = parsed?;
            let findings = Findings { marks: parser.marks(), empty_rows, ends_with_total };
            Ok((Parsed { batch, omissions: parser.omissions }, findings))
        })
    }
}

/// One reading of the input as one schema.
struct Job<'a> {
    plan: Plan,
    syntax: Arc<Syntax>,
    binding: Binding,
    workers: Workers<'a>,
}

impl TextInput {
    pub(super) fn new(
        name: String,
        source: Source,
        bytes: Lookahead,
        format: Option<InputFormat>,
        hints: Hints,
    ) -> Result<Self> {
        let budget = bytes.budget().clone();
        let Decoded { text: unread, encoding, has_mark } = Decoded::new(bytes, hints.encoding)?;
        let is_utf16 = hints.encoding.is_none() && encoding.is_some_and(|encoding| encoding != TextEncoding::Utf8);
        let mut notes = Vec::new();
        if is_utf16 {
            notes.push(format!("the encoding is UTF-16 ({})", Remedy::Encoding));
        }
        let text = Text { name, hints, format, encoding, has_mark, budget };
        Ok(TextInput {
            text,
            source,
            unread: Some(unread),
            syntax: None,
            repertoire: None,
            has_decimal_commas: false,
            notes,
        })
    }

    pub fn name(&self) -> &str {
        &self.text.name
    }

    /// What differs from a clean file, each note naming the input. Most is known only after `read`.
    pub fn notes(&self) -> Vec<String> {
        let is_guess = self.text.encoding.is_none() && self.repertoire == Some(TextEncoding::Windows1252);
        let mut notes = self.notes.clone();
        if is_guess {
            notes.insert(0, format!("the encoding is Windows-1252 ({})", Remedy::Encoding));
        }
        notes.iter().map(|note| Printable(&format!("{}: {note}", self.text.name)).to_string()).collect()
    }

    /// The columns of `known` with their types, then the input's other columns and nested fields. Takes a whole pass.
    ///
    /// `earlier` has what other inputs showed, and gains this one's. The types hold the values of them all,
    /// so one of `known` that is too narrow is replaced.
    pub fn infer(&mut self, known: Option<&Schema>, earlier: &mut Observations, workers: Workers) -> Result<Schema> {
        let plan = Plan::new(&known.cloned().unwrap_or_default());
        let syntax = self.syntax(&plan)?;
        let observations = self.observe(&plan, workers)?;
        let mut inference = Inference::new(&observations, &syntax, &self.text.hints);
        let schema = inference.schema(&plan.schema);
        if schema.fields().is_empty() {
            bail!(InvalidInput, "{}: it has no columns to infer a schema from", self.text.name);
        }
        self.has_decimal_commas = inference.file_marks & COMMA != 0;
        self.notes.append(&mut inference.notes);
        if inference.has_doubts {
            // Reading refuses the value, and knows its line.
            self.read(Plan::new(&schema), workers, |_| Ok(((), 0)), |()| Ok(true))?;
        }
        earlier.merge_file(observations, &syntax, &self.text.hints, &plan).in_file(|| &self.text.name)?;
        let mut of_all = Inference::new(earlier, &syntax, &self.text.hints);
        of_all.widens = true;
        Ok(of_all.schema(&plan.schema))
    }

    /// Whether there is nothing at all, not even a header. It must be asked before the first pass.
    pub fn is_blank(&mut self) -> Result<bool> {
        let Some(unread) = &mut self.unread else { return Ok(false) };
        Ok(unread.fill(64).in_file(|| &self.text.name)?.trim_ascii().is_empty() && unread.has_ended())
    }

    /// For each column of the plan, whether the header names it. JSON has no header to tell.
    pub fn header_columns(&mut self, plan: &Plan) -> Result<Option<Vec<bool>>> {
        Ok(self.syntax(plan)?.has_columns(plan))
    }

    /// For each column of the plan, whether the input has it at all. For JSON this takes a whole pass.
    pub fn has_columns(&mut self, plan: &Plan, workers: Workers) -> Result<Vec<bool>> {
        match self.header_columns(plan)? {
            Some(present) => Ok(present),
            None => Ok(self.observe(plan, workers)?.present(plan)),
        }
    }

    /// Hands the transformed batches, each of the plan's schema, to `consume` in order until it returns false.
    ///
    /// `transform` must have no lasting effect: after an ambiguous value, work done ahead is dropped and done again.
    pub fn read<R: Send>(
        &mut self,
        plan: Plan,
        workers: Workers,
        transform: impl Fn(Parsed) -> Result<(R, usize)> + Sync,
        mut consume: impl FnMut(R) -> Result<bool>,
    ) -> Result<()> {
        let syntax = self.syntax(&plan)?;
        let binding = syntax.bind(&plan).map_err(|error| error.in_line(&self.text.name, syntax.header_line))?;
        let job = Job { plan, syntax, binding, workers };
        let mut findings = Findings::default();
        let mut chunks = self.chunks(&job.syntax, job.syntax.body, job.plan.size())?;
        let doubts = Doubts::Defer { assume_point: job.syntax.point_is_usual() && !self.has_decimal_commas };
        let deferred = self.deliver(&job, &mut chunks, doubts, &mut findings, &transform, &mut consume)?;
        if let Some(place) = deferred.first().map(|chunk| chunk.place) {
            let choices = self.survey(&job, &mut deferred.into_iter().map(Ok).chain(chunks), &findings)?;
            let mut rest = self.chunks(&job.syntax, place, job.plan.size())?;
            self.deliver(&job, &mut rest, Doubts::Settled(&choices), &mut findings, &transform, &mut consume)?;
        }
        let notes = findings.notes(&job.plan, &self.text.hints);
        self.notes.retain(|earlier| !notes.contains(earlier));
        self.notes.extend(notes);
        Ok(())
    }

    fn syntax(&mut self, plan: &Plan) -> Result<Arc<Syntax>> {
        if let Some(syntax) = &self.syntax {
            return Ok(syntax.clone());
        }
        let Text { ref name, ref hints, format, encoding, has_mark, ref budget } = self.text;
        let unread = self.unread.as_mut().ok_or_else(|| error!(InvalidInput, "{name}: it cannot be read twice"))?;
        syntax::fill_head(unread, hints).in_file(|| name)?;
        let head =
            Head { text: unread.ahead(), is_whole: unread.has_ended(), encoding, has_mark, format, hints, budget };
        let syntax = Syntax::detect(&head, plan, &mut self.notes).in_file(|| name)?;
        let body = syntax.body.offset as usize;
        let mut fault = Fault::default();
        let above_rows = encoding::to_utf8(&head.text[..body], encoding, budget, &mut fault.offset)
            .map_err(|error| self.text.locate(error, Place::start(head.text), head.text, &fault))?;
        self.repertoire = match above_rows {
            Repertoire::Ascii => None,
            Repertoire::Utf8 => Some(TextEncoding::Utf8),
            Repertoire::Windows1252(_) => Some(TextEncoding::Windows1252),
        };
        unread.consume(body);
        Ok(self.syntax.insert(syntax.into()).clone())
    }

    /// The chunks from `place` on, for a schema of so many nodes.
    fn chunks(&mut self, syntax: &Syntax, place: Place, nodes: usize) -> Result<Chunks> {
        let Text { name, encoding, budget, hints, .. } = &self.text;
        let replay = || self.source.replay(place.offset, hints.encoding.or(*encoding)).in_file(|| name);
        let text = self.unread.take().map_or_else(replay, Ok)?;
        // A short JSON row becomes a null in every column that it lacks, so wide schemas get smaller chunks.
        let spread = if syntax.delimiter().is_some() { 1 } else { nodes / 64 + 1 };
        let size = (budget.share(share::TEXT_CHUNK) / spread).max(1 << 10);
        Ok(Chunks::new(name, text, place, syntax.framing, size))
    }

    fn observe(&mut self, plan: &Plan, workers: Workers) -> Result<Observations> {
        let syntax = self.syntax(plan)?;
        let header = syntax.check_header(&mut Observer::new(plan, &self.text.hints, &self.text.budget));
        header.map_err(|error| error.in_line(&self.text.name, syntax.header_line))?;
        let mut chunks = self.chunks(&syntax, syntax.body, 1)?;
        let must_keep = self.source.is_fleeting();
        let text = &self.text;
        let mut all = Observations::new(&self.text.budget);
        let mut rows = 0;
        let observe = |chunk| {
            let worked = text.work(chunk, |chunk, utf8, fault| {
                let mut observer = Observer::new(plan, &text.hints, &text.budget);
                let rows = syntax.observe(&mut observer, chunk, utf8);
                *fault = observer.fault;
                Ok((observer.observations, rows?))
            });
            let heap_bytes = worked.chunk.text.len()
                + worked.outcome.iter().flatten().map(|(seen, _)| seen.heap_bytes()).sum::<usize>();
            Ok((worked, heap_bytes))
        };
        workers.map(&mut chunks, observe, |Worked { chunk, repertoire, outcome }| {
            text.check_repertoire(&mut self.repertoire, repertoire, &chunk)?;
            if let Some((seen, len)) = outcome? {
                rows += len as u64;
                text.budget.check(Limit::Rows, rows).and_then(|()| all.merge(&seen, plan)).in_file(|| &text.name)?;
            }
            if must_keep { self.source.keep(&chunk).map(|()| true) } else { Ok(true) }
        })?;
        Ok(all)
    }

    /// Returns the chunks that were taken and not delivered, if a doubt was deferred.
    fn deliver<R: Send>(
        &mut self,
        job: &Job,
        chunks: &mut Chunks,
        doubts: Doubts,
        findings: &mut Findings,
        transform: &(dyn Fn(Parsed) -> Result<(R, usize)> + Sync),
        consume: &mut dyn FnMut(R) -> Result<bool>,
    ) -> Result<Vec<Chunk>> {
        let text = &self.text;
        let has_doubt = AtomicBool::new(false);
        let mut deferred = Vec::new();
        let until_doubt = std::iter::from_fn(|| if has_doubt.load(Relaxed) { None } else { chunks.next() });
        let parse = |chunk| {
            let Worked { chunk, repertoire, outcome } = text.parse(job, doubts, chunk);
            has_doubt.fetch_or(matches!(outcome, Ok(None)), Relaxed);
            let mut heap_bytes = chunk.text.len();
            let finish = |(parsed, found): (Parsed, Findings)| {
                let rows = parsed.batch.len();
                let result = if rows > 0 { Some(transform(parsed)?) } else { None };
                heap_bytes += result.as_ref().map_or(0, |(_, bytes)| *bytes);
                Ok((result.map(|(result, _)| result), rows, found))
            };
            let outcome = outcome.and_then(|parsed| parsed.map(finish).transpose());
            Ok((Worked { chunk, repertoire, outcome }, heap_bytes))
        };
        job.workers.map(until_doubt, parse, |Worked { chunk, repertoire, outcome }| {
            text.check_repertoire(&mut self.repertoire, repertoire, &chunk)?;
            let Some((result, rows, found)) = (if deferred.is_empty() { outcome? } else { None }) else {
                deferred.push(chunk);
                return Ok(true);
            };
            text.budget.count_rows(rows).in_file(|| &text.name)?;
            findings.add(&found);
            result.map_or(Ok(true), &mut *consume)
        })?;
        Ok(deferred)
    }

    /// Decides how each node's doubtful values are read, from the chunks `delivered` and all the `rest`.
    fn survey(
        &mut self,
        job: &Job,
        rest: &mut (dyn Iterator<Item = Result<Chunk>> + Send),
        delivered: &Findings,
    ) -> Result<Vec<Marks>> {
        let text = &self.text;
        let mut all = delivered.clone();
        let mut rows = 0;
        let must_keep = self.source.is_fleeting();
        let survey = |chunk| {
            let Worked { chunk, outcome, .. } = text.parse(job, Doubts::Survey, chunk);
            let heap_bytes = chunk.text.len();
            Ok(((chunk, outcome?.map(|(parsed, found)| (parsed.batch.len(), found))), heap_bytes))
        };
        job.workers.map(rest, survey, |(chunk, outcome)| {
            if let Some((len, found)) = outcome {
                rows += len as u64;
                text.budget.check(Limit::Rows, rows).in_file(|| &text.name)?;
                all.add(&found);
            }
            if must_keep { self.source.keep(&chunk).map(|()| true) } else { Ok(true) }
        })?;
        let file = all.marks.iter().fold(0, |file, marks| file | marks);
        let settle = |&marks: &Marks| convention::settle(marks, file, job.syntax.point_is_usual());
        let choices: Vec<Marks> = all.marks.iter().map(settle).collect();
        let was_misread = |(marks, choice): (&Marks, &Marks)| marks & DOUBTFUL_POINT != 0 && choice & POINT == 0;
        if text.hints.decimal_separator.is_none()
            && let Some(id) = delivered.marks.iter().zip(&choices).position(was_misread)
        {
            let doubt = error!(InvalidInput, "it has numbers like 1.234, and further down the file has decimal commas");
            let doubt = doubt.suggest("say which is meant with", Remedy::DecimalSeparator);
            let column = job.plan.path(id);
            let doubt = doubt.at(format_args!("{}, column `{column}`", text.name));
            return Err(doubt.with_file(&text.name).with_column(column));
        }
        Ok(choices)
    }
}
