//! What happens between the inputs of one command, and to inputs that are not what the user thinks.

use crate::support::Sandbox;

#[test]
fn an_inferred_type_holds_the_values_of_every_input() {
    let sandbox = Sandbox::new();
    sandbox.write("1.csv", "price,late,code,at,big\n1,,1,2024-01-31,9007199254740993\n");
    sandbox.write("2.csv", "");
    sandbox.write("3.csv", "PRICE;late;code;at;big\n2,5;7;007;2024-01-31 12:00;0,5\n");
    sandbox.write("4.jsonl", r#"{"price": 1.125, "late": null}"#);
    sandbox.ok(&["append", "t", "1.csv", "2.csv", "3.csv", "4.jsonl", "--create"]);
    assert_eq!(
        sandbox.lines(&["read", "t"]),
        [
            r#"{"price":1.0,"late":null,"code":"1","at":"2024-01-31T00:00:00Z","big":9007199254740993.0}"#,
            r#"{"price":1.125,"late":null,"code":null,"at":null,"big":null}"#,
            r#"{"price":2.5,"late":7,"code":"007","at":"2024-01-31T12:00:00Z","big":0.5}"#,
        ]
    );
}

#[test]
fn only_an_input_that_says_it_has_no_rows_empties_a_table() {
    let sandbox = Sandbox::with_sales();
    sandbox.write("failed.csv", "\n");
    sandbox.fails(&["overwrite", "sales", "failed.csv"], 4, &["empty", "delete --all"]);
    sandbox.fails(&["merge", "sales", "-", "--on=id", "--missing=delete"], 4, &["empty"]);
    assert_eq!(sandbox.json(&["append", "sales", "failed.csv"])["committed"], false);
    sandbox.write("none.csv", "id\n");
    sandbox.ok(&["overwrite", "sales", "failed.csv", "none.csv"]);
    assert_eq!(sandbox.ok(&["count", "sales"]), "0\n");
}

#[test]
fn what_is_not_rows_makes_no_table() {
    let sandbox = Sandbox::new();
    for (name, content, code, cause) in [
        ("page.csv", "<!DOCTYPE html>\n<html>Not found</html>\n", 6, "web page"),
        ("ragged.tsv", "a\n1\t2\n3\n", 4, "has 2 fields, not 1"),
        ("twice.csv", "a,a\n1,2\n", 4, "line 1: the header"),
    ] {
        sandbox.write(name, content);
        sandbox.fails(&["append", "t", name, "--create"], code, &[cause]);
    }
    sandbox.fails(&["append", "page.csv", "t"], 3, &["the table is the first argument"]);
}

#[test]
fn create_says_what_it_puts_at_risk_and_what_it_ignores() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "a\n1\n");
    assert!(sandbox.run(&["append", ".", "rows.csv", "--create"]).err.contains("`rows.csv`, which `vacuum"));
    let again = sandbox.run(&["append", ".", "rows.csv", "--create", "--property", "owner=me"]);
    assert_eq!(again.err, "note: `.` exists, so --property does not set `owner`; `alter` does\n");
}

#[test]
fn create_names_a_file_at_risk_at_any_depth_and_none_that_vacuum_spares() {
    let sandbox = Sandbox::new();
    for (table, file, is_at_risk) in [
        ("a", "day=mon/x.parquet", true),
        ("b", "part-00000.snappy.parquet", true),
        ("c", "_day=mon/x.parquet", true),
        ("d", "day=mon/_SUCCESS", false),
        ("e", "inner/_delta_log/00000000000000000000.json", false),
    ] {
        sandbox.write(&format!("{table}/{file}"), "x");
        let run = sandbox.run(&["create", table, "id long, _day string", "--partition-by", "_day"]);
        assert_eq!((run.code, run.err.contains(&format!("`{file}`, which `vacuum"))), (0, is_at_risk), "{}", run.err);
    }
}
