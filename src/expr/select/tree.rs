//! What a planner needs to look into an expression and to rewrite it.

use crate::error::{Error, Result};
use crate::expr::ast::{Expr, Op, lit};
use crate::expr::lexer::at_character;
use crate::value::owned::Value;

impl Expr {
    pub(crate) fn as_column(&self) -> Option<&[String]> {
        if let Op::Column(path) = &self.op { Some(path) } else { None }
    }

    /// Whether this is the one name `word`, which may be meant as a keyword.
    pub(crate) fn is_word(&self, word: &str) -> bool {
        matches!(self.as_column(), Some([name]) if name.eq_ignore_ascii_case(word))
    }

    /// The number of a plain integer literal.
    pub(crate) fn as_ordinal(&self) -> Option<i64> {
        if let Op::Literal(Value::Integer(number)) = self.op { Some(number) } else { None }
    }

    pub(crate) fn is_constant(&self) -> bool {
        !self.reads_a_column()
    }

    /// The first part for which `test` holds, outer ones first.
    pub(crate) fn find(&self, test: &dyn Fn(&Expr) -> bool) -> Option<&Expr> {
        if test(self) { Some(self) } else { self.args.iter().find_map(|arg| arg.find(test)) }
    }

    /// About the bytes that a copy takes.
    pub(crate) fn heap_bytes(&self) -> usize {
        let own = match &self.op {
            Op::Column(path) => path.iter().map(|name| size_of::<String>() + name.len()).sum(),
            Op::Literal(value) => value.heap_bytes(),
            _ => 0,
        };
        size_of::<Expr>() + own + self.args.iter().map(Expr::heap_bytes).sum::<usize>()
    }

    /// A copy in which `replace` has replaced the parts that it chose, outer ones first.
    pub(crate) fn rewritten(&self, replace: &mut dyn FnMut(&Expr) -> Result<Option<Expr>>) -> Result<Expr> {
        let mut copy = match replace(self)? {
            Some(replacement) => replacement,
            None if self.args.is_empty() => self.clone(),
            None => {
                let args = self.args.iter().map(|arg| arg.rewritten(replace)).collect::<Result<_>>()?;
                Expr::new(self.op.clone(), args)
            }
        };
        copy.position = self.position.or(copy.position);
        Ok(copy)
    }

    /// `self.a.b` for the names `a` and `b`.
    pub(crate) fn with_fields(mut self, names: &[String]) -> Expr {
        if let Op::Column(path) = &mut self.op {
            path.extend_from_slice(names);
            return self;
        }
        names.iter().fold(self, |operand, name| Expr::new(Op::Index, vec![operand, lit(name.as_str())]))
    }

    /// `CASE WHEN condition THEN self END`
    pub(crate) fn only_when(self, condition: Expr) -> Expr {
        Expr::new(Op::Case { has_subject: false }, vec![condition, self, lit(Value::Null)])
    }

    /// Puts the place of this expression in its text in front of an error.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match self.position {
            Some(position) => at_character(error, position),
            None => error,
        }
    }
}
