//! Turns the list after SELECT into named expressions: stars are written out, and generators set aside.

use std::collections::HashMap;

use super::explode::Generator;
use super::names::Names;
use super::scope::{Lookup, Scope, spelled};
use crate::error::{Result, bail, error, excerpt};
use crate::expr::select::Item;
use crate::expr::{Expr, at_character, lit};
use crate::value::types::{DataType, Schema};

#[derive(Default)]
pub(super) struct Outputs {
    /// In terms of the source's columns, aggregates of them, and the columns of the generators.
    pub columns: Vec<(String, Expr)>,
    pub generators: Vec<Generator>,
}

/// The type of a resolved expression, which may hold aggregates and the columns of the generators before it.
pub(super) type TypeOf<'a> = &'a dyn Fn(&Expr, &[Generator]) -> Result<DataType>;

impl Outputs {
    pub fn new(items: &[Item], scope: &mut Scope, type_of: TypeOf) -> Result<Outputs> {
        let mut outputs = Outputs::default();
        let mut generated_names = Names::beside(&scope.schema);
        for item in items {
            let columns = match item {
                Item::Star { prefix, except, position } => {
                    star(prefix, except, scope).map_err(|error| at_character(error, *position))?
                }
                Item::Value { expr, aliases } => outputs.value(expr, aliases, scope, &mut generated_names, type_of)?,
            };
            columns.iter().for_each(|(name, expr)| scope.select(name, expr));
            outputs.columns.extend(columns);
        }
        if outputs.columns.is_empty() {
            bail!(InvalidInput, "the query selects no column");
        }
        outputs.rename_repeats();
        Ok(outputs)
    }

    fn value(
        &mut self,
        expr: &Expr,
        aliases: &[String],
        scope: &mut Scope,
        generated_names: &mut Names,
        type_of: TypeOf,
    ) -> Result<Vec<(String, Expr)>> {
        let resolved = scope.resolve(expr, Lookup::SourceThenSelected)?;
        let mut columns = Vec::new();
        match Generator::new(&resolved, generated_names, &|argument| type_of(argument, &self.generators))? {
            Some(generator) => {
                columns.extend(generator.columns());
                self.generators.push(generator);
            }
            None => {
                let mut unqualify =
                    |part: &Expr| Ok(part.as_column().map(|path| Expr::column(scope.unqualified(path).to_vec())));
                columns.push((expr.rewritten(&mut unqualify)?.spark_name(), resolved));
            }
        }
        if !aliases.is_empty() && aliases.len() != columns.len() {
            let error = error!(InvalidInput, "the number of aliases must be {}, not {}", columns.len(), aliases.len());
            return Err(expr.locate(error));
        }
        columns.iter_mut().zip(aliases).for_each(|((name, _), alias)| name.clone_from(alias));
        Ok(columns)
    }

    /// Numbers the columns that have the name of an earlier one, since rows and files tell columns by name.
    fn rename_repeats(&mut self) {
        let mut names = Names::default();
        let is_first: Vec<bool> = self.columns.iter().map(|(name, _)| names.reserve(name)).collect();
        for ((name, _), is_first) in self.columns.iter_mut().zip(is_first) {
            if !is_first {
                *name = names.unique(name);
            }
        }
    }
}

fn star(prefix: &[String], except: &[Expr], scope: &mut Scope) -> Result<Vec<(String, Expr)>> {
    let prefix = match prefix {
        [name] if scope.is_qualifier(name) => &[],
        _ => scope.unqualified(prefix),
    };
    let prefix = spelled(&scope.schema, prefix);
    let mut schema = scope.schema.clone();
    for name in &prefix {
        match &schema.fields()[schema.require(name)?].data_type {
            DataType::Struct(inner) => schema = inner.clone(),
            other => bail!(InvalidInput, "`.*` applies to a struct, but `{}` has the type {other}", excerpt(name)),
        }
    }
    let mut left_out = Vec::new();
    for expr in except {
        let Some(path) = expr.as_column() else { bail!(InvalidInput, "EXCEPT takes only names of columns") };
        let path = if prefix.is_empty() { scope.unqualified(path) } else { path };
        left_out.push(path);
    }
    let columns = fields_except(&schema, &prefix, &left_out)?;
    columns.into_iter().map(|(name, expr)| Ok((name, scope.copies.of(&expr)?))).collect()
}

/// The fields of the struct at `prefix`, without those at some paths within it.
fn fields_except(schema: &Schema, prefix: &[String], left_out: &[&[String]]) -> Result<Vec<(String, Expr)>> {
    let mut tails: HashMap<usize, Vec<&[String]>> = HashMap::new();
    for (name, tail) in left_out.iter().filter_map(|path| path.split_first()) {
        tails.entry(schema.require(name)?).or_default().push(tail);
    }
    let mut columns = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let path = [prefix, std::slice::from_ref(&field.name)].concat();
        let expr = match (tails.get(&index), &field.data_type) {
            (None, _) => Expr::column(path),
            (Some(tails), _) if tails.iter().any(|tail| tail.is_empty()) => continue,
            (Some(tails), DataType::Struct(inner)) => {
                let parts = fields_except(inner, &path, tails)?.into_iter().flat_map(|(name, expr)| [lit(name), expr]);
                Expr::call("named_struct", parts.collect()).only_when(Expr::column(path).is_not_null())
            }
            (Some(_), other) => bail!(InvalidInput, "`{}` has the type {other}, and no fields", excerpt(&field.name)),
        };
        columns.push((field.name.clone(), expr));
    }
    Ok(columns)
}
