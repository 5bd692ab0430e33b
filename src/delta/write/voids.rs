//! Where a table that gets new files may have the type void.

use crate::delta::define::columns::{any_field, unwraps_to};
use crate::error::{Result, bail};
use crate::value::types::{DataType, Field};

/// Refuses a void that would be all that tells a value from null, since voids are never stored.
pub(super) fn check_voids(field: &Field) -> Result<()> {
    let is_void = |part: &DataType| *part == DataType::Void;
    let has_void = |part: &DataType| {
        is_void(part)
            || matches!(part, DataType::Struct(inner) if any_field(inner, |field| unwraps_to(&field.data_type, &is_void)))
    };
    match &field.data_type {
        DataType::Struct(inner) if !inner.fields().iter().all(|field| is_void(&field.data_type)) => {
            inner.fields().iter().try_for_each(check_voids)
        }
        nested if nested.is_nested() && unwraps_to(nested, &has_void) => {
            bail!(
                Unsupported,
                "column `{}` is a {nested}, and the protocol allows no new files for void there",
                field.name
            )
        }
        _ => Ok(()),
    }
}
