//! Keeps a state for each group, and adds rows to it one by one within a share of memory.

use std::ops::Range;

use super::backlog::Backlog;
use super::{Accumulator, GroupedRows};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::error::Result;
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;
use crate::value::types::DataType;

/// A batch of results ends once its states have this many bytes, or an eighth of the share.
const RESULT_BYTES: usize = 1 << 20;

/// How rows make up one group's result.
pub(super) trait Fold: Send + 'static {
    type State: Default + Send;

    fn add(&mut self, state: &mut Self::State, columns: &[Column], row: usize) -> Result<()>;

    fn finish(&mut self, state: Self::State, out: &mut ColumnBuilder) -> Result<()>;

    /// The bytes that a state holds beside itself.
    fn heap_bytes(_: &Self::State) -> usize {
        0
    }
}

/// What an accumulator needs beside its `Fold`.
pub(super) struct Folding<'a> {
    /// The types of the columns that are added.
    pub types: &'a [DataType],
    pub result: &'a DataType,
    /// The bytes that the states may hold beside themselves.
    pub share: usize,
    pub budget: &'a Budget,
}

impl Folding<'_> {
    pub fn with<F: Fold>(self, fold: F) -> Box<dyn Accumulator> {
        let states = States { fold, states: Buffer::new(self.budget), held: 0, charge: Charge::new(self.budget) };
        let backlog = Backlog::new(self.types, self.share / 4, self.budget);
        Box::new(Folded { states, backlog, share: self.share, result: self.result.clone() })
    }
}

struct States<F: Fold> {
    fold: F,
    states: Buffer<F::State>,
    /// The sum of the states' `heap_bytes`.
    held: usize,
    charge: Charge,
}

impl<F: Fold> States<F> {
    /// Adds rows until the states hold more than `most` bytes. Returns how many it added.
    fn add(&mut self, rows: &GroupedRows, most: usize) -> Result<usize> {
        for (row, &group) in rows.groups.iter().enumerate() {
            if self.held > most {
                return Ok(row);
            }
            let state = &mut self.states[group as usize];
            let before = F::heap_bytes(state);
            self.fold.add(state, &rows.columns, row)?;
            self.held = self.held - before + F::heap_bytes(state);
            if self.held > self.charge.bytes() {
                self.charge.set(self.held + self.held / 16)?;
            }
        }
        Ok(rows.groups.len())
    }

    fn grow(&mut self, group_count: usize) -> Result<()> {
        self.states.extend((self.states.len()..group_count).map(|_| F::State::default()))
    }
}

struct Folded<F: Fold> {
    states: States<F>,
    /// The rows that came after the states had outgrown their part of the share.
    backlog: Backlog,
    share: usize,
    result: DataType,
}

impl<F: Fold> Accumulator for Folded<F> {
    fn state_bytes(&self) -> usize {
        size_of::<F::State>()
    }

    fn add(&mut self, rows: &GroupedRows, group_count: usize) -> Result<()> {
        self.states.grow(group_count)?;
        let added = self.states.add(rows, self.share / 3)?;
        self.backlog.push(rows, added..rows.groups.len())
    }

    fn close(&mut self, group_count: usize) -> Result<()> {
        self.states.grow(group_count)?;
        self.backlog.close()
    }

    fn ready_until(&mut self, groups: Range<usize>) -> Result<usize> {
        let replayed = self.backlog.replay(groups.start, &mut |rows| self.states.add(rows, usize::MAX).map(drop))?;
        let end = groups.end.min(replayed);
        let mut bytes = 0;
        for group in groups.start..end {
            bytes += F::heap_bytes(&self.states.states[group]);
            if bytes > RESULT_BYTES.min(self.share / 8) {
                return Ok(group + 1);
            }
        }
        Ok(end)
    }

    fn take_results(&mut self, groups: Range<usize>) -> Result<Column> {
        let States { fold, states, held, charge } = &mut self.states;
        let mut results = ColumnBuilder::new(&self.result, charge.budget());
        for state in &mut states[groups] {
            *held -= F::heap_bytes(state);
            fold.finish(std::mem::take(state), &mut results)?;
        }
        charge.set(*held)?;
        results.finish()
    }
}
