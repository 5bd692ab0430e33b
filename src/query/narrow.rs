//! Filters and projects whole rows, for a source that cannot leave any out by itself.

use std::sync::Arc;

use super::output::Stream;
use super::reshape::reshape;
use crate::base::budget::Budget;
use crate::error::Result;
use crate::expr::{Expr, Predicate};
use crate::value::batch::Batch;
use crate::value::types::Schema;

#[derive(Clone)]
pub(crate) struct Narrowing {
    wanted: Schema,
    filter: Option<Arc<Predicate>>,
    budget: Budget,
}

impl Narrowing {
    /// Keeps the columns `wanted` of the rows of `whole` that pass the filter.
    pub fn new(whole: &Schema, wanted: &Schema, filter: Option<&Expr>, budget: &Budget) -> Result<Narrowing> {
        let filter = filter.map(|filter| Predicate::new(filter, whole).map(Arc::new)).transpose()?;
        Ok(Narrowing { wanted: wanted.clone(), filter, budget: budget.clone() })
    }

    pub fn apply(&self, stream: Stream) -> Stream {
        let narrowing = self.clone();
        Box::new(stream.filter_map(move |batch| batch.and_then(|batch| narrowing.narrow(&batch)).transpose()))
    }

    /// Gives nothing in place of an empty batch.
    fn narrow(&self, whole: &Batch) -> Result<Option<Batch>> {
        let mut batch = reshape(whole, &self.wanted, &self.budget)?;
        if let Some(filter) = &self.filter {
            batch = batch.select(filter.true_rows(whole, &self.budget)?)?;
        }
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}
