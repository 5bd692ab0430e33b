//! What the commands store of an expression, and what they say about a filter.

use std::fs;

use crate::support::Sandbox;

fn commit(sandbox: &Sandbox, version: u32) -> String {
    fs::read_to_string(sandbox.path(&format!("t/_delta_log/{version:020}.json"))).unwrap()
}

#[test]
fn a_filter_that_names_no_column_gets_a_note() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "t", "`Origin State` string"]);
    for command in ["read", "count", "delete"] {
        let run = sandbox.run(&[command, "t", "--where", r#""Origin State" <> 'x'"#]);
        assert_eq!(run.code, 0, "{}", run.err);
        assert!(run.err.contains("names no column") && run.err.contains("backticks"), "{}", run.err);
        let run = sandbox.run(&[command, "t", "--where", "`Origin State` <> 'x'"]);
        assert!(!run.err.contains("names no column"), "{}", run.err);
    }
}

#[test]
fn every_way_to_store_an_expression_respells_it() {
    let sandbox = Sandbox::new();
    let schema = "id int, f float default 3.3, half int generated always as (id / 2)";
    sandbox.ok(&["create", "t", schema, "--property", "delta.constraints.a=f >= 3.3"]);
    sandbox.ok(&["alter", "t", "add-constraint", "b", "f <= 3.3"]);
    sandbox.ok(&["alter", "t", "set-property", "delta.constraints.c=f = 3.3"]);
    sandbox.ok(&["alter", "t", "set-type", "half", "long"]);
    let stored = commit(&sandbox, 3);
    for text in ["f >= 3.3F", "f <= 3.3F", "f = 3.3F", "CAST(3.3 AS float)", "CAST(CAST(id / 2 AS integer) AS long)"] {
        assert!(stored.contains(text), "{text} in {stored}");
    }
    assert_eq!(sandbox.run_with_input(&["append", "t", "-"], r#"{"id": 7}"#).code, 0);
    assert_eq!(sandbox.row(&["read", "t"])["half"], 3);
}

#[test]
fn a_change_leaves_the_rules_of_another_engine_as_they_are() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "t", "f float", "--property", "delta.constraints.a=f >= 3.3"]);
    sandbox.write(&format!("t/_delta_log/{:020}.json", 0), commit(&sandbox, 0).replace("3.3F", "3.3"));
    sandbox.ok(&["alter", "t", "set-property", "owner=me"]);
    assert!(commit(&sandbox, 1).contains(r#""f >= 3.3""#));
    assert_eq!(sandbox.run_with_input(&["append", "t", "-"], r#"{"f": 3.3}"#).code, 4);
}
