//! Tokens to the clauses of a query.

use std::str::FromStr;

use super::{AsOf, From, Item, Order, Sample, Select, Source, TableName};
use crate::error::{Error, Result, error, excerpt};
use crate::expr::ast::Expr;
use crate::expr::lexer::{Token, Tokens, at_character};
use crate::value::types::nearest;

/// Each subquery adds several operators that call one another, and all must fit on a small stack.
const MOST_SUBQUERIES: usize = 32;

/// The words that start a clause. An alias that is one of them needs `AS`.
const CLAUSES: [&str; 8] = ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "OFFSET", "TABLESAMPLE"];

/// The words that start what is not supported, each with the name under which it is refused.
const REFUSED: [(&str, &str); 22] = [
    ("JOIN", "a join"),
    ("INNER", "a join"),
    ("LEFT", "a join"),
    ("RIGHT", "a join"),
    ("FULL", "a join"),
    ("CROSS", "a join"),
    ("NATURAL", "a join"),
    ("SEMI", "a join"),
    ("ANTI", "a join"),
    ("LATERAL", "a lateral join or LATERAL VIEW"),
    ("UNION", "the set operation UNION"),
    ("INTERSECT", "the set operation INTERSECT"),
    ("EXCEPT", "the set operation EXCEPT"),
    ("MINUS", "the set operation MINUS"),
    ("WINDOW", "a window (WINDOW)"),
    ("QUALIFY", "a window (QUALIFY)"),
    ("PIVOT", "PIVOT"),
    ("UNPIVOT", "UNPIVOT"),
    ("SORT", "SORT BY"),
    ("CLUSTER", "CLUSTER BY"),
    ("DISTRIBUTE", "DISTRIBUTE BY"),
    ("WITH", "WITH"),
];

const OTHER_STATEMENTS: [&str; 13] = [
    "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "ALTER", "DROP", "DESCRIBE", "SHOW", "EXPLAIN", "VALUES", "COPY",
    "SET",
];

pub(super) fn refusal(what: &str, position: usize) -> Error {
    let error = error!(Unsupported, "{what} is not supported; a query is one SELECT over one source");
    at_character(error, position)
}

impl FromStr for Select {
    type Err = Error;

    fn from_str(text: &str) -> Result<Select> {
        let mut tokens = Tokens::new(text.trim_start_matches('\u{feff}'))?;
        tokens.is_query = true;
        let select = tokens.select(0)?;
        while tokens.eat(";") {}
        if *tokens.peek(0) != Token::End {
            return Err(tokens.stray("the end of the query"));
        }
        Ok(select)
    }
}

impl Tokens<'_> {
    fn select(&mut self, depth: usize) -> Result<Select> {
        if depth > MOST_SUBQUERIES {
            let error =
                error!(LimitExceeded, "subqueries are nested deeper than the limit of {MOST_SUBQUERIES} levels");
            return Err(at_character(error, self.position()));
        }
        if self.eat("(") {
            return self.subquery(depth);
        }
        if let Some(statement) = OTHER_STATEMENTS.iter().find(|word| self.is(0, word)) {
            return Err(refusal(statement, self.position()));
        }
        if self.is(0, "with") {
            return Err(refusal("WITH", self.position()).note("write the subquery in FROM"));
        }
        if !self.eat("select") {
            return Err(self.suggesting(self.unexpected("`SELECT`"), &["SELECT"]));
        }
        let is_distinct = self.eat("distinct");
        let is_column = matches!(self.peek(1), Token::End | Token::Symbol("," | ".")) || self.is(1, "from");
        if !is_distinct && !is_column {
            self.eat("all");
        }
        let items = self.list(Self::item)?;
        let from = if self.eat("from") { Some(self.from(depth)?) } else { None };
        let filter = self.clause("where")?;
        let group_by = if self.starts_list("group")? { self.list(Self::group_key)? } else { Vec::new() };
        let having = self.clause("having")?;
        let order_by = if self.starts_list("order")? { self.list(Self::sort_key)? } else { Vec::new() };
        let mut offset = self.clause("offset")?;
        let limit = self.clause("limit")?.filter(|limit| !limit.is_word("all"));
        if offset.is_none() {
            offset = self.clause("offset")?;
        }
        Ok(Select { is_distinct, items, from, filter, group_by, having, order_by, limit, offset })
    }

    /// Reads up to and including the closing parenthesis.
    fn subquery(&mut self, depth: usize) -> Result<Select> {
        let select = self.select(depth + 1)?;
        if self.eat(")") { Ok(select) } else { Err(self.stray("`)`")) }
    }

    fn list<T>(&mut self, entry: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut entries = vec![entry(self)?];
        while self.eat(",") {
            entries.push(entry(self)?);
        }
        Ok(entries)
    }

    fn clause(&mut self, keyword: &str) -> Result<Option<Expr>> {
        if self.eat(keyword) { self.expression().map(Some) } else { Ok(None) }
    }

    fn starts_list(&mut self, keyword: &str) -> Result<bool> {
        if !self.eat(keyword) {
            return Ok(false);
        }
        self.require("BY")?;
        Ok(true)
    }

    fn is_name(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::Word(_) | Token::QuotedName(_))
    }

    fn item(&mut self) -> Result<Item> {
        let mut ahead = 0;
        while self.is_name(ahead) && self.is(ahead + 1, ".") {
            ahead += 2;
        }
        if self.is(ahead, "*") {
            return self.star();
        }
        let expr = self.expression()?;
        if !self.is(0, "as") || !self.is(1, "(") {
            return Ok(Item::Value { expr, aliases: self.alias()?.into_iter().collect() });
        }
        self.skip(2);
        let aliases = self.list(Self::name)?;
        self.require(")")?;
        Ok(Item::Value { expr, aliases })
    }

    fn star(&mut self) -> Result<Item> {
        let position = self.position();
        let mut prefix = Vec::new();
        while !self.eat("*") {
            prefix.push(self.name()?);
            self.skip(1);
        }
        let mut except = Vec::new();
        if self.is(0, "except") && self.is(1, "(") && !self.is(2, "select") {
            self.skip(2);
            except = self.list(Self::expression)?;
            self.require(")")?;
        }
        Ok(Item::Star { prefix, except, position })
    }

    fn alias(&mut self) -> Result<Option<String>> {
        if self.eat("as") {
            if matches!(self.peek(0), Token::String(_)) {
                return Err(self.unexpected("a name").note("quotes make a string, and backquotes a name"));
            }
            return self.name().map(Some);
        }
        let is_keyword = CLAUSES.iter().any(|word| self.is(0, word)) || self.refused_word().is_some();
        if self.is_name(0) && !is_keyword { self.name().map(Some) } else { Ok(None) }
    }

    /// What the next word starts, if that is not supported. Before a comma or FROM, it is an alias.
    fn refused_word(&self) -> Option<&'static str> {
        if self.is(1, ",") || self.is(1, "from") || *self.peek(1) == Token::End {
            return None;
        }
        REFUSED.iter().find(|(word, _)| self.is(0, word)).map(|(_, what)| *what)
    }

    fn from(&mut self, depth: usize) -> Result<From> {
        let source =
            if self.eat("(") { Source::Query(Box::new(self.subquery(depth)?)) } else { Source::Table(self.table()?) };
        let mut sample = self.sample()?;
        let alias = self.alias()?;
        if sample.is_none() {
            sample = self.sample()?;
        }
        if self.is(0, ",") {
            return Err(refusal("a join", self.position()));
        }
        Ok(From { source, sample, alias })
    }

    fn table(&mut self) -> Result<TableName> {
        let position = self.position();
        let has_format = (self.is(0, "delta") || self.is(0, "parquet"))
            && self.is(1, ".")
            && matches!(self.peek(2), Token::QuotedName(_));
        let is_path = has_format || matches!(self.peek(0), Token::String(_));
        let name = if has_format {
            self.skip(2);
            self.name()?
        } else if is_path {
            self.string()?
        } else {
            self.plain_table_name()?
        };
        Ok(TableName { name, is_path, as_of: self.as_of()?, position })
    }

    fn plain_table_name(&mut self) -> Result<String> {
        if self.is(0, "values") || self.is_name(0) && self.is(1, "(") {
            return Err(refusal("VALUES or a function in FROM", self.position()));
        }
        let unquoted = |tokens: &Self| tokens.unexpected("a path in quotes, such as 'data/sales'");
        let mut name = self.name().map_err(|_| unquoted(self))?;
        while self.eat(".") {
            name.push('.');
            name += &self.name().map_err(|_| unquoted(self))?;
        }
        if ["/", ":", "-"].iter().any(|symbol| self.is(0, symbol)) { Err(unquoted(self)) } else { Ok(name) }
    }

    fn as_of(&mut self) -> Result<Option<AsOf>> {
        let ahead = usize::from(self.is(0, "for"));
        let is_version = self.is(ahead, "version") || self.is(ahead, "system_version");
        let is_timestamp = self.is(ahead, "timestamp") || self.is(ahead, "system_time");
        if !(is_version || is_timestamp) || !self.is(ahead + 1, "as") {
            return Ok(None);
        }
        self.skip(ahead + 2);
        self.require("OF")?;
        let value = self.expression()?;
        Ok(Some(if is_version { AsOf::Version(value) } else { AsOf::Timestamp(value) }))
    }

    /// `TABLESAMPLE (10 PERCENT)`, `(BUCKET 1 OUT OF 10)` or `(5 ROWS)`, and then `REPEATABLE (seed)`.
    fn sample(&mut self) -> Result<Option<Sample>> {
        if !self.eat("tablesample") {
            return Ok(None);
        }
        self.require("(")?;
        let position = self.position();
        let mut sample = if self.eat("bucket") {
            let part: f64 = self.plain_number("a number")?;
            self.require("OUT")?;
            self.require("OF")?;
            Sample::Fraction { chance: part / self.plain_number::<f64>("a number")?, seed: None }
        } else if self.is(1, "percent") {
            let percent: f64 = self.plain_number("a number")?;
            self.skip(1);
            Sample::Fraction { chance: percent / 100.0, seed: None }
        } else {
            let rows = self.expression()?;
            if !self.eat("rows") {
                return Err(self.unexpected("`ROWS`, or `PERCENT` after a number from 0 to 100"));
            }
            Sample::Rows(rows)
        };
        self.require(")")?;
        let mut given_seed = None;
        if self.is(0, "repeatable") && self.is(1, "(") {
            self.skip(2);
            given_seed = Some(self.plain_number("a whole number")?);
            self.require(")")?;
        }
        if let Sample::Fraction { chance, seed } = &mut sample {
            if !(0.0..=1.0).contains(chance) {
                return Err(at_character(
                    error!(InvalidInput, "a sample is from 0 to 100 percent of the rows"),
                    position,
                ));
            }
            *seed = given_seed;
        }
        Ok(Some(sample))
    }

    fn plain_number<T: FromStr>(&mut self, wanted: &str) -> Result<T> {
        let Token::Number { digits, suffix: "" } = self.peek(0) else { return Err(self.unexpected(wanted)) };
        let number = digits.parse().map_err(|_| self.unexpected(wanted))?;
        self.skip(1);
        Ok(number)
    }

    fn group_key(&mut self) -> Result<Expr> {
        let has_sets = (self.is(0, "rollup") || self.is(0, "cube")) && self.is(1, "(");
        if !has_sets && !self.is(1, "sets") {
            let key = self.expression()?;
            if !self.is(0, "with") && !self.is(0, "grouping") {
                return Ok(key);
            }
        }
        Err(refusal("grouping by ROLLUP, CUBE or GROUPING SETS", self.position()))
    }

    fn sort_key(&mut self) -> Result<(Expr, Order)> {
        let key = self.expression()?;
        let is_descending = !self.eat("asc") && self.eat("desc");
        let mut has_nulls_first = !is_descending;
        if self.eat("nulls") {
            has_nulls_first = self.eat("first");
            if !has_nulls_first && !self.eat("last") {
                return Err(self.unexpected("`FIRST` or `LAST`"));
            }
        }
        Ok((key, Order { is_descending, has_nulls_first }))
    }

    /// The error for a token that no clause took.
    fn stray(&self, wanted: &str) -> Error {
        if let Some(what) = self.refused_word() {
            return refusal(what, self.position());
        }
        if CLAUSES.iter().any(|word| self.is(0, word)) {
            return self.unexpected(wanted).note("the order is FROM, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT, OFFSET");
        }
        // A mistyped keyword may have been taken for an alias.
        if let Some((Token::Word(word), position)) = self.previous()
            && let Some(keyword) = nearest(word, CLAUSES).filter(|keyword| !keyword.eq_ignore_ascii_case(word))
        {
            let error = error!(InvalidInput, "`{}` is no keyword; did you mean `{keyword}`?", excerpt(word));
            return at_character(error, position);
        }
        self.suggesting(self.unexpected(wanted), &[&CLAUSES[..], &["DESC", "NULLS", "BETWEEN", "LIKE"]].concat())
    }

    fn suggesting(&self, error: Error, keywords: &[&str]) -> Error {
        let Token::Word(word) = self.peek(0) else { return error };
        match nearest(word, keywords.iter().copied()) {
            Some(keyword) if !self.is(0, keyword) => error.note(format_args!("did you mean `{keyword}`?")),
            _ => error,
        }
    }
}
