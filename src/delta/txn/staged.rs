//! The actions that a transaction has gathered for its commit, and the writers of their files.

use super::apps::App;
use super::{CHANGE_TYPE, Transaction};
use crate::base::budget::{Budget, Charge};
use crate::delta::action::{Add, Cdc, Domain, Part, Remove};
use crate::delta::define::settings::{TARGET_FILE_SIZE, parse_file_size};
use crate::delta::properties::APPEND_ONLY;
use crate::delta::write::files::{FileKind, FileWriter};
use crate::error::{Result, bail};
use crate::sys::clock::now_millis;
use crate::value::types::{DataType, Field};

const DEFAULT_FILE_SIZE: u64 = 128 << 20;

/// The actions of the commit so far.
pub(crate) struct Staged {
    pub adds: Vec<Add<'static>>,
    pub removes: Vec<Remove<'static>>,
    /// Change files. Once a commit has one, the feed ignores its adds and removes, so they must cover every change.
    pub changes: Vec<Cdc<'static>>,
    pub domains: Vec<Domain>,
    pub apps: Vec<App>,
    /// How many of the adds only say more about a file that is in the table already.
    pub restated: usize,
    charge: Charge,
}

impl Staged {
    pub fn new(budget: &Budget) -> Self {
        Staged {
            adds: Vec::new(),
            removes: Vec::new(),
            changes: Vec::new(),
            domains: Vec::new(),
            apps: Vec::new(),
            restated: 0,
            charge: Charge::new(budget),
        }
    }
}

impl Transaction {
    pub(crate) fn has_staged_files(&self) -> bool {
        !self.staged.adds.is_empty() || !self.staged.removes.is_empty()
    }

    pub(crate) fn target_file_size(&self) -> u64 {
        let stated = self.definition.properties.0.get(TARGET_FILE_SIZE);
        stated.and_then(|text| parse_file_size(text)).unwrap_or(DEFAULT_FILE_SIZE)
    }

    pub(crate) fn data_writer(&mut self, extra: Vec<Field>, target_size: u64) -> Result<FileWriter> {
        let kind = FileKind { prefix: "", extra, target_size, clustering: Some(self.clustering_columns()?) };
        FileWriter::new(&self.definition, kind, &self.staging, &self.budget)
    }

    pub(crate) fn change_writer(&self) -> Result<FileWriter> {
        let extra = vec![Field::new(CHANGE_TYPE, DataType::String)];
        let kind = FileKind { prefix: "_change_data/", extra, target_size: self.target_file_size(), clustering: None };
        FileWriter::new(&self.definition, kind, &self.staging, &self.budget)
    }

    pub(crate) fn check_rows_may_go(&self) -> Result<()> {
        if self.definition.properties.get(&APPEND_ONLY)? {
            bail!(
                InvalidInput,
                "`{}` is append-only ({}=true), so its rows cannot be changed or removed",
                self.root().name,
                APPEND_ONLY.key
            );
        }
        Ok(())
    }

    pub(crate) fn stage_add(&mut self, add: Add<'static>) -> Result<()> {
        self.staged.charge.grow(2 * size_of::<Add>() + add.heap_bytes())?;
        self.staged.adds.push(add);
        Ok(())
    }

    pub(crate) fn stage_remove(&mut self, add: &Add<'static>, data_change: bool) -> Result<()> {
        if data_change {
            self.check_rows_may_go()?;
        }
        self.reads.add_file(self.staging.root.locate("", &add.path)?.as_str())?;
        // With a vector, readers need the row count to tell what was removed.
        let stats = if add.deletion_vector.is_some() { add.stats.clone() } else { None };
        let remove = Remove {
            path: add.path.clone(),
            deletion_timestamp: Some(now_millis()),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(add.partition_values.clone()),
            size: Some(add.size),
            stats,
            tags: add.tags.clone(),
            deletion_vector: add.deletion_vector.clone(),
            base_row_id: add.base_row_id,
            default_row_commit_version: add.default_row_commit_version,
        };
        self.staged.charge.grow(2 * size_of::<Remove>() + remove.heap_bytes())?;
        self.staged.removes.push(remove);
        Ok(())
    }

    pub(crate) fn stage_changes(&mut self, writer: FileWriter) -> Result<()> {
        for Add { path, partition_values, size, .. } in writer.finish()? {
            self.staged.changes.push(Cdc { path, partition_values, size, data_change: false, tags: None });
        }
        Ok(())
    }
}
