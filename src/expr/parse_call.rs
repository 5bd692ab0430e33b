//! Calls of functions, with the keywords and lambdas that some of them take.

use super::ast::{Expr, Op, lit};
use super::functions::time::takes_unit;
use super::lexer::{Token, Tokens};
use super::parse::{Precedence, cast};
use crate::error::Result;
use crate::value::types::same_name;

/// No function gives its lambda more variables.
const MOST_VARIABLES: usize = 3;

impl Tokens<'_> {
    pub(super) fn call(&mut self, name: &str) -> Result<Expr> {
        self.skip(2);
        let call = match name.to_ascii_lowercase().as_str() {
            "cast" => self.cast(false),
            "try_cast" => self.cast(true),
            "extract" => self.extract(),
            "substring" | "substr" => self.with_keywords("substring", &["from", "for"]),
            "overlay" => self.with_keywords("overlay", &["placing", "from", "for"]),
            "position" => self.position_in(),
            "trim" => self.trim(),
            "struct" => return self.row_value(Vec::new()),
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
            args.push(if self.starts_lambda() { self.lambda()? } else { self.expression()? });
        }
        Ok(args)
    }

    /// `x -> ` or `(x, y) -> `
    fn starts_lambda(&self) -> bool {
        let ends_after = |count: usize| self.is(2 * count, ")") && self.is(2 * count + 1, "->");
        self.is(1, "->") || (self.is(0, "(") && (1..=MOST_VARIABLES).any(ends_after))
    }

    fn lambda(&mut self) -> Result<Expr> {
        let is_list = self.eat("(");
        let mut names = vec![self.name()?];
        while is_list && !self.eat(")") {
            self.require(",")?;
            if matches!(self.peek(0), Token::Word(name) if names.iter().any(|earlier| same_name(earlier, name))) {
                return Err(self.unexpected("another name"));
            }
            names.push(self.name()?);
        }
        self.require("->")?;
        let outer = self.variables.len();
        self.variables.extend(names.iter().cloned());
        let body = self.expression()?;
        self.variables.truncate(outer);
        Ok(Expr::new(Op::Lambda(names), vec![body]))
    }

    /// The rest of `struct(a, b AS c)` or of `(a, b)`, after these values. A field is named for its column, if it is one.
    pub(super) fn row_value(&mut self, mut values: Vec<Expr>) -> Result<Expr> {
        let mut args = Vec::new();
        while !values.is_empty() || !self.eat(")") {
            if !args.is_empty() && !self.eat(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
            let value = values.pop().map_or_else(|| self.expression(), Ok)?;
            let name = match &value.op {
                _ if self.eat("as") => self.name()?,
                Op::Column(path) => path[path.len() - 1].clone(),
                Op::Variable(name) => name.clone(),
                _ => format!("col{}", args.len() / 2 + 1),
            };
            args.extend([lit(name), value]);
        }
        Ok(Expr::call("named_struct", args))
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

    /// Arguments with commas between them, or these keywords in order.
    fn with_keywords(&mut self, name: &str, keywords: &[&str]) -> Result<Expr> {
        let mut args = vec![self.expression()?];
        while self.eat(",") || keywords.get(args.len() - 1).is_some_and(|keyword| self.eat(keyword)) {
            args.push(self.expression()?);
        }
        Ok(Expr::call(name, args))
    }

    /// `position(part IN text)` or `position(part, text, start)`.
    fn position_in(&mut self) -> Result<Expr> {
        let mut args = vec![self.nested(|tokens| tokens.operators(Precedence::Comparison))?];
        while self.eat(",") || (args.len() == 1 && self.eat("in")) {
            args.push(self.expression()?);
        }
        Ok(Expr::call("position", args))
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
