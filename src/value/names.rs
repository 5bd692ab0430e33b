//! Finds one of many fields by its name, ignoring letter case.

use std::collections::HashMap;

use super::types::Field;

/// The positions of many fields by their names.
#[derive(Default)]
pub(super) struct NameIndex {
    /// The first field with each name in lower case.
    folded: HashMap<String, usize>,
    /// The fields that differ from an earlier one only in letter case, as those of a plain Parquet file can.
    twins: HashMap<String, usize>,
}

impl NameIndex {
    pub fn new(fields: &[Field]) -> NameIndex {
        let mut index = NameIndex::default();
        for (position, field) in fields.iter().enumerate() {
            let first = *index.folded.entry(field.name.to_lowercase()).or_insert(position);
            if fields[first].name != field.name {
                index.twins.entry(field.name.clone()).or_insert(position);
            }
        }
        index
    }

    /// An exact match wins.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.twins.get(name).or_else(|| self.folded.get(&name.to_lowercase())).copied()
    }
}
