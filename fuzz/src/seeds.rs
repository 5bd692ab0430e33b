//! Writes a starting corpus for each target, from the fixtures and from our own writer. Run it in `fuzz/`.

use std::fs;
use std::sync::Arc;

use picodelta::{Format, Options, ParquetFile, Table, Variant};
use picodelta_fuzz::craft::split_footer;
use picodelta_fuzz::excesses::EXCESSES;
use picodelta_fuzz::hostile::TEXTS;
use picodelta_fuzz::log::{CHOICES, TABLES};
use picodelta_fuzz::operations::OPERATIONS;
use picodelta_fuzz::parquet::BODIES;
use picodelta_fuzz::text_of;

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn seed(target: &str, parts: &[&[u8]]) -> Outcome {
    let bytes = parts.concat();
    fs::create_dir_all(format!("corpus/{target}"))?;
    Ok(fs::write(format!("corpus/{target}/seed-{:08x}", crc32fast::hash(&bytes)), bytes)?)
}

fn parquet_seeds() -> Outcome {
    for entry in fs::read_dir("../fixtures/parquet")? {
        seed("file", &[&fs::read(entry?.path())?])?;
    }
    let file = ParquetFile::from_reader(Arc::new(BODIES[0]), Options::new())?;
    for field in file.schema().fields() {
        seed("file", &[&text_of(&file.scan().select(["id", field.name()]), Format::Parquet)?])?;
    }
    seed("file", &[BODIES[2]])?;
    seed("file", &[&fs::read("../fixtures/variant.parquet")?])?;
    BODIES.iter().zip(0..).try_for_each(|(file, choice)| seed("footer", &[&[choice], split_footer(file).1]))
}

fn log_seeds() -> Outcome {
    for (files, table) in TABLES.iter().zip(0..) {
        let log = files.iter().filter(|(path, _)| path.starts_with("_delta_log/0"));
        for ((path, bytes), operation) in log.cycle().zip(0..CHOICES) {
            seed(if path.ends_with(".json") { "commit" } else { "checkpoint" }, &[&[table + 3 * operation], bytes])?;
            // An edit that changes nothing, since libFuzzer is slow to try inputs longer than its seeds.
            seed("table", &[&[table, operation], &[operation, 0, 100, 0, 3, 0, 0].repeat(2)])?;
        }
        let sidecar = br#"{"checkpointMetadata":{"version":2}}
{"sidecar":{"path":"../00000000000000000001.checkpoint.parquet","sizeInBytes":1}}"#;
        seed("checkpoint", &[&[table], &files["_delta_log/00000000000000000000.json"], sidecar])?;
        for (_, file) in files.iter().filter(|(path, _)| path.ends_with(".bin")) {
            seed("vector", &[&[1], &file[5..file.len() - 4]])?;
        }
    }
    seed("checkpoint", &[&[0], &fs::read("../fixtures/sales/_delta_log/00000000000000000001.checkpoint.parquet")?])
}

/// Each operation with an excess, and each text spelled out as a property, so that it can be mutated.
fn hostile_seeds() -> Outcome {
    let header = |operation: usize| [operation as u8, 0, (37 * operation) as u8, operation as u8, 0, 0];
    for at in 0..OPERATIONS.len().max(EXCESSES.len()) {
        seed("hostile", &[&header(at), &[0, at as u8, 15]])?;
    }
    for (at, text) in TEXTS.iter().enumerate() {
        seed("hostile", &[&header(at), &[4, 0, 128 + text.len() as u8], text.as_bytes()])?;
    }
    Ok(())
}

/// Any bytes are a schema and rows, and these are long enough for some of both.
fn roundtrip_seeds() -> Outcome {
    for choice in 0..16 {
        let bytes: Vec<u8> = (0..100).map(|at| crc32fast::hash(&[choice, at]) as u8).collect();
        seed("roundtrip", &[&[choice], &bytes])?;
    }
    Ok(())
}

fn text_seeds() -> Outcome {
    let sales = Table::open("../fixtures/sales")?.snapshot()?.scan().limit(3);
    let types = ParquetFile::from_reader(Arc::new(BODIES[0]), Options::new())?
        .scan()
        .select(["flag", "tiny", "single", "ratio", "blob", "at", "local"])
        .limit(7);
    for (scan, choice) in [(&sales, 0), (&types, 1), (&sales, 2), (&types, 2)] {
        [Format::Csv, Format::Tsv, Format::ExcelCsv]
            .into_iter()
            .try_for_each(|format| seed("csv", &[&[choice], &text_of(scan, format)?]))?;
        seed("json", &[&[choice], &text_of(scan, Format::JsonLines)?])?;
    }
    seed("csv", &[b"\x02sep=;\nOrders\n\nid;day;price\n1;31.01.2024;1.234,50\n"])?;
    seed("json", &[b"\x01[{\"names\":[{\"key\":1,\"value\":\"\\ud83d\\ude00\"}],\"any\":{\"a\":[1e3]}}]"])?;
    for line in fs::read_to_string("../fixtures/parquet.jsonl")?.lines().take(4) {
        let variant: Variant = line.parse()?;
        seed("variant", &[line.as_bytes()])?;
        seed("variant", &[&[variant.metadata().len() as u8], variant.metadata(), variant.value()])?;
    }
    for line in fs::read_to_string("../src/expr/tests/functions.txt")?.lines() {
        let (call, _) = line.rsplit_once(" => ").ok_or("a case has no result")?;
        // With columns in place of some constants, the call is not folded.
        let on_columns = call.replacen("'a'", "word", 1).replacen("(1,", "(id,", 1).replacen("'abc'", "word", 1);
        seed("query", &[format!("SELECT {on_columns} FROM t").as_bytes()])?;
    }
    for line in fs::read_to_string("queries.txt")?.lines() {
        seed("query", &[line.as_bytes()])?;
    }
    fs::read_to_string("expressions.txt")?.lines().try_for_each(|line| {
        seed("query", &[format!("SELECT {line} FROM t").as_bytes()])?;
        seed("expression", &[line.as_bytes()])
    })
}

fn main() -> Outcome {
    parquet_seeds()?;
    log_seeds()?;
    hostile_seeds()?;
    roundtrip_seeds()?;
    text_seeds()
}
