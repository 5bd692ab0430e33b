//! Changes a transaction's schema or properties, and checks that the table can still be written.

use super::{CHANGE_TYPE, Transaction};
use crate::delta::define::Definition;
use crate::delta::define::columns::names_at;
use crate::delta::write::rules::Rules;
use crate::error::{ErrorKind, Result, bail};
use crate::value::fields::short_path;
use crate::value::footprint::Footprint;
use crate::value::types::Schema;

impl Transaction {
    pub(crate) fn set_schema(&mut self, schema: Schema) -> Result<()> {
        self.redefine(|definition| {
            definition.schema = schema;
            Ok(())
        })
    }

    /// Changes the definition, and checks the result as a whole.
    pub(crate) fn redefine(&mut self, change: impl FnOnce(&mut Definition) -> Result<()>) -> Result<()> {
        let is_new = self.schema().fields().is_empty();
        let before = if is_new { None } else { Some(self.definition.clone()) };
        change(&mut self.definition)?;
        self.allow_for_rewriting()?;
        self.definition.settle(before.as_ref(), &self.budget)?;
        self.definition.spell_new_expressions(before.as_ref(), &self.budget)?;
        // An expression that could not be evaluated before is not this change's fault, and must stay removable.
        let check_rules = |definition| Rules::new(definition, ErrorKind::InvalidInput, &self.budget)?.require_usable();
        if before.as_ref().is_none_or(|before| check_rules(before).is_ok()) {
            check_rules(&self.definition)?;
        }
        if let Some(before) = &before {
            self.check_clustering_kept(&before.schema)?;
        }
        self.check_change_feed_columns()
    }

    fn check_clustering_kept(&mut self, before: &Schema) -> Result<()> {
        let clustering = self.clustering_columns()?;
        if clustering.is_empty() {
            return Ok(());
        }
        let old = before.by_stored_names();
        let new = self.schema().by_stored_names();
        for stored in clustering.iter().filter(|stored| new.positions_of(stored).is_none()) {
            if let Some(path) = old.positions_of(stored) {
                let lost = short_path(&names_at(before, &path));
                bail!(InvalidInput, "the table is clustered by `{lost}`, so that column must stay");
            }
        }
        Ok(())
    }

    /// Holds the memory for a definition that differs from the base's, or that is to be written out.
    pub(crate) fn allow_for_rewriting(&mut self) -> Result<()> {
        let working = Footprint::of(self.schema()).working_bytes();
        self.allowance.set(working.saturating_add(self.definition.rewriting_bytes()))
    }

    fn check_change_feed_columns(&self) -> Result<()> {
        let reserved = [CHANGE_TYPE, "_commit_version", "_commit_timestamp"];
        match reserved.iter().find(|name| self.schema().index_of(name).is_some()) {
            Some(name) if self.has_change_feed()? => {
                bail!(InvalidInput, "the change data feed needs the column name `{name}` for itself")
            }
            _ => Ok(()),
        }
    }
}
