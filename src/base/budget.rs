//! One operation's allowance, and the buffers that are charged to it.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::limits::{Cancel, Limit, Limits};
use super::options::Options;
use crate::error::{Result, bail, error};

/// What one operation has used of its limits. All of its threads share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget(Arc<Account>);

#[derive(Debug, Default)]
struct Account {
    limits: Limits,
    cancel: Cancel,
    held: AtomicU64,
    rows: AtomicU64,
    decoded: AtomicU64,
    stored: AtomicU64,
}

impl Options {
    /// The allowance for one operation. Only a public function calls this, as it begins, and hands the result down.
    pub(crate) fn budget(&self) -> Budget {
        let limits = self.limits.clone();
        let cancel = self.cancel.clone();
        Budget(Arc::new(Account { limits, cancel, ..Account::default() }))
    }
}

impl Budget {
    #[cfg(test)]
    pub fn new(limits: Limits, cancel: Cancel) -> Self {
        Options::new().limits(limits).cancel_with(cancel).budget()
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    #[inline]
    pub fn check(&self, limit: Limit, needed: u64) -> Result<()> {
        self.0.limits.check(limit, needed)
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.0.cancel.is_cancelled() {
            bail!(Cancelled, "the operation was cancelled");
        }
        Ok(())
    }

    /// Bytes charged right now.
    pub fn held(&self) -> u64 {
        self.0.held.load(Relaxed)
    }

    pub fn count_rows(&self, rows: usize) -> Result<()> {
        self.count(&self.0.rows, Limit::Rows, rows)
    }

    pub fn count_decoded(&self, bytes: usize) -> Result<()> {
        let Account { limits, rows, decoded, stored, .. } = &*self.0;
        self.count(decoded, Limit::DecodedBytes, bytes)?;
        let allowance = limits.memory.saturating_mul(8).saturating_add(rows.load(Relaxed).saturating_mul(4096));
        match decoded.load(Relaxed).saturating_sub(allowance) {
            0 => Ok(()),
            excess => self.check(Limit::Expansion, excess / stored.load(Relaxed).max(1)),
        }
    }

    /// Notes bytes that were read from a file, against which decoded ones are measured.
    pub fn count_stored(&self, bytes: usize) {
        self.0.stored.fetch_add(bytes as u64, Relaxed);
    }

    fn count(&self, total: &AtomicU64, limit: Limit, amount: usize) -> Result<()> {
        self.check_cancelled()?;
        self.check(limit, total.fetch_add(amount as u64, Relaxed).saturating_add(amount as u64))
    }

    /// Holds `bytes` until the charge is dropped, for memory that is not in a [`Buffer`].
    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = Charge::new(self);
        charge.grow(bytes)?;
        Ok(charge)
    }
}

/// Bytes held against a budget, given back on drop.
pub(crate) struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    pub fn new(budget: &Budget) -> Self {
        Charge { budget: budget.clone(), bytes: 0 }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let account = &self.budget.0;
        let fits = |held: u64| held.checked_add(bytes as u64).filter(|total| *total <= account.limits.memory);
        match account.held.fetch_update(Relaxed, Relaxed, fits) {
            Ok(_) => self.bytes += bytes,
            Err(held) => self.budget.check(Limit::Memory, held.saturating_add(bytes as u64))?,
        }
        Ok(())
    }

    /// Grows or shrinks the charge to exactly `bytes`.
    pub fn set(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            return self.grow(bytes - self.bytes);
        }
        self.budget.0.held.fetch_sub((self.bytes - bytes) as u64, Relaxed);
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.budget.0.held.fetch_sub(self.bytes as u64, Relaxed);
        }
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Charge({})", self.bytes)
    }
}

/// A vector whose capacity is charged before it is allocated.
pub(crate) struct Buffer<T> {
    items: Vec<T>,
    charge: Charge,
}

impl<T> Buffer<T> {
    pub fn new(budget: &Budget) -> Self {
        Buffer { items: Vec::new(), charge: Charge::new(budget) }
    }

    pub fn with_capacity(budget: &Budget, capacity: usize) -> Result<Self> {
        let mut buffer = Buffer::new(budget);
        buffer.reserve(capacity)?;
        Ok(buffer)
    }

    pub fn collect(budget: &Budget, items: impl ExactSizeIterator<Item = T>) -> Result<Self> {
        let mut buffer = Buffer::new(budget);
        buffer.extend(items)?;
        Ok(buffer)
    }

    pub fn budget(&self) -> &Budget {
        self.charge.budget()
    }

    #[inline(always)]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        if additional <= self.items.capacity() - self.items.len() { Ok(()) } else { self.grow(additional) }
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Result<()> {
        let needed = self.items.len().saturating_add(additional);
        let current = self.items.capacity();
        // Large buffers grow gently, so that slack does not use up the budget.
        let step = if current.saturating_mul(size_of::<T>()) < (16 << 20) { current } else { current / 4 };
        let capacity = needed.max(current + step).max(8);
        self.charge.set(capacity.saturating_mul(size_of::<T>()))?;
        self.items
            .try_reserve_exact(capacity - self.items.len())
            .map_err(|_| error!(LimitExceeded, "the system refused {} bytes of memory", self.charge.bytes()))
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.reserve(1)?;
        self.items.push(item);
        Ok(())
    }

    #[inline]
    pub fn extend(&mut self, items: impl ExactSizeIterator<Item = T>) -> Result<()> {
        self.reserve(items.len())?;
        self.items.extend(items);
        Ok(())
    }

    /// The vector, for a tight loop that adds at most `additional` items.
    #[inline(always)]
    pub fn room(&mut self, additional: usize) -> Result<&mut Vec<T>> {
        self.reserve(additional)?;
        Ok(&mut self.items)
    }

    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }

    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Moves the contents out and leaves an empty buffer on the same budget.
    pub fn take(&mut self) -> Self {
        let empty = Buffer::new(self.budget());
        std::mem::replace(self, empty)
    }

    pub fn into_parts(self) -> (Vec<T>, Charge) {
        (self.items, self.charge)
    }
}

impl<T: Copy> Buffer<T> {
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<()> {
        self.reserve(items.len())?;
        self.items.extend_from_slice(items);
        Ok(())
    }

    /// Appends `count` zeros and returns them.
    #[inline]
    pub fn extend_zeroed(&mut self, count: usize) -> Result<&mut [T]>
    where
        T: Default,
    {
        self.extend_filled(T::default(), count)
    }

    /// Appends `count` copies of `item` and returns them.
    #[inline]
    pub fn extend_filled(&mut self, item: T, count: usize) -> Result<&mut [T]> {
        self.reserve(count)?;
        let start = self.items.len();
        self.items.resize(start + count, item);
        Ok(&mut self.items[start..])
    }

    /// Removes and returns the first `count` items.
    pub fn take_front(&mut self, count: usize) -> Result<Self> {
        if count >= self.len() {
            return Ok(self.take());
        }
        let front = Buffer::collect(self.budget(), self[..count].iter().copied())?;
        self.items.drain(..count);
        Ok(front)
    }
}

impl Buffer<u8> {
    /// The first `len` bytes, to be overwritten. The buffer never shrinks, so that it is zeroed only once.
    pub fn scratch(&mut self, len: usize) -> Result<&mut [u8]> {
        self.extend_zeroed(len.saturating_sub(self.len()))?;
        Ok(&mut self[..len])
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_buffer_is_refused_before_it_is_allocated_and_refunded_when_dropped() {
        let budget = Budget::new(Limits { memory: 1000, ..Limits::default() }, Cancel::new());
        let first = Buffer::<u64>::with_capacity(&budget, 100).unwrap();
        let refusal = Buffer::<u64>::with_capacity(&budget, 100).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::LimitExceeded);
        assert_eq!(refusal.remedies(), [crate::Remedy::RaiseLimit(Limit::Memory)]);
        assert!(Buffer::<u64>::with_capacity(&budget, usize::MAX).is_err());
        drop(first);
        assert_eq!(budget.held(), 0);
    }
}
