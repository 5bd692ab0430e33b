//! Brings back an earlier version as a new one.

use std::collections::{HashMap, HashSet};

use super::rewrite::{Targets, live_rows};
use crate::delta::action::{Add, Domain};
use crate::delta::define::Definition;
use crate::delta::define::settings::{INTERNAL, PROTECTED_BEFORE, ROW_TRACKING, ROW_TRACKING_SUSPENDED};
use crate::delta::deletion::file_uris;
use crate::delta::properties::{IN_COMMIT_TIMESTAMPS, MAPPING_MODE, Mapping};
use crate::delta::snapshot::Snapshot;
use crate::delta::table::{At, Table};
use crate::delta::txn::state::{CLUSTERING_DOMAIN, SideState};
use crate::delta::txn::{Operation, Transaction};
use crate::error::{ErrorKind, Result, bail};
use crate::value::fields::{IDENTITY_MARK, IDENTITY_START};
use crate::value::types::Schema;

impl Transaction {
    /// Brings back the rows, schema and properties of an earlier version, after checking that its files still exist.
    ///
    /// The protocol is not lowered, and in-commit timestamps and row tracking stay as they are now.
    pub fn restore(&mut self, at: At) -> Result<()> {
        self.run(Operation { name: "RESTORE", parameters: Vec::new() }, |txn| {
            let Some(now) = txn.rows_to_change()? else {
                bail!(NotFound, "a table that is being created has no earlier version")
            };
            let then = Table { root: now.root().clone() }.snapshot_at(at)?;
            if let Some(operation) = &mut txn.operation {
                operation.parameters.push(("version", then.version().to_string()));
            }
            txn.restore_files(&now, &then)?;
            txn.restore_clustering(&then)?;
            txn.definition = restored(Definition::of(&then), &txn.definition)?;
            txn.definition.protocol.check_writable(&txn.root().name)
        })
    }

    /// Brings back the clustering columns too, since today's may not be in the old schema.
    fn restore_clustering(&mut self, then: &Snapshot) -> Result<()> {
        if self.definition.protocol.supports("clustering") {
            let old = SideState::of(then, &self.budget)?.domains.remove(CLUSTERING_DOMAIN);
            if old.as_ref() != self.side_state()?.domains.get(CLUSTERING_DOMAIN) {
                let configuration = old.unwrap_or_else(|| r#"{"clusteringColumns":[]}"#.to_owned());
                let domain = CLUSTERING_DOMAIN.to_owned();
                self.staged.domains.push(Domain { domain, configuration, removed: false });
            }
        }
        Ok(())
    }

    fn restore_files(&mut self, now: &Snapshot, then: &Snapshot) -> Result<()> {
        let current = Targets::read_by(self, now.clone(), None)?;
        let wanted = Targets::find(self, then.clone(), None, &|_| true)?;
        self.tally.restored_table_files = wanted.files.len() as u64;
        self.tally.restored_table_bytes =
            wanted.files.iter().fold(0, |sum, file| file.add.size.unsigned_abs().saturating_add(sum));
        let root = self.root().clone();
        let place = |add: &Add| root.locate("", &add.path).map(|place| place.as_str().to_owned());
        let keys = |targets: &Targets| {
            let key = |add: &Add| {
                let vector = add.deletion_vector.as_ref().map(|vector| (vector.path_or_inline.clone(), vector.offset));
                Ok((place(add)?, vector))
            };
            targets.files.iter().map(|file| key(&file.add)).collect::<Result<Vec<_>>>()
        };
        let current_keys = keys(&current)?;
        let wanted_keys = keys(&wanted)?;
        let is_current: HashSet<_> = current_keys.iter().collect();
        let is_wanted: HashSet<_> = wanted_keys.iter().collect();

        // Rows gained by each file, where only its deletion vector may differ.
        let mut gains: HashMap<&str, i128> = HashMap::new();
        let now_at: HashMap<&str, &Add> =
            current_keys.iter().zip(&current.files).map(|(key, file)| (&*key.0, &file.add)).collect();
        for (file, key) in current.files.iter().zip(&current_keys).filter(|(_, key)| !is_wanted.contains(key)) {
            self.stage_remove(&file.add, true)?;
            *gains.entry(&key.0).or_default() -= i128::from(live_rows(now, &file.add, &self.budget)?);
        }
        for (file, key) in wanted.files.iter().zip(&wanted_keys).filter(|(_, key)| !is_current.contains(key)) {
            let opened = then.open_added(&file.add, &self.budget).map_err(|error| match error.kind() {
                ErrorKind::NotFound => {
                    error.at(format_args!("version {} cannot be restored", then.version())).with_version(then.version())
                }
                _ => error,
            })?;
            *gains.entry(&key.0).or_default() += i128::from(opened.rows());
            for uri in file_uris(&file.add.path, file.add.deletion_vector.as_ref())? {
                self.staging.borrow(uri.into_owned());
            }
            // A file may have been given row ids since, and keeps them.
            let Add { base_row_id, default_row_commit_version, .. } =
                *now_at.get(&*key.0).copied().unwrap_or(&file.add);
            let add = Add { data_change: true, base_row_id, default_row_commit_version, ..file.add.clone() };
            self.stage_add(add.with_row_count(opened.reader.rows()))?;
        }
        // Widening a partition column restates its values, in a text that the narrower type may not parse.
        if now.partitioning().schema != then.partitioning().schema {
            for (file, key) in wanted.files.iter().zip(&wanted_keys).filter(|(_, key)| is_current.contains(key)) {
                let add = now_at[&*key.0];
                if add.partition_values != file.add.partition_values {
                    let partition_values = file.add.partition_values.clone();
                    self.stage_add(Add { partition_values, data_change: false, ..add.clone() })?;
                    self.staged.restated += 1;
                }
            }
        }
        self.report.rows_added += gains.values().map(|gain| (*gain).max(0) as u64).sum::<u64>();
        self.report.rows_removed += gains.values().map(|gain| (-gain).max(0) as u64).sum::<u64>();
        Ok(())
    }
}

/// The old definition, with everything that must never go back taken from the current one.
fn restored(mut old: Definition, current: &Definition) -> Result<Definition> {
    let is_dropped = |name: &&str| !current.protocol.has_feature(name) && old.uses(name);
    if let Some(dropped) = old.protocol.writer_feature_names().into_iter().find(is_dropped) {
        bail!(Unsupported, "that version uses the feature `{dropped}`, which has since been dropped from the table");
    }
    // A mode that the old protocol left without effect must not gain one, since the old columns are not mapped.
    let was_mapped = old.mapping()? != Mapping::None;
    old.protocol = current.protocol.clone();
    if !was_mapped && old.mapping().ok() != Some(Mapping::None) {
        old.properties.0.remove(MAPPING_MODE);
    }
    let kept = [IN_COMMIT_TIMESTAMPS.key, PROTECTED_BEFORE.key, ROW_TRACKING.key, ROW_TRACKING_SUSPENDED.key];
    for key in INTERNAL.into_iter().chain(kept) {
        match current.properties.0.get(key) {
            Some(value) => old.properties.0.insert(key.to_owned(), value.clone()),
            None => old.properties.0.remove(key),
        };
    }
    // An identity column keeps today's high-water mark, so that no value is handed out twice.
    let mut fields = old.schema.fields().to_vec();
    for field in fields.iter_mut().filter(|field| field.metadata.contains_key(IDENTITY_START)) {
        let mut same = current.schema.fields().iter().filter(|own| own.stored_name() == field.stored_name());
        if let Some(mark) = same.find_map(|own| own.metadata.get(IDENTITY_MARK)) {
            field.metadata.insert(IDENTITY_MARK.to_owned(), mark.clone());
        }
    }
    old.schema = Schema::new(fields);
    Ok(old)
}
