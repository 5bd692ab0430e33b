//! Decides what each name in a query means: a column of the source, or a selected value.

use std::collections::{HashMap, HashSet};
use std::time::UNIX_EPOCH;

use super::grouping::is_aggregate;
use crate::base::limits::MAX_DEPTH;
use crate::error::{Error, Result, bail, error, excerpt};
use crate::expr::{Expr, lit};
use crate::sys::clock;
use crate::value::calendar::MICROS_PER_DAY;
use crate::value::owned::Value;
use crate::value::types::{DataType, Field, Schema, same_name};

/// The most memory for copies of selected values. Each use of an alias makes one, so a short query could make any number.
const MOST_COPIED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Copies {
    bytes: usize,
}

impl Copies {
    pub fn of(&mut self, expr: &Expr) -> Result<Expr> {
        self.bytes += expr.heap_bytes();
        if self.bytes > MOST_COPIED_BYTES {
            let limit = MOST_COPIED_BYTES >> 20;
            bail!(LimitExceeded, "with its aliases and stars written out, the query is over the limit of {limit} MiB");
        }
        Ok(expr.clone())
    }
}

/// Where a name is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lookup {
    Source,
    SourceThenSelected,
    SelectedThenSource,
}

pub(super) struct Scope {
    pub schema: Schema,
    /// The name by which the query may call its source.
    qualifier: Option<String>,
    /// The names, in lower case, that several columns of a subquery had.
    ambiguous: HashSet<String>,
    /// The values selected so far, by their names in lower case. There is none for a name that different ones have.
    selected: HashMap<String, Option<Expr>>,
    selected_names: Vec<String>,
    pub copies: Copies,
    /// Microseconds since 1970, the same throughout a query.
    now: i64,
}

pub(super) fn now() -> i64 {
    clock::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

impl Scope {
    pub fn new(schema: Schema, qualifier: Option<String>, ambiguous: HashSet<String>, now: i64) -> Scope {
        let selected = HashMap::new();
        Scope { schema, qualifier, ambiguous, selected, selected_names: Vec::new(), copies: Copies::default(), now }
    }

    /// Lets later expressions call a resolved one by a name.
    pub fn select(&mut self, name: &str, expr: &Expr) {
        let known = self.selected.entry(name.to_lowercase()).or_insert_with(|| Some(expr.clone()));
        if known.as_ref() != Some(expr) {
            *known = None;
        }
        self.selected_names.push(name.to_owned());
    }

    /// The names that several different selected values have.
    pub fn into_ambiguous(self) -> HashSet<String> {
        self.selected.into_iter().filter(|(_, expr)| expr.is_none()).map(|(name, _)| name).collect()
    }

    pub fn is_qualifier(&self, name: &str) -> bool {
        self.qualifier.as_ref().is_some_and(|qualifier| same_name(qualifier, name))
    }

    /// The path without the name of the source in front of it.
    pub fn unqualified<'a>(&self, path: &'a [String]) -> &'a [String] {
        let [first, second, ..] = path else { return path };
        let has = |name: &str| self.schema.index_of(name).is_some();
        if self.is_qualifier(first) && (has(second) || !has(first)) { &path[1..] } else { path }
    }

    /// Writes an expression in terms of the source's columns, spelled as the schema spells them.
    pub fn resolve(&mut self, expr: &Expr, lookup: Lookup) -> Result<Expr> {
        self.resolve_where(expr, &|_| lookup).map_err(|error| expr.suggest_quotes(error))
    }

    /// Like `resolve`, where the lookup depends on the column of the source that a name could mean.
    ///
    /// Inside an aggregate the source always comes first, since its arguments are values of single rows.
    pub fn resolve_where(&mut self, expr: &Expr, lookup: &dyn Fn(Option<&Expr>) -> Lookup) -> Result<Expr> {
        expr.rewritten(&mut |part| {
            if let Some(path) = part.as_column() {
                return self.column(path, lookup).map(Some).map_err(|error| part.locate(error));
            }
            if is_aggregate(part) && lookup(None) == Lookup::SelectedThenSource {
                return self.resolve(part, Lookup::SourceThenSelected).map(Some);
            }
            let Some(call) = part.as_call() else { return Ok(None) };
            if call.has_modifiers() && !is_aggregate(part) {
                let name = excerpt(call.name);
                let error =
                    error!(InvalidInput, "`{name}` is no aggregate function, so it takes no DISTINCT or FILTER");
                return Err(part.locate(error));
            }
            Ok(match call.name {
                _ if !call.args.is_empty() => None,
                "now" | "current_timestamp" => Some(lit(Value::Timestamp(self.now))),
                "current_date" => Some(lit(Value::Date(self.now.div_euclid(MICROS_PER_DAY) as i32))),
                _ => None,
            })
        })
    }

    fn column(&mut self, written: &[String], lookup: &dyn Fn(Option<&Expr>) -> Lookup) -> Result<Expr> {
        if written.len() > 2 * MAX_DEPTH {
            bail!(LimitExceeded, "a path has more than the limit of {} names", 2 * MAX_DEPTH);
        }
        let path = self.unqualified(written);
        let is_qualified = path.len() < written.len();
        let Some((name, fields)) = path.split_first() else { bail!(InvalidInput, "a column path is empty") };
        let in_source = self.schema.index_of(name).map(|_| Expr::column(spelled(&self.schema, path)));
        let lookup = if is_qualified { Lookup::Source } else { lookup(in_source.as_ref()) };
        let selected = if lookup == Lookup::Source { None } else { self.selected.get(&name.to_lowercase()) };
        let ambiguous = || error!(InvalidInput, "`{}` is the name of several columns", excerpt(name)).with_column(name);
        match (selected, in_source) {
            (Some(Some(expr)), source) if source.is_none() || lookup == Lookup::SelectedThenSource => {
                let expr = self.copies.of(expr)?.with_fields(fields);
                Ok(expr.as_column().map(|path| Expr::column(spelled(&self.schema, path))).unwrap_or(expr))
            }
            (_, Some(_)) if self.ambiguous.contains(&name.to_lowercase()) => Err(ambiguous()),
            (_, Some(column)) => Ok(column),
            (Some(_), None) => Err(ambiguous()),
            (None, None) => Err(self.unknown(name, lookup)),
        }
    }

    fn unknown(&self, name: &str, lookup: Lookup) -> Error {
        let missing = || error!(InvalidInput, "there is no column `{}`", excerpt(name)).with_column(name);
        if self.selected.contains_key(&name.to_lowercase()) {
            return missing().note("that is the name of a selected value, which WHERE cannot see");
        }
        let mut known = self.schema.fields().to_vec();
        if lookup != Lookup::Source {
            let new = self.selected_names.iter().filter(|name| self.schema.index_of(name).is_none());
            known.extend(new.map(|name| Field::new(name, DataType::Void)));
        }
        if known.is_empty() {
            return missing().note("a query without FROM has none");
        }
        Schema::new(known).require(name).err().unwrap_or_else(missing)
    }
}

/// Spells the names of a path as the schema does, as far as they lead through structs.
pub(super) fn spelled(schema: &Schema, path: &[String]) -> Vec<String> {
    let mut spelled = path.to_vec();
    let mut schema = schema;
    for name in &mut spelled {
        let Some(index) = schema.index_of(name) else { break };
        let field = &schema.fields()[index];
        name.clone_from(&field.name);
        let DataType::Struct(inner) = &field.data_type else { break };
        schema = inner;
    }
    spelled
}
