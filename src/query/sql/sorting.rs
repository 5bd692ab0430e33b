//! The step that sorts. Asked for a few rows, it finds them by their keys alone and then reads their other columns.

use std::collections::HashSet;
use std::sync::Arc;

use super::relation::{Located, Path, Relation, Request};
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::error::Result;
use crate::expr::Expr;
use crate::expr::select::Order;
use crate::query::order::order_rows;
use crate::query::output::RowSource;
use crate::value::types::Schema;

/// With more rows than this, few pages have none of them, and one pass is faster than two.
const MOST_FETCHED_ROWS: usize = 50_000;
/// The most that a row takes while it is being fetched: its address, and its place in a set.
const BYTES_PER_FETCHED_ROW: usize = 160;

pub(super) struct Sort {
    pub input: Arc<dyn Relation>,
    /// Names of the input's columns.
    pub keys: Vec<(String, Order)>,
}

impl Sort {
    fn key_columns(&self) -> Vec<Path> {
        self.keys.iter().map(|(name, _)| vec![name.clone()]).collect()
    }

    fn sorted(&self, rows: RowSource, kept: Vec<usize>, limit: Option<u64>) -> Result<RowSource> {
        let keys = self.keys.iter().map(|(name, order)| Ok((rows.schema.require(name)?, *order)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        order_rows(rows, &keys, &kept, limit)
    }

    /// The first rows, in the order of the input, if it pays to find them before their other columns are read.
    fn fetch_first(&self, request: &Request, columns: &[Path]) -> Result<Option<RowSource>> {
        let Request { limit, budget, .. } = *request;
        let most_rows = MOST_FETCHED_ROWS.min(budget.share(share::SORT) / BYTES_PER_FETCHED_ROW);
        let keys: HashSet<&String> = self.keys.iter().map(|(name, _)| name).collect();
        if limit.is_none_or(|limit| limit > most_rows as u64) || columns.iter().all(|path| keys.contains(&path[0])) {
            return Ok(None);
        }
        let search = Request { columns: self.key_columns(), filter: request.filter.clone(), limit: None, budget };
        let Some(Located { rows, fetch }) = self.input.locate(search)? else { return Ok(None) };
        let last_column = rows.schema.fields().len() - 1;
        let mut addresses = Buffer::new(budget);
        for batch in self.sorted(rows, vec![last_column], limit)?.batches() {
            for row in batch?.rows() {
                addresses.push(row.at(0).as_decimal().map_or(0, |address| address.unscaled()))?;
            }
        }
        addresses.sort_unstable();
        fetch(columns.to_vec(), &addresses).map(Some)
    }
}

impl Relation for Sort {
    fn schema(&self) -> &Schema {
        self.input.schema()
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        let columns = [request.columns.clone(), self.key_columns()].concat();
        let Request { limit, budget, .. } = request;
        let rows = match self.fetch_first(&request, &columns)? {
            Some(rows) => rows,
            None => self.input.read(Request { columns, filter: request.filter, limit: None, budget })?,
        };
        let mut is_kept = vec![false; rows.schema.fields().len()];
        for path in &request.columns {
            is_kept[rows.schema.require(&path[0])?] = true;
        }
        let kept = (0..is_kept.len()).filter(|column| is_kept[*column]).collect();
        self.sorted(rows, kept, limit)
    }

    fn count(&self, filter: Option<Expr>, budget: &Budget) -> Result<u64> {
        self.input.count(filter, budget)
    }
}
