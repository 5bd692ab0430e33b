//! Strings that another engine compares by a collation, such as one that ignores case.
//!
//! picodelta compares bytes, which would pick other rows than the table's owner expects. So whatever depends on a
//! collation is refused.

use super::Expr;
use crate::error::{Result, bail, excerpt};
use crate::json::walker::Walker;
use crate::value::fields::{for_each_field, short_path};
use crate::value::types::{DataType, Field, Schema};

/// Maps a field's name, followed by `.element`, `.key` or `.value` for each array and map, to a collation.
pub(crate) const COLLATIONS: &str = "__COLLATIONS";
const BYTEWISE: &str = "spark.UTF8_BINARY";

/// Fails if the value of the expression depends on how a collated string compares.
pub(crate) fn require_bytewise(expr: &Expr, schema: &Schema) -> Result<()> {
    for (path, is_compared) in expr.column_uses() {
        let Some((field, rest)) = field_at(schema, &path) else { continue };
        // The rest of a path may be the key of a map.
        if is_compared || !rest.is_empty() {
            require_uncollated(field)?;
        }
    }
    Ok(())
}

/// Fails if the field, or one inside it, has a collation.
pub(crate) fn require_uncollated(column: &Field) -> Result<()> {
    for_each_field(&Schema::new([column.clone()]), &mut |path, field| {
        let Some(name) = own_collation(field) else { return Ok(()) };
        bail!(
            Unsupported,
            "`{}` has the collation `{}`, and picodelta compares only bytes; cast it to binary if that is meant",
            short_path(path),
            name
        )
    })
}

/// The start of the name of a collation that a field has, other than the bytewise one.
fn own_collation(field: &Field) -> Option<String> {
    let mut collation = None;
    for_each_collation(field, &mut |_, name| {
        if collation.is_none() && !name.eq_ignore_ascii_case(BYTEWISE) {
            collation = Some(excerpt(name));
        }
    });
    collation
}

/// The collation of a column whose strings an expression passes on.
pub(crate) fn passed_collation(expr: &Expr, schema: &Schema) -> Option<String> {
    let mut passed_on = expr.clone().eq(0).column_uses().into_iter().filter(|(_, is_compared)| *is_compared);
    passed_on.find_map(|(path, _)| own_collation(field_at(schema, &path)?.0))
}

/// Metadata that cannot be read counts as a collation, since nothing shows that bytes decide.
pub(crate) fn for_each_collation(field: &Field, visit: &mut dyn FnMut(&str, &str)) {
    let Some(json) = field.metadata.get(COLLATIONS) else { return };
    let walked = Walker::new(json).object(&mut |path, walker| {
        visit(path, &walker.string()?);
        Ok(())
    });
    if walked.is_err() {
        visit(&field.name, json);
    }
}

/// The last field on the way through structs, and what is left of the path.
fn field_at<'a>(schema: &'a Schema, path: &'a [String]) -> Option<(&'a Field, &'a [String])> {
    let (name, rest) = path.split_first()?;
    let field = &schema.fields()[schema.index_of(name)?];
    match &field.data_type {
        DataType::Struct(inner) if !rest.is_empty() => field_at(inner, rest),
        _ => Some((field, rest)),
    }
}
