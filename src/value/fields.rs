//! The keys of a field's metadata that SQL can set, and a walk over the fields of a schema.

use super::types::{DataType, Field, Schema};
use crate::error::{Result, excerpt};

pub(crate) const DEFAULT: &str = "CURRENT_DEFAULT";
pub(crate) const GENERATION: &str = "delta.generationExpression";
pub(crate) const INVARIANTS: &str = "delta.invariants";
pub(crate) const IDENTITY_START: &str = "delta.identity.start";
pub(crate) const IDENTITY_STEP: &str = "delta.identity.step";
pub(crate) const IDENTITY_MARK: &str = "delta.identity.highWaterMark";
pub(crate) const IDENTITY_EXPLICIT: &str = "delta.identity.allowExplicitInsert";

type Visit<'a, 'v> = &'v mut dyn FnMut(&[&'a str], &'a Field) -> Result<()>;

/// Visits every field at any depth, parents first, with the names that lead to it.
pub(crate) fn for_each_field<'a>(schema: &'a Schema, visit: Visit<'a, '_>) -> Result<()> {
    walk_fields(schema, &mut Vec::new(), visit)
}

fn walk_fields<'a>(schema: &'a Schema, path: &mut Vec<&'a str>, visit: Visit<'a, '_>) -> Result<()> {
    for field in schema.fields() {
        path.push(&field.name);
        visit(path, field)?;
        walk_type(&field.data_type, path, visit)?;
        path.pop();
    }
    Ok(())
}

fn walk_type<'a>(data_type: &'a DataType, path: &mut Vec<&'a str>, visit: Visit<'a, '_>) -> Result<()> {
    match data_type {
        DataType::Struct(schema) => walk_fields(schema, path, visit),
        DataType::Array { element, .. } => walk_type(element, path, visit),
        DataType::Map { key, value, .. } => {
            walk_type(key, path, visit)?;
            walk_type(value, path, visit)
        }
        _ => Ok(()),
    }
}

/// A dotted path for a message. A very long one keeps only its ends, so that it costs the same as any other.
pub(crate) fn short_path(names: &[&str]) -> String {
    const LONGEST: usize = 200;
    match names {
        [first, .., last] if names.iter().map(|name| name.len() + 1).sum::<usize>() > LONGEST => {
            let between = if names.len() > 2 { "..." } else { "." };
            format!("{}{between}{}", excerpt(first), excerpt(last))
        }
        [only] => excerpt(only),
        _ => names.join("."),
    }
}
