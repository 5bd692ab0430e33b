//! Gathers a group's values into an array.

use super::fold::Fold;
use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;
use crate::value::packed::{pack, unpack};
use crate::value::types::DataType;

pub(super) struct Collect {
    element: DataType,
    packed: Buffer<u8>,
}

impl Collect {
    pub fn new(element: &DataType, budget: &Budget) -> Self {
        Collect { element: element.clone(), packed: Buffer::new(budget) }
    }
}

impl Fold for Collect {
    /// The packed values.
    type State = Vec<u8>;

    fn add(&mut self, values: &mut Vec<u8>, columns: &[Column], row: usize) -> Result<()> {
        self.packed.clear();
        pack(&mut self.packed, columns[0].get(row, &self.element))?;
        values.extend_from_slice(&self.packed);
        Ok(())
    }

    fn finish(&mut self, values: Vec<u8>, out: &mut ColumnBuilder) -> Result<()> {
        let mut rest = &values[..];
        while !rest.is_empty() {
            unpack(&mut rest, &mut out.children()[0])?;
        }
        out.end_nested()
    }

    fn heap_bytes(values: &Vec<u8>) -> usize {
        values.capacity()
    }
}
