//! Puts the expressions that a change brings into a table in Spark's spelling.

use std::collections::HashMap;

use super::Definition;
use super::columns::metadata_text;
use super::settings::CONSTRAINT_PREFIX;
use crate::base::budget::{Budget, Charge};
use crate::error::{ErrorKind, Result};
use crate::expr::spell::{Role, spell};
use crate::json::document::json_string;
use crate::value::fields::{DEFAULT, GENERATION};
use crate::value::types::{Field, Schema};

impl Definition {
    /// Respells each constraint, generated column and default that `before` lacks. The others stay as they are.
    pub(crate) fn spell_new_expressions(&mut self, before: Option<&Definition>, budget: &Budget) -> Result<()> {
        for (key, text) in self.properties.0.iter_mut() {
            let is_old = before.is_some_and(|before| before.properties.0.get(key) == Some(text));
            if key.starts_with(CONSTRAINT_PREFIX) && !is_old {
                *text = spell_if_valid(text, &self.schema, Role::Condition, budget)?;
            }
        }
        let old_fields = before.map_or(&[][..], |before| before.schema.fields());
        let mut old_by_text: HashMap<(&str, &String), &Field> = HashMap::new();
        for old in old_fields {
            for key in [GENERATION, DEFAULT] {
                if let Some(json) = old.metadata.get(key) {
                    old_by_text.entry((key, json)).or_insert(old);
                }
            }
        }
        let mut fields = self.schema.fields().to_vec();
        for (position, field) in fields.iter_mut().enumerate() {
            for (key, schema) in [(GENERATION, &self.schema), (DEFAULT, &Schema::default())] {
                let Some(text) = metadata_text(field, key) else { continue };
                // A column may have been renamed, or moved up by the drop of another.
                let is_same = |old: &&Field| old.metadata.get(key) == field.metadata.get(key);
                let elsewhere = || old_by_text.get(&(key, field.metadata.get(key)?)).copied();
                let role = match old_fields.get(position).filter(is_same).or_else(elsewhere) {
                    Some(old) if old.data_type == field.data_type => continue,
                    Some(_) => Role::Retyped(&field.data_type),
                    None if key == GENERATION => Role::Generated(&field.data_type),
                    None => Role::Default(&field.data_type),
                };
                let spelled = spell_if_valid(&text, schema, role, budget)?;
                field.metadata.insert(key.to_owned(), json_string(&spelled));
            }
        }
        self.schema = Schema::new(fields);
        Ok(())
    }
}

/// Respells an expression. An invalid one is returned as it is, for the check of the table's rules to report.
fn spell_if_valid(text: &str, schema: &Schema, role: Role, budget: &Budget) -> Result<String> {
    match spell(text, schema, role, &mut Charge::new(budget)) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(text.to_owned()),
        spelled => spelled,
    }
}
