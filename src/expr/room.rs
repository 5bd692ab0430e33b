//! The memory that evaluation takes for owned values, charged to the operation's budget.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use crate::base::budget::{Budget, Charge};
use crate::base::limits::Limits;
use crate::base::options::Options;
use crate::error::Result;
use crate::value::owned::Value;
use crate::value::view::ValueRef;

/// The bytes that one row's values may take without a charge, so that usual rows never touch the shared counter.
const FREE_BYTES: usize = 4096;

/// A charge for the most that any row has needed so far. One serves all the rows of a batch.
pub(super) struct Reserve {
    budget: Budget,
    charge: RefCell<Charge>,
    granted: Cell<usize>,
}

impl Reserve {
    pub fn new(budget: &Budget) -> Self {
        Reserve { budget: budget.clone(), charge: RefCell::new(Charge::new(budget)), granted: Cell::new(FREE_BYTES) }
    }

    pub fn room(&self) -> Room<'_> {
        Room { reserve: self, held: 0 }
    }

    #[cold]
    fn grant(&self, bytes: usize) -> Result<()> {
        self.budget.check_cancelled()?;
        if bytes > self.granted.get() {
            self.charge.borrow_mut().set(bytes)?;
            self.granted.set(bytes);
        }
        Ok(())
    }
}

/// A small budget for work that belongs to no operation and can be given up: folding constants, and judging bounds.
pub(super) fn side_budget(memory: usize) -> Budget {
    let memory = memory as u64;
    let limits = Limits { memory, decoded_bytes: 16 * memory, expansion: u64::MAX, ..Limits::default() };
    Options::new().limits(limits).budget()
}

/// Where one node makes its value: on top of the values that the nodes above it hold meanwhile.
#[derive(Clone, Copy)]
pub(super) struct Room<'a> {
    reserve: &'a Reserve,
    held: usize,
}

impl<'a> Room<'a> {
    pub fn budget(self) -> &'a Budget {
        &self.reserve.budget
    }

    /// Fails unless that many bytes fit. Call it before making them. Large steps can be cancelled here.
    #[inline]
    pub fn make(self, bytes: usize) -> Result<()> {
        match self.held.saturating_add(bytes) {
            ..=FREE_BYTES => Ok(()),
            total => self.reserve.grant(total),
        }
    }

    /// The room that is left while that many bytes are kept.
    #[inline]
    pub fn after(self, bytes: usize) -> Self {
        Room { held: self.held.saturating_add(bytes), ..self }
    }

    /// The room that is left while a value is kept. A borrowed one is charged to its owner.
    #[inline]
    #[expect(clippy::ptr_arg, reason = "it matters whether the value is owned")]
    pub fn holding(self, value: &Cow<'_, Value>) -> Self {
        match value {
            Cow::Owned(value) => self.after(value.content_bytes()),
            Cow::Borrowed(_) => self,
        }
    }

    /// An owned copy of a value of a column.
    #[inline]
    pub fn copy(self, value: ValueRef<'_>) -> Result<Value> {
        self.make(value.owned_bytes())?;
        Ok(value.to_value())
    }

    /// The value itself if it is owned, else a copy.
    pub fn own(self, value: Cow<'_, Value>) -> Result<Value> {
        if let Cow::Borrowed(value) = value {
            self.make(value.content_bytes())?;
        }
        Ok(value.into_owned())
    }
}
