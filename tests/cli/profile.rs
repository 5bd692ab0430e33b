//! `profile`. Expected values are worked out from how the rows are made.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn table(schema: &str, rows: impl Iterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rows.jsonl", rows.map(|row| format!("{row}\n")).collect::<String>());
    sandbox.ok(&["create", "t", schema]);
    sandbox.ok(&["append", "t", "rows.jsonl"]);
    sandbox
}

fn profile(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    let text = sandbox.ok(&[&["profile", "t"], flags].concat());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_leaf_of_structs_arrays_and_maps_has_a_row() {
    let rows = [
        json!({"s": {"price": 1.5}, "tags": ["b", "a", null], "m": {"x": 1, "y": 2}}),
        json!({"s": null, "tags": null, "m": {"x": null}}),
        json!({"s": {"price": 0.25}, "tags": ["a"], "m": {}}),
    ];
    let sandbox = table("s struct<price: decimal(5,2)>, tags array<string>, m map<string, int>", rows.into_iter());
    let leaves = profile(&sandbox, &[]);
    let price = json!({
        "column": "s.price", "type": "decimal(5,2)", "rows": 3, "nulls": 1, "min": "0.25", "max": "1.50", "distinct": 2,
        "mean": 0.875, "top": [{"value": "1.50", "count": 1}, {"value": "0.25", "count": 1}],
    });
    let tags = json!({
        "column": "tags.element", "type": "string", "rows": 4, "nulls": 1, "min": "a", "max": "b", "distinct": 2,
        "mean": null, "top": [{"value": "a", "count": 2}, {"value": "b", "count": 1}],
    });
    assert_eq!(leaves[..2], [price, tags]);
    let counts = |leaf: &Value| json!([leaf["column"], leaf["rows"], leaf["nulls"], leaf["distinct"]]);
    assert_eq!(
        leaves[2..].iter().map(counts).collect::<Vec<_>>(),
        [json!(["m.key", 3, 0, 2]), json!(["m.value", 3, 1, 2])]
    );

    let chosen = profile(&sandbox, &["--columns", "tags", "--where", "s.price < 1"]);
    assert_eq!(chosen.iter().map(counts).collect::<Vec<_>>(), [json!(["tags.element", 1, 0, 1])]);
    let empty = &profile(&sandbox, &["--version", "0"])[0];
    assert_eq!(json!([empty["rows"], empty["min"], empty["mean"], empty["top"]]), json!([0, null, null, []]));
}

#[test]
fn distinct_is_exact_to_ten_thousand_and_top_is_never_false() {
    // The most common value of `late` comes after 10,000 others, and that of `early` before them.
    let row = |n: u64| {
        let early = if n.is_multiple_of(10) { "often".to_owned() } else { n.to_string() };
        let late = if n >= 20_000 { 1 << 40 } else { n.saturating_sub(100) };
        json!({"exact": n % 10_000, "early": early, "late": late})
    };
    let sandbox = table("exact long, early string, late long", (0..24_000).map(row));
    let leaves = profile(&sandbox, &[]);
    assert_eq!(leaves[0]["distinct"], 10_000);
    assert_eq!(leaves[0]["top"][9], json!({"value": "9", "count": 3}));
    assert!(leaves[1]["distinct"].as_u64().unwrap().abs_diff(21_601) < 432, "{}", leaves[1]);
    assert_eq!(leaves[1]["top"], json!([{"value": "often", "count": 2400}]));
    assert_eq!(leaves[2]["top"], json!([]));
}

#[test]
fn a_table_whose_summaries_outgrow_memory_has_the_same_profile() {
    let names: Vec<String> = (0..40).map(|column| format!("c{column}")).collect();
    let row =
        |n: usize| names.iter().enumerate().map(|(at, name)| (name.clone(), json!(n * (at + 1) % 1499))).collect();
    let sandbox = table(&format!("{} long", names.join(" long, ")), (0..1500).map(row));
    let leaves = profile(&sandbox, &["--threads", "1"]);
    assert!(leaves.len() == 40 && leaves.iter().all(|leaf| leaf["distinct"] == 1499));
    assert_eq!(profile(&sandbox, &["--threads", "4", "--memory-limit", "3M"]), leaves);
}

#[test]
fn the_table_format_charts_each_distribution() {
    let row = |n: &u64| json!({"n": n, "word": if *n == 1 { "one" } else { "more" }});
    let sandbox = table("n int, word string", [1, 1, 1, 1, 2, 2, 4, 1].iter().map(row));
    let expected = "\
column  type     rows  nulls  distinct  top
------  -------  ----  -----  --------  -------------------
n       integer     8      0         3  1 (5), 2 (2), 4 (1)
word    string      8      0         2  one (5), more (3)

column  min   distribution  max   mean
------  ----  ------------  ---  -----
n       1     █▄ ▂          4    1.625
word    more  █▅            one
";
    assert_eq!(sandbox.ok(&["profile", "t", "--format", "table"]), expected);
}
