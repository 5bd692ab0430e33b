//! Lists what differs between the columns, partitioning, protocols and properties of two versions.

use super::columns::{DefinitionChange, DefinitionChangeKind, Identity, compare};
use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::delta::snapshot::Snapshot;
use crate::error::Result;
use crate::value::footprint::allocated;
use crate::value::pairs::Pairs;
use crate::value::types::{Field, QuotedName, Schema};

/// Without `from`, the version is compared with an empty table.
pub(super) fn definition_changes(
    from: Option<&Snapshot>,
    to: &Snapshot,
    budget: &Budget,
) -> Result<Vec<DefinitionChange>> {
    let mut changes = Changes { list: Vec::new(), meter: Meter::new(budget) };
    let no_columns = Schema::default();
    let old_schema = from.map_or(&no_columns, Snapshot::schema);
    compare(old_schema, to.schema(), &mut |difference| changes.push(difference.describe()))?;

    let old = from.map_or(&[][..], Snapshot::partition_columns);
    let new = to.partition_columns();
    if !Identity::between(old_schema, to.schema()).is_same_list(old, new) {
        let kind = DefinitionChangeKind::Partitioning;
        changes.push(DefinitionChange {
            kind,
            name: "partition columns".to_owned(),
            from: list(old),
            to: list(new),
        })?;
    }

    let old = from.map(|from| protocol_facts(from, &mut changes.meter)).transpose()?.unwrap_or_default();
    let new = protocol_facts(to, &mut changes.meter)?;
    changes.push_differing(DefinitionChangeKind::Protocol, &old, &new)?;

    let old = from.map(|from| from.typed_properties().0.clone()).unwrap_or_default();
    changes.push_differing(DefinitionChangeKind::Property, &old, &to.typed_properties().0)?;
    Ok(changes.list)
}

struct Changes {
    list: Vec<DefinitionChange>,
    meter: Meter,
}

impl Changes {
    /// Each is charged, since the name of a nested field repeats all the names above it.
    fn push(&mut self, change: DefinitionChange) -> Result<()> {
        let texts = change.from.iter().chain(&change.to).chain([&change.name]);
        self.meter.add(2 * size_of::<DefinitionChange>() + texts.map(|text| allocated(text.len())).sum::<usize>())?;
        self.list.push(change);
        Ok(())
    }

    /// Adds the keys whose values differ, in order.
    fn push_differing(&mut self, kind: DefinitionChangeKind, old: &Pairs, new: &Pairs) -> Result<()> {
        let mut names: Vec<&String> = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))).collect();
        names.sort_unstable();
        for name in names.into_iter().filter(|name| old.get(*name) != new.get(*name)) {
            self.push(DefinitionChange {
                kind,
                name: name.clone(),
                from: old.get(name).cloned(),
                to: new.get(name).cloned(),
            })?;
        }
        Ok(())
    }
}

fn list(fields: &[Field]) -> Option<String> {
    let names: Vec<String> = fields.iter().map(|field| QuotedName(&field.name).to_string()).collect();
    if names.is_empty() { None } else { Some(names.join(", ")) }
}

/// The two versions, and who must know each feature.
fn protocol_facts(snapshot: &Snapshot, meter: &mut Meter) -> Result<Pairs> {
    let mut facts = Pairs::default();
    facts.insert("minReaderVersion".to_owned(), snapshot.reader_version().to_string());
    facts.insert("minWriterVersion".to_owned(), snapshot.writer_version().to_string());
    for (features, who) in
        [(snapshot.writer_features(), "writers"), (snapshot.reader_features(), "readers and writers")]
    {
        for feature in features {
            meter.add(Pairs::entry_bytes(feature, who))?;
            facts.insert(feature.to_owned(), who.to_owned());
        }
    }
    Ok(facts)
}
