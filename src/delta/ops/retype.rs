//! Changes a column's type: in the metadata alone where the protocol allows, or else by rewriting every file.

use super::alter::split_path;
use super::rewrite::{Output, Side, Targets, live_rows};
use crate::delta::define::columns::{IDENTITY_START, edit_struct, json_string};
use crate::delta::define::settings::TYPE_WIDENING;
use crate::delta::expr::{CastMode, cast_column};
use crate::delta::schema_json::{TYPE_CHANGES, is_widening};
use crate::delta::txn::{Operation, Transaction};
use crate::dremel::batch::Batch;
use crate::dremel::types::{DataType, Field, Schema};
use crate::error::{Context, Result, bail};

impl Transaction {
    /// Widens the type of a column or nested field without rewriting files, turning on type widening for the table.
    ///
    /// The protocol allows longer integers, integers to `double` or `decimal`, `float` to `double`, wider decimals, and
    /// `date` to `timestamp_ntz`, also inside arrays and maps.
    pub fn widen_column(&mut self, path: &str, data_type: DataType) -> Result<()> {
        self.run(describe(path, &data_type), |txn| {
            let is_partition = txn.definition.is_partition_column(path.trim_matches('`'));
            let mut is_changed = false;
            let schema = txn.retyped(path, &mut |field| {
                let mut changes = Vec::new();
                // A float's partition text would read as another double than the float's own value.
                let reads_alike = !(is_partition && field.data_type == DataType::Float);
                let old = field.data_type.to_string();
                if !reads_alike || widen(&mut field.data_type, &data_type, "", &mut changes).is_none() {
                    bail!(InvalidInput, "`{path}` cannot go from {old} to {data_type} in place; use --rewrite");
                }
                is_changed = !changes.is_empty();
                record_changes(field, changes);
                Ok(())
            })?;
            txn.redefine(|definition| {
                definition.schema = schema;
                definition.properties.0.extend(is_changed.then(|| (TYPE_WIDENING.key.to_owned(), "true".to_owned())));
                Ok(())
            })
        })
    }

    /// Gives a column or nested field any type by rewriting every file. A value that does not fit exactly is an error.
    pub fn rewrite_column(&mut self, path: &str, data_type: DataType) -> Result<()> {
        self.run(describe(path, &data_type), |txn| {
            let (snapshot, old) = (txn.rows_to_change()?, txn.schema().clone());
            let schema = txn.retyped(path, &mut |field| {
                if field.data_type.to_string() != data_type.to_string() {
                    // A type taken from another table must not bring that table's column mapping along.
                    field.data_type =
                        data_type.map_fields(&mut |inner| Field { stored_name: None, stored_id: None, ..inner });
                    field.metadata.remove(TYPE_CHANGES);
                }
                Ok(())
            })?;
            let Some(snapshot) = snapshot.filter(|_| schema != old) else { return txn.set_schema(schema) };
            let (targets, budget) = (Targets::read_by(txn, snapshot.clone(), None)?, txn.budget.clone());
            txn.set_schema(schema)?;
            for file in &targets.files {
                txn.stage_remove(&file.add, true)?;
                txn.report.rows_removed += live_rows(&snapshot, &file.add, &budget)?;
            }
            let new = Schema::new(txn.schema().fields().iter().chain(targets.tracking_fields()).cloned());
            let mut output = Output::new(txn, targets.tracking_fields())?;
            targets.read_rows((&targets.indexes(|_| true), Side::Unmarked), &mut |piece| {
                let columns = piece.batch.columns.iter().zip(targets.schema.fields()).zip(new.fields()).map(
                    |((column, from), to)| {
                        cast_column(column, &from.data_type, &to.data_type, CastMode::Lossless, &budget)
                            .at(|| format!("column `{}`", to.name))
                    },
                );
                output.update(Batch::new(new.clone(), columns.collect::<Result<_>>()?, piece.batch.len))
            })?;
            output.finish()
        })
    }

    fn retyped(&self, path: &str, change: &mut dyn FnMut(&mut Field) -> Result<()>) -> Result<Schema> {
        let (parent, name) = split_path(path)?;
        self.require_unused(&[parent.clone(), vec![name.clone()]].concat(), "given another type")?;
        edit_struct(self.schema(), &parent, &mut |fields| {
            let at = Schema::new(fields.clone()).require(&name)?;
            if fields[at].metadata.contains_key(IDENTITY_START) {
                bail!(InvalidInput, "`{path}` is an identity column, and must stay a long");
            }
            change(&mut fields[at])
        })
    }
}

fn describe(path: &str, data_type: &DataType) -> Operation {
    Operation { name: "CHANGE COLUMN", parameters: vec![("column", path.to_owned()), ("type", data_type.to_string())] }
}

/// Widens `own` to `wanted`, listing the changes as JSON. `None` if the protocol does not allow it.
fn widen(own: &mut DataType, wanted: &DataType, path: &str, changes: &mut Vec<String>) -> Option<()> {
    let below = |part: &str| if path.is_empty() { part.to_owned() } else { format!("{path}.{part}") };
    match (own, wanted) {
        (DataType::Array { element, .. }, DataType::Array { element: wanted, .. }) => {
            widen(element, wanted, &below("element"), changes)
        }
        (DataType::Map { key, value, .. }, DataType::Map { key: wanted_key, value: wanted_value, .. }) => {
            widen(key, wanted_key, &below("key"), changes)?;
            widen(value, wanted_value, &below("value"), changes)
        }
        (own, wanted) if own.to_string() == wanted.to_string() => Some(()),
        (own, wanted) if !wanted.is_nested() && *own != DataType::Void && is_widening(own, wanted) => {
            let place = if path.is_empty() { String::new() } else { format!(",\"fieldPath\":{}", json_string(path)) };
            changes.push(format!("{{\"fromType\":\"{own}\",\"toType\":\"{wanted}\"{place}}}"));
            *own = wanted.clone();
            Some(())
        }
        _ => None,
    }
}

fn record_changes(field: &mut Field, changes: Vec<String>) {
    let earlier = field.metadata.get(TYPE_CHANGES).and_then(|json| json.trim().strip_prefix('[')?.strip_suffix(']'));
    let all: Vec<String> =
        earlier.filter(|json| !json.trim().is_empty()).map(str::to_owned).into_iter().chain(changes).collect();
    if !all.is_empty() {
        field.metadata.insert(TYPE_CHANGES.to_owned(), format!("[{}]", all.join(",")));
    }
}
