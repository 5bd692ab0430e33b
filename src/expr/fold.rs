//! Computes the constants of an expression in advance, as long as they are small.
//!
//! Binding belongs to no operation, so it has no budget. A constant that is much larger than its text is left as an
//! expression, and is computed under the budget of the operation that evaluates it.

use super::eval::{Scope, TypedExpr};
use super::room::{Reserve, side_budget};
use crate::error::{Limit, Result, bail};
use crate::value::owned::Value;

/// By how many bytes folding may make one expression grow.
const MOST_GROWTH: usize = 64 << 10;
/// The bytes that the larger constants of one expression may take in all.
const MOST_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Constants {
    /// By how many bytes folding has made the expression grow.
    pub growth: usize,
    /// About the bytes of the constants that were left for later.
    pub deferred: usize,
}

impl Constants {
    /// The value of a node that reads no input, unless it is too large to keep.
    pub fn fold(&mut self, node: &TypedExpr) -> Result<Option<Value>> {
        let given = literal_bytes(node);
        let allowed = given + MOST_GROWTH - self.growth;
        let reserve = Reserve::new(&side_budget(8 * allowed));
        let needed = match node.eval(Scope::new(&(), reserve.room())) {
            Ok(value) if value.content_bytes() <= allowed => {
                self.growth += value.content_bytes().saturating_sub(given);
                return Ok(Some(value.into_owned()));
            }
            Ok(value) => value.content_bytes(),
            Err(error) => match error.limit() {
                Some(limit) if limit.which == Limit::DecodedBytes => 0,
                Some(limit) => usize::try_from(limit.needed).unwrap_or(usize::MAX),
                None => return Err(error),
            },
        };
        self.count(needed.saturating_sub(16 * given))?;
        Ok(None)
    }

    /// Counts bytes against the limit on what one expression computes from its text alone.
    pub fn count(&mut self, bytes: usize) -> Result<()> {
        if bytes > MOST_BYTES - self.deferred {
            bail!(LimitExceeded, "the values in an expression exceed the limit of {} MiB", MOST_BYTES >> 20);
        }
        self.deferred += bytes;
        Ok(())
    }
}

/// The bytes of the constants below a node. Each counts as a short string at least, which is what a number can become.
fn literal_bytes(node: &TypedExpr) -> usize {
    match node.literal() {
        Some(value) => 2 * size_of::<Value>() + value.content_bytes(),
        None => node.args.iter().map(literal_bytes).sum(),
    }
}
