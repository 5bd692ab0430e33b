//! Charges many small allocations with few updates of the shared budget.

use super::budget::{Budget, Charge};
use crate::error::Result;

/// A charge that grows ahead of its use, since the budget's counter is shared between threads.
pub(crate) struct Meter {
    charge: Charge,
    used: usize,
}

impl Meter {
    pub fn new(budget: &Budget) -> Self {
        Meter { charge: Charge::new(budget), used: 0 }
    }

    /// The bytes added so far.
    pub fn used(&self) -> usize {
        self.used
    }

    /// Gives back all that was added.
    pub fn clear(&mut self) {
        *self = Meter::new(self.charge.budget());
    }

    #[inline]
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.used = self.used.saturating_add(bytes);
        if self.used <= self.charge.bytes() {
            Ok(())
        } else {
            self.charge.set(self.used.saturating_add(self.used / 16))
        }
    }
}
