//! The one way to change a table. An operation stages actions and notes what it read; `commit` does the rest.

mod apps;
mod commit;
mod confirm;
mod conflict;
mod metrics;
pub(crate) mod new_table;
mod read_back;
pub(crate) mod report;
pub(crate) mod state;

use std::fmt;
use std::sync::Arc;

use self::apps::App;
use self::conflict::ReadSet;
use self::metrics::Tally;
use self::report::Report;
use self::state::SideState;
use super::action::{Add, Cdc, Domain, Part, Remove};
use super::define::Definition;
use super::define::columns::path_to;
use super::define::settings::{TARGET_FILE_SIZE, parse_file_size};
use super::properties::{APPEND_ONLY, CHANGE_DATA_FEED};
use super::schema_json::has_user_type;
use super::snapshot::Snapshot;
use super::write::files::{FileKind, FileWriter};
use super::write::rules::Rules;
use super::write::staging::Staging;
use crate::base::budget::{Budget, Charge};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::storage::now_millis;
use crate::storage::table_store::TableStore;
use crate::sys::random::new_uuid;
use crate::value::types::{DataType, Field, Schema};

const DEFAULT_FILE_SIZE: u64 = 128 << 20;
pub(crate) const CHANGE_TYPE: &str = "_change_type";

/// Changes that become one new version of a table, or nothing.
///
/// Data files are written as operations are called, and no reader sees them before [`commit`](Transaction::commit).
/// Dropping a transaction, or a failed operation, deletes them; after a failure the transaction cannot be committed.
/// Appends can follow any operation, but one that reads or replaces the table's rows must come before other changes
/// to rows.
///
/// ```
/// use picodelta::{NewTable, Row, Schema, Table};
/// # let folder = std::env::temp_dir().join(format!("picodelta-doc-txn-{}", std::process::id()));
///
/// let schema: Schema = "id long not null, city string".parse()?;
/// let mut txn = NewTable::new(schema.clone()).partition_by(["city"]).begin(&folder)?;
/// txn.append([Row::new(&schema, [1.into(), "Oslo".into()])?, Row::new(&schema, [2.into(), "Lima".into()])?])?;
/// assert_eq!(txn.commit()?.version, 0);
///
/// let mut txn = Table::open(&folder)?.snapshot()?.begin()?;
/// txn.delete("city = 'Oslo'".parse()?)?;
/// assert_eq!(txn.commit()?.rows_removed, 1);
/// # std::fs::remove_dir_all(folder)?;
/// # Ok::<(), picodelta::Error>(())
/// ```
#[must_use = "nothing changes until the transaction is committed"]
pub struct Transaction {
    /// Absent for a new table.
    pub(crate) base: Option<Snapshot>,
    pub(crate) definition: Definition,
    pub(crate) staging: Arc<Staging>,
    pub(crate) budget: Budget,
    pub(crate) staged: Staged,
    pub(crate) reads: ReadSet,
    pub(crate) report: Report,
    pub(crate) tally: Tally,
    pub(crate) schema_policy: SchemaPolicy,
    /// The first operation names the commit.
    pub(crate) operation: Option<Operation>,
    pub(crate) progress: Option<Box<dyn FnMut(u64) + Send>>,
    id: String,
    side_state: Option<Arc<SideState>>,
    records_empty: bool,
    has_failed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SchemaPolicy {
    Enforce,
    Merge,
    Overwrite,
}

pub(crate) struct Operation {
    pub name: &'static str,
    pub parameters: Vec<(&'static str, String)>,
}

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

impl Snapshot {
    /// Starts a transaction from this version. It fails if the table has a writer feature that is not supported.
    pub fn begin(&self) -> Result<Transaction> {
        let name = &self.root().name;
        self.protocol().check_writable(name)?;
        if has_user_type(&self.metadata().schema_string, self.options().budget().limits()) {
            bail!(
                Unsupported,
                "`{name}` has a column of a user-defined type, which picodelta reads but does not write"
            );
        }
        Transaction::new(self.root().clone(), Some(self.clone()), Definition::of(self))
    }
}

impl Transaction {
    fn new(root: Arc<TableStore>, base: Option<Snapshot>, definition: Definition) -> Result<Self> {
        let budget = root.options.budget();
        let staged = Staged::new(&budget);
        Ok(Transaction {
            base,
            definition,
            staging: Arc::new(Staging::new(root)),
            staged,
            reads: ReadSet::new(&budget),
            budget,
            report: Report::default(),
            tally: Tally::default(),
            schema_policy: SchemaPolicy::Enforce,
            operation: None,
            progress: None,
            id: new_uuid()?.to_string(),
            side_state: None,
            records_empty: false,
            has_failed: false,
        })
    }

    /// Makes later operations and the commit do all their checks and counting, and store nothing.
    pub fn dry_run(self) -> Self {
        self.staging.start_dry_run();
        self
    }

    /// Lets later operations add the columns and nested fields that their input has and the table lacks.
    pub fn merge_schema(self) -> Self {
        Transaction { schema_policy: SchemaPolicy::Merge, ..self }
    }

    /// Lets [`overwrite`](Transaction::overwrite) replace the schema with that of its input.
    pub fn overwrite_schema(self) -> Self {
        Transaction { schema_policy: SchemaPolicy::Overwrite, ..self }
    }

    /// Calls `report` now and then with the number of rows written so far.
    pub fn on_progress(self, report: impl FnMut(u64) + Send + 'static) -> Self {
        Transaction { progress: Some(Box::new(report)), ..self }
    }

    /// The id that the commit will have in the table's history.
    pub fn commit_id(&self) -> &str {
        &self.id
    }

    /// The table's schema, with the changes so far.
    pub fn schema(&self) -> &Schema {
        &self.definition.schema
    }

    /// Runs one operation. A failure may have staged half of it, so it ends the transaction.
    pub(crate) fn run(&mut self, operation: Operation, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.check_usable()?;
        self.operation.get_or_insert(operation);
        let outcome = if self.is_repeat() { Ok(()) } else { body(self) };
        outcome.map_err(|error| {
            self.has_failed = true;
            self.staging.discard();
            error.outdated_as_conflict().note("nothing was written")
        })
    }

    fn check_usable(&self) -> Result<()> {
        if self.has_failed {
            bail!(InvalidInput, "an earlier operation of this transaction failed");
        }
        Ok(())
    }

    pub(crate) fn root(&self) -> &Arc<TableStore> {
        &self.staging.root
    }

    /// The version whose rows an operation reads. It fails after other changes, which that version would not show.
    pub(crate) fn rows_to_change(&self) -> Result<Option<Snapshot>> {
        let has_other_columns = self.base.as_ref().is_some_and(|base| *base.schema() != self.definition.schema);
        if self.has_staged_files() || has_other_columns {
            bail!(
                InvalidInput,
                "an operation that reads the table's rows must come before other changes in its transaction"
            );
        }
        Ok(self.base.clone())
    }

    pub(crate) fn has_staged_files(&self) -> bool {
        !self.staged.adds.is_empty() || !self.staged.removes.is_empty()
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

    pub(crate) fn side_state(&mut self) -> Result<Arc<SideState>> {
        match (&self.side_state, &self.base) {
            (Some(state), _) => Ok(state.clone()),
            (None, Some(base)) => {
                let state = SideState::of(base, &self.budget).map_err(Error::outdated_as_conflict)?;
                Ok(self.side_state.insert(Arc::new(state)).clone())
            }
            (None, None) => Ok(Arc::default()),
        }
    }

    /// The stored paths of the columns that the table is clustered by.
    pub(crate) fn clustering_columns(&mut self) -> Result<Vec<Vec<String>>> {
        if self.definition.protocol.supports("clustering") {
            self.side_state()?.clustering_columns()
        } else {
            Ok(Vec::new())
        }
    }

    pub(crate) fn has_change_feed(&self) -> Result<bool> {
        self.definition.is_active("changeDataFeed", &CHANGE_DATA_FEED)
    }

    pub(crate) fn rules(&self) -> Result<Rules> {
        Rules::new(&self.definition, ErrorKind::Unsupported, &self.budget)
    }

    /// Keeps what the rules learned while rows passed through them.
    pub(crate) fn absorb(&mut self, rules: &Rules) {
        self.definition.schema = rules.schema_with_marks();
        if rules.nulled_empty_partition_value {
            self.report.note("empty partition values were stored as null, as the Delta protocol has it");
        }
    }

    pub(crate) fn target_file_size(&self) -> u64 {
        self.definition
            .properties
            .0
            .get(TARGET_FILE_SIZE)
            .and_then(|text| parse_file_size(text))
            .unwrap_or(DEFAULT_FILE_SIZE)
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

impl fmt::Debug for Transaction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Transaction").field("table", &self.root().name).field("id", &self.id).finish_non_exhaustive()
    }
}
