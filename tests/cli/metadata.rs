//! Tables whose schema, properties or history are large, and which stay usable.

use crate::craft::first_commit;
use crate::support::Sandbox;

const COMMIT: &str = "t/_delta_log/00000000000000000000.json";

fn long_columns(count: usize) -> String {
    (0..count).map(|n| format!(r#"{{"name":"c{n}","type":"long"}}"#)).collect::<Vec<_>>().join(",")
}

/// A table `t` of `c0`, `c1` and so on, with these members in its configuration.
fn table(columns: usize, properties: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let configuration = format!(r#""id":"1","configuration":{{{properties}}}"#);
    sandbox.write(COMMIT, first_commit(&long_columns(columns), "", "").replace(r#""id":"1""#, &configuration));
    sandbox
}

#[test]
fn a_long_name_above_many_leaves_stops_only_what_must_spell_every_path() {
    let sandbox = Sandbox::new();
    let name = "n".repeat(100_000);
    let inner = format!(r#"{{"type":"struct","fields":[{}]}}"#, long_columns(2000));
    sandbox.write(COMMIT, first_commit(&format!(r#"{},{{"name":"{name}","type":{inner}}}"#, long_columns(1)), "", ""));
    sandbox.write("row.csv", "c0\n1\n");
    // The paths take 200 MB.
    let limit = ["--memory-limit", "16M"];
    for command in [&["verify", "t"][..], &["alter", "t", "add-column", "x long"], &["diff", "t"], &["checkpoint", "t"]]
    {
        sandbox.ok(&[command, &limit].concat());
    }
    sandbox.fails(&[&["append", "t", "row.csv"][..], &limit].concat(), 7, &["--memory-limit"]);
}

#[test]
fn only_the_listed_columns_get_statistics_however_long_the_list() {
    let list = ["missing,C70"; 5000].join(",");
    let sandbox = table(100, &format!(r#""delta.dataSkippingStatsColumns":"{list}""#));
    sandbox.write("row.csv", "c0,c70\n1,2\n");
    sandbox.ok(&["append", "t", "row.csv"]);
    let commit = std::fs::read_to_string(sandbox.path("t/_delta_log/00000000000000000001.json")).unwrap();
    assert!(commit.contains(r#"\"minValues\":{\"c70\":2},"#), "{commit}");
}

#[test]
fn a_commit_shares_the_properties_that_it_leaves_alone() {
    let properties: Vec<String> = (0..20_000).map(|n| format!(r#""key{n}":"v""#)).collect();
    let sandbox = table(1, &properties.join(","));
    sandbox.write("row.csv", "c0\n1\n");
    // They take 5.5 MB, and 4.5 MB more while the commit reads the log again.
    sandbox.ok(&["append", "t", "row.csv", "--memory-limit", "12M"]);
    sandbox.fails(&["count", "t", "--memory-limit", "4M"], 7, &["--memory-limit"]);
}

#[test]
fn a_table_longer_than_a_page_has_one_heading_and_every_row() {
    let sandbox = Sandbox::new();
    let text = "\u{1f600}".repeat(300);
    sandbox.write("rows.csv", format!("id,text\n{}", (0..4000).map(|n| format!("{n},{text}\n")).collect::<String>()));
    sandbox.ok(&["append", "t", "rows.csv", "--create"]);
    let printed = sandbox.ok(&["read", "t", "--format", "table", "--limit", "4000"]);
    let lines: Vec<&str> = printed.lines().collect();
    assert_eq!(lines.len(), 4003);
    for (n, line) in lines[2..4002].iter().enumerate() {
        assert_eq!(*line, format!("{n:4}  {text}"));
    }
}
