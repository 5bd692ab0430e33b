//! Table features, and what picodelta can do with each.

use super::action::Protocol;
use crate::error::{Result, bail, excerpt};

/// The versions from which a protocol lists its features by name.
pub(crate) const LISTING_READER: i32 = 3;
pub(crate) const LISTING_WRITER: i32 = 7;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Feature {
    pub name: &'static str,
    /// The lowest reader version that can have it: 1 if readers need not know it.
    pub reader_version: i32,
    /// Below `LISTING_WRITER`, this and all later such versions imply the feature.
    pub writer_version: i32,
    pub is_supported: bool,
}

#[derive(Clone, Copy)]
enum Support {
    Refused,
    ReadWrite,
}

const fn feature(name: &'static str, reader_version: i32, writer_version: i32, support: Support) -> Feature {
    Feature { name, reader_version, writer_version, is_supported: matches!(support, Support::ReadWrite) }
}

/// A feature that is not here is refused for writing, and for reading too if readers must know it.
pub(crate) const FEATURES: &[Feature] = &[
    feature("appendOnly", 1, 2, Support::ReadWrite),
    feature("invariants", 1, 2, Support::ReadWrite),
    feature("checkConstraints", 1, 3, Support::ReadWrite),
    feature("changeDataFeed", 1, 4, Support::ReadWrite),
    feature("generatedColumns", 1, 4, Support::ReadWrite),
    feature("columnMapping", 2, 5, Support::ReadWrite),
    feature("identityColumns", 1, 6, Support::ReadWrite),
    feature("allowColumnDefaults", 1, 7, Support::ReadWrite),
    feature("checkpointProtection", 1, 7, Support::ReadWrite),
    feature("clustering", 1, 7, Support::ReadWrite),
    feature("collations", 1, 7, Support::ReadWrite),
    feature("collations-preview", 1, 7, Support::ReadWrite),
    feature("domainMetadata", 1, 7, Support::ReadWrite),
    feature("inCommitTimestamp", 1, 7, Support::ReadWrite),
    feature("materializePartitionColumns", 1, 7, Support::ReadWrite),
    feature("rowTracking", 1, 7, Support::ReadWrite),
    feature("deletionVectors", 3, 7, Support::ReadWrite),
    feature("timestampNtz", 3, 7, Support::ReadWrite),
    feature("typeWidening", 3, 7, Support::ReadWrite),
    feature("typeWidening-preview", 3, 7, Support::ReadWrite),
    feature("v2Checkpoint", 3, 7, Support::ReadWrite),
    feature("vacuumProtocolCheck", 3, 7, Support::ReadWrite),
    feature("variantType", 3, 7, Support::ReadWrite),
    feature("variantType-preview", 3, 7, Support::ReadWrite),
    feature("variantShredding", 3, 7, Support::ReadWrite),
    feature("variantShredding-preview", 3, 7, Support::ReadWrite),
    // The newest commits of such a table may be known only to its catalog.
    feature("catalogManaged", 3, 7, Support::Refused),
];

impl Feature {
    pub fn named(name: &str) -> Option<&'static Feature> {
        FEATURES.iter().find(|feature| feature.name.eq_ignore_ascii_case(name))
    }
}

impl Protocol {
    /// What readers must know, whether listed or implied by the version.
    pub fn reader_feature_names(&self) -> Vec<&str> {
        names(&self.reader_features, &|feature| self.implies_for_readers(feature))
    }

    /// What writers must know, whether listed or implied by the version.
    pub fn writer_feature_names(&self) -> Vec<&str> {
        names(&self.writer_features, &|feature| self.implies_for_writers(feature))
    }

    /// Whether the table may use a feature. Most are active only with a property or some column metadata.
    pub fn supports(&self, name: &str) -> bool {
        let is_implied = |feature: &Feature| self.implies_for_readers(feature) || self.implies_for_writers(feature);
        let mut listed = self.reader_features.iter().chain(&self.writer_features).flatten();
        Feature::named(name).is_some_and(is_implied) || listed.any(|own| own.eq_ignore_ascii_case(name))
    }

    fn implies_for_readers(&self, feature: &Feature) -> bool {
        feature.reader_version == 2 && self.min_reader_version == 2
    }

    fn implies_for_writers(&self, feature: &Feature) -> bool {
        (feature.writer_version..LISTING_WRITER).contains(&self.min_writer_version)
    }

    pub fn check_readable(&self, table: &str) -> Result<()> {
        check_version(table, "reader", self.min_reader_version, LISTING_READER)?;
        if self.min_reader_version == LISTING_READER && self.reader_features.is_none() {
            bail!(Corrupt, "`{table}` has reader version {LISTING_READER} but no list of reader features");
        }
        check_features(table, "reader", self.reader_feature_names())
    }

    pub fn check_writable(&self, table: &str) -> Result<()> {
        check_version(table, "writer", self.min_writer_version, LISTING_WRITER)?;
        if self.min_writer_version == LISTING_WRITER && self.writer_features.is_none() {
            bail!(Corrupt, "`{table}` has writer version {LISTING_WRITER} but no list of writer features");
        }
        let names = [self.writer_feature_names(), self.reader_feature_names()].concat();
        check_features(table, "writer", names)
    }
}

fn names<'a>(listed: &'a Option<Vec<String>>, is_implied: &dyn Fn(&Feature) -> bool) -> Vec<&'a str> {
    let listed = listed.as_deref().unwrap_or_default();
    let implied =
        FEATURES.iter().filter(|feature| is_implied(feature) && !listed.iter().any(|own| own == feature.name));
    implied.map(|feature| feature.name).chain(listed.iter().map(String::as_str)).collect()
}

fn check_version(table: &str, role: &str, version: i32, highest: i32) -> Result<()> {
    if version < 1 {
        bail!(Corrupt, "the protocol of `{table}` has no valid {role} version");
    }
    if version > highest {
        bail!(Unsupported, "`{table}` needs {role} version {version}, and picodelta supports up to {highest}");
    }
    Ok(())
}

fn check_features(table: &str, role: &str, mut names: Vec<&str>) -> Result<()> {
    names.retain(|name| !Feature::named(name).is_some_and(|feature| feature.is_supported));
    let mut seen = std::collections::HashSet::new();
    let refused: Vec<String> = names.into_iter().filter(|name| seen.insert(*name)).take(16).map(excerpt).collect();
    if !refused.is_empty() {
        let plural = if refused.len() > 1 { "s" } else { "" };
        let list = refused.join("`, `");
        bail!(Unsupported, "`{table}` needs the {role} feature{plural} `{list}`, which picodelta does not support");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn legacy_versions_accumulate_and_listing_versions_imply_nothing() {
        let legacy = Protocol { min_reader_version: 2, min_writer_version: 3, ..Protocol::default() };
        assert_eq!(legacy.reader_feature_names(), ["columnMapping"]);
        assert_eq!(legacy.writer_feature_names(), ["appendOnly", "invariants", "checkConstraints"]);
        let listing = Protocol { min_reader_version: 3, min_writer_version: 7, ..Protocol::default() };
        assert!(!listing.supports("columnMapping") && !listing.supports("appendOnly"));
    }

    #[test]
    fn an_unknown_writer_feature_stops_only_writers() {
        let writer_features = Some(vec!["novel".to_owned()]);
        let protocol =
            Protocol { min_reader_version: 1, min_writer_version: 7, writer_features, reader_features: None };
        assert!(protocol.check_readable("t").is_ok());
        assert!(protocol.check_writable("t").unwrap_err().to_string().contains("writer feature `novel`"));
    }
}
