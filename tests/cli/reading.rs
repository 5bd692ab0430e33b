use std::fs;
use std::io::Read;

use serde_json::json;

use crate::support::{Sandbox, fixture};

#[test]
fn read_prints_the_rows_that_were_written() {
    let mut expected: Vec<_> = fs::read_to_string(fixture("sales.jsonl")).unwrap().lines().map(str::to_owned).collect();
    expected.sort();
    assert_eq!(Sandbox::with_sales().lines(&["read", "sales"]), expected);
}

#[test]
fn each_format_spells_a_row_its_own_way() {
    let sandbox = Sandbox::with_sales();
    let read =
        |format| sandbox.ok(&["read", "sales", "--where=id=2", "--columns=id,tags,store.city", "--format", format]);
    assert_eq!(read("jsonl"), "{\"id\":2,\"tags\":[\"sale\",\"bulk\"],\"store\":{\"city\":\"Osaka\"}}\n");
    let quoted = r#""[""sale"",""bulk""]"|"{""city"":""Osaka""}""#;
    assert_eq!(read("csv"), format!("id|tags|store\n2|{quoted}\n").replace('|', ","));
    assert_eq!(read("tsv"), format!("id|tags|store\n2|{quoted}\n").replace('|', "\t"));
    assert_eq!(read("excel-csv"), format!("\u{feff}id|tags|store\r\n2|{quoted}\r\n").replace('|', ","));
    assert!(read("table").ends_with(" 2  [\"sale\",\"bulk\"]  {\"city\":\"Osaka\"}\n1 row\n"));
}

#[test]
fn a_table_on_screen_stops_at_forty_rows_and_says_so() {
    let file = fixture("parquet/split.parquet");
    let text = Sandbox::new().ok(&["read", file.to_str().unwrap(), "--columns", "id,word", "--format", "table"]);
    assert_eq!(text.lines().count(), 43);
    assert!(text.contains(r"line\nbreak") && text.lines().last().unwrap().starts_with("first 40 rows"));
}

#[test]
fn output_takes_its_format_from_the_extension_and_a_failure_leaves_the_old_file() {
    let sandbox = Sandbox::with_sales();
    sandbox.ok(&["read", "sales", "--output", "copy.parquet"]);
    fs::rename(sandbox.path("copy.parquet"), sandbox.path("unnamed")).unwrap();
    assert_eq!(sandbox.ok(&["read", "unnamed"]), sandbox.ok(&["read", "sales"]));

    sandbox.write("kept.csv", "old");
    sandbox.fails(&["read", "sales", "--columns", "nope", "--output", "kept.csv"], 4, &["nope"]);
    assert_eq!(fs::read_to_string(sandbox.path("kept.csv")).unwrap(), "old");
}

#[test]
fn versions_are_counted_from_either_end() {
    let sandbox = Sandbox::with_sales();
    let counts = ["0", "1", "2", "-1"].map(|version| sandbox.ok(&["count", "sales", "--version", version]));
    assert_eq!(counts, ["6\n", "12\n", "11\n", "12\n"]);
    assert_eq!(sandbox.ok(&["count", "sales", "--where", "region = 'eu' AND id > 3"]), "3\n");
    assert_eq!(sandbox.json(&["history", "sales", "--limit", "1"])["commits"][0]["operation"], "DELETE");
}

#[test]
fn count_and_scan_open_no_data_where_the_log_settles_it() {
    let sandbox = Sandbox::with_sales();
    let paths = sandbox.lines(&["scan", "sales", "--partition", "region=eu", "--format", "paths"]);
    assert_eq!(paths.len(), 2);
    paths.iter().for_each(|path| fs::remove_file(sandbox.path(path)).unwrap());

    assert_eq!(sandbox.ok(&["count", "sales", "--where", "region = 'eu'"]), "4\n");
    let plan = sandbox.json(&["scan", "sales", "--where", "region = 'eu' AND id > 8"]);
    let counts = ["files_total", "files_selected", "skipped_by_partition", "skipped_by_stats"].map(|key| &plan[key]);
    assert_eq!((counts, &plan["residual"]), ([&json!(6), &json!(1), &json!(4), &json!(1)], &json!("id > 8")));
    sandbox.fails(&["read", "sales"], 3, &["region=eu/part-", "log needs it"]);
}

#[test]
fn inspect_describes_tables_and_files() {
    let sandbox = Sandbox::with_sales();
    sandbox.write("sales/_delta_log/00000000000000000003.json", "{\"novelty\":{}}\n");
    let table = sandbox.json(&["inspect", "sales"]);
    assert_eq!([&table["version"], &table["rows"], &table["last_checkpoint"]], [3, 11, 1]);
    assert_eq!([&table["partition_columns"], &table["ignored_actions"]], [&json!(["region"]), &json!(["novelty"])]);

    let file = sandbox.json(&["inspect", fixture("parquet/plain-v2.parquet").to_str().unwrap()]);
    assert_eq!([&file["row_groups"][0]["rows"], &file["row_groups"][1]["rows"]], [50, 10]);
    assert_eq!([&file["column_chunks"][0]["max"], &file["column_chunks"][0]["codec"]], ["49", "UNCOMPRESSED"]);
}

#[test]
fn each_mistake_has_its_exit_code_and_names_its_cause() {
    let sandbox = Sandbox::with_sales();
    sandbox.write("plain/note.txt", "not a table");
    sandbox.fails(&["read"], 2, &["table"]);
    sandbox.fails(&["read", "sales", "--format", "xml"], 2, &["jsonl"]);
    sandbox.fails(&["read", "sales", "--version", "1", "--timestamp", "2024-01-01"], 2, &["not both"]);
    sandbox.fails(&["read", "nowhere"], 3, &["nowhere"]);
    sandbox.fails(&["read", "plain"], 3, &["plain", "_delta_log"]);
    sandbox.fails(&["read", "sales", "--version", "9"], 3, &["version 9", "0 to 2"]);
    sandbox.fails(&["read", "sales", "--timestamp", "1999-01-01"], 3, &["1999-01-01"]);
    sandbox.fails(&["read", "sales", "--columns", "prise"], 4, &["prise", "`price`"]);
    sandbox.fails(&["read", "sales", "--where", "regoin = 'eu'"], 4, &["regoin", "`region`"]);
    sandbox.fails(&["read", "plain/note.txt"], 5, &["note.txt", "not a Parquet file"]);
    sandbox.fails(&["read", "sales", "--max-rows", "3"], 7, &["--max-rows"]);
}

#[test]
fn damage_is_named_with_its_file() {
    let sandbox = Sandbox::with_sales();
    let whole = fs::read(fixture("parquet/snappy-indexed.parquet")).unwrap();
    sandbox.write("cut.parquet", &whole[..whole.len() / 2]);
    sandbox.fails(&["read", "cut.parquet"], 5, &["cut.parquet", "truncated"]);
    let mut flipped = whole.clone();
    flipped[60] ^= 1;
    sandbox.write("flipped.parquet", flipped);
    sandbox.fails(&["read", "flipped.parquet"], 5, &["flipped.parquet", "column `id`", "checksum"]);

    sandbox.write("sales/_delta_log/00000000000000000004.json", "{\"commitInfo\":{}}\n");
    sandbox.fails(&["read", "sales"], 5, &["gap", "00000000000000000003.json"]);
    let protocol =
        json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["warp"], "writerFeatures": ["warp"]});
    sandbox.write("sales/_delta_log/00000000000000000003.json", json!({ "protocol": protocol }).to_string());
    sandbox.fails(&["read", "sales"], 6, &["`warp`"]);
}

#[test]
fn a_closed_pipe_ends_the_read_quietly() {
    let sandbox = Sandbox::new();
    let schema: picodelta::Schema = "id long".parse().unwrap();
    let mut txn = picodelta::NewTable::new(schema.clone()).begin(sandbox.path("big")).unwrap();
    txn.append((0..100_000).map(|id| picodelta::Row::new(&schema, [id.into()]).unwrap())).unwrap();
    txn.commit().unwrap();

    let mut child = sandbox.command(&["read", "big"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 8]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn every_command_has_help_with_an_example() {
    let sandbox = Sandbox::new();
    let overview = sandbox.ok(&["--help"]);
    let listed = overview.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"read") && commands.contains(&"version"));
    for command in commands {
        assert!(sandbox.ok(&[command, "-h"]).contains(&format!("Examples:\n  picodelta {command}")), "{command}");
    }
}

#[test]
fn a_user_defined_type_reads_as_what_stores_it_and_stops_writes() {
    let sandbox = Sandbox::new();
    sandbox.write("row.jsonl", r#"{"p1":{"x":1.5}}"#);
    sandbox.ok(&["append", "plain", "row.jsonl", "--create"]);
    fs::create_dir(sandbox.path("t")).unwrap();
    sandbox.ok(&["read", "plain", "--output", "t/a.parquet"]);
    let storage = json!({"type": "struct", "fields": [{"name": "x", "type": "double"}]});
    let column = json!({
        "name": "point",
        "type": {"type": "udt", "class": "org.example.PointUDT", "pyClass": null, "sqlType": storage},
        "metadata": {"delta.columnMapping.physicalName": "p1", "delta.columnMapping.id": 1},
    });
    let schema = json!({"type": "struct", "fields": [column]}).to_string();
    let actions = [
        json!({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}),
        json!({"metaData": {"schemaString": schema, "configuration": {"delta.columnMapping.mode": "name"}}}),
        json!({"add": {"path": "a.parquet", "size": 1}}),
    ];
    sandbox.write("t/_delta_log/00000000000000000000.json", actions.map(|action| format!("{action}\n")).concat());
    assert_eq!(sandbox.ok(&["read", "t", "--where", "point.x > 1"]), "{\"point\":{\"x\":1.5}}\n");
    sandbox.fails(&["alter", "t", "set-property", "a=b"], 6, &["user-defined type"]);
}

#[test]
fn false_statistics_in_the_log_let_no_row_past_a_filter() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "id\n1\n9\n");
    sandbox.ok(&["append", "t", "rows.csv", "--create"]);
    let commit = "t/_delta_log/00000000000000000000.json";
    let honest = fs::read_to_string(sandbox.path(commit)).unwrap();
    let altered = honest.replace(r#"\"minValues\":{\"id\":1}"#, r#"\"minValues\":{\"id\":8}"#);
    assert_ne!(honest, altered);
    sandbox.write(commit, altered);
    assert_eq!(sandbox.ok(&["read", "t", "--where", "id > 5"]), "{\"id\":9}\n");
}

#[test]
fn json_is_no_row_format() {
    let sandbox = Sandbox::with_sales();
    sandbox.fails(&["read", "sales", "--format", "json"], 2, &["use jsonl"]);
    sandbox.fails(&["read", "sales", "--output", "x.json"], 2, &["use jsonl"]);
    sandbox.fails(&["diff", "sales", "--rows", "--format", "json"], 2, &["use jsonl"]);
    sandbox.fails(&["changes", "sales", "--from", "0", "--format", "json"], 2, &["use jsonl"]);
    assert!(!sandbox.path("x.json").exists());
    sandbox.ok(&["read", "sales", "--output", "x.json", "--format", "jsonl"]);
}

#[test]
fn upkeep_reports_the_keys_of_every_write() {
    let sandbox = Sandbox::with_sales();
    let write = sandbox.json(&["delete", "sales", "--where", "id < 0"]);
    let vacuum = sandbox.json(&["vacuum", "sales", "--retain", "0s", "--force"]);
    for report in [&vacuum, &sandbox.json(&["checkpoint", "sales"])] {
        assert!(write.as_object().unwrap().keys().all(|key| report.get(key).is_some()), "{report}");
        assert_eq!(report["committed"], false);
    }
    assert_eq!([&vacuum["files"], &vacuum["files_removed"]], [1, 0]);
    assert!(vacuum["paths"][0].as_str().unwrap().ends_with(".parquet") && vacuum.get("applied").is_none());
}

#[cfg(unix)]
#[test]
fn a_table_on_screen_formats_only_the_start_of_a_huge_value() {
    let sandbox = Sandbox::new();
    sandbox.write("row.jsonl", json!({ "l": vec![json!({"a": 1}); 6000] }).to_string());
    sandbox.ok(&["append", "t", "row.jsonl", "--create"]);
    sandbox.ok(&["alter", "t", "add-column", &format!("l.element.{} long", "n".repeat(100_000))]);
    let run = sandbox.run_capped(&["read", "t", "--format", "table"]);
    assert!(run.code == 0 && run.out.ends_with("nnn…\n1 row\n"), "{}", run.err);
}

#[cfg(unix)]
#[test]
fn history_holds_neither_parsed_parameters_nor_every_commit() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "t", "id long"]);
    let path = |version: u64| format!("t/_delta_log/{version:020}.json");
    let commit = |json: String| format!(r#"{{"commitInfo":{{"operationParameters":{{"a":{json}}}}}}}"#);
    sandbox.write(&path(1), commit(format!("[{}0]", r#"{"":0},"#.repeat(400_000))));
    sandbox.write(&path(2), commit(format!("\"{}\"", "b".repeat(2_000_000))));
    (3..60).for_each(|version| fs::hard_link(sandbox.path(&path(2)), sandbox.path(&path(version))).unwrap());
    for (format, lines) in [("text", 62), ("json", 1)] {
        let run = sandbox.run_capped(&["history", "t", "--format", format]);
        assert_eq!((run.code, run.out.lines().count()), (0, lines), "{}", run.err);
    }
}

#[test]
fn the_ddl_of_a_table_creates_the_same_columns() {
    let sandbox = Sandbox::new();
    let ddl = "id long generated by default as identity (start with 5 increment by -2),\n\
               `a b` string not null default 'it\\'s' comment 'line\\u000Abreak',\n\
               at timestamp,\n\
               day date generated always as (CAST(at AS date)),\n\
               items array<struct<n: integer comment 'how many', tags: map<string, string>>>\n";
    sandbox.ok(&["create", "t", ddl]);
    assert_eq!(sandbox.ok(&["inspect", "t", "--format", "ddl"]), ddl);
}

#[test]
fn a_record_has_one_field_a_line() {
    let printed = Sandbox::new().ok(&["sql", "SELECT 1 AS n, 'a\\nb' AS longer", "--format", "record"]);
    assert_eq!(printed, "--- row 1 ---\nn       1\nlonger  a\\nb\n");
}

#[test]
fn text_without_its_quotes_is_pointed_out() {
    let sandbox = Sandbox::with_sales();
    sandbox.fails(&["read", "sales", "--where", "region = eu"], 4, &["put it in quotes: 'eu'"]);
    sandbox.fails(&["sql", "SELECT id FROM 'sales' WHERE region IN ('us', eu)"], 4, &["put it in quotes: 'eu'"]);
    assert!(!sandbox.run(&["read", "sales", "--where", "regoin = 'eu'"]).err.contains("quotes"));
}
