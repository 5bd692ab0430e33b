//! A text whose columns and spellings are decided, so that any number of scans can read it.

use std::sync::Arc;

use super::source::Source;
use super::work::{Reader, Text};
use crate::base::BoxedIter;
use crate::base::budget::Budget;
use crate::error::{Context, Result, error};
use crate::text::parse::chunk::Chunk;
use crate::text::parse::convention::Marks;
use crate::text::parse::parser::Doubts;
use crate::value::batch::Batch;
use crate::value::types::Schema;

pub(crate) struct SettledText {
    pub(super) text: Text,
    pub(super) source: Source,
    pub(super) reader: Reader,
    /// How each node's doubtful values are read, if there are any.
    pub(super) choices: Option<Vec<Marks>>,
    pub notes: Vec<String>,
}

/// Parses one chunk, on whichever thread calls it.
pub(crate) type Parse = Box<dyn FnOnce() -> Result<Batch> + Send>;

impl SettledText {
    pub fn name(&self) -> &str {
        &self.text.name
    }

    pub fn schema(&self) -> &Schema {
        &self.reader.plan.schema
    }

    /// Cuts the text into chunks as they are asked for.
    pub fn chunks(self: Arc<Self>, budget: &Budget) -> Result<BoxedIter<'static, Result<Parse>>> {
        let text = Arc::new(Text { budget: budget.clone(), ..self.text.clone() });
        let Reader { syntax, plan, .. } = &self.reader;
        let bytes = text.replay(&self.source.charged_to(budget), syntax.body)?;
        let chunks = text.chunks(bytes, syntax, syntax.body, plan.size());
        Ok(Box::new(chunks.map(move |chunk| {
            let chunk = chunk?;
            let settled = self.clone();
            let text = text.clone();
            Ok(Box::new(move || settled.parse(&text, chunk)) as Parse)
        })))
    }

    fn parse(&self, text: &Text, chunk: Chunk) -> Result<Batch> {
        let doubts = self.choices.as_deref().map_or(self.reader.first_doubts, Doubts::Settled);
        let changed = || error!(InvalidInput, "it has changed since it was opened").in_file(&text.name);
        let (parsed, _) = text.parse(&self.reader, doubts, chunk).outcome?.ok_or_else(changed)?;
        text.budget.count_rows(parsed.batch.len()).in_file(|| &text.name)?;
        Ok(parsed.batch)
    }
}
