//! Text files and folders of Parquet files, read without a table.

use serde_json::json;

use crate::support::Sandbox;

fn write_parquet(sandbox: &Sandbox, path: &str, select: &str) {
    sandbox.write(path, "");
    sandbox.ok(&["sql", select, "--format", "parquet", "--output", path]);
}

#[test]
fn a_text_is_read_as_a_new_table_would_take_it() {
    let sandbox = Sandbox::new();
    sandbox.write("eu.csv", "city;price;day;note\nKöln;1.234;03/04/2024;\nWien;2,5;25/04/2024;\nKöln;-;01/01/2024;\n");
    sandbox.ok(&["append", "t", "eu.csv", "--create", "--null", "-"]);
    let run = sandbox.run(&["read", "eu.csv", "--null", "-"]);
    assert_eq!(run.out, sandbox.ok(&["read", "t"]));
    assert!(run.out.contains(r#""day":"2024-04-03""#) && run.err.contains("read decimal commas"), "{}", run.err);

    let total = sandbox.row(&["sql", "SELECT sum(price) AS p FROM 'eu.csv' WHERE city = 'Köln'", "--null", "-"]);
    assert_eq!(total, json!({"p": 1234.0}));
    assert_eq!(sandbox.ok(&["count", "eu.csv", "--where", "city = 'Wien'"]), "1\n");
    assert_eq!(sandbox.json(&["inspect", "eu.csv"])["rows"], 3);
    assert_eq!(sandbox.lines(&["profile", "eu.csv"]).len(), 4);
    sandbox.fails(&["read", "eu.csv", "--version", "0"], 2, &["has no versions"]);
}

#[test]
fn a_long_text_comes_in_order_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let text: String = (0..60_000).map(|n| format!("{{\"n\":{n},\"s\":{{\"a\":{},\"b\":\"x\"}}}}\n", n % 7)).collect();
    sandbox.write("rows.jsonl", &text);
    let small = ["--memory-limit", "16M", "--threads", "4"];
    assert_eq!(sandbox.ok(&[&["read", "rows.jsonl"][..], &small].concat()), text);
    let piped = sandbox
        .run_with_input(&[&["read", "-", "--columns", "s.a", "--where", "n = 59999"][..], &small].concat(), &text);
    assert_eq!(piped.out, "{\"s\":{\"a\":2}}\n");
}

#[test]
fn a_fault_in_a_text_is_found_before_any_row_is_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", "a,b\n1,2\n3,4\n5,6,7\n");
    let run = sandbox.run(&["read", "bad.csv"]);
    assert_eq!((run.code, run.out.as_str()), (4, ""));
    assert!(run.err.contains("line 4"), "{}", run.err);
    sandbox.write("text.parquet", "a,b\n1,2\n3,4\n5,6\n");
    sandbox.fails(&["read", "text.parquet"], 5, &["text.parquet"]);
}

#[test]
fn a_folder_has_the_columns_of_all_its_files_and_folders() {
    let sandbox = Sandbox::new();
    write_parquet(&sandbox, "out/year=2023/city=a%2Fb/0.parquet", "SELECT 1 AS id");
    write_parquet(
        &sandbox,
        "out/year=2024/city=__HIVE_DEFAULT_PARTITION__/000_0",
        "SELECT 3000000000 AS id, 'x' AS extra",
    );
    write_parquet(&sandbox, "out/year=NULL/city=c/0.parquet", "SELECT 'y' AS extra, 5L AS ID");
    write_parquet(&sandbox, "out/_temporary/0.parquet", "SELECT 9 AS id");
    sandbox.write("out/_SUCCESS", "");
    sandbox.write("out/README.md", "about");
    let run = sandbox.run(&["read", "out", "--format", "csv"]);
    assert_eq!(run.out, "id,extra,year,city\n1,,2023,a/b\n3000000000,x,2024,\n5,y,,c\n");
    assert!(run.err.contains("left out what is not Parquet: `README.md`"), "{}", run.err);
    assert_eq!(
        sandbox.ok(&["read", "out", "--where", "year = 2023 OR extra = 'x'", "--columns", "id"]),
        "{\"id\":1}\n{\"id\":3000000000}\n"
    );
    assert_eq!(sandbox.row(&["sql", "SELECT sum(year) AS y FROM 'out'"]), json!({"y": 4047}));
    sandbox.ok(&["append", "t", "out", "--create"]);
    assert_eq!(sandbox.ok(&["read", "t"]), sandbox.ok(&["read", "out"]));
}

#[test]
fn files_that_only_a_log_can_tell_apart_are_refused() {
    let sandbox = Sandbox::with_sales();
    sandbox.fails(&["count", "sales/region=eu"], 3, &["lies in the table"]);
    sandbox.fails(&["count", "."], 6, &["sales", "a Delta table"]);
    write_parquet(&sandbox, "ice/data/0.parquet", "SELECT 1 AS id");
    sandbox.write("ice/metadata/v1.metadata.json", "{}");
    sandbox.fails(&["count", "ice"], 6, &["Iceberg"]);
    write_parquet(&sandbox, "broken/0.parquet", "SELECT 1 AS id");
    sandbox.write("broken/_delta_log/_other", "");
    sandbox.fails(&["count", "broken"], 3, &["broken"]);
}
