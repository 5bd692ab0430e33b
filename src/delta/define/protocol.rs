//! Raises the protocol as far as the types and properties in use need, and no further.

use std::collections::HashSet;
use std::sync::Arc;

use super::Definition;
use super::columns::{any_field, unwraps_to};
use super::settings::{
    CHECKPOINT_POLICY, CONSTRAINT_PREFIX, FEATURE_PREFIX, MATERIALIZE_PARTITIONS, ROW_TRACKING, TYPE_WIDENING,
    VARIANT_SHREDDING,
};
use crate::delta::action::Protocol;
use crate::delta::features::{Feature, LISTING_READER, LISTING_WRITER};
use crate::delta::properties::{APPEND_ONLY, CHANGE_DATA_FEED, DELETION_VECTORS, IN_COMMIT_TIMESTAMPS, MAPPING_MODE};
use crate::error::{Result, bail, excerpt};
use crate::value::fields::{DEFAULT, GENERATION, IDENTITY_START, INVARIANTS};
use crate::value::types::DataType;

impl Definition {
    /// Raises the protocol as the version and `delta.feature.` properties ask, and removes them: they are never stored.
    pub(super) fn take_protocol_requests(&mut self) -> Result<()> {
        let mut version =
            |key: &str| self.properties.0.remove(key).and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        let reader = version("delta.minReaderVersion");
        let writer = version("delta.minWriterVersion");
        // Reader version 2 stands for column mapping, which writers must then know too.
        if reader == 2 && self.protocol.min_reader_version < 2 {
            Arc::make_mut(&mut self.protocol).add_feature("columnMapping")?;
        }
        Arc::make_mut(&mut self.protocol).raise_versions(reader, writer);
        let requests: Vec<String> =
            self.properties.0.keys().filter(|key| key.starts_with(FEATURE_PREFIX)).cloned().collect();
        for key in requests {
            self.properties.0.remove(&key);
            Arc::make_mut(&mut self.protocol).add_feature(&key[FEATURE_PREFIX.len()..])?;
        }
        Ok(())
    }

    /// Adds the features that have come into use since `before`.
    ///
    /// A property that was already on without its feature had no effect, and an unrelated change must not give it one.
    pub(super) fn raise_protocol(&mut self, before: Option<&Definition>) -> Result<()> {
        let dormant = before.map(Definition::features_in_use).unwrap_or_default();
        let mut needed = self.features_in_use();
        needed.retain(|name| !dormant.contains(name));
        // Listing comes first, so that a legacy version does not bring in features that nobody asked for.
        needed.sort_by_key(|name| Feature::named(name).map(|feature| -feature.writer_version));
        for name in needed {
            Arc::make_mut(&mut self.protocol).add_feature(name)?;
        }
        Ok(())
    }

    /// Whether a property asks for a feature that the protocol lacks.
    pub fn is_dormant(&self, key: &str) -> bool {
        let mut without = self.clone();
        without.properties.0.remove(key);
        self.features_in_use().into_iter().any(|name| !self.protocol.has_feature(name) && !without.uses(name))
    }

    pub fn uses(&self, feature: &str) -> bool {
        self.features_in_use().contains(&feature)
    }

    fn features_in_use(&self) -> Vec<&'static str> {
        let is_on = |switch| self.properties.get(switch).unwrap_or(false);
        let is_set = |key: &str, values: &[&str]| {
            self.properties.0.get(key).is_some_and(|own| values.contains(&&*own.to_lowercase()))
        };
        let has_key = |key: &str| any_field(&self.schema, |field| field.metadata.contains_key(key));
        let has_type =
            |wanted: DataType| any_field(&self.schema, |field| unwraps_to(&field.data_type, &|part| *part == wanted));
        let features = [
            ("appendOnly", is_on(&APPEND_ONLY)),
            ("invariants", has_key(INVARIANTS) || any_field(&self.schema, |field| !field.nullable)),
            ("checkConstraints", self.properties.0.keys().any(|key| key.starts_with(CONSTRAINT_PREFIX))),
            ("changeDataFeed", is_on(&CHANGE_DATA_FEED)),
            ("generatedColumns", has_key(GENERATION)),
            ("columnMapping", is_set(MAPPING_MODE, &["name", "id"])),
            ("identityColumns", has_key(IDENTITY_START)),
            ("allowColumnDefaults", has_key(DEFAULT)),
            ("deletionVectors", is_on(&DELETION_VECTORS)),
            ("inCommitTimestamp", is_on(&IN_COMMIT_TIMESTAMPS)),
            ("materializePartitionColumns", is_on(&MATERIALIZE_PARTITIONS)),
            ("rowTracking", is_on(&ROW_TRACKING)),
            ("timestampNtz", has_type(DataType::TimestampNtz)),
            ("typeWidening", is_on(&TYPE_WIDENING)),
            ("v2Checkpoint", is_set(CHECKPOINT_POLICY, &["v2"])),
            ("variantShredding", is_on(&VARIANT_SHREDDING)),
            ("variantType", has_type(DataType::Variant)),
        ];
        features.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name).collect()
    }
}

impl Protocol {
    /// Whether the feature is there under its name or its name in preview.
    pub fn has_feature(&self, name: &str) -> bool {
        self.supports(name) || self.supports(&format!("{name}-preview"))
    }

    fn add_feature(&mut self, name: &str) -> Result<()> {
        let Some(feature) = Feature::named(name).filter(|feature| feature.is_supported) else {
            bail!(Unsupported, "picodelta cannot write tables with the feature `{}`", excerpt(name));
        };
        match feature.name {
            "rowTracking" | "clustering" | "collations" | "collations-preview" => self.add_feature("domainMetadata")?,
            "variantShredding" => self.add_feature("variantType")?,
            _ => {}
        }
        let writers_know =
            self.writer_feature_names().contains(&feature.name) || self.supports(&format!("{name}-preview"));
        if writers_know && self.min_reader_version >= feature.reader_version {
            return Ok(());
        }
        self.raise_versions(feature.reader_version, feature.writer_version);
        let add_to = |list: &mut Option<Vec<String>>| {
            if let Some(list) = list
                && !list.iter().any(|own| own == feature.name)
            {
                list.push(feature.name.to_owned());
            }
        };
        add_to(&mut self.writer_features);
        if feature.reader_version > 1 {
            add_to(&mut self.reader_features);
        }
        Ok(())
    }

    /// Raises both versions to at least these. One that starts to list features lists those that the old one implied.
    fn raise_versions(&mut self, reader: i32, writer: i32) {
        let owned = |names: Vec<&str>| Some(names.into_iter().map(str::to_owned).collect::<Vec<_>>());
        let writer = if reader >= LISTING_READER { LISTING_WRITER } else { writer };
        if writer >= LISTING_WRITER && self.min_writer_version < LISTING_WRITER {
            let mut implied = self.writer_feature_names();
            // Without the reader version, the old writer version did not allow column mapping.
            implied.retain(|name| *name != "columnMapping");
            implied.extend(self.reader_feature_names());
            self.writer_features = owned(implied);
        }
        if reader >= LISTING_READER && self.min_reader_version < LISTING_READER {
            self.reader_features = owned(self.reader_feature_names());
        }
        // Writers must know all that readers must, and reader version 2 implies a feature that they may not list.
        if let (Some(readers), Some(writers)) = (&self.reader_features, &mut self.writer_features) {
            let mut known: HashSet<String> = writers.iter().cloned().collect();
            for name in readers {
                if known.insert(name.clone()) {
                    writers.push(name.clone());
                }
            }
        }
        self.min_reader_version = self.min_reader_version.max(reader);
        self.min_writer_version = self.min_writer_version.max(writer);
    }

    /// For a report: `reader 3, writer 7 (deletionVectors)`, with the features that `before` lacks.
    pub fn describe_since(&self, before: &Protocol) -> String {
        let mut gained = self.writer_feature_names();
        let had = before.reader_feature_names().into_iter().chain(before.writer_feature_names());
        let mut known: HashSet<String> = had.map(str::to_ascii_lowercase).collect();
        gained.retain(|name| known.insert(name.to_ascii_lowercase()));
        let features = if gained.is_empty() { String::new() } else { format!(" ({})", gained.join(", ")) };
        format!("reader {}, writer {}{features}", self.min_reader_version, self.min_writer_version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(features: &[&str]) -> (i32, i32, Option<Vec<String>>, Option<Vec<String>>) {
        let mut protocol = Protocol { min_reader_version: 1, min_writer_version: 2, ..Protocol::default() };
        features.iter().for_each(|name| protocol.add_feature(name).unwrap());
        (protocol.min_reader_version, protocol.min_writer_version, protocol.reader_features, protocol.writer_features)
    }

    #[test]
    fn old_features_need_only_a_version() {
        assert_eq!(with(&["appendOnly"]), (1, 2, None, None));
        assert_eq!(with(&["changeDataFeed"]), (1, 4, None, None));
        assert_eq!(with(&["columnMapping", "checkConstraints"]), (2, 5, None, None));
    }

    #[test]
    fn the_first_listed_feature_brings_in_those_implied() {
        let list = |names: &str| Some(names.split(' ').map(str::to_owned).collect());
        assert_eq!(with(&["rowTracking"]), (1, 7, None, list("appendOnly invariants domainMetadata rowTracking")));
        let writers =
            "appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping deletionVectors";
        assert_eq!(
            with(&["columnMapping", "deletionVectors"]),
            (3, 7, list("columnMapping deletionVectors"), list(writers))
        );
    }
}
