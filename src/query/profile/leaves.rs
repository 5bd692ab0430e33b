//! The leaf columns of a schema, and their values in a batch.

use crate::base::budget::{Budget, Buffer, Charge};
use crate::error::Result;
use crate::value::column::{Column, Entries, Keys, NULL, item_range};
use crate::value::types::{DataType, QuotedName, Schema};

/// A column, a field, an array's elements, or a map's keys or values, whose type has no such parts.
pub(super) struct LeafColumn {
    /// Such as `store.city`, `tags.element` or `prices.value`.
    pub name: String,
    pub data_type: DataType,
    /// The position of the column that it is or is in.
    pub column: usize,
    /// Which part to take at each level below that column.
    path: Vec<usize>,
}

pub(super) fn leaf_columns(schema: &Schema, charge: &mut Charge) -> Result<Vec<LeafColumn>> {
    let mut leaves = Vec::new();
    for (column, field) in schema.fields().iter().enumerate() {
        let name = if field.data_type.is_nested() { QuotedName(&field.name).to_string() } else { field.name.clone() };
        let mut walk = Walk { column, name, path: Vec::new(), leaves: &mut leaves, charge };
        walk.visit(&field.data_type)?;
    }
    Ok(leaves)
}

struct Walk<'a> {
    column: usize,
    name: String,
    path: Vec<usize>,
    leaves: &'a mut Vec<LeafColumn>,
    charge: &'a mut Charge,
}

impl Walk<'_> {
    fn visit(&mut self, data_type: &DataType) -> Result<()> {
        match data_type {
            DataType::Struct(schema) => {
                let mut fields = schema.fields().iter().enumerate();
                fields.try_for_each(|(part, field)| self.visit_part(part, &field.name, &field.data_type))
            }
            DataType::Array { element, .. } => self.visit_part(0, "element", element),
            DataType::Map { key, value, .. } => {
                self.visit_part(0, "key", key)?;
                self.visit_part(1, "value", value)
            }
            _ => {
                self.charge.grow(2 * size_of::<LeafColumn>() + self.name.len() + size_of_val(&self.path[..]))?;
                let Walk { column, name, path, .. } = self;
                let data_type = data_type.clone();
                self.leaves.push(LeafColumn { name: name.clone(), data_type, column: *column, path: path.clone() });
                Ok(())
            }
        }
    }

    fn visit_part(&mut self, part: usize, name: &str, data_type: &DataType) -> Result<()> {
        let len = self.name.len();
        self.name += &format!(".{}", QuotedName(name));
        self.path.push(part);
        self.visit(data_type)?;
        self.path.pop();
        self.name.truncate(len);
        Ok(())
    }
}

impl LeafColumn {
    /// The leaf's values in its column. A null struct has a null for it, and a null array or map has nothing.
    pub fn values(&self, column: &Column, mut data_type: &DataType, budget: &Budget) -> Result<Column> {
        let mut column = column.clone();
        for &part in &self.path {
            (column, data_type) = match data_type {
                DataType::Struct(schema) => (column.field(part, budget)?, &schema.fields()[part].data_type),
                DataType::Array { element, .. } => (items(&column, part, budget)?, &**element),
                DataType::Map { key, value, .. } => {
                    (items(&column, part, budget)?, &**if part == 0 { key } else { value })
                }
                _ => break,
            };
        }
        Ok(column)
    }
}

/// The elements, the keys or the values of all rows, end to end.
fn items(column: &Column, part: usize, budget: &Budget) -> Result<Column> {
    let (offsets, items) = match &*column.entries {
        Entries::List { offsets, items } => (offsets, items),
        Entries::Map { offsets, keys, values } => (offsets, if part == 0 { keys } else { values }),
        _ => return Ok(Column::nulls(0)),
    };
    let mut rows = Buffer::new(budget);
    for key in (0..column.len()).map(|row| column.keys.get(row)).filter(|&key| key != NULL) {
        rows.extend(item_range(offsets, key as usize).map(|item| item as u32))?;
    }
    items.select(&Keys::listed(rows), budget)
}
