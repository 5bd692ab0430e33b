//! Tokens to expressions, by precedence climbing.

use std::str::FromStr;

use super::arithmetic::Operator;
use super::ast::{Expr, Op, lit, too_deep};
use super::cast::{CastMode, cast_value};
use super::compare::Comparison;
use super::ddl::simple_type;
use super::functions::time::{Unit, takes_unit};
use super::lexer::{Token, Tokens, at_character};
use crate::error::{Context, Error, Result, error, excerpt};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// From the loosest binding to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Precedence {
    Or,
    And,
    Not,
    /// IS, IN, LIKE and BETWEEN.
    Test,
    Comparison,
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
            Precedence::Comparison => Precedence::Sum,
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
        _ => Expr::new(op, vec![left, right]),
    }
}

fn cast(operand: Expr, to: DataType, or_null: bool) -> Expr {
    Expr::new(Op::Cast { to, or_null }, vec![operand])
}

impl Tokens<'_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|tokens| tokens.operators(Precedence::Or))
    }

    /// Reads an operand and the operators after it that bind at least as tightly as `loosest`.
    fn operators(&mut self, loosest: Precedence) -> Result<Expr> {
        let is_negated = loosest <= Precedence::Not && (self.is(0, "not") || self.is(0, "!"));
        let mut left = if is_negated { self.negation() } else { self.signed() }?;
        loop {
            let position = self.position();
            let joined = match self.infix() {
                Some((op, precedence)) if precedence >= loosest => {
                    self.skip(1);
                    binary(op, left, self.operators(precedence.tighter())?)
                }
                None if loosest <= Precedence::Test && self.starts_test() => self.test(left)?,
                _ => return Ok(left),
            };
            left = placed(joined, position)?;
        }
    }

    fn infix(&self) -> Option<(Op, Precedence)> {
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
        self.is(0, "is") || ["in", "between", "like", "ilike"].iter().any(|keyword| self.is(ahead, keyword))
    }

    fn test(&mut self, operand: Expr) -> Result<Expr> {
        let position = self.position();
        let starts_with_is = self.eat("is");
        let is_negated = self.eat("not");
        let (op, mut args) = if starts_with_is { self.is_test() } else { self.keyword_test() }?;
        let is_distinct = op == Op::Compare(Comparison::NotEqual);
        args.insert(0, operand);
        let test = placed(Expr::new(if is_distinct { Op::NullSafeEqual } else { op }, args), position)?;
        Ok(if is_negated != is_distinct { !test } else { test })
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
        self.skip(1);
        let mut args = vec![self.operators(Precedence::Comparison)?];
        if is_between {
            self.require("AND")?;
            args.push(self.operators(Precedence::Comparison)?);
            return Ok((Op::Between, args));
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
        (0..negations).try_fold(operand, |operand, _| placed(Expr::new(Op::Negate, vec![operand]), position))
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
            } else {
                return Ok(operand);
            };
            operand = placed(extended, position)?;
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let position = self.position();
        let expr = match (self.peek(0), self.peek(1)) {
            (Token::Symbol("("), _) => {
                self.skip(1);
                let inner = self.expression()?;
                self.require(")")?;
                return Ok(inner);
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
        Ok(Expr::column(path))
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
            None => parse_hex(&text).ok_or_else(|| error!(InvalidInput, "{:?} is not hexadecimal", excerpt(&text))),
        };
        value.map(lit).map_err(|error| at_character(error, position))
    }

    fn starts_interval(&self) -> bool {
        let ahead = 1 + usize::from(self.is(1, "-"));
        self.is(0, "interval")
            && match (self.peek(ahead), self.peek(ahead + 1)) {
                (Token::Number { .. }, Token::Word(unit)) => Unit::named(unit).is_some(),
                (Token::String(_), _) => ahead == 1,
                _ => false,
            }
    }

    /// `INTERVAL 3 DAYS`, `INTERVAL '3' DAY` or `INTERVAL '3 days'`.
    fn interval(&mut self) -> Result<Expr> {
        self.skip(1);
        let args = if matches!(self.peek(0), Token::String(_)) {
            let text = self.string()?;
            match text.trim().split_once(' ') {
                Some((count, unit)) => vec![lit(count), lit(unit.trim())],
                None => vec![lit(text), lit(self.name()?)],
            }
        } else {
            vec![self.number()?, lit(self.name()?)]
        };
        Ok(Expr::call("interval", args))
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

    pub(super) fn call(&mut self, name: &str) -> Result<Expr> {
        self.skip(2);
        let call = match name.to_ascii_lowercase().as_str() {
            "cast" => self.cast(false),
            "try_cast" => self.cast(true),
            "extract" => self.extract(),
            "substring" | "substr" => self.substring(),
            "trim" => self.trim(),
            lower => return self.arguments().map(|args| Expr::call(name, with_unit(lower, args))),
        }?;
        self.require(")")?;
        Ok(call)
    }

    /// Reads up to and including the closing parenthesis.
    pub(super) fn arguments(&mut self) -> Result<Vec<Expr>> {
        let mut args = Vec::new();
        while !self.eat(")") {
            if !args.is_empty() && !self.eat(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
            args.push(self.expression()?);
        }
        Ok(args)
    }

    fn cast(&mut self, or_null: bool) -> Result<Expr> {
        let operand = self.expression()?;
        self.require("AS")?;
        Ok(cast(operand, self.data_type()?, or_null))
    }

    fn extract(&mut self) -> Result<Expr> {
        let part = lit(self.name()?);
        self.require("FROM")?;
        Ok(Expr::call("date_part", vec![part, self.expression()?]))
    }

    /// `substring(text, start, length)` or `substring(text FROM start FOR length)`.
    fn substring(&mut self) -> Result<Expr> {
        let mut args = vec![self.expression()?];
        while self.eat(",") || self.eat(if args.len() == 1 { "from" } else { "for" }) {
            args.push(self.expression()?);
        }
        Ok(Expr::call("substring", args))
    }

    /// `trim(text)`, `trim(characters, text)` or `trim([BOTH | LEADING | TRAILING] [characters] FROM text)`.
    fn trim(&mut self) -> Result<Expr> {
        let is_column = matches!(self.peek(1), Token::Symbol(_));
        let sides = [("both", "trim"), ("leading", "ltrim"), ("trailing", "rtrim")];
        let name = sides.iter().find(|(side, _)| !is_column && self.eat(side)).map_or("trim", |(_, name)| name);
        if !matches!(self.peek(1), Token::Symbol(_)) {
            self.eat("from");
        }
        let mut args = vec![self.expression()?];
        if self.eat("from") || self.eat(",") {
            args.push(self.expression()?);
        }
        Ok(Expr::call(name, args))
    }
}

/// In `timestampadd(DAY, 1, t)` and its like, the first word is a unit and no column.
fn with_unit(name: &str, mut args: Vec<Expr>) -> Vec<Expr> {
    if takes_unit(name, args.len())
        && let Op::Column(path) = &args[0].op
        && let [unit] = &path[..]
    {
        args[0] = lit(unit.as_str());
    }
    args
}

fn parse_hex(text: &str) -> Option<Value> {
    let digits = text.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect::<Option<Vec<u8>>>()?;
    Some(Value::Binary(
        digits.rchunks(2).rev().map(|pair| pair.iter().fold(0, |byte, digit| byte << 4 | digit)).collect(),
    ))
}
