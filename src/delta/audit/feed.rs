//! The change data feed.

use std::sync::Arc;

use super::columns::{Change, Identity, compare, nullable};
use super::files::FileChanges;
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::options::Options;
use crate::delta::action::{Action, Add, Cdc, Metadata, Protocol};
use crate::delta::contents::Contents;
use crate::delta::file_set::{FilePairs, Order, Side};
use crate::delta::key_set::{Key, KeySet};
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::head::Head;
use crate::delta::log::lines::visit_commit;
use crate::delta::log::listing::Commit;
use crate::delta::log::replay::file_key;
use crate::delta::log::settle::until_settled;
use crate::delta::log::timeline::Timeline;
use crate::delta::properties::{CHANGE_DATA_CAPTURE, CHANGE_DATA_FEED, Properties};
use crate::delta::scan::builder::{Derived, Scan};
use crate::delta::snapshot::Snapshot;
use crate::delta::table::{At, Table};
use crate::delta::txn::CHANGE_TYPE;
use crate::delta::widening::is_widening;
use crate::error::{Error, Remedy, Result, bail, error, excerpt};
use crate::expr::Expr;
use crate::query::output::Streams;
use crate::query::reading::{DataFile, Reading, flatten};
use crate::value::owned::Value;
use crate::value::types::{DataType, Field, Schema};

const COMMIT_VERSION: &str = "_commit_version";
const COMMIT_TIMESTAMP: &str = "_commit_timestamp";

impl Table {
    /// The change data feed of the versions `from` to `to`, or to the latest. Both ends are included.
    ///
    /// The rows come oldest commit first. They have the columns of the last version, then `_change_type`,
    /// `_commit_version` and `_commit_timestamp`. The feed must have been on throughout, and the columns may only have
    /// been added to, renamed or widened. [`Snapshot::diff_rows`] has neither need.
    ///
    /// ```no_run
    /// use picodelta::{Table, col};
    ///
    /// let deleted = Table::open("orders")?.changes(7, None)?.filter(col("_change_type").eq("delete"));
    /// println!("{} rows were deleted since version 7", deleted.count()?);
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn changes(&self, from: u64, to: Option<u64>) -> Result<Scan> {
        if let Some(to) = to.filter(|to| *to < from) {
            bail!(InvalidInput, "the changes cannot end at version {to} when they start at {from}");
        }
        let budget = self.root.options.budget();
        let first = self.load(At::Version(from), &budget)?;
        let last = first.other_version(to, Some(first.head()), &budget)?;
        let commits = until_settled(|| commits_with_changes(&first, &last, &budget))?;
        let extra = [
            Field::new(CHANGE_TYPE, DataType::String),
            Field::new(COMMIT_VERSION, DataType::Long),
            Field::new(COMMIT_TIMESTAMP, DataType::Timestamp),
        ];
        if let Some(taken) = extra.iter().find(|field| last.schema().index_of(&field.name).is_some()) {
            bail!(Unsupported, "`{}` has a column `{}`, a name that the feed needs", self.root.name, taken.name);
        }
        let schema = Schema::new(nullable(last.schema()).fields().iter().cloned().chain(extra));
        Ok(Scan::derived(Feed { last, schema, commits: Arc::new(commits) }))
    }
}

/// The version and time in microseconds of each commit that changed rows, once all are known to be readable.
fn commits_with_changes(first: &Snapshot, last: &Snapshot, budget: &Budget) -> Result<Buffer<(u64, i64)>> {
    let root = last.root();
    let mut commits = Buffer::new(budget);
    let timeline = Timeline::read(root, last.head(), budget)?;
    let mut era = Era::new(first.head().clone(), budget)?;
    for version in first.version()..=last.version() {
        let Some(position) = timeline.listing.position(version) else {
            let name = &root.name;
            let gone =
                error!(NotFound, "`{name}` no longer has the commit of version {version}, so its changes are gone");
            return Err(gone.with_version(version));
        };
        let commit: Commit = timeline.listing.commits[position];
        let outline = Outline::read(last, version, budget)?;
        // Removed files were written for the columns as they were before the commit.
        if outline.removes && !outline.has_change_files && version > 0 {
            if version > first.version() {
                era.check_readable_as(last, version - 1, budget)?;
            } else if outline.metadata.is_some() {
                let previous = last.other_version(Some(version - 1), None, budget)?;
                Era::new(previous.head().clone(), budget)?.check_readable_as(last, version - 1, budget)?;
            }
        }
        if outline.metadata.is_some() || outline.protocol.is_some() {
            let mut head = era.head.clone();
            head.protocol = outline.protocol.map_or(head.protocol, Arc::new);
            head.metadata = outline.metadata.map_or(head.metadata, Arc::new);
            head.protocol.check_readable(&root.name)?;
            era = Era::new(head, budget)?;
        }
        if !era.properties.get(&CHANGE_DATA_FEED)? {
            let name = &root.name;
            let key = CHANGE_DATA_FEED.key;
            let off = error!(InvalidInput, "the change data feed of `{name}` was off at version {version} ({key})");
            let off = off.note(format_args!("{} needs no feed", Remedy::DiffRows));
            return Err(off.with_version(version).with_remedies([Remedy::DiffRows]));
        }
        if outline.adds || outline.removes || outline.has_change_files {
            era.check_readable_as(last, version, budget)?;
            commits.push((version, timeline.time_of(root, commit, budget)?))?;
        }
    }
    Ok(commits)
}

/// What kinds of action a commit has. Only adds and removes that change data count.
#[derive(Default)]
struct Outline {
    protocol: Option<Protocol>,
    metadata: Option<Metadata<'static>>,
    adds: bool,
    removes: bool,
    has_change_files: bool,
}

impl Outline {
    fn read(table: &Snapshot, version: u64, budget: &Budget) -> Result<Outline> {
        let mut outline = Outline::default();
        visit_commit(table.root(), version, budget, &mut |action| {
            match action {
                Action::Protocol(protocol) => outline.protocol = Some(protocol),
                Action::Metadata(metadata) => outline.metadata = Some(metadata.into_owned()),
                Action::Add(add) => outline.adds |= add.data_change,
                Action::Remove(remove) => outline.removes |= remove.data_change,
                Action::Cdc(_) => outline.has_change_files = true,
                _ => {}
            }
            Ok(true)
        })?;
        Ok(outline)
    }
}

/// A run of versions with one protocol and metadata.
struct Era {
    head: Head,
    /// Only those that turn the feed on.
    properties: Properties,
    _charge: Charge,
    is_checked: bool,
}

impl Era {
    fn new(head: Head, budget: &Budget) -> Result<Era> {
        let _charge = budget.charge(head.heap_bytes())?;
        let is_needed = |key: &str| key == CHANGE_DATA_FEED.key || key == CHANGE_DATA_CAPTURE;
        let properties = Properties::picked(&head.metadata.configuration, &is_needed);
        Ok(Era { head, properties, _charge, is_checked: false })
    }

    /// Fails unless the era's files give their whole rows when they are read as files of `last`.
    fn check_readable_as(&mut self, last: &Snapshot, version: u64, budget: &Budget) -> Result<()> {
        if self.is_checked {
            return Ok(());
        }
        self.is_checked = true;
        let name = &last.root().name;
        let locate = |error: Error| error.at(format_args!("`{name}` at version {version}")).with_version(version);
        let contents = Contents::read(&self.head, budget).map_err(locate)?;
        let Contents { schema, partitioning, .. } = &contents;
        let identity = Identity::between(schema, last.schema());
        let mut obstacle = None;
        compare(schema, last.schema(), &mut |difference| {
            let name = || excerpt(&difference.describe().name);
            match difference.change {
                _ if obstacle.is_some() => {}
                Change::Retyped(old, new) if !is_widening(old, new) => {
                    obstacle = Some(format!("the column `{}` went from {old} to {new}", name()));
                }
                Change::Dropped(_) => {
                    obstacle = Some(format!("the column `{}` of version {version} was dropped", name()))
                }
                _ => {}
            }
            Ok(())
        })?;
        if identity == Identity::Name {
            obstacle.get_or_insert_with(|| "the columns were mapped anew".to_owned());
        } else if !identity.is_same_list(partitioning.schema.fields(), last.partition_columns()) {
            obstacle.get_or_insert_with(|| "the partition columns changed".to_owned());
        }
        let Some(obstacle) = obstacle else { return Ok(()) };
        let name = &last.root().name;
        let last = last.version();
        let mixed = error!(
            Unsupported,
            "the changes of `{name}` have no one schema: between versions {version} and {last}, {obstacle}"
        );
        Err(mixed
            .with_version(version)
            .suggest("read the versions before and after that apart, or use", Remedy::DiffRows))
    }
}

#[derive(Clone)]
struct Feed {
    last: Snapshot,
    schema: Schema,
    commits: Arc<Buffer<(u64, i64)>>,
}

impl Derived for Feed {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn budget(&self) -> Result<Budget> {
        self.last.budget()
    }

    fn options(&self) -> &Options {
        self.last.options()
    }

    fn streams(&self, wanted: &Schema, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        let reading = Reading::new(&self.schema, wanted.clone(), filter, self.last.matching())?;
        let feed = self.clone();
        let budget = budget.clone();
        let commits = (0..self.commits.len()).map(move |at| feed.files_of(feed.commits[at], &budget));
        Ok(reading.streams(Box::new(flatten(commits).map(|file| file?))))
    }
}

impl Feed {
    /// A commit's change files, or else its removed rows and then its added ones. Each is opened when it is reached.
    fn files_of(
        &self,
        (version, time): (u64, i64),
        budget: &Budget,
    ) -> Result<impl Iterator<Item = Result<DataFile>> + Send + use<>> {
        let (changes, are_change_files) = self.read_commit(version, budget)?;
        let changes = Arc::new(changes);
        let rows_of = |side: Side| {
            changes.clone().open(side, self.last.clone(), version, budget.clone()).map(move |opened| {
                let mut file = opened?;
                file.constants.insert(COMMIT_VERSION.to_owned(), Value::Integer(version as i64));
                file.constants.insert(COMMIT_TIMESTAMP.to_owned(), Value::Timestamp(time));
                if !are_change_files {
                    file.constants.insert(CHANGE_TYPE.to_owned(), side.change_type().into());
                }
                Ok(file)
            })
        };
        Ok(rows_of(Side::Before).chain(rows_of(Side::After)))
    }

    /// Also says whether the files are change files, which stand for all of a commit's adds and removes.
    fn read_commit(&self, version: u64, budget: &Budget) -> Result<(FileChanges, bool)> {
        let root = self.last.root();
        let is_partitioned = !self.last.partition_columns().is_empty();
        let lacks_values = |add: &Add<'_>| is_partitioned && add.partition_values.0.is_empty();
        let place = |add: &Add<'_>| Key::of(&file_key(root, &add.path, None));
        let mut pairs = FilePairs::new(root, Order::Met, budget)?;
        let mut are_change_files = false;
        let mut lacking = KeySet::new(budget);
        visit_commit(root, version, budget, &mut |action| {
            let (side, add) = match action {
                Action::Add(add) if add.data_change && !are_change_files => (Side::After, add),
                Action::Remove(remove) if remove.data_change && !are_change_files => (Side::Before, remove.into()),
                Action::Cdc(Cdc { path, partition_values, size, .. }) => {
                    if !are_change_files && !pairs.is_empty() {
                        pairs = FilePairs::new(root, Order::Met, budget)?;
                    }
                    are_change_files = true;
                    (Side::After, Add { path, partition_values, size, ..Add::default() })
                }
                _ => return Ok(true),
            };
            if side == Side::Before && lacks_values(&add) {
                lacking.insert(place(&add))?;
            }
            pairs.push(side, &Add { stats: None, ..add })?;
            Ok(true)
        })?;
        // The partition values that a `remove` left out are those of the file's `add` in the version before.
        if !are_change_files && !lacking.is_empty() {
            let previous = self.last.other_version(Some(version.saturating_sub(1)), None, budget)?;
            previous.visit_state(&["add"], Detail::Files, budget, &mut |action| match action {
                Action::Add(add) if lacking.remove(place(&add)) => pairs.correct_before(&add),
                _ => Ok(()),
            })?;
        }
        let mut changes = FileChanges::new(budget);
        pairs.finish(&mut |change| {
            if let Some(Add { path, .. }) = change.before.as_ref().filter(|add| lacks_values(add)) {
                let name = &root.name;
                let lack = error!(
                    Corrupt,
                    "version {version} of `{name}` removes `{path}`, whose partition values are not in the log"
                );
                return Err(lack.with_file(path).with_version(version));
            }
            changes.push(&change)
        })?;
        Ok((changes, are_change_files))
    }
}
