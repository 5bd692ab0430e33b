//! The entries of the log, to and from JSON lines and checkpoint rows.

mod commit_info;
mod packed;
mod part;
mod records;

use std::borrow::Cow;

pub(crate) use commit_info::CommitInfo;
pub(crate) use packed::Packed;
use part::owned;
pub(crate) use part::{Part, StatsText, TextMap};
pub(crate) use records::*;

use crate::error::{Result, bail, excerpt};
use crate::json::walker::Walker;
use crate::json::writer::write_object;
use crate::value::owned::{Row, Value};
use crate::value::text::plain::write_sparse;
use crate::value::types::{DataType, Field, Schema};
use crate::value::view::ValueRef;

/// Receives actions one at a time.
pub(crate) type Sink<'s, 'a> = &'s mut dyn FnMut(Action<'a>) -> Result<()>;

macro_rules! actions {
    ($($variant:ident $key:literal: $type:ty,)*) => {
        /// One entry of the log. It borrows from the text or batch that it was read from.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum Action<'a> {
            $($variant($type),)*
            /// Any JSON at all: see `CommitInfo::parse`.
            CommitInfo(Cow<'a, str>),
            /// The name of an action that the protocol does not have.
            Unknown(Cow<'a, str>),
        }

        impl<'a> Action<'a> {
            /// The action in a checkpoint's column of that name.
            #[inline]
            pub fn from_value(key: &str, value: ValueRef<'a>) -> Option<Self> {
                match key {
                    $($key => Some(Action::$variant(Part::from_value(value))),)*
                    _ => None,
                }
            }

            /// The checkpoint columns of the given actions, in that order. Every field is nullable.
            pub fn schema(keys: &[&str]) -> Schema {
                Schema::new(keys.iter().filter_map(|key| match *key {
                    $($key => Some(Field::new($key, <$type as Part<'a>>::data_type())),)*
                    _ => None,
                }))
            }

            /// The name of the action in a commit, and of its column in a checkpoint.
            pub fn key(&self) -> &str {
                match self {
                    $(Action::$variant(_) => $key,)*
                    Action::CommitInfo(_) => "commitInfo",
                    Action::Unknown(key) => key,
                }
            }

            pub fn into_owned(self) -> Action<'static> {
                match self {
                    $(Action::$variant(record) => Action::$variant(record.into_owned()),)*
                    Action::CommitInfo(json) => Action::CommitInfo(owned(json)),
                    Action::Unknown(key) => Action::Unknown(owned(key)),
                }
            }

            /// The bytes on the heap, once it is owned.
            pub fn heap_bytes(&self) -> usize {
                match self {
                    $(Action::$variant(record) => record.heap_bytes(),)*
                    Action::CommitInfo(text) | Action::Unknown(text) => text.len(),
                }
            }

            fn to_value(&self, data_type: &DataType) -> Value {
                match self {
                    $(Action::$variant(record) => record.to_value(data_type),)*
                    Action::CommitInfo(_) | Action::Unknown(_) => Value::Null,
                }
            }

            fn from_member(key: Cow<'a, str>, json: &mut Walker<'a>) -> Result<Self> {
                match &*key {
                    $($key => Part::from_json(json).map(Action::$variant),)*
                    "commitInfo" => json.raw().map(|raw| Action::CommitInfo(raw.into())),
                    _ => json.raw().map(|_| Action::Unknown(key)),
                }
            }
        }
    };
}

actions! {
    Add "add": Add<'a>,
    Remove "remove": Remove<'a>,
    Metadata "metaData": Metadata<'a>,
    Protocol "protocol": Protocol,
    Txn "txn": Txn,
    Cdc "cdc": Cdc<'a>,
    Domain "domainMetadata": Domain,
    Sidecar "sidecar": Sidecar<'a>,
    CheckpointMetadata "checkpointMetadata": CheckpointMetadata<'a>,
}

impl<'a> Action<'a> {
    /// Reads one line of a commit, which nearly always holds one action.
    pub fn parse_line(line: &'a str, sink: Sink<'_, 'a>) -> Result<()> {
        let mut json = Walker::new(line);
        json.members(&mut |key, json| {
            if json.null() {
                return Ok(());
            }
            let mut action = Action::from_member(key, json)?;
            action.check()?;
            sink(action)
        })?;
        json.end()
    }

    /// Refuses an action that lacks what identifies it, since skipping it would change the table's rows.
    #[inline]
    pub fn check(&mut self) -> Result<()> {
        let (path, size, vector) = match self {
            Action::Add(add) => (&*add.path, add.size, &mut add.deletion_vector),
            Action::Remove(remove) => (&*remove.path, 0, &mut remove.deletion_vector),
            Action::Cdc(cdc) => (&*cdc.path, cdc.size, &mut None),
            Action::Sidecar(sidecar) => (&*sidecar.path, 0, &mut None),
            _ => return Ok(()),
        };
        // Some checkpoints spell "no vector" as a struct of blanks.
        vector.take_if(|own| own.storage_type.is_empty() && own.path_or_inline.is_empty() && own.cardinality == 0);
        if size < 0 || vector.as_ref().is_some_and(|own| own.cardinality < 0) {
            bail!(Corrupt, "`{}` has a negative size or number of deleted rows", excerpt(path));
        }
        if path.is_empty() {
            bail!(Corrupt, "the action `{}` has no path", self.key());
        }
        Ok(())
    }

    /// A row of a checkpoint whose columns came from `Action::schema`, perhaps with fields left out.
    pub fn to_row(&self, schema: &Schema) -> Row {
        let value = |field: &Field| {
            if field.name == self.key() { self.to_value(&field.data_type) } else { Value::Null }
        };
        Row { schema: schema.clone(), values: schema.fields().iter().map(value).collect() }
    }

    /// Appends the action as a line of a commit.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        self.write_json(out);
        out.push(b'\n');
    }

    /// Appends an object whose one member is the action.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        write_object(out, |object| self.write_body(object.member(self.key())));
    }

    /// Appends what goes under the action's key.
    pub fn write_body(&self, out: &mut Vec<u8>) {
        match self {
            Action::CommitInfo(json) => out.extend_from_slice(json.as_bytes()),
            _ => write_sparse(out, &self.to_row(&Action::schema(&[self.key()]))[0]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::budget::Budget;
    use crate::value::batch::Batch;

    fn parse(line: &str) -> Result<Vec<Action<'_>>> {
        let mut actions = Vec::new();
        Action::parse_line(line, &mut |action| {
            actions.push(action);
            Ok(())
        })?;
        Ok(actions)
    }

    #[test]
    fn every_field_survives_a_commit_and_a_checkpoint() {
        let vector =
            r#""deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":1,"sizeInBytes":34,"cardinality":2}"#;
        let shared = format!(
            r#""stats":"{{\"numRecords\":3}}","tags":{{"a":"\n"}},{vector},"baseRowId":7,"defaultRowCommitVersion":4"#
        );
        let lines = [
            &*format!(
                r#"{{"add":{{"path":"a%20b","partitionValues":{{"p":null}},"size":9,"modificationTime":8,"dataChange":true,{shared},"clusteringProvider":"liquid"}}}}"#
            ),
            &*format!(
                r#"{{"remove":{{"path":"a","deletionTimestamp":5,"dataChange":false,"extendedFileMetadata":true,"partitionValues":{{}},"size":9,{shared}}}}}"#
            ),
            r#"{"metaData":{"id":"i","name":"n","description":"d","format":{"provider":"parquet","options":{}},"schemaString":"s","partitionColumns":[],"createdTime":1,"configuration":{"k":"v"}}}"#,
            r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["appendOnly"]}}"#,
            r#"{"txn":{"appId":"app","version":3,"lastUpdated":2}}"#,
            r#"{"cdc":{"path":"c","partitionValues":{},"size":1,"dataChange":false}}"#,
            r#"{"domainMetadata":{"domain":"d","configuration":"{}","removed":false}}"#,
            r#"{"sidecar":{"path":"s","sizeInBytes":1,"modificationTime":2}}"#,
            r#"{"checkpointMetadata":{"version":6,"tags":{"a":"b"}}}"#,
        ];
        for line in lines {
            let action = parse(line).unwrap().remove(0).into_owned();
            let schema = Action::schema(&[action.key()]);
            let batch = Batch::from_rows(&schema, &[action.to_row(&schema)], &Budget::default()).unwrap();
            let mut written = Vec::new();
            Action::from_value(action.key(), batch.row(0).at(0)).unwrap().write_line(&mut written);
            assert_eq!(String::from_utf8(written).unwrap(), format!("{line}\n"));
        }
    }

    #[test]
    fn null_means_absent_and_unknown_fields_are_ignored() {
        let actions = parse(r#"{"remove":null,"add":{"path":"a","tags":null,"new":[1e999]},"novel":{}}"#).unwrap();
        assert_eq!(actions, [Action::Add(Add { path: "a".into(), ..Add::default() }), Action::Unknown("novel".into())]);
    }

    #[test]
    fn a_malformed_action_is_damage() {
        for line in
            [r#"{"add":{}}"#, r#"{"add":{"path":"a","size":-1}}"#, r#"{"add":3}"#, r#"{"add":{"pa"#, "[]", "{}x"]
        {
            assert_eq!(parse(line).unwrap_err().kind(), crate::ErrorKind::Corrupt, "{line}");
        }
    }
}
