//! Checks new strings against their declared lengths, as Spark does again whenever it rewrites a file.

use crate::delta::define::lengths::BoundedText;
use crate::error::{Result, bail, excerpt};
use crate::value::batch::Batch;
use crate::value::view::{RowRef, ValueRef};

impl BoundedText {
    /// As in Delta on Spark, characters are code points, trailing spaces count, and nothing is cut or padded.
    pub fn check(&self, rows: &Batch) -> Result<()> {
        let Some(text) = rows.rows().find_map(|row| self.too_long_in(row)) else {
            return Ok(());
        };
        bail!(
            InvalidInput,
            "column `{}` is a {}, and \"{}\" has {} characters",
            excerpt(&self.name),
            excerpt(&self.declared),
            excerpt(text),
            text.chars().count()
        )
    }

    /// The first of the row's strings that breaks this length.
    pub fn too_long_in<'a>(&self, row: RowRef<'a>) -> Option<&'a str> {
        self.too_long(ValueRef::Struct(row), &self.path)
    }

    fn too_long<'a>(&self, value: ValueRef<'a>, path: &[usize]) -> Option<&'a str> {
        let Some((&position, rest)) = path.split_first() else {
            let most = self.most_characters;
            return value.as_str().filter(|text| text.len() > most && text.chars().count() > most);
        };
        match value {
            ValueRef::Struct(row) => self.too_long(row.at(position), rest),
            ValueRef::Array(items) => items.iter().find_map(|item| self.too_long(item, rest)),
            ValueRef::Map(entries) => {
                entries.iter().find_map(|(key, value)| self.too_long([key, value][position], rest))
            }
            _ => None,
        }
    }
}
