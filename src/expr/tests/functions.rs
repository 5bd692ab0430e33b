//! The functions, held to the types and values in `functions.txt`. The Spark tests hold that file to Spark.

use super::*;
use crate::base::budget::Charge;
use crate::error::ErrorKind;
use crate::expr::spell::{Role, spell};

/// The type and the value of a stored expression, or `error`.
fn outcome(text: &str) -> String {
    let empty = Row::new(&Schema::default(), []).unwrap();
    let described = format!("concat(typeof({text}), ' ', coalesce(CAST({text} AS string), 'null'))");
    let bound = Bound::stored(&described, empty.schema(), &DataType::String, &mut Charge::new(&budget()));
    bound
        .and_then(|bound| bound.eval_row(&empty))
        .map_or("error".to_owned(), |value| value.to_string().trim().to_owned())
}

fn spark_cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    cases(include_str!("functions.txt"))
}

#[test]
#[cfg(all(feature = "regex", feature = "digests", feature = "time-zones"))]
fn each_function_gives_the_type_and_the_value_that_spark_gives() {
    let outcomes = spark_cases().map(|(text, expected)| (text, expected, outcome(text)));
    let differences: Vec<_> = outcomes.filter(|(_, expected, found)| expected != found).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn each_expression_means_the_same_when_it_is_printed_or_stored() {
    // In what a user types, `lpad` and `rpad` take a binary for a string.
    let is_alike = |text: &str| !text.contains("pad(X");
    for (text, _) in spark_cases().filter(|(text, _)| outcome(text) != "error" && is_alike(text)) {
        assert_eq!(parsed(&parsed(text).to_string()).to_string(), parsed(text).to_string());
        let as_text = format!("CAST({text} AS string)");
        let role = Role::Generated(&DataType::String);
        if let Ok(stored) = spell(&as_text, &Schema::default(), role, &mut Charge::new(&budget())) {
            assert_eq!(outcome(&stored), outcome(&as_text), "{text} was stored as {stored}");
        }
    }
}

#[test]
#[cfg(feature = "regex")]
fn a_pattern_that_needs_backtracking_is_refused_by_name() {
    let table = r"(a)\\1 => back reference
        a(?=b) => lookaround
        a++ => possessive
        [a-z&&[^b]] => class within a class
        \\p{L} => Unicode property
        (?x)a => flag `x`";
    for (pattern, cause) in cases(table) {
        let error = Bound::new(&parsed(&format!("s RLIKE '{pattern}'")), &schema("s string")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn work_without_end_is_stopped_by_the_limits() {
    let loops = (0..12).fold("false".to_owned(), |body, depth| format!("exists(sequence(1, 50), v{depth} -> {body})"));
    let distance = "levenshtein(repeat('a', 300000), repeat('b', 300000))";
    let limits = crate::Limits { memory: 8 << 20, expansion: 1, ..Default::default() };
    for text in [&loops, distance, "sequence(1, 100000000000)"] {
        let one_row = crate::Batch::new(Schema::default(), Vec::new(), 1);
        let budget = Budget::new(limits.clone(), Default::default());
        let outcome = Bound::new(&parsed(text), &Schema::default()).and_then(|bound| bound.evaluate(&one_row, &budget));
        assert_eq!(outcome.map(drop).unwrap_err().kind(), ErrorKind::LimitExceeded, "{text}");
    }
}
