//! Nodes that evaluate an argument only for the rows that those before it left open.

use super::frame::Frame;
use super::lanes::has_nulls;
use super::step::Node;
use crate::base::budget::Buffer;
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::kernel::{Candidates, truth_column};
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Keys, NULL};
use crate::value::types::DataType;

impl Frame<'_> {
    /// AND, which a false term decides, or OR, which a true one does.
    pub(super) fn connective(&self, node: Node<'_>, deciding: bool, rows: &Keys) -> Result<Column> {
        let mut truths = Buffer::new(self.budget);
        truths.extend_filled(u32::from(!deciding), self.len)?;
        let mut open = rows.clone();
        for term in node.args() {
            let column = self.column(term, &open)?;
            let flags: &[bool] = if let Some(Values::Boolean(flags)) = column.values() { flags } else { &[] };
            let mut left = Buffer::new(self.budget);
            let out = left.extend_zeroed(open.len())?;
            let mut count = 0;
            for place in 0..open.len() {
                let row = open.get(place);
                let flag = flags.get(column.keys.get(place) as usize).copied();
                let truth = &mut truths[row as usize];
                *truth = flag.map_or(NULL, |flag| if flag == deciding { deciding.into() } else { *truth });
                out[count] = row;
                count += usize::from(flag != Some(deciding));
            }
            if count == 0 {
                break;
            } else if count < open.len() {
                left.truncate(count);
                open = Keys::listed(left);
            }
        }
        truth_column(truths)?.select(rows, self.budget)
    }

    pub(super) fn case(&self, node: Node<'_>, rows: &Keys) -> Result<Column> {
        let mut merged = Merged::new(*self, &node.expr.data_type)?;
        let mut is_taken = Buffer::new(self.budget);
        let is_taken = is_taken.extend_zeroed(self.len)?;
        let mut open = rows.clone();
        let mut args = node.args();
        while let Some(first) = args.next() {
            let (taken, result) = match args.next() {
                Some(result) => (Keys::listed(merged.frame.passing(first, true, &open)?), result),
                None => (open.clone(), first),
            };
            if taken.len() == rows.len() {
                return self.column(result, rows);
            } else if taken.len() == 0 {
                continue;
            }
            merged.add(&merged.frame.column(result, &taken)?, &taken)?;
            if taken.len() == open.len() {
                break;
            }
            (0..taken.len()).for_each(|place| is_taken[taken.get(place) as usize] = true);
            open = Keys::listed(Candidates::of(&open).marked(is_taken, false, self.budget)?);
        }
        merged.finish(rows)
    }

    pub(super) fn coalesce(&self, node: Node<'_>, rows: &Keys) -> Result<Column> {
        let mut merged = Merged::new(*self, &node.expr.data_type)?;
        let mut open = rows.clone();
        for arg in node.args() {
            let column = merged.frame.column(arg, &open)?;
            let is_complete = !has_nulls(&column.keys);
            if is_complete && open.len() == rows.len() {
                return Ok(column);
            }
            merged.add(&column, &open)?;
            if is_complete {
                break;
            }
            let mut left = Buffer::new(self.budget);
            for place in (0..open.len()).filter(|&place| column.keys.get(place) == NULL) {
                left.push(open.get(place))?;
            }
            open = Keys::listed(left);
        }
        merged.finish(rows)
    }
}

/// One column that is made of the results of several branches.
struct Merged<'a> {
    frame: Frame<'a>,
    entries: ColumnBuilder,
    /// For every row of the frame, its entry.
    keys: Buffer<u32>,
}

impl<'a> Merged<'a> {
    fn new(frame: Frame<'a>, data_type: &DataType) -> Result<Self> {
        let mut keys = Buffer::new(frame.budget);
        keys.extend_filled(NULL, frame.len)?;
        Ok(Merged { frame, entries: ColumnBuilder::new(data_type, frame.budget), keys })
    }

    /// Gives `rows` the values of `column`. Where it has few entries, each is copied once.
    fn add(&mut self, column: &Column, rows: &Keys) -> Result<()> {
        let data_type = self.entries.data_type().clone();
        let is_constant = matches!(column.keys, Keys::Repeated { .. });
        let few = column.values().map(Values::len).filter(|&count| !is_constant && count < column.len());
        let mut copies = Buffer::new(self.frame.budget);
        let copies = copies.extend_filled(NULL, if is_constant { 1 } else { few.unwrap_or(0) })?;
        for place in 0..column.len() {
            let key = column.keys.get(place);
            if key == NULL {
                continue;
            }
            let mut uncopied = NULL;
            let copy = copies.get_mut(if is_constant { 0 } else { key as usize }).unwrap_or(&mut uncopied);
            if *copy == NULL {
                *copy = self.entries.len() as u32;
                let value = column.get(place, &data_type);
                // The row route would copy a nested value too, and at a higher cost.
                if !data_type.is_nested() {
                    self.frame.spend(value.owned_bytes())?;
                }
                self.entries.push_borrowed(value)?;
            }
            self.keys[rows.get(place) as usize] = *copy;
        }
        Ok(())
    }

    fn finish(self, rows: &Keys) -> Result<Column> {
        Column { keys: Keys::listed(self.keys), entries: self.entries.finish()?.entries }
            .select(rows, self.frame.budget)
    }
}
