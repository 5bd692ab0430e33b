//! Brings the rows of two versions with different columns to one schema.

use super::columns::Identity;
use crate::delta::widening::is_widening;
use crate::value::types::{DataType, Field, Schema};

/// The columns of the newer of two schemas, as each version can give them.
pub(super) struct Alignment {
    /// The columns that the older has too: with the newer's names, and otherwise as its own files have them.
    pub old: Schema,
    /// All of the newer's, each of a type that holds the values of both.
    pub common: Schema,
}

impl Alignment {
    pub fn of(old: &Schema, new: &Schema, identity: Identity) -> Alignment {
        let mut kept = Vec::new();
        let mut common = Vec::new();
        for (old, new) in identity.origins(old, new) {
            let Some(old) = old else {
                common.push(new.clone());
                continue;
            };
            let (data_type, shared) = align(&old.data_type, &new.data_type, identity);
            let stored_name = Some(old.stored_name().to_owned());
            kept.push(Field { name: new.name.clone(), stored_name, data_type, ..old.clone() });
            common.push(new.with_type(shared));
        }
        Alignment { old: Schema::new(kept), common: Schema::new(common) }
    }
}

/// The type to read old files with, and the common type.
fn align(old: &DataType, new: &DataType, identity: Identity) -> (DataType, DataType) {
    use DataType::*;
    match (old, new) {
        (Struct(old), Struct(new)) => {
            let Alignment { old, common } = Alignment::of(old, new, identity);
            (Struct(old), Struct(common))
        }
        (Array { element: old, .. }, Array { element: new, .. }) => {
            let (old, common) = align(old, new, identity);
            (DataType::array(old), DataType::array(common))
        }
        (Map { key: old_key, value: old, .. }, Map { key: new_key, value: new, .. }) => {
            let (old_key, common_key) = align(old_key, new_key, identity);
            let (old_value, common_value) = align(old, new, identity);
            (DataType::map(old_key, old_value), DataType::map(common_key, common_value))
        }
        _ if old == new || is_widening(old, new) => (old.clone(), new.clone()),
        _ if is_widening(new, old) => (old.clone(), old.clone()),
        // Text is the one type that holds anything.
        _ => (old.clone(), String),
    }
}
