//! Schemas as DDL, with all that the DDL parser can read back.

use std::fmt::{self, Display, Formatter};

use super::ast::{Expr, lit};
use crate::value::fields::{DEFAULT, GENERATION, IDENTITY_EXPLICIT, IDENTITY_START, IDENTITY_STEP};
use crate::value::types::{DataType, Field, QuotedName, Schema};

impl Schema {
    /// DDL with a column on each line. Unlike `Display`, it has comments, defaults, and generated and identity columns.
    ///
    /// ```
    /// let ddl = "id long not null comment 'the key',\nstate string default 'new'";
    /// assert_eq!(ddl.parse::<picodelta::Schema>()?.ddl().to_string(), ddl);
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn ddl(&self) -> impl Display {
        Columns(self)
    }
}

impl Field {
    /// What follows the field's type in DDL, each clause after a space, as in ` not null default 0 comment 'in cents'`.
    pub fn ddl_clauses(&self) -> impl Display {
        Clauses(self)
    }

    fn metadata_json(&self, key: &str) -> Option<&str> {
        self.metadata().find(|(own, _)| *own == key).map(|(_, json)| json)
    }

    fn metadata_text(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.metadata_json(key)?).ok()
    }

    fn metadata_number(&self, key: &str) -> Option<i64> {
        self.metadata_json(key)?.trim_matches('"').parse().ok()
    }

    /// Text that is no expression of ours comes out as the argument of `unsupported`, so that it stays text.
    fn metadata_expression(&self, key: &str) -> Option<Expr> {
        let text = self.metadata_text(key)?;
        Some(text.parse().unwrap_or_else(|_| Expr::call("unsupported", vec![lit(text)])))
    }
}

struct Columns<'a>(&'a Schema);

impl Display for Columns<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write_fields(out, self.0, " ", ",\n")
    }
}

fn write_fields(out: &mut Formatter<'_>, schema: &Schema, after_name: &str, between: &str) -> fmt::Result {
    for (index, field) in schema.fields().iter().enumerate() {
        let comma = if index > 0 { between } else { "" };
        write!(out, "{comma}{}{after_name}{}{}", QuotedName(&field.name), Type(&field.data_type), Clauses(field))?;
    }
    Ok(())
}

struct Type<'a>(&'a DataType);

impl Display for Type<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            DataType::Struct(fields) => {
                out.write_str("struct<")?;
                write_fields(out, fields, ": ", ", ")?;
                out.write_str(">")
            }
            DataType::Array { element, .. } => write!(out, "array<{}>", Type(element)),
            DataType::Map { key, value, .. } => write!(out, "map<{}, {}>", Type(key), Type(value)),
            scalar => scalar.fmt(out),
        }
    }
}

struct Clauses<'a>(&'a Field);

impl Display for Clauses<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let field = self.0;
        if !field.nullable {
            out.write_str(" not null")?;
        }
        if let Some(expression) = field.metadata_expression(GENERATION) {
            write!(out, " generated always as ({expression})")?;
        } else if let Some(start) = field.metadata_number(IDENTITY_START) {
            let step = field.metadata_number(IDENTITY_STEP).unwrap_or(1);
            let allows_explicit = field.metadata_json(IDENTITY_EXPLICIT).is_some_and(|json| json.contains("true"));
            let when = if allows_explicit { "by default" } else { "always" };
            write!(out, " generated {when} as identity (start with {start} increment by {step})")?;
        } else if let Some(expression) = field.metadata_expression(DEFAULT) {
            write!(out, " default {expression}")?;
        }
        if let Some(comment) = field.metadata_text("comment") {
            write!(out, " comment {}", lit(comment))?;
        }
        Ok(())
    }
}
