//! Small inputs that expand. Each runs under a cap on its memory, a little above its limit.

#![cfg(unix)]

use std::fs;
use std::process::Stdio;

use crate::craft::*;
use crate::support::{Sandbox, fixture};

const BILLIONS: u64 = 2_000_000_000;
pub const COMMIT: &str = "t/_delta_log/00000000000000000000.json";
pub const COLUMN: &str = r#"{"name":"x","type":"integer"}"#;

/// The command must end with `code` and say the word. A miss of the budget would abort it instead.
#[track_caller]
fn ends(sandbox: &Sandbox, arguments: &[&str], code: i32, word: &str) {
    let mut command = sandbox.capped(64, 2, arguments);
    let output = command.args(["--max-rows", "2000000"]).stdout(Stdio::null()).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!message.contains("the system refused"), "{message}");
    assert!(output.status.code() == Some(code) && message.contains(word), "{:?}: {message}", output.status);
}

#[track_caller]
fn reading_ends(file: Craft, code: i32, word: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("file", file.bytes());
    // A debug build takes minutes to print what comes before a limit, so it only decodes it.
    let unprinted: &[&str] =
        if std::env::var_os("PICODELTA").is_some() { &[] } else { &["--where", "x IS NULL AND x IS NOT NULL"] };
    ends(&sandbox, &[&["read", "file"], unprinted].concat(), code, word);
}

#[test]
fn a_run_of_two_billion_nulls_stops_at_the_row_limit() {
    let levels = length_prefixed(&runs(&[(BILLIONS, 0)]));
    reading_ends(Craft::new(INT32, OPTIONAL, BILLIONS as i64).data(BILLIONS as i64, PLAIN, &levels), 7, "--max-rows");
}

#[test]
fn one_huge_list_stops_at_the_memory_limit() {
    let levels =
        [runs(&[(1, 0), (BILLIONS - 1, 1)]), runs(&[(BILLIONS, 1)])].map(|levels| length_prefixed(&levels)).concat();
    let page = [levels, vec![1], runs(&[(BILLIONS, 0)])].concat();
    let file = Craft::new(INT32, REPEATED, 1).dictionary(1, &[0; 4]).data(BILLIONS as i64, RLE_DICTIONARY, &page);
    reading_ends(file, 7, "--memory-limit");
}

#[test]
fn a_long_string_repeated_without_end_stops_at_a_limit() {
    let long = vec![b'a'; 1 << 20];
    let keys = [vec![1], runs(&[(BILLIONS, 0)])].concat();
    let file = Craft::new(BYTE_ARRAY, REQUIRED, BILLIONS as i64).dictionary(1, &length_prefixed(&long));
    reading_ends(file.data(BILLIONS as i64, RLE_DICTIONARY, &keys), 7, "--max-expansion");

    // Lengths in blocks of one miniblock: the first value, a block that makes one step, and blocks that stay.
    let lengths = |first: u64, step: i64| {
        let mut out = Vec::new();
        [1 << 20, 1, BILLIONS, first << 1].into_iter().for_each(|number| varint(&mut out, number));
        let least = step.min(0);
        let bit = u8::from(step > 0);
        varint(&mut out, (least << 1 ^ least >> 63) as u64);
        let mut deltas = vec![0; 21 << 17];
        (0..1 << 20)
            .filter(|at| (*at == 0) == (bit == 1))
            .map(|at| at * 21 + 20)
            .for_each(|at| deltas[at / 8] |= 1 << (at % 8));
        [out, vec![21], deltas, vec![0; 2 * (BILLIONS as usize - 1).div_ceil(1 << 20) - 2]].concat()
    };
    let prefixes = lengths(0, 1 << 20);
    let suffixes = lengths(1 << 20, -(1 << 20));
    let file = Craft::new(BYTE_ARRAY, REQUIRED, BILLIONS as i64).data(
        BILLIONS as i64,
        DELTA_BYTE_ARRAY,
        &[prefixes, suffixes, long].concat(),
    );
    reading_ends(file, 7, "--max-expansion");
}

#[test]
fn a_long_partition_value_on_endless_rows_stops_at_a_limit() {
    let sandbox = Sandbox::new();
    let add = format!(r#"{{"add":{{"path":"data","size":1,"partitionValues":{{"p":"{}"}}}}}}"#, "a".repeat(1 << 20));
    let commit = first_commit(&format!(r#"{COLUMN},{{"name":"p","type":"string"}}"#), "", &add);
    sandbox.write(COMMIT, commit.replace("\"id\":\"1\"", "\"id\":\"1\",\"partitionColumns\":[\"p\"]"));
    let levels = length_prefixed(&runs(&[(BILLIONS, 0)]));
    sandbox.write("t/data", Craft::new(INT32, OPTIONAL, BILLIONS as i64).data(BILLIONS as i64, PLAIN, &levels).bytes());
    ends(&sandbox, &["count", "t", "--where", "x IS NOT NULL OR p = 'b'"], 7, "--max-expansion");
}

/// About 300 MiB of zeros in each codec, by its number.
fn bombs() -> Vec<(i64, Vec<u8>)> {
    let mut snappy = Vec::new();
    varint(&mut snappy, (300 << 20) + 1);
    snappy.extend([&[0, 0][..], &[0xfe, 1, 0].repeat(300 << 14)].concat());
    let lz4 = [&[0x1f, 0, 1, 0][..], &vec![0xff; (300 << 20) / 255], &[0, 0x50, 0, 0, 0, 0, 0]].concat();
    let zstd = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x58][..], &[0x02, 0, 0x10, 0].repeat(2400), &[0x03, 0, 0x10, 0]].concat();
    let hadoop_lz4 = [&(300u32 << 20).to_be_bytes()[..], &(lz4.len() as u32).to_be_bytes(), &lz4].concat();
    let mut all = vec![(1, snappy)];
    all.extend(cfg!(feature = "lz4").then_some([(7, lz4), (5, hadoop_lz4)]).into_iter().flatten());
    all.extend(cfg!(feature = "zstd").then_some((6, zstd)));
    all.extend(cfg!(feature = "brotli").then(|| (4, fs::read(fixture("zeros-300M.brotli")).unwrap())));
    #[cfg(feature = "gzip")]
    {
        let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut member, &vec![0; 1 << 20]).unwrap();
        all.push((2, member.finish().unwrap().repeat(300)));
    }
    all
}

#[test]
fn a_compression_bomb_is_too_large_if_honest_and_damage_if_not() {
    for (codec, bomb) in bombs() {
        let mut file = Craft::new(INT32, REQUIRED, 1);
        file.codec = codec;
        reading_ends(file.clone().compressed_data(1, PLAIN, 300 << 20, &bomb), 7, "--memory-limit");
        reading_ends(file.compressed_data(1, PLAIN, 4, &bomb), 5, "damaged");
    }
}

#[test]
fn nesting_ten_thousand_deep_is_refused_everywhere() {
    let mut file = Craft::new(INT32, OPTIONAL, 0);
    file.groups = vec![numbers(&[(3, OPTIONAL)]); 10_000];
    reading_ends(file, 7, "--max-depth");

    let sandbox = Sandbox::with_sales();
    let nest =
        |open: &str, inner: &str, close: &str| [open.repeat(10_000), inner.to_owned(), close.repeat(10_000)].concat();
    let deep = nest(r#"{"type":"array","elementType":"#, "\"long\"", "}");
    sandbox.write(COMMIT, first_commit(&format!(r#"{{"name":"x","type":{deep}}}"#), "", ""));
    ends(&sandbox, &["read", "t"], 7, "--max-depth");
    ends(&sandbox, &["create", "u", &format!("x {}", nest("array<", "long", ">"))], 7, "100");
    for expression in [nest("(", "id", ")"), nest("NOT ", "true", ""), nest("", "id", "+1")] {
        ends(&sandbox, &["read", "sales", "--where", &expression], 7, "100");
    }
    sandbox.write("deep.jsonl", nest("{\"a\":", "1", "}"));
    ends(&sandbox, &["append", "u", "deep.jsonl", "--create"], 7, "--max-depth");
}

#[test]
fn a_huge_deletion_vector_is_refused() {
    // Every one of 2^32 rows, as runs.
    let containers = (0..=u16::MAX).flat_map(|key| [key, u16::MAX]).flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let header =
        [&1_681_511_377u32.to_le_bytes()[..], &1u64.to_le_bytes(), &[0; 4], &[0x3b, 0x30, 0xff, 0xff], &[0xff; 8192]]
            .concat();
    let offsets = (0..1u32 << 16).flat_map(|at| (4 + 8192 + (8 << 16) + 6 * at).to_le_bytes()).collect();
    let bitmap = [header, containers, offsets, [1, 0, 0, 0, 0xff, 0xff].repeat(1 << 16)].concat();
    let sandbox = Sandbox::new();
    let (commit, vector) = vector_table(&bitmap, 1 << 32, crc32fast::hash(&bitmap));
    sandbox.write(COMMIT, commit);
    sandbox.write(&format!("t/{VECTOR_FILE}"), vector);
    // The file claims those rows too, and one more.
    let mut file = Craft::new(INT32, OPTIONAL, (1 << 32) + 1);
    for rows in [1 << 30, 1 << 30, 1 << 30, 1 << 30, 1] {
        file = file.data(rows, PLAIN, &length_prefixed(&runs(&[(rows as u64, 0)])));
    }
    sandbox.write("t/data.parquet", file.bytes());
    ends(&sandbox, &["read", "t"], 7, "limit");
}

#[test]
fn a_checkpoint_that_claims_a_billion_parts_is_ignored() {
    let sandbox = Sandbox::with_sales();
    sandbox.write("sales/_delta_log/_last_checkpoint", r#"{"version":2,"size":9,"parts":1000000000}"#);
    sandbox.write("sales/_delta_log/00000000000000000002.checkpoint.0000000001.1000000000.parquet", "PAR1");
    ends(&sandbox, &["read", "sales"], 0, "");
    assert_eq!(sandbox.ok(&["count", "sales"]), "11\n");
}

#[test]
fn a_pattern_that_would_backtrack_and_keys_that_would_collide_take_linear_time() {
    let sandbox = Sandbox::new();
    // The numbers differ only in their high bits, and the strings only in the middle.
    let row = |n: u64| format!("{},{pad}{n}{pad}\n", n << 40, pad = "a".repeat(40));
    sandbox.write("keys.csv", ["n,s\n".to_owned()].into_iter().chain((0..30_000).map(row)).collect::<String>());
    ends(&sandbox, &["append", "t", "keys.csv", "--create"], 0, "");
    ends(&sandbox, &["merge", "t", "keys.csv", "--on", "n,s"], 0, "");
    ends(&sandbox, &["read", "t", "--where", &format!("s LIKE '{}b'", "%a".repeat(40))], 0, "");
}

#[test]
fn a_quote_that_never_closes_stops_at_the_line_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("open.csv", ["a,b\n1,\"", &"some words\n".repeat(300_000)].concat());
    ends(&sandbox, &["append", "t", "open.csv", "--create", "--max-line-bytes", "1M"], 7, "--max-line-bytes");
    ends(&sandbox, &["append", "t", "open.csv", "--create"], 4, "quote");
}

/// A table `t` of the column `x` with these constraints and one file of nulls.
fn constrained(constraints: impl Iterator<Item = String>, rows: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let file = Craft::new(INT32, OPTIONAL, rows as i64).data(rows as i64, PLAIN, &length_prefixed(&runs(&[(rows, 0)])));
    let add = format!(r#"{{"add":{{"path":"data","size":{}}}}}"#, file.bytes().len());
    let properties: Vec<_> =
        constraints.zip(0..).map(|(text, n)| format!(r#""delta.constraints.c{n}":"{text}""#)).collect();
    let configuration = format!(r#""id":"1","configuration":{{{}}}"#, properties.join(","));
    sandbox.write(COMMIT, first_commit(COLUMN, "", &add).replace(r#""id":"1""#, &configuration));
    sandbox.write("t/data", file.bytes());
    sandbox.write("row.jsonl", r#"{"x":1}"#);
    sandbox
}

#[test]
fn the_constants_of_all_constraints_together_stop_at_the_memory_limit() {
    let sandbox = constrained(std::iter::repeat_n("cast(x AS string) <> repeat('a', 15000000)".to_owned(), 400), 1);
    ends(&sandbox, &["append", "t", "row.jsonl"], 7, "--memory-limit");
    ends(&sandbox, &["verify", "t"], 7, "--memory-limit");
}

#[test]
fn what_a_constraint_computes_counts_as_decoded() {
    let text = "repeat('a', 1000000 + coalesce(x, 0) + coalesce(x, 1))";
    for condition in [format!("length({text}) > 0"), format!("cast({text} AS int) > 0")] {
        let sandbox = constrained([condition].into_iter(), 100_000);
        ends(&sandbox, &["verify", "t", "--max-decoded-bytes", "10M"], 7, "--max-decoded-bytes");
    }
}

#[test]
fn a_long_name_above_many_leaves_stops_at_the_memory_limit() {
    let sandbox = Sandbox::new();
    let fields: Vec<_> = (0..3000).map(|n| format!(r#""f{n}":1"#)).collect();
    sandbox.write("row.jsonl", format!(r#"{{"{}":{{{}}}}}"#, "a".repeat(200_000), fields.join(",")));
    ends(&sandbox, &["append", "t", "row.jsonl", "--create"], 7, "--memory-limit");
}

#[test]
fn columns_that_a_file_lacks_do_not_fill_the_memory_with_their_names() {
    let sandbox = constrained([].into_iter(), 8000);
    let wide: String = (0..100).map(|n| format!(r#",{{"name":"{n:0400}","type":"long"}}"#)).collect();
    sandbox.write(COMMIT, first_commit(&format!("{COLUMN}{wide}"), "", r#"{"add":{"path":"data","size":1}}"#));
    ends(&sandbox, &["read", "t", "--format", "jsonl"], 0, "");
    let lines = sandbox.ok(&["read", "t", "--format", "jsonl", "--limit", "120"]);
    assert_eq!(lines.lines().filter(|line| line.matches("null").count() == 101).count(), 120);
}

#[test]
fn no_commit_follows_the_last_version_that_can_be_named() {
    let sandbox = Sandbox::with_sales();
    sandbox.ok(&["checkpoint", "sales"]);
    let [from, to] =
        [2, i64::MAX].map(|version| sandbox.path(&format!("sales/_delta_log/{version:020}.checkpoint.parquet")));
    fs::rename(from, to).unwrap();
    fs::remove_file(sandbox.path("sales/_delta_log/_last_checkpoint")).unwrap();
    ends(&sandbox, &["delete", "sales", "--all"], 6, "last version");
}
