//! The steps that choose rows: WHERE and HAVING, LIMIT and OFFSET, TABLESAMPLE, and the one row of a query without FROM.

use std::sync::Arc;

use super::relation::{Located, Relation, Request};
use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::expr::Expr;
use crate::query::output::RowSource;
use crate::sys::random::random_bytes;
use crate::value::batch::Batch;
use crate::value::types::Schema;

pub(super) struct OneRow(pub Schema);

impl Relation for OneRow {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        let row = || Batch::new(self.0.clone(), Vec::new(), 1);
        request.split_filter(&|_| None, &|request| Ok(RowSource::of_batch(row(), request.budget)))
    }
}

/// Only adds its condition to each request, for whichever step can test it best.
pub(super) struct Filter {
    pub input: Arc<dyn Relation>,
    pub condition: Expr,
}

impl Filter {
    fn and(&self, later: Option<Expr>) -> Option<Expr> {
        Expr::all([self.condition.clone()].into_iter().chain(later))
    }
}

impl Relation for Filter {
    fn schema(&self) -> &Schema {
        self.input.schema()
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        self.input.read(Request { filter: self.and(request.filter), ..request })
    }

    fn locate<'a>(&'a self, request: Request<'a>) -> Result<Option<Located<'a>>> {
        self.input.locate(Request { filter: self.and(request.filter), ..request })
    }

    fn count(&self, filter: Option<Expr>, budget: &Budget) -> Result<u64> {
        self.input.count(self.and(filter), budget)
    }
}

pub(super) struct Slice {
    pub input: Arc<dyn Relation>,
    pub offset: u64,
    pub limit: Option<u64>,
}

/// At most `limit` rows of a relation.
pub(crate) fn limited(input: Arc<dyn Relation>, limit: Option<u64>) -> Arc<dyn Relation> {
    if limit.is_some() { Arc::new(Slice { input, offset: 0, limit }) } else { input }
}

impl Relation for Slice {
    fn schema(&self) -> &Schema {
        self.input.schema()
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        request.split_filter(&|_| None, &|request| {
            let limit = self.limit.into_iter().chain(request.limit).min();
            let end = limit.map(|limit| limit.saturating_add(self.offset));
            let mut rows = self.input.read(Request { limit: end, ..request })?;
            if self.offset > 0 {
                rows = skip(rows, self.offset);
            }
            rows.limit = rows.limit.into_iter().chain(limit).min();
            Ok(rows)
        })
    }
}

fn skip(rows: RowSource, offset: u64) -> RowSource {
    let budget = rows.budget.clone();
    rows.in_one_stream().with_streams(Box::new(move |stream| {
        let budget = budget.clone();
        let mut left = offset;
        Box::new(stream.map(move |batch| {
            let batch = batch?;
            let skipped = left.min(batch.len as u64);
            left -= skipped;
            if skipped == 0 {
                Ok(batch)
            } else {
                batch.select(Buffer::collect(&budget, skipped as u32..batch.len as u32)?)
            }
        }))
    }))
}

/// Keeps each row with the same chance.
pub(super) struct Sampling {
    pub input: Arc<dyn Relation>,
    pub chance: f64,
    pub seed: Option<u64>,
}

impl Relation for Sampling {
    fn schema(&self) -> &Schema {
        self.input.schema()
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        // With a seed, a row's fate depends on its number among all rows, which no filter or thread may change.
        let translate = |term: &Expr| if self.seed.is_none() { Some(term.clone()) } else { None };
        request.split_filter(&translate, &|request| {
            let budget = request.budget.clone();
            let rows = self.input.read(Request { limit: None, ..request })?;
            let (rows, mut seeds) = match self.seed {
                Some(seed) => (rows.in_one_stream(), Draws(seed)),
                None => (rows, Draws(u64::from_le_bytes(random_bytes()?))),
            };
            let bar = (self.chance * (1u64 << 63) as f64) as u64;
            Ok(rows.with_streams(Box::new(move |stream| {
                let budget = budget.clone();
                let mut draws = Draws(seeds.next());
                Box::new(stream.map(move |batch| {
                    let batch = batch?;
                    let mut kept = Buffer::new(&budget);
                    kept.room(batch.len)?.extend((0..batch.len as u32).filter(|_| draws.next() >> 1 < bar));
                    batch.select(kept)
                }))
            })))
        })
    }
}

/// The generator SplitMix64. It is fixed, so that a seed picks the same rows in every release.
struct Draws(u64);

impl Draws {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
