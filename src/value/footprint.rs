//! How much memory a schema takes, and how much the work that is laid out by it.
//!
//! Plans, layouts, rules and statistics each keep a little for every field. They do not charge that one by one: an
//! operation holds an allowance for all of them, which grows with the same counts as they do.

use super::types::{DataType, Field, Schema};

/// What the allocator takes for a text of this length, with its header and rounding.
pub(crate) fn allocated(len: usize) -> usize {
    if len == 0 { 0 } else { len.max(8) + 24 }
}

/// The counts that a schema's memory grows with.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    /// The fields at every depth, the elements of arrays, and the keys and values of maps.
    pub nodes: usize,
    /// The length of all names, stored ones included.
    pub name_bytes: usize,
    /// The length of all dotted paths. It is far above `name_bytes` where a long name is above many fields.
    pub path_bytes: usize,
    /// The sum of the depths of all nodes.
    steps: usize,
    metadata_bytes: usize,
}

impl Footprint {
    pub fn of(schema: &Schema) -> Footprint {
        let mut footprint = Footprint::default();
        footprint.add_fields(schema, 1, 0);
        footprint
    }

    /// The schema itself.
    pub fn heap_bytes(&self) -> usize {
        self.nodes * (size_of::<Field>() + allocated(1)) + self.name_bytes + self.metadata_bytes
    }

    /// The allowance for writing, checking or comparing rows of this schema.
    pub fn working_bytes(&self) -> usize {
        const PER_NODE: usize = 1000;
        const PER_STEP: usize = 24;
        const NAME_COPIES: usize = 10;
        self.nodes
            .saturating_mul(PER_NODE)
            .saturating_add(self.steps.saturating_mul(PER_STEP))
            .saturating_add(self.name_bytes.saturating_mul(NAME_COPIES))
    }

    /// `above` is the length of the path that leads to the fields.
    fn add_fields(&mut self, schema: &Schema, depth: usize, above: usize) {
        for field in schema.fields() {
            let name_bytes = field.name.len() + field.stored_name.as_ref().map_or(0, String::len);
            self.name_bytes += name_bytes;
            self.metadata_bytes += field.metadata.heap_bytes();
            self.add_node(&field.data_type, depth, above + name_bytes + 1);
        }
    }

    fn add_node(&mut self, data_type: &DataType, depth: usize, path: usize) {
        self.nodes += 1;
        self.steps += depth;
        self.path_bytes = self.path_bytes.saturating_add(path);
        let below = path + ".element".len();
        match data_type {
            DataType::Struct(schema) => self.add_fields(schema, depth + 1, path),
            DataType::Array { element, .. } => self.add_node(element, depth + 1, below),
            DataType::Map { key, value, .. } => {
                self.add_node(key, depth + 1, below);
                self.add_node(value, depth + 1, below);
            }
            DataType::Unsupported(name) => self.name_bytes += name.len(),
            _ => {}
        }
    }
}
