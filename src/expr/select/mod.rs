//! A `SELECT` as it was written, before any schema is known.

mod calls;
mod names;
mod parse;
mod tree;

pub(crate) use self::calls::Call;
pub(super) use self::names::type_name;
use super::Expr;

pub(crate) struct Select {
    pub is_distinct: bool,
    pub items: Vec<Item>,
    pub from: Option<From>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub order_by: Vec<(Expr, Order)>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

/// One entry of the list after `SELECT`.
pub(crate) enum Item {
    /// `*` or `prefix.*`, without the columns at some paths.
    Star { prefix: Vec<String>, except: Vec<Expr>, position: usize },
    /// Only a generator, such as `explode`, can have several aliases.
    Value { expr: Expr, aliases: Vec<String> },
}

pub(crate) struct From {
    pub source: Source,
    pub sample: Option<Sample>,
    pub alias: Option<String>,
}

pub(crate) enum Source {
    Table(TableName),
    Query(Box<Select>),
}

pub(crate) struct TableName {
    pub name: String,
    /// It was written as a string, or as ``delta.`path` ``.
    pub is_path: bool,
    pub as_of: Option<AsOf>,
    pub position: usize,
}

pub(crate) enum AsOf {
    Version(Expr),
    Timestamp(Expr),
}

pub(crate) enum Sample {
    /// The chance of each row, from 0 to 1.
    Fraction {
        chance: f64,
        seed: Option<u64>,
    },
    Rows(Expr),
}

/// Which way a sort key runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Order {
    pub is_descending: bool,
    pub has_nulls_first: bool,
}

impl Select {
    /// The table or file that the innermost `FROM` names.
    pub fn table(&self) -> Option<&TableName> {
        match &self.from.as_ref()?.source {
            Source::Table(table) => Some(table),
            Source::Query(inner) => inner.table(),
        }
    }
}
