//! Spark SQL expressions: text or Rust to [`Expr`], then against a schema to a [`Bound`] or a [`Predicate`].

mod arithmetic;
mod ast;
mod bind;
mod bind_call;
mod bound;
mod cast;
mod cast_column;
mod cast_size;
mod cast_text;
mod coerce;
pub(crate) mod collation;
mod columns;
mod compare;
mod ddl;
mod display;
mod eval;
mod filter;
mod fold;
mod functions;
mod instant_text;
mod kernel;
mod lexer;
mod like;
mod parse;
mod prune;
mod room;
pub(crate) mod select;
mod sets;
mod spark;
pub(crate) mod spell;
mod spell_call;
mod spell_compare;
#[cfg(test)]
mod tests;
mod usage;
mod wide;

pub use ast::{Expr, col, lit};
pub(crate) use bind_call::scalar_function_names;
pub(crate) use bound::Bound;
pub(crate) use cast::CastMode;
pub(crate) use cast_column::cast_column;
pub(crate) use compare::{compare, float_rank, to_double};
pub(crate) use filter::Predicate;
pub(crate) use lexer::at_character;
pub(crate) use parse::parse_path;
pub(crate) use prune::Verdict;
