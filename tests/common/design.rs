//! Builds a table from a description, writing its log by hand so that it can hold what our writer would refuse.
//!
//! Version 0 is empty and has only the columns `id` and `s`. Version 1 brings the described definition, three data
//! files and `actions`. Version 2 removes one of the files and brings `later_actions`.

#![allow(dead_code, reason = "each of its users needs a part")]

use std::sync::{Arc, LazyLock};

use picodelta::{Input, MemoryStorage, NewTable, Options, Table};
use serde_json::{Map, Value as Json, json};

use crate::files::{Files, files_of, in_memory};

pub const DATA_FILES: [&str; 3] = ["0.parquet", "1.parquet", "2.parquet"];
const USUAL_ROWS: usize = 4;

/// The table features that every design has.
const READER_FEATURES: [&str; 5] = ["columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "variantType"];
const WRITER_FEATURES: [&str; 9] = [
    "allowColumnDefaults",
    "changeDataFeed",
    "checkConstraints",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "inCommitTimestamp",
    "invariants",
    "rowTracking",
];

const MAPPING_MODE: &str = "delta.columnMapping.mode";
const CHECKPOINT_POLICY: &str = "delta.checkpointPolicy";

/// Properties that send an operation down another path. [`Design::new`] sets some of them.
const SWITCHES: [(&str, &str); 8] = [
    (MAPPING_MODE, "name"),
    (CHECKPOINT_POLICY, "v2"),
    ("delta.checkpoint.writeStatsAsStruct", "true"),
    ("delta.checkpointInterval", "1"),
    ("delta.enableChangeDataFeed", "true"),
    ("delta.enableDeletionVectors", "true"),
    ("delta.enableInCommitTimestamps", "true"),
    ("delta.enableRowTracking", "true"),
];

#[derive(Default)]
pub struct Design {
    /// What long names and texts are made of.
    pub letter: String,
    /// The fields after `id` and `s`, in Delta's JSON.
    pub columns: Vec<Json>,
    /// The partition columns, with the value that every file has.
    pub partition: Map<String, Json>,
    pub properties: Map<String, Json>,
    pub description: String,
    /// More names for the protocol's list of writer features.
    pub writer_features: Vec<String>,
    /// The number of rows in each data file, and in the input.
    pub rows: usize,
    /// What each of those rows holds besides `id` and `s`.
    pub values: Map<String, Json>,
    /// One more data file, as it is.
    pub crafted_file: Option<Vec<u8>>,
    /// What every `add` has besides, or in place of, its usual members.
    pub add_members: Map<String, Json>,
    /// The number of files that version 1 adds and the store lacks.
    pub absent_files: usize,
    pub removes_absent_files: bool,
    pub actions: Vec<Json>,
    pub later_actions: Vec<Json>,
    /// The parameters in every commit's `commitInfo`.
    pub parameters: Map<String, Json>,
    /// The number of commits after version 2, which change nothing.
    pub empty_commits: usize,
    /// Whether our own writer makes a checkpoint of the last version, if it can.
    pub has_checkpoint: bool,
}

/// A field in Delta's JSON.
pub fn field(name: &str, data_type: impl Into<Json>) -> Json {
    json!({ "name": name, "type": data_type.into(), "nullable": true, "metadata": {} })
}

pub fn struct_of(fields: Vec<Json>) -> Json {
    let mut data_type = json!({ "type": "struct" });
    data_type["fields"] = fields.into();
    data_type
}

impl Design {
    /// A small, sound table. The bits of `switches` choose its properties, a partition column and a checkpoint.
    pub fn new(switches: u16, letter: &str) -> Design {
        let is_on = |bit: usize| switches >> bit & 1 == 1;
        let mut design = Design { letter: letter.to_owned(), rows: USUAL_ROWS, ..Design::default() };
        for (bit, (key, value)) in SWITCHES.into_iter().enumerate() {
            if is_on(bit) {
                design.set_property(key, value);
            }
        }
        if is_on(SWITCHES.len()) {
            design.partition_by("p", "a");
        }
        design.has_checkpoint = is_on(SWITCHES.len() + 1);
        design
    }

    /// A text of about `len` bytes.
    pub fn text(&self, len: usize) -> String {
        self.letter.repeat(len.div_ceil(self.letter.len().max(1)))
    }

    pub fn set_property(&mut self, key: &str, value: &str) {
        self.properties.insert(key.to_owned(), value.into());
    }

    pub fn partition_by(&mut self, column: &str, value: &str) {
        if self.partition.insert(column.to_owned(), value.into()).is_none() {
            self.columns.push(field(column, "string"));
        }
    }

    /// Adds a column with one entry of metadata.
    pub fn add_column_with(&mut self, name: &str, data_type: impl Into<Json>, key: &str, value: impl Into<Json>) {
        let mut column = field(name, data_type);
        column["metadata"][key] = value.into();
        self.columns.push(column);
    }

    /// The rows of each data file as JSON lines, which operations take as their input.
    pub fn input(&self) -> Vec<u8> {
        let values: String = self.values.iter().map(|(name, value)| format!(",{}:{value}", json!(name))).collect();
        (0..self.rows).map(|id| format!("{{\"id\":{id},\"s\":\"{id}\"{values}}}\n")).collect::<String>().into_bytes()
    }

    pub fn files(&self) -> Files {
        let data = self.data_file();
        let mut files: Files = DATA_FILES.iter().map(|path| (path.to_string(), data.clone())).collect();
        files.extend(self.crafted_file.clone().map(|bytes| ("crafted.parquet".to_owned(), bytes)));
        let commits = self.commits(&files);
        for (version, actions) in commits.iter().enumerate() {
            files.insert(format!("_delta_log/{version:020}.json"), self.commit_text(version, actions));
        }
        if !self.has_checkpoint {
            return files;
        }
        let storage = in_memory(files);
        let mut limits = picodelta::Limits::default();
        limits.memory = 16 << 20;
        let table = Table::with_storage(storage.clone(), Options::new().limits(limits).threads(1));
        drop(table.and_then(|table| table.snapshot()?.checkpoint()));
        files_of(&*storage)
    }

    fn data_file(&self) -> Vec<u8> {
        static USUAL: LazyLock<Vec<u8>> = LazyLock::new(|| parquet_of(Design::new(0, "").input()).unwrap());
        if self.rows == USUAL_ROWS && self.values.is_empty() {
            return USUAL.clone();
        }
        parquet_of(self.input()).unwrap_or_else(|_| USUAL.clone())
    }

    /// The actions of each version, but for `commitInfo`.
    fn commits(&self, data: &Files) -> Vec<Vec<Json>> {
        let absent: Vec<String> = (0..self.absent_files).map(|n| format!("absent-{n}.parquet")).collect();
        let remove = |path: &str| json!({ "remove": { "path": path, "dataChange": true, "deletionTimestamp": 1u64 << 42, "partitionValues": self.partition } });

        let mut first = vec![self.protocol(), self.metadata()];
        first.extend(data.iter().map(|(path, bytes)| self.add(path, bytes.len())));
        first.extend(absent.iter().map(|path| self.add(path, 1)));
        first.extend(self.actions.iter().cloned());

        let mut second = vec![remove(DATA_FILES[0])];
        if self.removes_absent_files {
            second.extend(absent.iter().map(|path| remove(path)));
        }
        second.extend(self.later_actions.iter().cloned());

        let mut plain = Design::default();
        if let Some(mode) = self.properties.get(MAPPING_MODE) {
            plain.properties.insert(MAPPING_MODE.to_owned(), mode.clone());
        }
        let mut commits = vec![vec![plain.protocol(), plain.metadata()], first, second];
        commits.resize(commits.len() + self.empty_commits, Vec::new());
        commits
    }

    fn commit_text(&self, version: usize, actions: &[Json]) -> Vec<u8> {
        let info = json!({ "commitInfo": { "inCommitTimestamp": version + 1, "operation": "WRITE", "operationParameters": self.parameters } });
        let mut text = Vec::new();
        for action in [&info].into_iter().chain(actions) {
            serde_json::to_writer(&mut text, action).unwrap();
            text.push(b'\n');
        }
        text
    }

    fn protocol(&self) -> Json {
        let mut for_readers = READER_FEATURES.to_vec();
        if self.properties.contains_key(CHECKPOINT_POLICY) {
            for_readers.push("v2Checkpoint");
        }
        let mut for_writers = [&for_readers[..], &WRITER_FEATURES].concat();
        for_writers.extend(self.writer_features.iter().map(String::as_str));
        json!({ "protocol": { "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": for_readers, "writerFeatures": for_writers } })
    }

    fn metadata(&self) -> Json {
        let mut schema = struct_of([&[field("id", "long"), field("s", "string")], &self.columns[..]].concat());
        let mut configuration = json!({
            "delta.rowTracking.materializedRowIdColumnName": "_row-id",
            "delta.rowTracking.materializedRowCommitVersionColumnName": "_row-version",
        });
        if self.properties.contains_key(MAPPING_MODE) {
            let mut last_id = 0;
            map_columns(&mut schema, &mut last_id);
            configuration["delta.columnMapping.maxColumnId"] = last_id.to_string().into();
        }
        for (key, value) in &self.properties {
            configuration[key] = value.clone();
        }
        let mut action = json!({ "metaData": {
            "id": "00000000-0000-4000-8000-000000000001",
            "description": self.description,
            "format": { "provider": "parquet", "options": {} },
            "schemaString": schema.to_string(),
            "partitionColumns": self.partition.keys().collect::<Vec<_>>(),
        } });
        action["metaData"]["configuration"] = configuration;
        action
    }

    fn add(&self, path: &str, size: usize) -> Json {
        let mut action = json!({ "add": {
            "path": path,
            "size": size,
            "partitionValues": self.partition,
            "modificationTime": 1,
            "dataChange": true,
            "baseRowId": 0,
            "defaultRowCommitVersion": 1,
        } });
        for (key, value) in &self.add_members {
            action["add"][key] = value.clone();
        }
        action
    }
}

/// Gives each field an id, and its own name as the physical one.
fn map_columns(data_type: &mut Json, last_id: &mut u64) {
    let Some(members) = data_type.as_object_mut() else { return };
    for member in members.values_mut() {
        let Some(fields) = member.as_array_mut() else {
            map_columns(member, last_id);
            continue;
        };
        for field in fields {
            *last_id += 1;
            field["metadata"]["delta.columnMapping.id"] = (*last_id).into();
            field["metadata"]["delta.columnMapping.physicalName"] = field["name"].clone();
            map_columns(&mut field["type"], last_id);
        }
    }
}

/// The data file that our writer makes of some JSON lines.
fn parquet_of(lines: Vec<u8>) -> picodelta::Result<Vec<u8>> {
    let storage = Arc::new(MemoryStorage::new());
    let mut txn = NewTable::inferred().options(Options::new().threads(1)).begin_in(storage.clone())?;
    txn.append(Input::bytes("rows.jsonl", lines))?;
    txn.commit()?;
    let file = files_of(&*storage).into_iter().find(|(path, _)| path.ends_with(".parquet"));
    Ok(file.map(|(_, bytes)| bytes).unwrap_or_default())
}
