//! Appending and overwriting.

use super::rewrite::Output;
use crate::delta::txn::{Operation, SchemaPolicy, Transaction};
use crate::delta::write::rules::{require_all, usable};
use crate::delta::write::source::{Demand, Source};
use crate::error::{Result, bail};
use crate::expr::{Expr, Predicate};
use crate::text::parse::plan::Plan;
use crate::value::types::Schema;

impl Transaction {
    /// Adds rows: an iterator of [`Row`](crate::Row)s, an [`Input`](crate::Input), a [`Scan`](crate::Scan), or several.
    ///
    /// Columns are matched by name, ignoring letter case and order. A value must fit its column exactly. An omitted
    /// column gets its default, its generated value or null.
    pub fn append<'a>(&mut self, rows: impl Into<Source<'a>>) -> Result<()> {
        self.append_source(rows.into())
    }

    /// Replaces all rows. An [`Input`](crate::Input) that is empty, without even a header, is refused.
    pub fn overwrite<'a>(&mut self, rows: impl Into<Source<'a>>) -> Result<()> {
        self.replace(None, rows.into())
    }

    /// Replaces the rows for which `filter` is true. It must be true for the new rows too.
    pub fn overwrite_where<'a>(&mut self, filter: Expr, rows: impl Into<Source<'a>>) -> Result<()> {
        self.replace(Some(filter), rows.into())
    }

    fn append_source(&mut self, source: Source) -> Result<()> {
        self.run(Operation { name: "WRITE", parameters: vec![("mode", "Append".to_owned())] }, |txn| {
            txn.insert_all(source, None, false)
        })
    }

    fn replace(&mut self, filter: Option<Expr>, mut source: Source) -> Result<()> {
        let mut parameters = vec![("mode", "Overwrite".to_owned())];
        if let Some(filter) = &filter {
            parameters.push(("predicate", filter.to_string()));
        }
        self.run(Operation { name: "WRITE", parameters }, |txn| {
            let replaces_schema = txn.schema_policy == SchemaPolicy::Overwrite;
            if replaces_schema && filter.is_some() {
                bail!(InvalidInput, "the schema can be overwritten only with all of the rows");
            } else if filter.is_none() {
                source.refuse_blank(&txn.root().options, &txn.budget)?;
            }
            txn.delete_rows(filter.as_ref())?;
            txn.insert_all(source, filter.as_ref(), replaces_schema)
        })
    }

    fn insert_all(&mut self, mut source: Source, required: Option<&Expr>, replaces_schema: bool) -> Result<()> {
        self.evolve_for(&mut source, replaces_schema)?;
        let required = match required {
            Some(filter) => Some((filter, Predicate::new(filter, self.schema())?)),
            None => None,
        };
        let schema = self.schema().clone();
        let budget = self.budget.clone();
        let root = self.root().clone();
        let mut output = Output::new(self, &[])?;
        let computed: Vec<bool> =
            (0..schema.fields().len()).map(|at| output.rules.computes(at) || output.rules.has_default(at)).collect();
        let mut charge = budget.charge(0)?;
        let defaults: Vec<_> = (0..computed.len()).map(|at| output.rules.default_value(at, &mut charge)).collect();
        // The defaults are copied here, and once more for each input.
        charge.grow(2 * charge.bytes())?;
        // A default that cannot be evaluated stops only a row that omits its column, so omissions are then listed.
        let plan = if defaults.iter().any(Result::is_err) { Some(Plan::new(&schema)) } else { None };
        let values: Vec<_> = defaults.iter().map(|default| default.as_ref().ok()?.clone()).collect();
        let demand =
            Demand { table: &schema, may_lack: &|at| computed[at], defaults: &values, needs_absence: plan.is_some() };
        let notes = source.read(&demand, &root.options, root.workers(&budget), &mut |given, len, omissions| {
            for omission in omissions {
                if let Some(plan) = &plan
                    && let [column] = plan.positions(omission.node as usize)[..]
                {
                    usable(&defaults[column])?;
                }
            }
            let rows = output.insert(given, len)?;
            if let Some((filter, predicate)) = &required {
                require_all(predicate, &rows, &budget, &|| format!("the overwrite's own condition ({filter})"))?;
            }
            Ok(())
        })?;
        output.finish()?;
        for note in notes {
            self.report.note(note);
        }
        Ok(())
    }

    /// Grows or replaces the schema for the rows, where that was asked for.
    pub(super) fn evolve_for(&mut self, source: &mut Source, replaces_schema: bool) -> Result<()> {
        if !replaces_schema && self.schema_policy != SchemaPolicy::Merge && !self.schema().fields().is_empty() {
            return Ok(());
        }
        let known = if replaces_schema { Schema::default() } else { self.schema().clone() };
        let workers = self.root().workers(&self.budget);
        let mut expected = self.definition.partition_columns.clone();
        if replaces_schema {
            expected.extend(self.schema().fields().iter().map(|field| field.name.clone()));
        }
        let (schema, notes) = source.infer(&known, &expected, &self.root().options, workers)?;
        for note in notes {
            self.report.note(note);
        }
        if schema != *self.schema() || schema.fields().is_empty() {
            self.set_schema(schema)?;
        }
        Ok(())
    }
}
