//! Keeps the collations in a field's metadata true when the field changes.

use super::columns::parts_of;
use crate::expr::collation::{COLLATIONS, collations_of};
use crate::value::types::{DataType, Field};

/// Keeps the collations of the strings that are left, for a field that has a new name or type.
pub(crate) fn restate(field: &mut Field, old_name: &str) {
    let mut kept = serde_json::Map::new();
    for (path, collation) in collations_of(field) {
        let below = path.strip_prefix(old_name).unwrap_or_default();
        let part_named = |data_type, name| parts_of(data_type).into_iter().find(|(own, _)| *own == name);
        let data_type =
            below.split('.').skip(1).try_fold(&field.data_type, |above, name| Some(part_named(above, name)?.1));
        if data_type == Some(&DataType::String) {
            kept.insert(format!("{}{below}", field.name), collation.into());
        }
    }
    field.metadata.remove(COLLATIONS);
    if !kept.is_empty() {
        field.metadata.insert(COLLATIONS.to_owned(), serde_json::Value::Object(kept).to_string());
    }
}
