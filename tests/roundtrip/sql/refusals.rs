use picodelta::ErrorKind::{self, InvalidInput, LimitExceeded, Unsupported};

use super::sales;

#[track_caller]
fn assert_refused(query: &str, kind: ErrorKind, words: &str) {
    let error = sales().sql(query).and_then(|query| query.write_to(Vec::new(), picodelta::Format::Csv)).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_mistake_is_told_with_its_place_and_the_nearest_name() {
    for (query, words) in [
        ("SELCT 1", "character 1: expected `SELECT`, but found `SELCT`; did you mean `SELECT`?"),
        ("SELECT id FORM t", "character 11: `FORM` is no keyword; did you mean `FROM`?"),
        ("SELECT id FROM t WHER id > 1", "character 18: `WHER` is no keyword; did you mean `WHERE`?"),
        ("SELECT id FROM t ORDER BY id DECS", "did you mean `DESC`?"),
        ("SELECT id FROM t LIMIT 1 WHERE id > 1", "the order is FROM, WHERE"),
        ("SELECT id, FROM t", "character 12: expected a value, but found `FROM`"),
        ("SELECT id FROM a/b", "a path in quotes"),
        ("SELECT id AS 'x' FROM t", "backquotes a name"),
        ("SELECT regoin FROM t", "character 8: there is no column `regoin`; did you mean `region`?"),
        ("SELECT store.cty FROM t", "did you mean `city`?"),
        ("SELECT * EXCEPT (tgs) FROM t", "did you mean `tags`?"),
        ("SELECT id AS total FROM t ORDER BY totl", "character 36: there is no column `totl`; did you mean `total`?"),
        (
            "SELECT cuont(*) FROM t",
            "character 8: the function `cuont` is not known to picodelta; did you mean `count`?",
        ),
        ("SELECT uper(region) FROM t", "did you mean `upper`?"),
        ("SELECT id AS n FROM t WHERE n > 1", "WHERE cannot see"),
        ("SELECT id", "without FROM"),
        ("SELECT *", "selects no column"),
        ("SELECT id.* FROM t", "applies to a struct"),
        ("SELECT id, count(*) FROM t", "character 8: `id` is neither in GROUP BY nor inside an aggregate"),
        ("SELECT region FROM t GROUP BY region ORDER BY id", "`id` is neither"),
        ("SELECT id FROM t WHERE count(*) > 1", "use HAVING"),
        ("SELECT sum(max(id)) FROM t", "inside another"),
        ("SELECT count(*) FROM t GROUP BY 1", "cannot stand in GROUP BY"),
        ("SELECT id FROM t ORDER BY sum(id)", "does not group"),
        ("SELECT sum(*) FROM t", "only count takes `*`"),
        ("SELECT abs(DISTINCT id) FROM t", "no aggregate function"),
        ("SELECT percentile(id, id) FROM t", "must be a constant"),
        ("SELECT id FROM t ORDER BY 2", "no position 2"),
        ("SELECT DISTINCT region FROM t ORDER BY id", "`id` is not selected"),
        ("SELECT id FROM t ORDER BY map(1, id)", "has no order"),
        ("SELECT a FROM (SELECT id AS a, price AS a FROM t)", "several columns"),
        ("SELECT explode(id) FROM t", "takes an array or a map"),
        ("SELECT upper(explode(tags)) FROM t", "whole item"),
        ("SELECT explode(tags) AS tag, count(*) FROM t GROUP BY tag", "in a subquery"),
        ("SELECT explode(tags) AS (a, b) FROM t", "aliases must be 1, not 2"),
        ("SELECT id FROM t LIMIT -1", "not negative"),
        ("SELECT id FROM t LIMIT id", "must be a constant"),
        ("SELECT id FROM t TABLESAMPLE (101 PERCENT)", "0 to 100 percent"),
        ("SELECT id FROM t WHERE id", "must be a boolean"),
        ("SELECT id * 9223372036854775807 FROM t", "overflow"),
        ("SELECT sum(9223372036854775807 - id) FROM t", "overflow"),
        ("SELECT 1; SELECT 2", "expected the end of the query"),
    ] {
        assert_refused(query, InvalidInput, words);
    }
}

#[test]
fn a_query_on_a_given_source_can_read_nothing_else() {
    assert_refused("SELECT * FROM 'fixtures/sales'", InvalidInput, "the source is given");
    assert_refused("SELECT * FROM (SELECT * FROM t VERSION AS OF 0)", InvalidInput, "the source is given");
}

#[test]
fn what_is_beyond_one_source_is_refused_by_name() {
    for (query, words) in [
        ("SELECT * FROM t JOIN u ON t.id = u.id", "character 17: a join"),
        ("SELECT * FROM t a LEFT JOIN u USING (id)", "a join"),
        ("SELECT * FROM t, u", "a join"),
        ("SELECT row_number() OVER (ORDER BY id) FROM t", "a window function"),
        ("SELECT sum(id) OVER w FROM t WINDOW w AS ()", "a window function"),
        ("SELECT 1 UNION ALL SELECT 2", "UNION"),
        ("SELECT * FROM (SELECT id FROM t EXCEPT SELECT 2)", "EXCEPT"),
        ("WITH a AS (SELECT 1) SELECT * FROM a", "WITH"),
        ("SELECT id FROM t WHERE id IN (SELECT 1)", "a subquery outside FROM"),
        ("SELECT tag FROM t LATERAL VIEW explode(tags) AS tag", "LATERAL VIEW"),
        ("SELECT region FROM t GROUP BY ROLLUP (region)", "ROLLUP"),
        ("SELECT region FROM t GROUP BY region WITH CUBE", "CUBE"),
        ("DELETE FROM t", "DELETE"),
    ] {
        assert_refused(query, Unsupported, words);
    }
}

#[test]
fn a_query_that_is_too_deep_or_grows_without_bound_is_refused() {
    let nested = |depth: usize| {
        let level = "(SELECT DISTINCT explode(array(id)) AS id FROM ";
        format!("SELECT id FROM {}t{}", level.repeat(depth), " WHERE id > 1 ORDER BY id LIMIT 9)".repeat(depth))
    };
    assert_eq!(sales().sql(&nested(32)).unwrap().count().unwrap(), 9);
    assert_refused(&nested(33), LimitExceeded, "32 levels");
    assert_refused(&"(".repeat(100_000), LimitExceeded, "32 levels");
    assert_refused(&format!("SELECT {}1", "abs(".repeat(100_000)), LimitExceeded, "100 levels");
    assert_refused(&format!("SELECT 1{}", ", explode(array(1))".repeat(9)), LimitExceeded, "limit of 8");
    let doubling: String = (0..60).map(|step| format!(", a{step} + a{step} AS a{}", step + 1)).collect();
    assert_refused(&format!("SELECT id AS a0{doubling} FROM t"), LimitExceeded, "written out");
}
