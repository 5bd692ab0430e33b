//! Keeps the collations in a field's metadata true when the field changes.

use std::collections::BTreeMap;

use super::columns::parts_of;
use crate::expr::collation::{COLLATIONS, for_each_collation};
use crate::value::types::{DataType, Field};

/// Keeps the collations of the strings that are left, for a field that has a new name or type.
pub(crate) fn restate(field: &mut Field, old_name: &str) {
    // The strings of a struct have their collations in their own fields.
    let part_named = |data_type, name: &str| match data_type {
        &DataType::Struct(_) => None,
        _ => parts_of(data_type).into_iter().find(|(own, _)| *own == name).map(|(_, part)| part),
    };
    let mut by_path = BTreeMap::new();
    for_each_collation(field, &mut |path, collation| {
        let below = path.strip_prefix(old_name).filter(|below| below.starts_with('.')).unwrap_or_default();
        if below.split('.').skip(1).try_fold(&field.data_type, part_named) == Some(&DataType::String) {
            by_path.insert(below.to_owned(), collation.to_owned());
        }
    });
    let mut kept = serde_json::Map::new();
    for (below, collation) in by_path {
        kept.insert(format!("{}{below}", field.name), collation.into());
    }
    field.metadata.remove(COLLATIONS);
    if !kept.is_empty() {
        field.metadata.insert(COLLATIONS.to_owned(), serde_json::Value::Object(kept).to_string());
    }
}
