//! Tokens to expressions, by precedence climbing.

use std::str::FromStr;

use super::arithmetic::Operator;
use super::ast::{Expr, Op, lit, too_deep};
use super::cast::{CastMode, cast_value};
use super::compare::Comparison;
use super::ddl::simple_type;
use super::functions::encoding::parse_hex;
use super::lexer::{Token, Tokens, at_character};
use super::parse_interval::operation;
use crate::error::{Context, Error, Result, error, excerpt};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::types::{DataType, same_name};

/// `LIKE ANY` repeats an operand of up to this many bytes for each pattern, and otherwise loops over them.
const MOST_REPEATED_BYTES: usize = 512;
/// Shifts, with the number of `<` or `>` in each. Those are tokens of their own, since `>>` also closes two types.
const SHIFTS: [(&str, &str, usize); 3] =
    [("shiftrightunsigned", ">", 3), ("shiftright", ">", 2), ("shiftleft", "<", 2)];

/// From the loosest binding to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Precedence {
    Or,
    And,
    Not,
    /// IS, IN, LIKE and BETWEEN.
    Test,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Primary,
}

impl Precedence {
    pub fn of(operator: Operator) -> Self {
        if matches!(operator, Operator::Add | Operator::Subtract) { Precedence::Sum } else { Precedence::Product }
    }

    pub fn tighter(self) -> Self {
        match self {
            Precedence::Or => Precedence::And,
            Precedence::And => Precedence::Not,
            Precedence::Not | Precedence::Test => Precedence::Comparison,
            Precedence::Comparison => Precedence::BitOr,
            Precedence::BitOr => Precedence::BitXor,
            Precedence::BitXor => Precedence::BitAnd,
            Precedence::BitAnd => Precedence::Shift,
            Precedence::Shift => Precedence::Sum,
            Precedence::Sum => Precedence::Product,
            Precedence::Product | Precedence::Sign | Precedence::Primary => Precedence::Sign,
        }
    }
}

/// Whether a column of this name needs backquotes. Other keywords are told from names by their place.
pub(super) fn is_reserved(word: &str) -> bool {
    ["and", "or", "not", "null", "true", "false", "case", "when", "current_date", "current_timestamp"]
        .iter()
        .any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Reads names joined by dots, each plain or in backquotes.
pub(crate) fn parse_path(text: &str) -> Result<Vec<String>> {
    let mut path = Vec::new();
    let mut rest = text.trim();
    let invalid = || error!(InvalidInput, "`{}` is not a column path; put an odd name in backquotes", excerpt(text));
    loop {
        // The lexer would take `a--b` for a name and a comment, so it is given one name at a time.
        let mut is_quoted = false;
        let ends_name = |c: char| {
            is_quoted ^= c == '`';
            c == '.' && !is_quoted
        };
        let (name, after) = rest.split_once(ends_name).map_or((rest, None), |(name, after)| (name, Some(after)));
        let quoted = name.strip_prefix('`').and_then(|name| name.strip_suffix('`'));
        path.push(match quoted {
            Some(inner) if !inner.replace("``", "").contains('`') => inner.replace("``", "`"),
            None if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') => name.to_owned(),
            _ => return Err(invalid()),
        });
        let Some(after) = after else { return Ok(path) };
        rest = after;
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Expr> {
        let parse = || -> Result<Expr> {
            let mut tokens = Tokens::new(text)?;
            let expr = tokens.expression()?;
            tokens.finish("an operator or the end")?;
            Ok(expr)
        };
        parse().at(|| format!("expression `{}`", excerpt(text)))
    }
}

fn placed(mut expr: Expr, position: usize) -> Result<Expr> {
    if expr.op == Op::TooDeep {
        return Err(at_character(too_deep(), position));
    }
    expr.position = Some(position);
    Ok(expr)
}

fn binary(op: Op, left: Expr, right: Expr) -> Expr {
    match op {
        Op::And => left.and(right),
        Op::Or => left.or(right),
        _ => operation(op, vec![left, right]),
    }
}

pub(super) fn cast(operand: Expr, to: DataType, or_null: bool) -> Expr {
    Expr::new(Op::Cast { to, or_null }, vec![operand])
}

impl Tokens<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|tokens| tokens.operators(Precedence::Or))
    }

    /// Reads an operand and the operators after it that bind at least as tightly as `loosest`.
    pub(super) fn operators(&mut self, loosest: Precedence) -> Result<Expr> {
        let is_negated = loosest <= Precedence::Not && (self.is(0, "not") || self.is(0, "!"));
        let mut left = if is_negated { self.negation() } else { self.signed() }?;
        loop {
            let position = self.position();
            let joined = match self.infix() {
                Some((op, precedence)) if precedence >= loosest => {
                    self.skip(self.shift().map_or(1, |(_, tokens)| tokens));
                    binary(op, left, self.operators(precedence.tighter())?)
                }
                None if loosest <= Precedence::Test && self.starts_test() => self.test(left)?,
                _ => return Ok(left),
            };
            left = placed(joined, position)?;
        }
    }

    fn shift(&self) -> Option<(&'static str, usize)> {
        let found = SHIFTS.iter().find(|(_, symbol, count)| (0..*count).all(|ahead| self.is(ahead, symbol)));
        found.map(|&(name, _, count)| (name, count))
    }

    fn infix(&self) -> Option<(Op, Precedence)> {
        if let Some((name, _)) = self.shift() {
            return Some((Op::Call(name.to_owned()), Precedence::Shift));
        }
        let comparison = |comparison| (Op::Compare(comparison), Precedence::Comparison);
        let arithmetic = |operator| (Op::Arithmetic(operator), Precedence::of(operator));
        Some(match self.peek(0) {
            Token::Symbol("=" | "==") => comparison(Comparison::Equal),
            Token::Symbol("<>" | "!=") => comparison(Comparison::NotEqual),
            Token::Symbol("<") => comparison(Comparison::Less),
            Token::Symbol("<=") => comparison(Comparison::LessOrEqual),
            Token::Symbol(">") => comparison(Comparison::Greater),
            Token::Symbol(">=") => comparison(Comparison::GreaterOrEqual),
            Token::Symbol("<=>") => (Op::NullSafeEqual, Precedence::Comparison),
            Token::Symbol("||") => (Op::Call("concat".to_owned()), Precedence::Sum),
            Token::Symbol("|") => (Op::Call("|".to_owned()), Precedence::BitOr),
            Token::Symbol("^") => (Op::Call("^".to_owned()), Precedence::BitXor),
            Token::Symbol("&") => (Op::Call("&".to_owned()), Precedence::BitAnd),
            Token::Symbol("+") => arithmetic(Operator::Add),
            Token::Symbol("-") => arithmetic(Operator::Subtract),
            Token::Symbol("*") => arithmetic(Operator::Multiply),
            Token::Symbol("/") => arithmetic(Operator::Divide),
            Token::Symbol("%") => arithmetic(Operator::Remainder),
            _ if self.is(0, "div") => arithmetic(Operator::Quotient),
            _ if self.is(0, "and") => (Op::And, Precedence::And),
            _ if self.is(0, "or") => (Op::Or, Precedence::Or),
            _ => return None,
        })
    }

    fn negation(&mut self) -> Result<Expr> {
        let position = self.position();
        let mut count = 0;
        while self.eat("not") || self.eat("!") {
            count += 1;
        }
        (0..count).try_fold(self.operators(Precedence::Test)?, |operand, _| placed(!operand, position))
    }

    fn starts_test(&self) -> bool {
        let ahead = usize::from(self.is(0, "not"));
        let is_regex = (self.is(ahead, "rlike") || self.is(ahead, "regexp")) && !self.ends_value(ahead + 1);
        is_regex || self.is(0, "is") || ["in", "between", "like", "ilike"].iter().any(|keyword| self.is(ahead, keyword))
    }

    /// Whether that token shows that the word before it is an alias.
    fn ends_value(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), Token::End | Token::Symbol("," | ")")) || self.is(ahead, "from")
    }

    fn test(&mut self, operand: Expr) -> Result<Expr> {
        let position = self.position();
        let starts_with_is = self.eat("is");
        let is_negated = self.eat("not");
        let is_like = self.is(0, "like") || self.is(0, "ilike");
        if is_like && self.is(2, "(") && ["any", "some", "all"].iter().any(|word| self.is(1, word)) {
            return self.like_several(operand, is_negated);
        }
        let (op, mut args) = if starts_with_is { self.is_test() } else { self.keyword_test() }?;
        let is_distinct = op == Op::Compare(Comparison::NotEqual);
        args.insert(0, operand);
        let test = placed(operation(if is_distinct { Op::NullSafeEqual } else { op }, args), position)?;
        Ok(if is_negated != is_distinct { !test } else { test })
    }

    /// `LIKE ANY (patterns)` or `LIKE ALL (patterns)`. A NOT applies to each pattern.
    fn like_several(&mut self, operand: Expr, is_negated: bool) -> Result<Expr> {
        let op = Op::Like { ignore_case: self.is(0, "ilike"), escape: '\\' };
        let needs_all = self.is(1, "all");
        self.skip(3);
        if self.is(0, ")") {
            return Err(self.unexpected("a pattern"));
        }
        let patterns = self.arguments()?;
        let test = |operand: Expr, pattern: Expr| {
            let like = Expr::new(op.clone(), vec![operand, pattern]);
            if is_negated { !like } else { like }
        };
        if operand.heap_bytes() <= MOST_REPEATED_BYTES {
            let tests = patterns.into_iter().map(|pattern| test(operand.clone(), pattern));
            return Ok(tests.reduce(if needs_all { Expr::and } else { Expr::or }).unwrap_or(lit(needs_all)));
        }
        let name = "like pattern".to_owned();
        let lambda = Expr::new(Op::Lambda(vec![name.clone()]), vec![test(operand, Expr::leaf(Op::Variable(name)))]);
        Ok(Expr::call(if needs_all { "forall" } else { "exists" }, vec![Expr::call("array", patterns), lambda]))
    }

    /// What follows `IS [NOT]`, with `<>` standing for DISTINCT FROM.
    fn is_test(&mut self) -> Result<(Op, Vec<Expr>)> {
        if self.eat("null") || self.eat("unknown") {
            Ok((Op::IsNull, Vec::new()))
        } else if self.is(0, "true") || self.is(0, "false") {
            Ok((Op::NullSafeEqual, vec![self.primary()?]))
        } else if self.eat("distinct") {
            self.require("FROM")?;
            Ok((Op::Compare(Comparison::NotEqual), vec![self.operators(Precedence::Comparison)?]))
        } else {
            Err(self.unexpected("NULL, TRUE, FALSE or DISTINCT FROM"))
        }
    }

    fn keyword_test(&mut self) -> Result<(Op, Vec<Expr>)> {
        if self.eat("in") {
            self.require("(")?;
            return Ok((Op::In, self.arguments()?));
        }
        let is_between = self.is(0, "between");
        let ignore_case = self.is(0, "ilike");
        let is_regex = self.is(0, "rlike") || self.is(0, "regexp");
        self.skip(1);
        let mut args = vec![self.operators(Precedence::Comparison)?];
        if is_between {
            self.require("AND")?;
            args.push(self.operators(Precedence::Comparison)?);
            return Ok((Op::Between, args));
        } else if is_regex {
            return Ok((Op::Call("rlike".to_owned()), args));
        }
        Ok((Op::Like { ignore_case, escape: self.escape()? }, args))
    }

    fn escape(&mut self) -> Result<char> {
        if !self.eat("escape") {
            return Ok('\\');
        }
        let escape = if let Token::String(text) = self.peek(0) { text.parse().ok() } else { None };
        escape.ok_or_else(|| self.unexpected("a string of one character")).inspect(|_| self.skip(1))
    }

    fn signed(&mut self) -> Result<Expr> {
        let position = self.position();
        let mut negations = 0;
        // A minus before a number belongs to it, or the smallest long could not be written.
        while self.is(0, "+") || self.is(0, "-") && !matches!(self.peek(1), Token::Number { .. }) {
            negations += usize::from(self.is(0, "-"));
            self.skip(1);
        }
        let has_sign = self.position() != position;
        let mut operand = self.primary().and_then(|operand| self.postfixes(operand))?;
        // A plus does nothing to a number, but makes one of a string.
        if has_sign && negations == 0 && operand.as_text().is_some() {
            operand = placed(Expr::call("positive", vec![operand]), position)?;
        }
        (0..negations).try_fold(operand, |operand, _| placed(operation(Op::Negate, vec![operand]), position))
    }

    fn postfixes(&mut self, mut operand: Expr) -> Result<Expr> {
        loop {
            let position = self.position();
            let extended = if self.eat("[") {
                let index = self.expression()?;
                self.require("]")?;
                binary(Op::Index, operand, index)
            } else if self.eat(".") {
                binary(Op::Index, operand, lit(self.name()?))
            } else if self.eat("::") {
                cast(operand, self.data_type()?, false)
            } else if self.eat(":") {
                Expr::call("variant_get", vec![operand, lit(self.variant_path()?)])
            } else {
                return Ok(operand);
            };
            operand = placed(extended, position)?;
        }
    }

    /// What follows the colon of `v:a.b[0]['c']`, as `variant_get` takes it.
    fn variant_path(&mut self) -> Result<String> {
        let mut path = "$".to_owned();
        loop {
            let key = if self.eat("[") {
                if let &Token::Number { digits, suffix: "" } = self.peek(0) {
                    path += &format!("[{digits}]");
                    self.skip(1);
                    self.require("]")?;
                    continue;
                }
                self.string().and_then(|key| self.require("]").map(|()| key))?
            } else if path.len() == 1 || self.eat(".") {
                self.name()?
            } else {
                return Ok(path);
            };
            let quote = if key.contains('\'') { '"' } else { '\'' };
            path += &if key.contains(['.', '[']) { format!("[{quote}{key}{quote}]") } else { format!(".{key}") };
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let position = self.position();
        let expr = match (self.peek(0), self.peek(1)) {
            (Token::Symbol("("), _) => {
                self.skip(1);
                let inner = self.expression()?;
                if !self.is(0, ",") {
                    self.require(")")?;
                    return Ok(inner);
                }
                self.row_value(vec![inner])
            }
            (Token::Symbol("~"), _) => {
                self.skip(1);
                self.nested(Self::signed).map(|operand| Expr::call("~", vec![operand]))
            }
            (Token::Symbol("-") | Token::Number { .. }, _) => self.number(),
            (Token::String(_), _) => self.string().map(lit),
            (Token::Word(_), _) if self.is_query && self.starts_query_part() => Err(self.misplaced_query_part()),
            (Token::Word(_), _) if self.is(0, "case") => self.case(),
            (Token::Word(_), _) if self.starts_interval() => self.interval(),
            (&Token::Word(name), Token::Symbol("("))
                if !is_reserved(name) || self.is(0, "current_date") || self.is(0, "current_timestamp") =>
            {
                if self.is_query { self.call_in_query(name) } else { self.call(name) }
            }
            (&Token::Word(word), _) if is_reserved(word) => self.keyword_value(word),
            (&Token::Word(word), Token::String(_)) => self.typed_literal(word),
            (Token::Word(_) | Token::QuotedName(_), _) => self.path(),
            _ => Err(self.unexpected("a value")),
        };
        placed(expr?, position)
    }

    fn path(&mut self) -> Result<Expr> {
        let mut path = vec![self.name()?];
        while self.eat(".") {
            path.push(self.name()?);
        }
        Ok(match self.variables.iter().rfind(|variable| same_name(variable, &path[0])) {
            Some(variable) => Expr::leaf(Op::Variable(variable.clone())).with_fields(&path[1..]),
            None => Expr::column(path),
        })
    }

    fn keyword_value(&mut self, word: &str) -> Result<Expr> {
        let value = match word.to_ascii_lowercase().as_str() {
            "null" => lit(Value::Null),
            "true" => lit(true),
            "false" => lit(false),
            "current_date" | "current_timestamp" => Expr::call(word, Vec::new()),
            _ => return Err(self.unexpected("a value")),
        };
        self.skip(1);
        Ok(value)
    }

    fn number(&mut self) -> Result<Expr> {
        let sign = if self.eat("-") { "-" } else { "" };
        let &Token::Number { digits, suffix } = self.peek(0) else { return Err(self.unexpected("a number")) };
        let text = format!("{sign}{digits}");
        let integer = |data_type: DataType| {
            let (min, max) = data_type.integer_range()?;
            let number = text.parse().ok().filter(|n: &i64| (min..=max).contains(n))?;
            Some(Expr::leaf(Op::Suffixed(number, data_type)))
        };
        let decimal = || Decimal::parse(text.as_bytes()).map(lit);
        let number = match suffix.to_ascii_lowercase().as_str() {
            "" if !digits.contains(['e', 'E']) => text.parse::<i64>().ok().map(lit).or_else(decimal),
            "" | "d" => text.parse().ok().filter(|n: &f64| n.is_finite()).map(lit),
            "f" => text.parse().ok().filter(|n: &f32| n.is_finite()).map(lit),
            "bd" => decimal(),
            "y" => integer(DataType::Byte),
            "s" => integer(DataType::Short),
            "l" => integer(DataType::Long),
            _ => None,
        };
        number.ok_or_else(|| self.unexpected("a number in the range of its type")).inspect(|_| self.skip(1))
    }

    /// `DATE '..'` and its like, or else a column that a string happens to follow.
    fn typed_literal(&mut self, word: &str) -> Result<Expr> {
        let position = self.position();
        let data_type = simple_type(word);
        if data_type.is_none() && !self.is(0, "x") {
            return self.path();
        }
        self.skip(1);
        let text = self.string()?;
        let value = match data_type {
            Some(data_type) => cast_value(text.into(), &DataType::String, &data_type, CastMode::Sql),
            None => parse_hex(&text)
                .map(Value::Binary)
                .ok_or_else(|| error!(InvalidInput, "{:?} is not hexadecimal", excerpt(&text))),
        };
        value.map(lit).map_err(|error| at_character(error, position))
    }

    fn case(&mut self) -> Result<Expr> {
        self.skip(1);
        let has_subject = !self.is(0, "when");
        let mut args = if has_subject { vec![self.expression()?] } else { Vec::new() };
        while args.len() < 2 || self.is(0, "when") {
            for keyword in ["WHEN", "THEN"] {
                self.require(keyword)?;
                args.push(self.expression()?);
            }
        }
        args.push(if self.eat("else") { self.expression()? } else { lit(Value::Null) });
        self.require("END")?;
        Ok(Expr::new(Op::Case { has_subject }, args))
    }
}
