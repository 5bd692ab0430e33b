//! What a query adds to the syntax of calls: `count(*)`, DISTINCT, FILTER and IGNORE NULLS.
//!
//! Each modifier is a call around the call that it modifies, with a name that no text can give a function.

use super::parse::refusal;
use crate::error::{Error, Result};
use crate::expr::ast::{Expr, Op, lit};
use crate::expr::lexer::{Token, Tokens};

const DISTINCT: &str = "(distinct)";
const IGNORE_NULLS: &str = "(ignore nulls)";
const FILTER: &str = "(filter)";

/// A call of a function, with its modifiers.
pub(crate) struct Call<'a> {
    /// In lower case.
    pub name: &'a str,
    pub args: Vec<&'a Expr>,
    pub is_distinct: bool,
    pub ignores_nulls: bool,
    pub filter: Option<&'a Expr>,
}

impl Call<'_> {
    pub fn has_modifiers(&self) -> bool {
        self.is_distinct || self.ignores_nulls || self.filter.is_some()
    }
}

impl Expr {
    pub(crate) fn as_call(&self) -> Option<Call<'_>> {
        let Op::Call(name) = &self.op else { return None };
        let inner = || self.args[0].as_call();
        Some(match name.as_str() {
            DISTINCT => Call { is_distinct: true, ..inner()? },
            IGNORE_NULLS => Call { ignores_nulls: true, ..inner()? },
            FILTER => Call { filter: Some(&self.args[1]), ..inner()? },
            _ => {
                Call { name, args: self.args.iter().collect(), is_distinct: false, ignores_nulls: false, filter: None }
            }
        })
    }
}

impl Tokens<'_> {
    /// Whether the next word is one that no value of a query starts with.
    pub(in crate::expr) fn starts_query_part(&self) -> bool {
        self.is(0, "select") || self.is(0, "from") || self.is(0, "distinct")
    }

    pub(in crate::expr) fn misplaced_query_part(&self) -> Error {
        if self.is(0, "select") && matches!(self.previous(), Some((Token::Symbol("("), _))) {
            return refusal("a subquery outside FROM", self.position());
        }
        self.unexpected("a value")
    }

    /// Reads `name(...)` and the modifiers after it.
    pub(in crate::expr) fn call_in_query(&mut self, name: &str) -> Result<Expr> {
        let mut call = self.call_with_inner_modifiers(name)?;
        if self.is(0, "within") && self.is(1, "group") {
            return Err(refusal("WITHIN GROUP", self.position()));
        }
        if self.is(0, "filter") && self.is(1, "(") {
            self.skip(2);
            self.require("WHERE")?;
            call = Expr::call(FILTER, vec![call, self.expression()?]);
            self.require(")")?;
        }
        call = self.null_treatment(call);
        if self.is(0, "over") && !matches!(self.peek(1), Token::End | Token::Symbol("," | ")")) && !self.is(1, "from") {
            return Err(refusal("a window function (OVER)", self.position()));
        }
        Ok(call)
    }

    fn call_with_inner_modifiers(&mut self, name: &str) -> Result<Expr> {
        if self.is(2, "*") && self.is(3, ")") {
            // Spark takes `count(*)` for `count(1)`. An unknown name passes too, so that it is told as one.
            let is_count = name.eq_ignore_ascii_case("count");
            self.skip(4);
            return Ok(Expr::call(name, if is_count { vec![lit(1)] } else { Vec::new() }));
        }
        let is_distinct = self.is(2, "distinct");
        let says_all = self.is(2, "all") && matches!(self.peek(3), Token::Word(_) | Token::QuotedName(_));
        if is_distinct || says_all {
            self.skip(3);
            let call = Expr::call(name, self.arguments()?);
            return Ok(if is_distinct { Expr::call(DISTINCT, vec![call]) } else { call });
        }
        if !["first", "last", "any_value"].iter().any(|known| known.eq_ignore_ascii_case(name)) {
            return self.call(name);
        }
        self.skip(2);
        let mut args = vec![self.expression()?];
        while self.eat(",") {
            args.push(self.expression()?);
        }
        let call = self.null_treatment(Expr::call(name, args));
        self.require(")")?;
        Ok(call)
    }

    fn null_treatment(&mut self, call: Expr) -> Expr {
        let ignores = self.is(0, "ignore");
        if (ignores || self.is(0, "respect")) && self.is(1, "nulls") {
            self.skip(2);
            if ignores {
                return Expr::call(IGNORE_NULLS, vec![call]);
            }
        }
        call
    }
}
