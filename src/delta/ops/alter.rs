//! Changes to the schema, the properties and the constraints.

use super::rewrite::{Piece, Side, Targets};
use crate::delta::action::Add;
use crate::delta::define::Definition;
use crate::delta::define::caveats::NullStructs;
use crate::delta::define::collations;
use crate::delta::define::columns::{edit_struct, metadata_text, named_columns};
use crate::delta::define::settings::{
    CONSTRAINT_PREFIX, INDEXED_COLUMNS, INTERNAL, ROW_TRACKING, ROW_TRACKING_SUSPENDED, canonical_key, check_property,
};
use crate::delta::properties::{MAPPING_MODE, Mapping};
use crate::delta::txn::{Operation, Transaction};
use crate::delta::write::rules::{conditions, require_all};

use crate::error::{Remedy, Result, bail, error, excerpt};
use crate::expr::collation::require_bytewise;
use crate::expr::{Expr, Predicate, parse_path};
use crate::query::project::project_positions;
use crate::value::fields::{DEFAULT, GENERATION, IDENTITY_START};
use crate::value::types::{Field, Schema, nearest, same_name};

/// A column or nested field, as its parent's path and its own name.
pub(super) fn split_path(path: &str) -> Result<(Vec<String>, String)> {
    let mut names = parse_path(path)?;
    let name = names.pop().ok_or_else(|| error!(InvalidInput, "a column's name is empty"))?;
    Ok((names, name))
}

impl Transaction {
    /// Adds a nullable column, or a field to the struct at the path `parent`. Existing rows have null in it.
    pub fn add_column(&mut self, parent: Option<&str>, field: Field) -> Result<()> {
        let prefix = parent.map_or(String::new(), |parent| format!("{parent}."));
        let shown = format!("{prefix}{}", Schema::new([field.clone()]));
        self.run(Operation { name: "ADD COLUMNS", parameters: vec![("columns", shown)] }, |txn| {
            let is_computed = [DEFAULT, GENERATION, IDENTITY_START].iter().any(|key| field.metadata.contains_key(*key));
            if !field.nullable || is_computed {
                bail!(
                    InvalidInput,
                    "existing rows get null in `{}`, so it must be nullable and have no computed value",
                    field.name
                );
            }
            let parent = match parent {
                Some(path) => parse_path(path)?,
                None => Vec::new(),
            };
            let fresh = Schema::new([field.clone()]).without_mapping();
            if let Some(note) = NullStructs::new(&fresh).note_if_null() {
                txn.report.note(note);
            }
            txn.edit_fields(&parent, &mut |fields| {
                require_free(fields, &field.name)?;
                fields.extend_from_slice(fresh.fields());
                Ok(())
            })
        })
    }

    /// Drops a column or nested field without rewriting files. The table must have column mapping.
    pub fn drop_column(&mut self, path: &str) -> Result<()> {
        self.run(Operation { name: "DROP COLUMNS", parameters: vec![("columns", path.to_owned())] }, |txn| {
            let (parent, name) = txn.mapped_and_unused(path, "dropped")?;
            if parent.is_empty() && txn.definition.is_partition_column(&name) {
                bail!(InvalidInput, "`{name}` is a partition column, and cannot be dropped");
            }
            txn.edit_fields(&parent, &mut |fields| {
                let at = Schema::new(fields.clone()).require(&name)?;
                fields.remove(at);
                Ok(())
            })
        })
    }

    /// Renames a column or nested field without rewriting files. The table must have column mapping.
    pub fn rename_column(&mut self, path: &str, new_name: &str) -> Result<()> {
        let parameters = vec![("oldColumnPath", path.to_owned()), ("newColumnPath", new_name.to_owned())];
        self.run(Operation { name: "RENAME COLUMN", parameters }, |txn| {
            let (parent, name) = txn.mapped_and_unused(path, "renamed")?;
            // The new name may be given alone or with the same parents.
            let new_name = match split_path(new_name) {
                Ok((parents, name)) if parents.is_empty() || same_path(&parents, &parent) => name,
                Ok(_) => bail!(
                    InvalidInput,
                    "a rename cannot move a field; put `{new_name}` in backquotes if it is one name"
                ),
                Err(_) => new_name.to_owned(),
            };
            for column in &mut txn.definition.partition_columns {
                if parent.is_empty() && same_name(column, &name) {
                    column.clone_from(&new_name);
                }
            }
            txn.edit_fields(&parent, &mut |fields| {
                let at = Schema::new(fields.clone()).require(&name)?;
                require_free(&[&fields[..at], &fields[at + 1..]].concat(), &new_name)?;
                let old_name = std::mem::replace(&mut fields[at].name, new_name.clone());
                collations::restate(&mut fields[at], &old_name);
                Ok(())
            })
        })
    }

    /// Sets a table property. One that starts with `delta.` must be known and valid, and may raise the protocol.
    pub fn set_property(&mut self, key: &str, value: &str) -> Result<()> {
        let operation =
            Operation { name: "SET TBLPROPERTIES", parameters: vec![("properties", format!("{key}={value}"))] };
        self.run(operation, |txn| {
            let (key, value) = check_property(key, value)?;
            if let Some(name) = key.strip_prefix(CONSTRAINT_PREFIX) {
                return txn.constrain(name, &value.parse()?);
            }
            let starts_tracking = key == ROW_TRACKING.key
                && value == "true"
                && !txn.definition.is_active("rowTracking", &ROW_TRACKING)?;
            // A property that another engine set without its feature has had no effect, so it counts as new.
            if txn.definition.is_dormant(&key) {
                txn.definition.properties.0.remove(&key);
            }
            txn.put_property(key, Some(value))?;
            if starts_tracking {
                txn.give_rows_ids()?;
            }
            Ok(())
        })
    }

    /// Removes a table property, if it is set. The protocol stays as it is.
    pub fn unset_property(&mut self, key: &str) -> Result<()> {
        self.run(Operation { name: "UNSET TBLPROPERTIES", parameters: vec![("properties", key.to_owned())] }, |txn| {
            // A key that another engine left can be removed even if it is unknown here.
            let key = match canonical_key(key) {
                Err(_) if txn.definition.properties.0.contains_key(key) && !INTERNAL.contains(&key) => key.to_owned(),
                checked => checked?,
            };
            txn.put_property(key, None)
        })
    }

    /// Adds a condition that every row must make true, after checking the existing rows.
    pub fn add_constraint(&mut self, name: &str, condition: Expr) -> Result<()> {
        let parameters = vec![("name", name.to_owned()), ("expr", condition.to_string())];
        self.run(Operation { name: "ADD CONSTRAINT", parameters }, |txn| txn.constrain(name, &condition))
    }

    /// Removes a constraint.
    pub fn drop_constraint(&mut self, name: &str) -> Result<()> {
        self.run(Operation { name: "DROP CONSTRAINT", parameters: vec![("name", name.to_owned())] }, |txn| {
            let Some(key) = constraint_key(&txn.definition, name) else {
                let known = txn.definition.properties.0.keys().filter_map(|key| key.strip_prefix(CONSTRAINT_PREFIX));
                let hint = nearest(name, known).map_or(String::new(), |near| format!("; did you mean `{near}`?"));
                bail!(InvalidInput, "there is no constraint `{}`{hint}", excerpt(name));
            };
            txn.put_property(key, None)
        })
    }

    fn put_property(&mut self, key: String, value: Option<String>) -> Result<()> {
        self.redefine(|definition| {
            match value {
                Some(value) => definition.properties.0.insert(key, value),
                None => definition.properties.0.remove(&key),
            };
            Ok(())
        })
    }

    fn edit_fields(&mut self, parent: &[String], edit: &mut dyn FnMut(&mut Vec<Field>) -> Result<()>) -> Result<()> {
        self.set_schema(edit_struct(self.schema(), parent, edit)?)
    }

    /// Splits the path of a column to drop or rename, after checking that it is mapped and that nothing uses it.
    fn mapped_and_unused(&self, path: &str, verb: &str) -> Result<(Vec<String>, String)> {
        let (parent, name) = split_path(path)?;
        edit_struct(self.schema(), &parent, &mut |fields| Schema::new(fields.clone()).require(&name).map(drop))?;
        if self.definition.mapping()? == Mapping::None {
            let table = self.root().name.clone();
            let remedy = Remedy::SetProperty { table, key: MAPPING_MODE.to_owned(), value: "name".to_owned() };
            let unmapped = error!(InvalidInput, "a column can be {verb} only with column mapping");
            return Err(unmapped.suggest("turn that on with", remedy));
        }
        let whole = [parent.clone(), vec![name.clone()]].concat();
        self.require_unused(&whole, verb)?;
        let indexed = self.definition.properties.0.get(INDEXED_COLUMNS).map_or("", String::as_str);
        if named_columns(indexed).any(|other| other.len() >= whole.len() && overlaps(&other, &whole)) {
            bail!(InvalidInput, "`{path}` cannot be {verb} while the property `{INDEXED_COLUMNS}` names it");
        }
        Ok((parent, name))
    }

    /// Fails if a constraint, an invariant or a generated column depends on the column at this path.
    pub(super) fn require_unused(&self, path: &[String], verb: &str) -> Result<()> {
        let generated =
            |field: &Field| Some((format!("the generated column `{}`", field.name), metadata_text(field, GENERATION)?));
        let mut expressions = conditions(&self.definition)?;
        expressions.extend(self.schema().fields().iter().filter_map(generated));
        for (user, text) in expressions {
            // Text that does not name the column is not parsed, so an expression that we cannot parse is no obstacle.
            if !text.to_lowercase().contains(&path[0].to_lowercase().replace('`', "``")) {
                continue;
            }
            let parsed =
                text.parse::<Expr>().map_err(|error| error.with_kind(crate::ErrorKind::Unsupported).at(&user))?;
            if parsed.columns().iter().any(|used| overlaps(used, path)) {
                bail!(InvalidInput, "`{}` cannot be {verb} while {user} uses it", path.join("."));
            }
        }
        Ok(())
    }

    fn constrain(&mut self, name: &str, condition: &Expr) -> Result<()> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            bail!(InvalidInput, "a constraint's name must be letters, digits and underscores, not `{}`", excerpt(name));
        } else if constraint_key(&self.definition, name).is_some() {
            bail!(AlreadyExists, "there is a constraint `{name}` already");
        }
        require_bytewise(condition, self.schema())?;
        let needed = project_positions(self.schema(), Predicate::new(condition, self.schema())?.paths())?;
        if let Some(snapshot) = self.rows_to_change()? {
            let predicate = Predicate::new(condition, &needed)?;
            let budget = self.budget.clone();
            let targets = Targets::read_by(self, snapshot, None)?;
            let rule = || format!("the new constraint `{name}` ({condition})");
            let check = |piece: Piece| {
                require_all(&predicate, &piece.batch, &budget, &rule)?;
                Ok(((), 0))
            };
            let every_file = targets.indexes(|_| true);
            targets.read(&every_file, Side::Unmarked, &targets.reading(needed, None)?, &check, &mut Ok)?;
        } else if self.has_staged_files() {
            bail!(InvalidInput, "a constraint must be added before rows in its transaction");
        }
        let key = format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase());
        self.put_property(key, Some(condition.to_string()))
    }

    /// Adds again each file that has no row ids, so that the commit gives it some.
    fn give_rows_ids(&mut self) -> Result<()> {
        if self.definition.properties.get(&ROW_TRACKING_SUSPENDED)? {
            bail!(InvalidInput, "row tracking cannot be turned on while `{}` is true", ROW_TRACKING_SUSPENDED.key);
        }
        let Some(snapshot) = self.rows_to_change()? else { return Ok(()) };
        let targets = Targets::read_by(self, snapshot.clone(), None)?;
        for file in targets.files {
            if file.add.base_row_id.is_some() {
                continue;
            }
            let rows = snapshot.open_added(&file.add, &self.budget)?.reader.rows();
            self.stage_add(Add { data_change: false, ..file.add }.with_row_count(rows))?;
            self.staged.restated += 1;
        }
        Ok(())
    }
}

fn require_free(fields: &[Field], name: &str) -> Result<()> {
    match fields.iter().find(|field| same_name(&field.name, name)) {
        Some(taken) => {
            let refusal = error!(InvalidInput, "there is a column `{}` already", taken.name);
            Err(refusal.with_column(&taken.name))
        }
        None => Ok(()),
    }
}

fn constraint_key(definition: &Definition, name: &str) -> Option<String> {
    let is_it = |key: &&String| key.strip_prefix(CONSTRAINT_PREFIX).is_some_and(|own| same_name(own, name));
    definition.properties.0.keys().find(is_it).cloned()
}

/// Whether one path leads to or through the other.
fn overlaps(a: &[String], b: &[String]) -> bool {
    a.iter().zip(b).all(|(a, b)| same_name(a, b))
}

fn same_path(a: &[String], b: &[String]) -> bool {
    a.len() == b.len() && overlaps(a, b)
}
