//! Tables whose log, vectors or files have been tampered with.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use libfuzzer_sys::arbitrary::Unstructured;
use picodelta::{
    At, Format, MemoryStorage, Merge, NewTable, Optimize, Result, Row, Schema, Storage, Table, Transaction, Vacuum,
    Value, col, lit,
};

use crate::craft::{Craft, INT32, OPTIONAL, PLAIN, VECTOR_FILE, length_prefixed, runs, vector_table};
use crate::{check_routes, check_untrusted, draw, options, pick, text_of};

pub type Files = BTreeMap<String, Vec<u8>>;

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

fn rows() -> Vec<Row> {
    let schema: Schema = "id long, p date, tags array<string>, price decimal(20,2)".parse().unwrap();
    let row = |id: i64| {
        Row::new(&schema, [id.into(), Value::Date(id as i32 % 2), vec!["a".into(), Value::Null].into(), Value::Null])
            .unwrap()
    };
    (0..6).map(row).collect()
}

fn sound_table(properties: &[&str]) -> Result<Files> {
    let storage = Arc::new(MemoryStorage::new());
    let pairs = properties.iter().filter_map(|pair| pair.split_once('='));
    let mut txn = pairs
        .fold(NewTable::inferred().partition_by(["p"]), |table, (key, value)| table.property(key, value))
        .begin_in(storage.clone())?;
    txn.append(rows())?;
    txn.commit()?;
    let table = Table::with_storage(storage.clone(), options())?;
    change(&table, |txn| txn.delete(col("id").eq(2)))?;
    table.snapshot()?.checkpoint()?;
    change(&table, |txn| txn.update([("price", lit(1))], col("id").eq(3)))?;
    let mut files = Files::new();
    collect(&*storage, "", &mut files).map(|()| files)
}

fn change(table: &Table, operation: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
    let mut txn = table.snapshot()?.begin()?;
    operation(&mut txn).and_then(|()| txn.commit().map(drop))
}

fn collect(storage: &dyn Storage, directory: &str, files: &mut Files) -> Result<()> {
    let mut entries = Vec::new();
    storage.list(directory, "", &mut |entry| {
        entries
            .push((format!("{directory}/{}", entry.name()).trim_start_matches('/').to_owned(), entry.is_directory()));
        Ok(())
    })?;
    entries.into_iter().try_for_each(|(path, is_directory)| {
        if is_directory {
            return collect(storage, &path, files);
        }
        let file = storage.open(&path)?;
        let bytes = files.entry(path).or_insert(vec![0; file.size() as usize]);
        file.read_at(0, bytes)
    })
}

fn open(files: &Files) -> Result<Table> {
    let storage = MemoryStorage::new();
    files.iter().try_for_each(|(path, bytes)| storage.replace(path, bytes))?;
    Table::with_storage(Arc::new(storage), options())
}

/// Reads the table, and then does one more thing to it, chosen by `choice`.
fn exercise(files: &Files, choice: u8) -> Result<()> {
    let table = open(files)?;
    let snapshot = table.snapshot()?;
    drop((snapshot.summary(), snapshot.scan().count()));
    check_untrusted(&snapshot.scan());
    match choice % 12 {
        0 => table.history()?.try_for_each(|entry| entry.map(drop)),
        1 => table.snapshot_at(At::Timestamp(i64::MAX)).map(drop),
        2 => text_of(&table.changes(0, None)?, Format::JsonLines).map(drop),
        3 => snapshot.verify().map(drop),
        4 => table
            .snapshot_at(At::Back(1))
            .and_then(|before| before.diff(&snapshot).and_then(|_| before.diff_rows(&snapshot)?.count()))
            .map(drop),
        5 => snapshot.checkpoint().map(drop),
        6 => table.vacuum(Vacuum::new().retain(std::time::Duration::ZERO).force().apply()).map(drop),
        7 => change(&table, |txn| txn.append(rows())),
        8 => change(&table, |txn| txn.delete(col("id").gt(3))),
        9 => change(&table, |txn| txn.merge(rows(), Merge::on(["id"]).delete_missing())),
        10 => change(&table, |txn| txn.optimize(Optimize::new().zorder(["id"]))),
        _ => change(&table, |txn| txn.restore(At::Back(1))),
    }
}

/// The first byte chooses the table and the operation; the rest is one more file of its log.
fn with_log_file(input: &[u8], name: &str) {
    if let [choice, content @ ..] = input {
        let mut files = TABLES[usize::from(choice % 3)].clone();
        files.insert(format!("_delta_log/{name}"), content.to_vec());
        drop(exercise(&files, choice / 3));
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
    drop(exercise(&files, choice));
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
    let scan = open(&files.into_iter().map(|(path, bytes)| (path.to_owned(), bytes)).collect())
        .and_then(|table| table.snapshot())
        .unwrap()
        .scan();
    if let Some(rows) = check_routes(&scan) {
        assert_eq!(rows.len() + usize::from(*cardinality), ROWS);
        let upper = rows.iter().filter(|row| row["x"].as_i64() >= Some(100)).count();
        assert_eq!(scan.filter(col("x").ge(100)).count().unwrap(), upper as u64);
    }
}
