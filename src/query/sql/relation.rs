//! What every step of a query can do, and the changes to streams of rows that several steps make.

use std::iter::once;
use std::sync::Arc;

use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::collation::require_bytewise;
use crate::expr::{Expr, Predicate};
use crate::query::output::{RowSource, Stream};
use crate::query::reshape::reshape;
use crate::value::batch::Batch;
use crate::value::column::{Column, Entries, Keys};
use crate::value::types::{DataType, Field, MAX_PRECISION, Schema};

/// The name of a column, and those of fields within it. It may lead through arrays.
pub(crate) type Path = Vec<String>;

/// What is asked of a relation.
pub(crate) struct Request<'a> {
    /// The rows must have these columns. They may have others, in any order.
    pub columns: Vec<Path>,
    /// Only rows for which this is true. It may name any column of the relation.
    pub filter: Option<Expr>,
    /// No more than this many rows will be taken. More may be given.
    pub limit: Option<u64>,
    pub budget: &'a Budget,
}

/// Rows whose other columns can be read later, for a few of them.
pub(crate) struct Located<'a> {
    /// The last column has each row's [`address`].
    pub rows: RowSource,
    pub fetch: Fetch<'a>,
}

/// Reads columns of the rows at ascending addresses.
pub(crate) type Fetch<'a> = Box<dyn FnOnce(Vec<Path>, &[i128]) -> Result<RowSource> + 'a>;

/// Rows that can be read any number of times: a source, or a step of a query.
pub(crate) trait Relation: Send + Sync {
    fn schema(&self) -> &Schema;

    fn read(&self, request: Request) -> Result<RowSource>;

    /// Like `read`, if the rows come straight from files.
    fn locate<'a>(&'a self, _request: Request<'a>) -> Result<Option<Located<'a>>> {
        Ok(None)
    }

    fn count(&self, filter: Option<Expr>, budget: &Budget) -> Result<u64> {
        self.read(Request { columns: Vec::new(), filter, limit: None, budget })?.count()
    }

    /// Reads exactly the columns of `wanted`, which is a projection of the schema, and at most `limit` rows.
    fn read_as(&self, wanted: Schema, filter: Option<&Expr>, limit: Option<u64>, budget: &Budget) -> Result<RowSource> {
        let mut columns = Vec::new();
        list_paths(&wanted, self.schema(), &mut Vec::new(), &mut columns)?;
        let mut rows = self.read(Request { columns, filter: filter.cloned(), limit, budget })?;
        rows.limit = rows.limit.into_iter().chain(limit).min();
        if rows.schema == wanted {
            return Ok(rows);
        }
        let budget = budget.clone();
        Ok(rows.mapped(wanted.clone(), Arc::new(move |batch| reshape(&batch, &wanted, &budget))))
    }
}

/// Lists the paths that narrow `whole` to `wanted`, as far as they lead through structs.
fn list_paths(wanted: &Schema, whole: &Schema, path: &mut Path, paths: &mut Vec<Path>) -> Result<()> {
    for field in wanted.fields() {
        path.push(field.name.clone());
        match (&field.data_type, &whole.fields()[whole.require(&field.name)?].data_type) {
            (DataType::Struct(part), DataType::Struct(all)) if part != all => list_paths(part, all, path, paths)?,
            _ => paths.push(path.clone()),
        }
        path.pop();
    }
    Ok(())
}

/// Where a row is: the number of its file in the high half, and its position there in the low one.
pub(crate) fn address(file: usize, position: u64) -> i128 {
    (file as i128) << 64 | i128::from(position)
}

/// Adds the column of addresses. It has no name and comes last, so no name in a query leads to it.
pub(crate) fn with_addresses(schema: &Schema) -> Schema {
    let addresses = Field::new("", DataType::Decimal { precision: MAX_PRECISION, scale: 0 });
    Schema::new(schema.fields().iter().cloned().chain([addresses]))
}

impl Batch {
    /// `schema` is the batch's own, [`with_addresses`].
    pub(crate) fn addressed(mut self, schema: &Schema, addresses: Buffer<i128>) -> Batch {
        let entries = Entries::leaf(Values::Int128(addresses), false);
        self.columns.push(Column { keys: Keys::Identity(self.len), entries });
        self.schema = schema.clone();
        self
    }
}

impl Request<'_> {
    /// Hands the terms of the filter that `translate` can put in the input's terms to `read`, and tests the others on
    /// the rows that come back.
    pub(super) fn split_filter(
        mut self,
        translate: &dyn Fn(&Expr) -> Option<Expr>,
        read: &dyn Fn(Request) -> Result<RowSource>,
    ) -> Result<RowSource> {
        let mut passed = Vec::new();
        let mut kept = Vec::new();
        for term in self.filter.iter().flat_map(Expr::conjuncts) {
            match translate(&term) {
                Some(translated) => passed.push(translated),
                None => kept.push(term),
            }
        }
        self.filter = Expr::all(passed);
        let Some(kept) = Expr::all(kept) else { return read(self) };
        self.columns.extend(kept.columns());
        self.limit = None;
        read(self)?.filtered(&kept)
    }
}

pub(super) type Change = Arc<dyn Fn(Batch) -> Result<Batch> + Send + Sync>;

impl RowSource {
    /// One batch that is in memory.
    pub(super) fn of_batch(batch: Batch, budget: &Budget) -> RowSource {
        let schema = batch.schema.clone();
        let streams = Box::new(once(Ok(Box::new(once(Ok(batch))) as Stream)));
        RowSource { schema, streams, limit: None, threads: 1, waits_on_requests: false, budget: budget.clone() }
    }

    /// Changes the columns of each batch, and not its rows.
    pub(super) fn mapped(self, schema: Schema, change: Change) -> RowSource {
        let change_stream = move |stream: Result<Stream>| {
            let change = change.clone();
            Ok(Box::new(stream?.map(move |batch| change(batch?))) as Stream)
        };
        RowSource { schema, streams: Box::new(self.streams.map(change_stream)), ..self }
    }

    /// Changes each stream in a way that may add or drop rows. Batches that become empty are left out.
    pub(super) fn with_streams(self, mut change: Box<dyn FnMut(Stream) -> Stream + Send>) -> RowSource {
        let rows = if self.limit.is_some() { self.in_one_stream() } else { self };
        let change_stream = move |stream: Result<Stream>| {
            Ok(Box::new(change(stream?).filter(|batch| !batch.as_ref().is_ok_and(Batch::is_empty))) as Stream)
        };
        RowSource { streams: Box::new(rows.streams.map(change_stream)), ..rows }
    }

    /// The same rows as one stream that ends at the limit, for a step that counts them as they pass.
    pub(super) fn in_one_stream(self) -> RowSource {
        let RowSource { threads, waits_on_requests, .. } = self;
        let schema = self.schema.clone();
        let budget = self.budget.clone();
        let streams = Box::new(once(Ok(Box::new(self.batches()) as Stream)));
        RowSource { schema, streams, limit: None, threads, waits_on_requests, budget }
    }

    fn filtered(self, filter: &Expr) -> Result<RowSource> {
        require_bytewise(filter, &self.schema)?;
        let predicate = Arc::new(Predicate::new(filter, &self.schema)?);
        let budget = self.budget.clone();
        Ok(self.with_streams(Box::new(move |stream| {
            let predicate = predicate.clone();
            let budget = budget.clone();
            Box::new(stream.map(move |batch| {
                let batch = batch?;
                batch.select(predicate.true_rows(&batch, &budget)?)
            }))
        })))
    }
}
