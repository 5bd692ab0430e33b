//! Tables whose log is well-formed, and whose definition and actions are as unkind as the input makes them.

use libfuzzer_sys::arbitrary::Unstructured;
use picodelta::ErrorKind;
use serde_json::{Value as Json, json};

use crate::design::{Design, field, struct_of};
use crate::excesses::EXCESSES;
use crate::files::in_memory;
use crate::operations::{OPERATIONS, Subject};
use crate::{draw, options, options_with_memory, pick};

const MOST_EDITS: usize = 6;
/// The most text that the `add` actions take together, since excesses multiply each other.
const MOST_ADD_BYTES: usize = 256 << 10;
/// For buffers of a fixed size, and for files that a failed write put in the store and took out again.
const ALLOWANCE: u64 = 1 << 20;

const NAMES: &[&str] = &["a", "b", "ID", "new", "a.b", "`", " ", "", "../..", "_change_type", "_row-id", "İ", "\u{1b}"];
const TYPES: &[&str] = &[
    "long",
    "string",
    "byte",
    "double",
    "boolean",
    "binary",
    "date",
    "timestamp",
    "timestamp_ntz",
    "decimal(38,38)",
    "variant",
    "void",
];
const METADATA_KEYS: &[&str] = &[
    "delta.generationExpression",
    "CURRENT_DEFAULT",
    "delta.invariants",
    "delta.identity.start",
    "delta.identity.step",
    "delta.identity.highWaterMark",
    "delta.typeChanges",
    "__CHAR_VARCHAR_TYPE_STRING",
    "__COLLATIONS",
];
const PROPERTY_KEYS: &[&str] = &[
    "delta.constraints.a",
    "delta.constraints.b",
    "delta.appendOnly",
    "delta.checkpointInterval",
    "delta.checkpoint.writeStatsAsJson",
    "delta.columnMapping.mode",
    "delta.columnMapping.maxColumnId",
    "delta.dataSkippingNumIndexedCols",
    "delta.dataSkippingStatsColumns",
    "delta.deletedFileRetentionDuration",
    "delta.inCommitTimestampEnablementVersion",
    "delta.logRetentionDuration",
    "delta.randomizeFilePrefixes",
    "delta.randomPrefixLength",
    "delta.rowTracking.materializedRowIdColumnName",
    "delta.targetFileSize",
    "delta.writePartitionColumnsToParquet",
];
const ADD_MEMBERS: &[&str] =
    &["stats", "tags", "size", "baseRowId", "modificationTime", "deletionVector", "dataChange"];
const DOMAINS: &[&str] = &["delta.rowTracking", "delta.clustering", "own"];
/// Texts that mean something in one of the places above, from which mutation can go on.
pub const TEXTS: &[&str] = &[
    "1",
    "0",
    "-1",
    "true",
    "9223372036854775807",
    "s",
    "id,s,a.a",
    "id < 2",
    "id + 1",
    "repeat(s, 100000 * id)",
    "a IS NULL OR a = a",
    "cast(s AS date)",
    "2024-02-29",
    "9999-12-31 23:59:59.999999",
    "interval 1 second",
    "char(100000)",
    r#"{"expression":{"expression":"id < 3"}}"#,
    r#"{"numRecords":4,"minValues":{"id":1,"s":"1"},"maxValues":{"id":1,"s":"1"},"nullCount":{"id":0}}"#,
    r#"{"numRecords":9223372036854775807,"tightBounds":false}"#,
    r#"{"rowIdHighWaterMark":9223372036854775806}"#,
    r#"{"clusteringColumns":[["id"],["s"]]}"#,
    r#"[{"fromType":"integer","toType":"long"}]"#,
    r#"{"a":"spark.UTF8_LCASE"}"#,
    r#"{"storageType":"i","pathOrInlineDv":"^Bg9^0rr910000000000iXQKl0rr91000005c8Xg0SSi2","sizeInBytes":34,"cardinality":1}"#,
];

/// One of `samples` or, after a byte with its high bit set, as many bytes of the input as its other bits say.
fn text(input: &mut Unstructured, samples: &[&str]) -> String {
    let choice = usize::from(draw::<u8>(input));
    match choice.checked_sub(128) {
        None => samples[choice % samples.len()].to_owned(),
        Some(len) => String::from_utf8_lossy(input.bytes(len.min(input.len())).unwrap_or_default()).into_owned(),
    }
}

/// A text, or the JSON that it spells.
fn value(input: &mut Unstructured) -> Json {
    let is_parsed = draw(input);
    let text = text(input, TEXTS);
    match serde_json::from_str(&text) {
        Ok(parsed) if is_parsed => parsed,
        _ => text.into(),
    }
}

fn data_type(input: &mut Unstructured, depth: usize) -> Json {
    let kinds = if depth < 3 { 8 } else { 5 };
    match draw::<u8>(input) % kinds {
        5 => struct_of((0..draw::<u8>(input) % 3).map(|_| column(input, depth + 1)).collect()),
        6 => json!({ "type": "array", "elementType": data_type(input, depth + 1), "containsNull": true }),
        7 => {
            let key = data_type(input, depth + 1);
            json!({ "type": "map", "keyType": key, "valueType": data_type(input, depth + 1), "valueContainsNull": true })
        }
        _ => text(input, TYPES).into(),
    }
}

fn column(input: &mut Unstructured, depth: usize) -> Json {
    let mut column = field(&text(input, NAMES), data_type(input, depth));
    column["nullable"] = pick(input, &[true, true, true, false]).into();
    for _ in 0..draw::<u8>(input) % 3 {
        let key = pick(input, METADATA_KEYS);
        column["metadata"][key] = value(input);
    }
    column
}

fn edit(design: &mut Design, input: &mut Unstructured) {
    match draw::<u8>(input) % 8 {
        0 | 1 => {
            let excess = &EXCESSES[usize::from(draw::<u8>(input)) % EXCESSES.len()];
            // Most are far below their full size, which is slow.
            let halvings = (u32::from(draw::<u8>(input)) + 1).ilog2();
            (excess.apply)(design, (excess.size >> halvings).max(1));
        }
        2 => design.columns.push(column(input, 0)),
        3 => {
            let column = column(input, 0);
            let name = column["name"].as_str().unwrap_or_default().to_owned();
            design.partition.insert(name, text(input, TEXTS).into());
            design.columns.push(column);
        }
        4 => design.set_property(&text(input, PROPERTY_KEYS), &text(input, TEXTS)),
        5 => drop(design.add_members.insert(text(input, ADD_MEMBERS), value(input))),
        6 => drop(design.values.insert(text(input, NAMES), value(input))),
        _ => {
            let domain =
                json!({ "domain": text(input, DOMAINS), "configuration": text(input, TEXTS), "removed": false });
            design.actions.push(json!({ "domainMetadata": domain }));
        }
    }
}

fn design(input: &mut Unstructured) -> Design {
    let mut design = Design::new(draw(input), &text(input, NAMES));
    // Writing a checkpoint takes longer than most operations.
    design.has_checkpoint &= pick(input, &[false, false, false, true]);
    for _ in 0..MOST_EDITS {
        if !input.is_empty() {
            edit(&mut design, input);
        }
    }
    let add_bytes = json!([design.partition, design.add_members]).to_string().len();
    design.absent_files = design.absent_files.min(MOST_ADD_BYTES / add_bytes);
    design
}

/// The first two bytes choose the operation and the memory limit, and the rest the table.
pub fn hostile(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    let operation = &OPERATIONS[usize::from(draw::<u8>(input)) % OPERATIONS.len()];
    let limit = pick(input, &[4 << 20, 2 << 20, 1 << 20, 256 << 10]);
    let design = design(input);
    let before = design.files();
    let subject = Subject {
        storage: in_memory(before.clone()),
        options: options_with_memory(limit),
        input: design.input().into(),
    };
    let outcome = operation.measure(&subject, &before);

    // The store is in memory too, and the vector of a file that is being written may be half empty.
    let written = outcome.files.iter().filter(|(path, _)| !before.contains_key(*path));
    let stored: u64 = written.map(|(_, bytes)| 2 * bytes.len() as u64).sum();
    let peak = outcome.peak;
    assert!(peak <= limit + stored + ALLOWANCE, "{} held {peak} bytes under a limit of {limit}", operation.name);
    // The fuzzer counts the turns of a loop as coverage, so it keeps an input that comes closer to the limit.
    for turn in 0..32 * peak / limit {
        std::hint::black_box(turn);
    }

    if stored > 0
        && let Err(error) = (Subject { options: options(), ..subject }).snapshot()
    {
        assert_eq!(
            error.kind(),
            ErrorKind::LimitExceeded,
            "{} left a table that does not open: {error}",
            operation.name
        );
    }
}
