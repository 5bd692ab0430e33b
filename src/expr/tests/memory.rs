//! Tests that what an expression makes is charged before it is made.

use super::*;
use crate::expr::room::side_budget;
use crate::expr::{col, functions};
use crate::value::batch::Batch;
use crate::{ErrorKind, Limit};

/// One row of values that make functions expand.
fn long_row() -> Batch {
    let schema = schema("s string, j string, c string, n int, b binary, a array<string>, m map<string, int>");
    let values = [
        "ΐ, y%".repeat(600).into(),
        format!("[{}1]", "1,".repeat(3000)).into(),
        ",".into(),
        3000.into(),
        vec![1u8; 3000].into(),
        Value::Array(vec!["a".into(); 1000]),
        Value::Map((0..300).map(|n| (n.to_string().into(), n.into())).collect()),
    ];
    Batch::from_rows(&schema, &[Row::new(&schema, values).unwrap()], &budget()).unwrap()
}

/// `Function::call` panics in a debug build if a result is larger than the room that was made for it.
#[test]
fn every_function_makes_room_for_its_result() {
    let batch = long_row();
    let names: Vec<&str> = batch.schema().fields().iter().map(|field| field.name()).collect();
    let budget = side_budget(1 << 20);
    let mut results = 0;
    for function in functions::all() {
        for count in function.fewest..=function.most.min(3) {
            // Three arguments take every fifth combination.
            for mut pick in (0..names.len().pow(count as u32)).step_by(if count == 3 { 5 } else { 1 }) {
                let mut args = Vec::new();
                for _ in 0..count {
                    args.push(col(names[pick % names.len()]));
                    pick /= names.len();
                }
                let Ok(bound) = Bound::new(&Expr::call(function.name, args), batch.schema()) else { continue };
                results += usize::from(bound.evaluate(&batch, &budget).is_ok());
            }
        }
    }
    assert!(results > 200, "{results}");
    assert_eq!(budget.held(), 0);
}

#[test]
fn what_expands_stops_at_the_memory_limit() {
    let batch = long_row();
    let texts = [
        "repeat(s, n)",
        "repeat('a', 1000000) = s",
        "parse_json(concat('[', repeat('1,', 10 * n), '1]')) IS NULL",
        "CAST(array(a, a) AS string)",
        "TRY_CAST(parse_json(concat('[', repeat('1e9,', n), '1]')) AS string)",
        "s LIKE repeat('%a', n)",
    ];
    for text in texts {
        let bound = Bound::new(&parsed(text), batch.schema()).unwrap();
        let error = bound.evaluate(&batch, &side_budget(256 << 10)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{text}");
        assert_eq!(error.limit().unwrap().which, Limit::Memory, "{text}");
        bound.evaluate(&batch, &budget()).unwrap();
    }
}
