//! Tests of the limits on expressions.

use super::*;
use crate::ErrorKind;
use crate::base::limits::MAX_DEPTH;
use crate::expr::{Predicate, Verdict, col, lit};
use crate::value::batch::Batch;
use crate::value::bounds::Bounds;

fn one_row() -> Row {
    row(&schema("n long, b boolean, s string"), &["9999", "true", "repeat('a', 100000)"])
}

/// Runs every route, and requires each to find the condition true.
fn assert_holds(expr: &Expr) {
    let row = one_row();
    let budget = budget();
    let predicate = Predicate::new(expr, row.schema()).unwrap();
    let batch = Batch::from_rows(row.schema(), std::slice::from_ref(&row), &budget).unwrap();
    assert!(predicate.is_true(&row, &budget).unwrap());
    assert_eq!(*predicate.true_rows(&batch, &budget).unwrap(), [0]);
    assert_eq!(predicate.verdict(&mut |path| Bounds::constant(row[path[0]].clone())), Verdict::AllRows);
    assert_ne!(predicate.verdict(&mut |_| Bounds::default()), Verdict::NoRows);
    assert_eq!(&parsed(&expr.clone().to_string()), expr);
}

const WRAPPERS: [(&str, &str); 8] = [
    ("NOT NOT ", ""),
    ("coalesce(", ")"),
    ("(", " BETWEEN b AND b)"),
    ("(", " IN (b, b))"),
    ("nullif(", ", NOT b)"),
    ("CASE ", " WHEN b THEN b WHEN b THEN b END"),
    ("CAST(", " AS boolean)"),
    ("b OR b AND b = (", ")"),
];

#[test]
fn nesting_up_to_the_limit_works_and_does_not_multiply_the_work() {
    for (before, after) in WRAPPERS {
        let nested = |depth: usize| format!("{}b{}", before.repeat(depth), after.repeat(depth)).parse::<Expr>();
        let deepest = (MAX_DEPTH / 3..=MAX_DEPTH).rev().find_map(|depth| nested(depth).ok());
        assert_holds(&deepest.unwrap());
    }
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let others = [("(", ")"), ("- ", ""), ("", " + 1"), ("", "[0]"), ("b OR b AND NOT b IN (b = b + b * -(", "))")];
    for (before, after) in WRAPPERS.into_iter().chain(others) {
        let text = format!("{}b{}", before.repeat(10_000), after.repeat(10_000));
        assert_eq!(text.parse::<Expr>().unwrap_err().kind(), ErrorKind::LimitExceeded, "{before}{after}");
    }
    for wrapper in ["array<", "struct<a:"] {
        let text = format!("{}int{}", wrapper.repeat(10_000), ">".repeat(10_000));
        assert_eq!(text.parse::<DataType>().unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
    let built = (0..100_000).fold(col("b"), |expr, _| !expr.and(true));
    let literal = lit((0..500).fold(Value::Null, |inner, _| Value::Array(vec![inner])));
    for expr in [built, literal] {
        assert!(expr.clone().to_string().parse::<Expr>().is_err());
        assert_eq!(Bound::new(&expr, one_row().schema()).unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
}

#[test]
fn long_lists_are_not_nesting() {
    assert_holds(&(0..10_000).map(|n| col("n").eq(n)).reduce(Expr::or).unwrap());
    assert_holds(&(0..10_000).map(|n| col("n").ge(n)).reduce(|all, term| term.and(all)).unwrap());
    assert_holds(&col("n").is_in(0..10_000));
}

#[test]
fn like_does_not_backtrack() {
    assert_holds(&parsed(&format!("s NOT LIKE '{}b%'", "%a".repeat(1000))));
    assert_holds(&parsed(&format!("s NOT LIKE '{}b%'", "%a_".repeat(1000))));
    let wide = format!("s LIKE '%{}%'", "a_".repeat(1000));
    assert_eq!(evaluate(&wide, &one_row()).unwrap_err().kind(), ErrorKind::LimitExceeded);
}

#[test]
fn strings_cannot_grow_without_bound() {
    let many = |item: &str| vec![item; 1000].join(", ");
    let texts = [
        "repeat(s, 9223372036854775807)".to_owned(),
        "lpad(s, 2147483647, 'xy')".to_owned(),
        "replace(s, 'a', s)".to_owned(),
        format!("concat_ws(s, {})", many("''")),
        format!("array({})", many("s")),
        format!("s IN ({})", many("repeat('a', 1000000)")),
    ];
    for text in texts {
        assert_eq!(evaluate(&text, &one_row()).unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
}
