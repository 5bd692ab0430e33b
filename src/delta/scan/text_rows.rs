//! CSV and JSON as the source of a scan.

use std::sync::Arc;

use super::builder::Derived;
use crate::base::budget::Budget;
use crate::base::options::Options;
use crate::delta::define::evolve::merge_schemas;
use crate::error::Result;
use crate::expr::Expr;
use crate::query::narrow::Narrowing;
use crate::query::output::{Stream, Streams};
use crate::sys::parallel::Workers;
use crate::text::input::{SettledText, TextInput};
use crate::value::types::Schema;

pub(super) struct TextRows {
    text: Arc<SettledText>,
    options: Options,
}

impl TextRows {
    /// The columns get the types that a new table of the text would have.
    pub fn open(text: TextInput, options: &Options, budget: &Budget) -> Result<TextRows> {
        let workers = Workers { threads: options.thread_count(), waits_on_requests: false, budget };
        let text = text.settle(|inferred| merge_schemas(&Schema::default(), inferred), workers)?;
        Ok(TextRows { text: Arc::new(text), options: options.clone() })
    }
}

impl Derived for TextRows {
    fn schema(&self) -> &Schema {
        self.text.schema()
    }

    fn name(&self) -> &str {
        self.text.name()
    }

    fn notes(&self) -> &[String] {
        &self.text.notes
    }

    fn options(&self) -> &Options {
        &self.options
    }

    /// Each chunk is a stream, so that chunks are parsed side by side.
    fn streams(&self, wanted: &Schema, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        let narrowing = Narrowing::new(self.schema(), wanted, filter, budget)?;
        let chunks = self.text.clone().chunks(budget)?;
        Ok(Box::new(chunks.map(move |parse| Ok(narrowing.apply(Box::new(std::iter::once_with(parse?)) as Stream)))))
    }
}
