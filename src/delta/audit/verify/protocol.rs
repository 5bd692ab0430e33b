//! The protocol's own rules: for its lists of features, and for what each feature asks of the table's files.

use std::collections::HashSet;

use super::{FindingKind, Record};
use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::delta::action::{Action, Protocol};
use crate::delta::define::Definition;
use crate::delta::define::settings::ROW_TRACKING;
use crate::delta::features::{Feature, LISTING_READER, LISTING_WRITER};
use crate::delta::log::LOG_DIRECTORY;
use crate::delta::log::checkpoint::Detail;
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::count_records;
use crate::delta::txn::state::SideState;
use crate::error::{Result, excerpt};

/// Each feature, and one that it cannot be without.
const DEPENDENCIES: [(&str, &str); 2] = [("rowTracking", "domainMetadata"), ("clustering", "domainMetadata")];
/// The features that a column's type calls for.
const TYPE_FEATURES: [&str; 2] = ["timestampNtz", "variantType"];

impl Definition {
    /// The rules that the protocol and the metadata break, a sentence for each.
    pub(crate) fn protocol_faults(&self) -> Vec<String> {
        let protocol = &self.protocol;
        let mut faults = list_faults(protocol);
        for (feature, needed) in DEPENDENCIES {
            if protocol.supports(feature) && !protocol.supports(needed) {
                faults.push(format!("the feature `{feature}` needs `{needed}`, which the protocol lacks"));
            }
        }
        for feature in TYPE_FEATURES {
            if self.uses(feature) && !protocol.has_feature(feature) {
                faults.push(format!("a column's type needs the feature `{feature}`, which the protocol lacks"));
            }
        }
        faults
    }
}

fn list_faults(protocol: &Protocol) -> Vec<String> {
    let mut faults = Vec::new();
    let roles = [
        ("reader", protocol.min_reader_version, LISTING_READER, &protocol.reader_features),
        ("writer", protocol.min_writer_version, LISTING_WRITER, &protocol.writer_features),
    ];
    for (role, version, listing, features) in roles {
        match features {
            _ if version < 1 => faults.push(format!("the protocol has no valid {role} version")),
            None if version == listing => faults.push(format!("{role} version {listing} needs a list of features")),
            Some(features) if version < listing && !features.is_empty() => {
                faults.push(format!("a list of {role} features needs {role} version {listing}"));
            }
            _ => {}
        }
    }
    if protocol.min_reader_version >= LISTING_READER && protocol.min_writer_version < LISTING_WRITER {
        faults.push(format!("reader version {LISTING_READER} needs writer version {LISTING_WRITER}"));
    }
    let mut for_readers = lowercase(protocol.reader_feature_names());
    let mut for_writers = lowercase(protocol.writer_feature_names());
    // Each name is reported once, however often it is listed.
    for name in protocol.reader_features.iter().flatten() {
        if for_writers.insert(name.to_ascii_lowercase()) {
            faults.push(format!("the reader feature `{}` is not among the writer features", excerpt(name)));
        }
    }
    for feature in protocol.writer_features.iter().flatten().filter_map(|name| Feature::named(name)) {
        if feature.reader_version > 1 && for_readers.insert(feature.name.to_ascii_lowercase()) {
            faults.push(format!("readers must know the feature `{}`, but only writers are told of it", feature.name));
        }
    }
    faults
}

fn lowercase(names: Vec<&str>) -> HashSet<String> {
    // Collecting would reserve room for every repeat.
    let mut distinct = HashSet::new();
    for name in names {
        distinct.insert(name.to_ascii_lowercase());
    }
    distinct
}

/// The row ids of one file.
struct RowIds {
    first: i64,
    last: i64,
    path: String,
}

pub(super) fn check(snapshot: &Snapshot, record: &mut Record, budget: &Budget) -> Result<()> {
    for fault in Definition::of(snapshot).protocol_faults() {
        record.add(FindingKind::Protocol, LOG_DIRECTORY, fault)?;
    }
    check_actions(snapshot, record, budget).or_else(|error| record.add_log_failure(error))
}

fn check_actions(snapshot: &Snapshot, record: &mut Record, budget: &Budget) -> Result<()> {
    let protocol = snapshot.protocol();
    let allows_vectors = protocol.supports("deletionVectors");
    let tracks_rows = protocol.supports("rowTracking") && snapshot.typed_properties().get(&ROW_TRACKING)?;
    let mut ranges = Vec::new();
    let mut meter = Meter::new(budget);
    let detail = if tracks_rows { Detail::Full } else { Detail::Files };
    snapshot.visit_state(&["add", "domainMetadata"], detail, budget, &mut |action| {
        let mut report = |place: &str, fault: &str| record.add(FindingKind::Protocol, place, fault.to_owned());
        let add = match action {
            Action::Add(add) => add,
            Action::Domain(own) if !protocol.supports("domainMetadata") => {
                let name = excerpt(&own.domain);
                return report(LOG_DIRECTORY, &format!("the domain `{name}` needs the feature `domainMetadata`"));
            }
            _ => return Ok(()),
        };
        if add.deletion_vector.is_some() && !allows_vectors {
            report(&add.path, "its deletion vector needs the feature `deletionVectors`, which the protocol lacks")?;
        }
        if !tracks_rows {
            return Ok(());
        }
        let Some(first) = add.base_row_id else {
            return report(&add.path, "row tracking is on, but the file has no `baseRowId`");
        };
        if add.default_row_commit_version.is_none() {
            report(&add.path, "row tracking is on, but the file has no `defaultRowCommitVersion`")?;
        }
        // Without a count, only the first id is known to be taken.
        let rows = add.stats.as_ref().and_then(count_records).unwrap_or(1);
        if rows > 0 {
            meter.add(2 * size_of::<RowIds>() + add.path.len())?;
            ranges.push(RowIds { first, last: first.saturating_add_unsigned(rows - 1), path: add.path.into_owned() });
        }
        Ok(())
    })?;
    if ranges.is_empty() {
        return Ok(());
    }
    check_row_ids(ranges, SideState::of(snapshot, budget)?.last_row_id()?, record)
}

/// Reports row ids that two files share, or that lie above the high-water mark from which the next writer counts.
fn check_row_ids(mut ranges: Vec<RowIds>, mark: i64, record: &mut Record) -> Result<()> {
    ranges.sort_by_key(|range| range.first);
    let mut highest: Option<&RowIds> = None;
    for range in &ranges {
        if let Some(other) = highest.filter(|other| other.last >= range.first) {
            let fault = format!("its row id {} is also one of `{}`", range.first, excerpt(&other.path));
            record.add(FindingKind::Protocol, &range.path, fault)?;
        }
        if highest.is_none_or(|other| other.last < range.last) {
            highest = Some(range);
        }
    }
    match highest {
        Some(RowIds { last, path, .. }) if *last > mark => {
            record.add(FindingKind::Protocol, path, format!("its row id {last} is above the high-water mark, {mark}"))
        }
        _ => Ok(()),
    }
}
