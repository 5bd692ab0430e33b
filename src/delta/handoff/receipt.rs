//! Files that many processes write and one commits.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::lines::{Line, parse_line};
use crate::base::budget::Charge;
use crate::delta::action::{Action, Add, Metadata, Part, Remove};
use crate::delta::define::Definition;
use crate::delta::define::settings::{CONSTRAINT_PREFIX, MATERIALIZE_PARTITIONS};
use crate::delta::log::checkpoint::Detail;
use crate::delta::log::lines::visit_commit;
use crate::delta::partition::Partitioning;
use crate::delta::properties::MAPPING_MODE;
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::count_records;
use crate::delta::txn::{Operation, Transaction};
use crate::delta::write::source::Source;
use crate::dremel::convert::Conversion;
use crate::dremel::file::FileReader;
use crate::dremel::shape::{self, Matching};
use crate::error::{Context, Error, ErrorKind, Result, bail, error, excerpt};
use crate::storage::table_store::{Place, encode};
use crate::text::input::Input;
use crate::value::types::{Field, Schema};

const KIND: &str = "receipt";

/// Data files that [`Transaction::stage`] wrote and no version has yet. It displays as one line of JSON.
#[derive(Clone, Debug)]
#[must_use = "the rows are in the table only once the receipt is committed"]
pub struct Receipt {
    json: String,
    notes: Vec<String>,
}

impl Receipt {
    /// What a person should know, such as guesses made about an input.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.json)
    }
}

impl From<Receipt> for Input {
    fn from(receipt: Receipt) -> Input {
        Input::bytes("a receipt", receipt.json.into_bytes())
    }
}

/// A receipt that fits the table. Its files have random names, so they are its identity.
struct Parsed {
    /// Only a later version can have added the files.
    version: u64,
    /// Each with its path in the table's store.
    files: Vec<(String, Add<'static>)>,
}

impl Transaction {
    /// Writes rows as [`append`](Transaction::append) does, and ends with a receipt in place of a commit.
    ///
    /// It must be the transaction's only operation, and the table must exist and have no identity column.
    ///
    /// ```
    /// use picodelta::{Input, NewTable, Table};
    /// # let folder = std::env::temp_dir().join(format!("picodelta-doc-stage-{}", std::process::id()));
    /// let text = |text: &str| Input::bytes("text", text.into());
    /// NewTable::new("id long".parse()?).begin(&folder)?.commit()?;
    /// let begin = || Table::open(&folder)?.snapshot()?.begin();
    ///
    /// // Each of these can run in a process of its own.
    /// let first = begin()?.stage(text(r#"{"id":1}"#))?;
    /// let second = begin()?.stage(text(r#"{"id":2}"#))?;
    ///
    /// let mut txn = begin()?;
    /// txn.append_receipts([first.clone(), second, first])?;
    /// assert_eq!(txn.commit()?.rows_added, 2);
    /// # std::fs::remove_dir_all(folder)?;
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn stage<'a>(self, rows: impl Into<Source<'a>>) -> Result<Receipt> {
        self.stage_source(rows.into())
    }

    /// Adds the files of [`Receipt`]s. Give the receipts themselves, or [`Input`]s that have one a line.
    ///
    /// A receipt for another table, schema, partitioning or set of constraints is refused. One that is given twice, or
    /// was committed before, is left out with a note. The files stay where they are if the transaction fails.
    pub fn append_receipts(&mut self, receipts: impl IntoIterator<Item = impl Into<Input>>) -> Result<()> {
        self.take_receipts(receipts.into_iter().map(Into::into).collect(), false)
    }

    /// Replaces all rows with those of [`Receipt`]s. If they were all committed before, it does nothing.
    ///
    /// It fails with [`Conflict`](ErrorKind::Conflict) if the table's rows changed after the oldest of them was staged.
    pub fn overwrite_with_receipts(&mut self, receipts: impl IntoIterator<Item = impl Into<Input>>) -> Result<()> {
        self.take_receipts(receipts.into_iter().map(Into::into).collect(), true)
    }

    fn stage_source(mut self, source: Source) -> Result<Receipt> {
        let base = self.base_for_receipts()?;
        if self.operation.is_some() || !self.staged.apps.is_empty() {
            bail!(InvalidInput, "a receipt holds only new rows, so staging must be all that its transaction does");
        }
        self.append(source)?;
        if self.definition != Definition::of(&base) {
            bail!(InvalidInput, "a receipt cannot change the schema; add the columns first; nothing was written");
        }
        let mut line = Line::new(KIND);
        line.json("version", &base.version().to_string());
        line.action(&Action::Metadata(self.terms()));
        line.actions("files", &mut self.staged.adds.drain(..).map(Action::Add));
        let json = line.finish(&self.budget)?;
        self.staging.keep();
        Ok(Receipt { json, notes: self.report.notes })
    }

    fn base_for_receipts(&self) -> Result<Snapshot> {
        let name = &self.root().name;
        if self.definition.uses("identityColumns") {
            bail!(Unsupported, "`{name}` has an identity column, to which separate writers would give the same values");
        }
        self.base.clone().ok_or_else(|| error!(NotFound, "`{name}` must be created before files are staged in it"))
    }

    /// All that decided which rows were accepted and how they were stored.
    fn terms(&self) -> Metadata<'static> {
        let mut terms =
            self.definition.metadata().essentials(|key| key == MAPPING_MODE || key.starts_with(CONSTRAINT_PREFIX));
        if self.definition.protocol.supports("materializePartitionColumns") {
            terms.configuration.0.push((MATERIALIZE_PARTITIONS.key.into(), Some("true".into())));
        }
        terms
    }

    fn take_receipts(&mut self, inputs: Vec<Input>, replaces: bool) -> Result<()> {
        let mode = if replaces { "Overwrite" } else { "Append" };
        self.run(Operation { name: "WRITE", parameters: vec![("mode", mode.to_owned())] }, |txn| {
            let base = txn.base_for_receipts()?;
            let mut held = Charge::new(&txn.budget);
            let receipts = txn.read_receipts(inputs, &mut held)?;
            let oldest = txn.check_versions(&base, &receipts)?;
            let committed = txn.committed_files(&base, &receipts)?;
            let files = txn.leave_out_repeats(receipts, &committed)?;
            if replaces && committed.is_empty() {
                txn.delete_rows(None)?;
                // Receipts without files leave no trace, but their retry finds nothing to remove.
                if !files.is_empty() || txn.has_staged_files() {
                    txn.check_rows_unchanged(oldest, &base)?;
                }
            } else if replaces && !files.is_empty() {
                bail!(
                    InvalidInput,
                    "some of the receipts were committed before, and an overwrite would lose their rows"
                );
            }
            if !txn.staged.changes.is_empty() {
                bail!(InvalidInput, "receipts cannot follow an operation that wrote to the change data feed");
            }
            txn.check_files(&files, &base)?;
            files.into_iter().try_for_each(|(path, add)| {
                let rows = add.stats.as_ref().and_then(count_records).unwrap_or(0);
                txn.report.rows_added = txn.report.rows_added.saturating_add(rows);
                txn.staging.borrow(add.path.to_string());
                txn.reads.shared_adds.insert(path);
                txn.stage_add(add)
            })
        })
    }

    fn read_receipts(&self, inputs: Vec<Input>, held: &mut Charge) -> Result<Vec<Parsed>> {
        let terms = self.terms();
        let partitioning = self.definition.partitioning()?;
        let mut receipts = Vec::new();
        for input in inputs {
            let name = input.name().to_owned();
            let before = receipts.len();
            input.visit_lines(&self.budget, &mut |line| {
                let (version, theirs, adds) = parse(line)?;
                check_terms(&theirs, &terms)?;
                // Each path is also a key in a few sets.
                let weights = adds.iter().map(|add| 3 * size_of::<Add>() + add.heap_bytes() + 4 * add.path.len());
                held.grow(2 * size_of::<Parsed>() + weights.sum::<usize>())?;
                let files = adds.into_iter().map(|add| self.admit(add, &partitioning)).collect::<Result<_>>()?;
                receipts.push(Parsed { version, files });
                Ok(())
            })?;
            // A worker that failed leaves an empty file, and its rows must not go missing unnoticed.
            if receipts.len() == before {
                bail!(InvalidInput, "{name} holds no receipt");
            }
        }
        if receipts.is_empty() {
            bail!(InvalidInput, "no receipt was given");
        }
        Ok(receipts)
    }

    /// Keeps of a file only what `stage` says of one.
    fn admit(&self, add: Add<'static>, partitioning: &Partitioning) -> Result<(String, Add<'static>)> {
        let is_hidden = |part: &str| part.starts_with(['_', '.']) && !part.contains('=');
        let path = match self.root().locate("", &add.path)? {
            Place::Inside(path) if !path.split('/').any(is_hidden) => path.into_owned(),
            _ => bail!(InvalidInput, "`{}` is outside the table's data", excerpt(&add.path)),
        };
        let columns = partitioning.schema.fields().iter().map(|field| field.stored_name());
        let keys: HashSet<&str> = add.partition_values.iter().map(|(key, _)| key).collect();
        if keys.len() != add.partition_values.0.len() || keys != columns.collect() {
            bail!(InvalidInput, "`{}` does not have one value for each partition column", excerpt(&path));
        }
        let values = partitioning.parse(&add.partition_values)?;
        let mut columns = partitioning.schema.fields().iter().zip(values.values());
        if let Some((field, _)) = columns.find(|(field, value)| !field.nullable && value.is_null()) {
            return Err(null_in(field).at(excerpt(&path)));
        }
        let Add { partition_values, size, modification_time, stats, .. } = add;
        let add = Add { partition_values, size, modification_time, stats, data_change: true, ..Add::default() };
        Ok((path.clone(), Add { path: encode(&path).into(), ..add }))
    }

    /// Returns the oldest version. One that the table has not reached would hide the commits that had its files.
    fn check_versions(&self, base: &Snapshot, receipts: &[Parsed]) -> Result<u64> {
        let versions = receipts.iter().map(|own| own.version);
        let newest = versions.clone().max().unwrap_or(0);
        // Workers may have started from a later version than this transaction did.
        if newest > base.version() && self.latest()?.is_none_or(|latest| newest > latest.version()) {
            bail!(InvalidInput, "a receipt was staged against version {newest}, which the table does not have");
        }
        Ok(versions.min().unwrap_or(0))
    }

    /// An overwrite starts when its rows are staged. The commit checks the versions after the base.
    fn check_rows_unchanged(&self, staged: u64, base: &Snapshot) -> Result<()> {
        for version in staged + 1..=base.version() {
            let mut has_changed = false;
            let visited = visit_commit(self.root(), version, &self.budget, &mut |action| {
                has_changed |= matches!(
                    action,
                    Action::Add(Add { data_change: true, .. }) | Action::Remove(Remove { data_change: true, .. })
                );
                Ok(!has_changed)
            });
            let what = match visited {
                Err(error) if error.kind() == ErrorKind::NotFound => "is no longer in the log",
                Err(error) => return Err(error),
                Ok(_) if has_changed => "changed the rows",
                Ok(_) => continue,
            };
            bail!(
                Conflict,
                "the overwrite of `{}` was staged against version {staged}, and version {version} {what}; stage it again",
                self.root().name
            );
        }
        Ok(())
    }

    /// Those of the receipts' files that some version has had.
    fn committed_files(&self, base: &Snapshot, receipts: &[Parsed]) -> Result<HashSet<String>> {
        let wanted: HashSet<&str> = receipts.iter().flat_map(|own| &own.files).map(|(path, _)| &**path).collect();
        let mut found = HashSet::new();
        let note = |found: &mut HashSet<String>, action: &Action| {
            let uri = match action {
                Action::Add(add) => &add.path,
                Action::Remove(remove) => &remove.path,
                _ => return,
            };
            let place = self.root().locate("", uri).ok().filter(|place| wanted.contains(place.as_str()));
            found.extend(place.map(|place| place.as_str().to_owned()));
        };
        base.visit_state(&["add", "remove"], Detail::Files, &self.budget, &mut |action| {
            note(&mut found, &action);
            Ok(())
        })?;
        // A checkpoint forgets old tombstones. Clocks and retentions change, so the commits that it covers are asked.
        let unsettled = receipts.iter().filter(|own| own.files.iter().any(|(path, _)| !found.contains(path)));
        let Some(oldest) = unsettled.map(|own| own.version).min() else { return Ok(found) };
        for version in oldest + 1..base.segment().commits().start {
            let visited = visit_commit(self.root(), version, &self.budget, &mut |action| {
                note(&mut found, &action);
                Ok(true)
            });
            visited.map_err(|error| match error.kind() {
                ErrorKind::NotFound => error!(
                    InvalidInput,
                    "a receipt from version {oldest} is too old: the log no longer tells whether it was committed"
                ),
                _ => error,
            })?;
        }
        Ok(found)
    }

    fn leave_out_repeats(
        &mut self,
        receipts: Vec<Parsed>,
        committed: &HashSet<String>,
    ) -> Result<Vec<(String, Add<'static>)>> {
        let mut files = Vec::new();
        let mut met = HashSet::new();
        let mut repeats = 0;
        for receipt in receipts {
            let is_known = |path: &String| committed.contains(path) || self.reads.shared_adds.contains(path);
            let new = receipt.files.iter().filter(|(path, _)| !is_known(path) && met.insert(path.clone())).count();
            match new {
                _ if new == receipt.files.len() => files.extend(receipt.files),
                0 => repeats += 1,
                _ => bail!(InvalidInput, "a receipt mixes new files with some that were given or committed before"),
            }
        }
        if repeats > 0 {
            let receipts = if repeats == 1 { "receipt was" } else { "receipts were" };
            self.report.note(format!("{repeats} {receipts} given or committed before, and left out"));
        }
        Ok(files)
    }

    fn check_files(&self, files: &[(String, Add<'static>)], base: &Snapshot) -> Result<()> {
        let root = self.root();
        let budget = &self.budget;
        let adds: HashMap<&str, &Add> = files.iter().map(|(path, add)| (&**path, add)).collect();
        let paths: Vec<String> = files.iter().map(|(path, _)| path.clone()).collect();
        let partitions = &base.partitioning().positions;
        let stored = base.schema().fields().iter().enumerate().filter(|(at, _)| !partitions.contains(at));
        let stored = Schema::new(stored.map(|(_, field)| field.clone()));
        root.request_each(&paths, |path| {
            let add = adds[path];
            let name = root.describe(path);
            let file = root.open(path).map_err(|error| error.note("a receipt names it"))?;
            if i64::try_from(file.size()) != Ok(add.size) {
                bail!(InvalidInput, "{name} has {} bytes, but its receipt says {}", file.size(), add.size);
            }
            // Counts are answered from the log, and row ids are handed out by it.
            let reader = FileReader::open(file, budget).at(|| &name)?;
            let rows = reader.rows();
            if add.stats.as_ref().and_then(count_records) != Some(rows) {
                bail!(InvalidInput, "{name} has {rows} rows, which is not what its receipt says");
            }
            check_columns(&reader, &stored, base.matching())
                .map_err(|error| error.reclassify(ErrorKind::Corrupt, ErrorKind::InvalidInput).at(&name))
        })
    }
}

/// Holds a footer to the table's types, and to its top-level NOT NULL columns.
fn check_columns(reader: &FileReader, stored: &Schema, matching: Matching) -> Result<()> {
    let shape = reader.bind(stored, matching, &|_| Ok(None))?;
    // A read would convert some types, and fail only at a value that does not fit.
    for leaf in &shape.leaves {
        if let Some(Conversion { natural, wanted, .. }) =
            leaf.conversion.as_ref().filter(|own| own.natural != own.wanted)
        {
            bail!(
                InvalidInput,
                "{} has {natural} values where the table has {wanted}",
                reader.column_place(leaf.index)
            );
        }
    }
    let footer = reader.footer();
    for (field, part) in stored.fields().iter().zip(&shape.columns).filter(|(field, _)| !field.nullable) {
        for group in 0..footer.row_groups.len() {
            let nulls = match part {
                shape::Part::Constant(_) => footer.row_groups[group].rows,
                shape::Part::Leaf { leaf, .. } => {
                    footer.chunk(group, shape.leaves[*leaf].index)?.statistics.nulls.unwrap_or(0)
                }
                _ => 0,
            };
            if nulls > 0 {
                return Err(null_in(field));
            }
        }
    }
    Ok(())
}

fn null_in(field: &Field) -> Error {
    error!(InvalidInput, "the column `{}` is NOT NULL, but the file has nulls in it", excerpt(&field.name))
}

fn parse(line: &str) -> Result<(u64, Metadata<'_>, Vec<Add<'static>>)> {
    let mut version = None;
    let mut metadata = None;
    let mut files = None;
    parse_line(line, KIND, &mut |key, json| {
        match key {
            "version" => version = u64::try_from(i64::from_json(json)?).ok(),
            "metaData" => metadata = Part::from_json(json)?,
            "files" => {
                let adds = files.get_or_insert_with(Vec::new);
                json.array(&mut |json| {
                    Action::parse_line(json.raw()?, &mut |action| {
                        let Action::Add(add) = action else { bail!(InvalidInput, "a receipt can only add files") };
                        adds.push(add.into_owned());
                        Ok(())
                    })
                })?;
            }
            _ => drop(json.raw()?),
        }
        Ok(())
    })?;
    let (Some(version), Some(metadata), Some(files)) = (version, metadata, files) else {
        bail!(InvalidInput, "the receipt lacks its `version`, `metaData` or `files`");
    };
    Ok((version, metadata, files))
}

fn check_terms(theirs: &Metadata<'_>, ours: &Metadata<'_>) -> Result<()> {
    let properties = |metadata: &Metadata| crate::delta::properties::Properties::new(&metadata.configuration);
    let difference = match () {
        () if theirs.id != ours.id => "another table",
        () if theirs.schema_string != ours.schema_string => "another schema",
        () if theirs.partition_columns != ours.partition_columns => "other partition columns",
        () if properties(theirs) != properties(ours) => "other constraints or another column mapping or file layout",
        () => return Ok(()),
    };
    bail!(InvalidInput, "the receipt was staged against {difference}; stage its rows again")
}
