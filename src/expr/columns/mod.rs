//! Evaluates an expression a column at a time.
//!
//! `price * (1 - discount)` becomes two loops over whole columns, and where `discount` is a dictionary, the first runs
//! over its entries alone. Each node takes the first of these that serves:
//!
//! 1. If it reads one column that has fewer entries than rows, it is evaluated on the entries.
//! 2. A kernel: a loop over stored values. A kernel declines where a value overflows or needs more care.
//! 3. The row form of that node alone, on the columns of its arguments.
//!
//! This route never decides what an error is. It evaluates each node for at least the rows for which the row route
//! would, and when anything fails, the caller runs the batch through the row route. So a row that `CASE`, `AND` or a
//! null hides cannot fail, and an error is that of the first row that has one.

mod arithmetic;
mod branch;
mod calendar;
pub(super) mod cast;
mod compare;
mod frame;
mod lanes;
mod nested;
mod passing;
mod rows;
mod step;
mod text;

pub(super) use frame::Frame;
pub(super) use step::{Node, Step};
