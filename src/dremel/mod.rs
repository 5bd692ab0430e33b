//! Slots to and from rows. No threads, no file system, no Delta.
//!
//! Parquet stores each leaf of a nested schema as a column of its own, and records the nesting in two levels for each
//! slot, as the Dremel paper does. Take one column, `orders array<struct<id: long not null, note: string>>`:
//!
//! ```text
//!                                  orders.id           orders.note
//! row                              rep  def  value     rep  def  value
//! [{id: 1, note: "a"},              0    3    1         0    4   "a"
//!  {id: 2, note: null},             1    3    2         1    3
//!  null]                            1    2              1    2
//! []                                0    1              0    1
//! null                              0    0              0    0
//! ```
//!
//! `rep` is 0 where a row starts and 1 where the list goes on. `def` says how far down the path exists: 1 for the list,
//! 2 for an element, 3 for its struct, and 4 for the note. `id` cannot be null, so it adds no level.
//!
//! To write, `layout` finds the path to each leaf and `shred` makes its slots. To read, `stored` interprets the file's
//! schema, `shape` binds the wanted schema to it, `convert` gives the values their types, and `assemble` rebuilds the
//! nesting. `file` and `row_group` drive the reading.

pub(crate) mod assemble;
pub(crate) mod audit;
pub(crate) mod calendar;
pub(crate) mod convert;
pub(crate) mod file;
pub(crate) mod layout;
pub(crate) mod row_group;
pub(crate) mod shape;
pub(crate) mod shred;
pub(crate) mod statistics;
pub(crate) mod stored;
pub(crate) mod unshred;
