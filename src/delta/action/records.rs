//! The structs of the protocol, field for field. Times are milliseconds since 1970.

use std::borrow::Cow;

use super::part::{Part, StatsText, TextMap, next_or_default, owned, record};
use crate::error::Result;
use crate::json::walker::Walker;
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Field, Schema};
use crate::value::view::ValueRef;

record! {
    Add<'a> {
        /// A URI, spelled as its writer spelled it.
        path "path": Cow<'a, str>,
        partition_values "partitionValues": TextMap<'a>,
        size "size": i64,
        modification_time "modificationTime": i64,
        data_change "dataChange": bool,
        stats "stats": Option<StatsText<'a>>,
        tags "tags": Option<TextMap<'a>>,
        deletion_vector "deletionVector": Option<DeletionVector>,
        base_row_id "baseRowId": Option<i64>,
        default_row_commit_version "defaultRowCommitVersion": Option<i64>,
        clustering_provider "clusteringProvider": Option<Cow<'a, str>>,
    }
}

record! {
    Remove<'a> {
        path "path": Cow<'a, str>,
        deletion_timestamp "deletionTimestamp": Option<i64>,
        data_change "dataChange": bool,
        extended_file_metadata "extendedFileMetadata": Option<bool>,
        partition_values "partitionValues": Option<TextMap<'a>>,
        size "size": Option<i64>,
        stats "stats": Option<StatsText<'a>>,
        tags "tags": Option<TextMap<'a>>,
        deletion_vector "deletionVector": Option<DeletionVector>,
        base_row_id "baseRowId": Option<i64>,
        default_row_commit_version "defaultRowCommitVersion": Option<i64>,
    }
}

record! {
    /// A file of the change data feed.
    Cdc<'a> {
        path "path": Cow<'a, str>,
        partition_values "partitionValues": TextMap<'a>,
        size "size": i64,
        data_change "dataChange": bool,
        tags "tags": Option<TextMap<'a>>,
    }
}

record! {
    /// Where to find the rows that are deleted from a file.
    DeletionVector {
        storage_type "storageType": String,
        path_or_inline "pathOrInlineDv": String,
        offset "offset": Option<i32>,
        size_in_bytes "sizeInBytes": i32,
        cardinality "cardinality": i64,
    }
}

record! {
    Metadata<'a> {
        id "id": String,
        name "name": Option<String>,
        description "description": Option<String>,
        format "format": Format<'a>,
        schema_string "schemaString": String,
        partition_columns "partitionColumns": Vec<String>,
        created_time "createdTime": Option<i64>,
        configuration "configuration": TextMap<'a>,
    }
}

record! {
    Format<'a> {
        provider "provider": String,
        options "options": TextMap<'a>,
    }
}

record! {
    Protocol {
        min_reader_version "minReaderVersion": i32,
        min_writer_version "minWriterVersion": i32,
        reader_features "readerFeatures": Option<Vec<String>>,
        writer_features "writerFeatures": Option<Vec<String>>,
    }
}

record! {
    /// The latest version that an application has committed, by its own count.
    Txn {
        app_id "appId": String,
        version "version": i64,
        last_updated "lastUpdated": Option<i64>,
    }
}

record! {
    Domain {
        domain "domain": String,
        configuration "configuration": String,
        removed "removed": bool,
    }
}

record! {
    Sidecar<'a> {
        path "path": String,
        size_in_bytes "sizeInBytes": i64,
        modification_time "modificationTime": i64,
        tags "tags": Option<TextMap<'a>>,
    }
}

record! {
    CheckpointMetadata<'a> {
        version "version": i64,
        tags "tags": Option<TextMap<'a>>,
    }
}

impl Add<'_> {
    pub fn into_owned(self) -> Add<'static> {
        Add {
            path: owned(self.path),
            partition_values: self.partition_values.into_owned(),
            size: self.size,
            modification_time: self.modification_time,
            data_change: self.data_change,
            stats: self.stats.map(StatsText::into_owned),
            tags: self.tags.map(TextMap::into_owned),
            deletion_vector: self.deletion_vector,
            base_row_id: self.base_row_id,
            default_row_commit_version: self.default_row_commit_version,
            clustering_provider: self.clustering_provider.map(owned),
        }
    }
}

impl Remove<'_> {
    pub fn into_owned(self) -> Remove<'static> {
        Remove {
            path: owned(self.path),
            deletion_timestamp: self.deletion_timestamp,
            data_change: self.data_change,
            extended_file_metadata: self.extended_file_metadata,
            partition_values: self.partition_values.map(TextMap::into_owned),
            size: self.size,
            stats: self.stats.map(StatsText::into_owned),
            tags: self.tags.map(TextMap::into_owned),
            deletion_vector: self.deletion_vector,
            base_row_id: self.base_row_id,
            default_row_commit_version: self.default_row_commit_version,
        }
    }
}

impl Cdc<'_> {
    pub fn into_owned(self) -> Cdc<'static> {
        let Cdc { path, partition_values, size, data_change, tags } = self;
        let partition_values = partition_values.into_owned();
        let tags = tags.map(TextMap::into_owned);
        Cdc { path: owned(path), partition_values, size, data_change, tags }
    }
}

impl Metadata<'_> {
    pub fn into_owned(self) -> Metadata<'static> {
        let Metadata { id, name, description, format, schema_string, partition_columns, created_time, .. } = self;
        let format = Format { provider: format.provider, options: format.options.into_owned() };
        let configuration = self.configuration.into_owned();
        Metadata { id, name, description, format, schema_string, partition_columns, created_time, configuration }
    }
}

impl Sidecar<'_> {
    pub fn into_owned(self) -> Sidecar<'static> {
        let Sidecar { path, size_in_bytes, modification_time, tags } = self;
        Sidecar { path, size_in_bytes, modification_time, tags: tags.map(TextMap::into_owned) }
    }
}

impl CheckpointMetadata<'_> {
    pub fn into_owned(self) -> CheckpointMetadata<'static> {
        CheckpointMetadata { version: self.version, tags: self.tags.map(TextMap::into_owned) }
    }
}

macro_rules! always_owned {
    ($($name:ident),*) => {$(
        impl $name {
            pub(super) fn into_owned(self) -> Self {
                self
            }
        }
    )*};
}

always_owned!(Protocol, Txn, Domain);
