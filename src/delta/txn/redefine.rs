//! Changes a transaction's schema or properties, and checks that the table can still be written.

use super::{CHANGE_TYPE, Transaction};
use crate::delta::define::Definition;
use crate::delta::define::columns::path_to;
use crate::delta::write::rules::Rules;
use crate::error::{ErrorKind, Result, bail};
use crate::value::types::{Field, Schema};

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
        self.definition.settle(before.as_ref(), self.budget.limits())?;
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
        for stored in self.clustering_columns()? {
            if let Some(lost) = path_to(before, &stored, Field::stored_name)
                && path_to(self.schema(), &stored, Field::stored_name).is_none()
            {
                bail!(InvalidInput, "the table is clustered by `{lost}`, so that column must stay");
            }
        }
        Ok(())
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
