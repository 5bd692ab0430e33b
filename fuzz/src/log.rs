//! Tables whose log, vectors or files have been tampered with.

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::arbitrary::Unstructured;
use picodelta::{Input, MemoryStorage, NewTable, Result, Storage, col, lit};

use crate::craft::{Craft, INT32, OPTIONAL, PLAIN, VECTOR_FILE, length_prefixed, runs, vector_table};
use crate::files::{Files, files_of, in_memory};
use crate::operations::{OPERATIONS, Subject};
use crate::{check_routes, check_untrusted, draw, options, pick};

/// What can be done to a table: each of the operations, or reading it by every route.
pub const CHOICES: u8 = OPERATIONS.len() as u8 + 2;

const SCHEMA: &str = "id long, s string, p date, tags array<string>, price decimal(20,2)";
const INPUT: &[u8] = br#"{"id":0,"s":"a","p":"1970-01-01","tags":["a",null]}
{"id":1,"s":"b","p":"1970-01-02","tags":[]}
{"id":2,"s":"a","p":"1970-01-01"}
{"id":3,"p":"1970-01-02","tags":["b"]}
"#;

const FEATURES: [&[&str]; 3] = [
    &["delta.enableChangeDataFeed=true"],
    &[
        "delta.enableDeletionVectors=true",
        "delta.columnMapping.mode=id",
        "delta.enableChangeDataFeed=true",
        "delta.constraints.c=id >= 0",
    ],
    &[
        "delta.enableRowTracking=true",
        "delta.enableInCommitTimestamps=true",
        "delta.checkpointPolicy=v2",
        "delta.checkpoint.writeStatsAsStruct=true",
    ],
];

/// Sound tables from our own writer, each of three commits and a checkpoint of the second.
pub static TABLES: LazyLock<[Files; 3]> = LazyLock::new(|| FEATURES.map(|properties| sound_table(properties).unwrap()));

fn sound_table(properties: &[&str]) -> Result<Files> {
    let subject = subject(Arc::new(MemoryStorage::new()));
    let mut table = NewTable::new(SCHEMA.parse()?).partition_by(["p"]);
    for (key, value) in properties.iter().filter_map(|pair| pair.split_once('=')) {
        table = table.property(key, value);
    }
    let mut txn = table.begin_in(subject.storage.clone())?;
    txn.append(Input::bytes("rows.jsonl", INPUT.to_vec()))?;
    txn.commit()?;
    subject.change(|txn| txn.delete(col("id").eq(2)))?;
    subject.snapshot()?.checkpoint()?;
    subject.change(|txn| txn.update([("price", lit(1))], col("id").eq(3)))?;
    Ok(files_of(&*subject.storage))
}

fn subject(storage: Arc<dyn Storage>) -> Subject {
    Subject { storage, options: options(), input: INPUT.into() }
}

/// Does one thing to the table. Each replays the log, so doing several would leave few runs a second.
fn exercise(files: &Files, choice: u8) {
    let subject = subject(in_memory(files.clone()));
    if let Some(operation) = OPERATIONS.get(usize::from(choice % CHOICES)) {
        operation.measure(&subject, files);
    } else if let Ok(snapshot) = subject.snapshot() {
        check_untrusted(&snapshot.scan());
    }
}

/// The first byte chooses the table and the operation; the rest is one more file of its log.
fn with_log_file(input: &[u8], name: &str) {
    if let [choice, content @ ..] = input {
        let mut files = TABLES[usize::from(choice % 3)].clone();
        files.insert(format!("_delta_log/{name}"), content.to_vec());
        exercise(&files, choice / 3);
    }
}

pub fn commit(input: &[u8]) {
    with_log_file(input, "00000000000000000003.json");
}

pub fn checkpoint(input: &[u8]) {
    let is_json = input.get(1) == Some(&b'{');
    with_log_file(
        input,
        if is_json {
            "00000000000000000002.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
        } else {
            "00000000000000000002.checkpoint.parquet"
        },
    );
}

/// A list of edits to the files of a sound table.
pub fn table(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    let mut files = TABLES[usize::from(draw::<u8>(input) % 3)].clone();
    let choice = draw(input);
    let paths: Vec<String> = files.keys().cloned().collect();
    while !input.is_empty() {
        let path = pick(input, &paths);
        let other = pick(input, &paths);
        let mut bytes = files.remove(&path).unwrap_or_default();
        let at = usize::from(draw::<u16>(input)) % (bytes.len() + 1);
        match draw::<u8>(input) % 8 {
            0 => continue,
            1 => bytes.truncate(at),
            2 => bytes = files.get(&other).cloned().unwrap_or_default(),
            _ => {
                let end = (at + usize::from(draw::<u8>(input) % 24)).min(bytes.len());
                let len = usize::from(draw::<u8>(input) % 24);
                bytes.splice(at..end, input.bytes(len.min(input.len())).unwrap_or_default().iter().copied());
            }
        }
        files.insert(path, bytes);
    }
    exercise(&files, choice);
}

/// The first byte is the cardinality, and the rest the bitmap, which gets its right size and checksum.
pub fn vector(input: &[u8]) {
    const ROWS: usize = 200;
    let [cardinality, bitmap @ ..] = input else { return };
    let values: Vec<u8> = (0..ROWS as i32).flat_map(i32::to_le_bytes).collect();
    let data = Craft::new(INT32, OPTIONAL, ROWS as i64).data(
        ROWS as i64,
        PLAIN,
        &[length_prefixed(&runs(&[(ROWS as u64, 1)])), values].concat(),
    );
    let (commit, vector) = vector_table(bitmap, (*cardinality).into(), crc32fast::hash(bitmap));
    let files = [
        ("_delta_log/00000000000000000000.json", commit.into_bytes()),
        (VECTOR_FILE, vector),
        ("data.parquet", data.bytes()),
    ];
    let files = files.into_iter().map(|(path, bytes)| (path.to_owned(), bytes)).collect();
    let scan = subject(in_memory(files)).snapshot().unwrap().scan();
    if let Some(rows) = check_routes(&scan) {
        assert_eq!(rows.len() + usize::from(*cardinality), ROWS);
        let upper = rows.iter().filter(|row| row["x"].as_i64() >= Some(100)).count();
        assert_eq!(scan.filter(col("x").ge(100)).count().unwrap(), upper as u64);
    }
}
