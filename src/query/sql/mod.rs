//! Plans a `SELECT` as a chain of relations, each of which reads from the one before it.
//!
//! ```text
//! SELECT region, sum(price) AS total FROM t WHERE id > 5 GROUP BY region ORDER BY total LIMIT 3
//!
//! t → Filter(id > 5) → Group(region; sum(price)) → Compute(region, total) → Sort(total) → Slice(3)
//! ```
//!
//! The planner resolves every name and checks every type, but optimises nothing. That happens when rows are asked for:
//! a [`Request`] travels back along the chain, and each relation asks its input for only the columns, rows and number
//! of rows that it needs.

mod compute;
mod explode;
mod grouping;
mod names;
mod outputs;
mod plan;
mod relation;
mod scope;
mod sorting;
mod subset;
mod typing;

pub(crate) use self::plan::plan;
pub(crate) use self::relation::{Located, Path, Relation, Request, address, with_addresses};
pub(crate) use self::subset::limited;
pub(crate) use self::typing::constant;
