//! The memory of work that runs ahead of the caller.
//!
//! One thread would take an operation's steps in order. With several, the earliest step that is not yet consumed is
//! *due*, and the others are *ahead*. What those hold is set apart: it does not count against the step that is due,
//! which therefore fits if it would fit on one thread. Together they get [`WORK_AHEAD`]. A step that needs more is not
//! refused. It waits, inside [`Charge::grow`](super::budget::Charge::grow), until there is room or it is due.
//!
//! So a step must not charge memory while it holds a lock that an earlier step may need.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::budget::Budget;
use super::share::WORK_AHEAD;
use crate::error::{Result, bail};

/// A step reserves at least this much more than it needs, so that few of its charges take the ledger's lock.
const LEAST_MARGIN: usize = 32 << 10;

/// What the steps of one operation that are ahead have reserved. It and their tickets change only under its lock.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    lock: Mutex<()>,
    changed: Condvar,
    reserved: AtomicUsize,
    waiting: AtomicUsize,
}

impl Ledger {
    fn lock(&self) -> MutexGuard<'_, ()> {
        self.lock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self) {
        if self.waiting.load(SeqCst) > 0 {
            self.changed.notify_all();
        }
    }
}

/// How soon the result of a step is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    Due,
    /// It belongs to the stream that is being consumed.
    Soon,
    /// It belongs to a later stream. Those must leave some room, or they would starve the first.
    Later,
}

impl Budget {
    /// The bytes that are set apart for steps that are ahead.
    pub(super) fn reserved_ahead(&self) -> usize {
        self.ledger().reserved.load(SeqCst)
    }

    /// Whether some step is waiting for memory.
    pub fn is_short(&self) -> bool {
        self.ledger().waiting.load(SeqCst) > 0
    }

    /// How much more a step may reserve. There is none when memory is nearly full, as the rest is for what is due.
    fn room_ahead(&self, urgency: Urgency) -> usize {
        let share = self.share(WORK_AHEAD);
        let allowed = if urgency == Urgency::Later { share - share / 8 } else { share };
        let free = self.limits().memory.saturating_sub(self.held()).saturating_sub(share as u64);
        (allowed.saturating_sub(self.reserved_ahead()) as u64).min(free) as usize
    }
}

/// The reservation of one step, from when it starts until it is due.
#[derive(Clone)]
pub(crate) struct Ticket(Arc<Reservation>);

struct Reservation {
    budget: Budget,
    urgency: Urgency,
    bytes: AtomicUsize,
    is_due: AtomicBool,
    is_abandoned: AtomicBool,
}

/// What a step did to the memory that is held.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// The most that it had added at any time.
    pub peak: usize,
    /// How much less is held after it than before.
    pub freed: usize,
}

impl Ticket {
    /// Admits a step if there is room for the bytes that it is expected to need. One that is due always has room.
    pub fn admit(budget: &Budget, urgency: Urgency, expected: usize) -> Option<Ticket> {
        let is_due = urgency == Urgency::Due;
        let bytes = if is_due { 0 } else { expected };
        if !is_due {
            let _guard = budget.ledger().lock();
            if bytes >= budget.room_ahead(urgency) {
                return None;
            }
            budget.ledger().reserved.fetch_add(bytes, SeqCst);
        }
        Some(Ticket(Arc::new(Reservation {
            budget: budget.clone(),
            urgency,
            bytes: AtomicUsize::new(bytes),
            is_due: AtomicBool::new(is_due),
            is_abandoned: AtomicBool::new(false),
        })))
    }

    /// Puts all that this thread charges and frees down to the step, until the result is finished or dropped.
    pub fn enter(&self) -> Entered {
        let step = Step { ticket: self.clone(), added: 0, peak: 0, covered: 0 };
        Entered { outer: STEP.replace(Some(step)) }
    }

    /// Lets the step have all the memory that one thread would have.
    pub fn make_due(&self) {
        if !self.0.is_due.swap(true, SeqCst) {
            self.0.give_back(usize::MAX);
        }
    }

    /// Makes the step fail where it would wait, since nobody wants its result.
    pub fn abandon(&self) {
        self.0.is_abandoned.store(true, SeqCst);
        self.0.give_back(0);
    }

    /// Gives back up to `bytes` of a finished step, which a later one has freed. Returns how many it had.
    pub fn give_back(&self, bytes: usize) -> usize {
        self.0.give_back(bytes)
    }
}

impl Reservation {
    fn give_back(&self, most: usize) -> usize {
        let ledger = self.budget.ledger();
        let _guard = ledger.lock();
        let bytes = self.bytes.load(SeqCst).min(most);
        self.bytes.fetch_sub(bytes, SeqCst);
        ledger.reserved.fetch_sub(bytes, SeqCst);
        ledger.wake();
        bytes
    }

    /// Waits until `needed` bytes in all are reserved. Returns how many the step may add before it must ask again.
    #[cold]
    fn reserve(&self, needed: usize) -> Result<usize> {
        let ledger = self.budget.ledger();
        let mut guard = ledger.lock();
        while !self.is_due.load(SeqCst) {
            let reserved = self.bytes.load(SeqCst);
            let missing = needed.saturating_sub(reserved);
            let room = self.budget.room_ahead(self.urgency);
            if missing == 0 {
                return Ok(reserved);
            }
            if missing <= room {
                let granted = missing + (needed / 8).max(LEAST_MARGIN).min((room - missing) / 8);
                self.bytes.fetch_add(granted, SeqCst);
                ledger.reserved.fetch_add(granted, SeqCst);
                return Ok(reserved + granted);
            }
            if self.is_abandoned.load(SeqCst) {
                bail!(Cancelled, "the operation has ended");
            }
            ledger.waiting.fetch_add(1, SeqCst);
            guard = ledger.changed.wait(guard).unwrap_or_else(PoisonError::into_inner);
            ledger.waiting.fetch_sub(1, SeqCst);
        }
        Ok(usize::MAX)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if *self.bytes.get_mut() > 0 {
            self.give_back(usize::MAX);
        }
    }
}

thread_local! {
    static STEP: RefCell<Option<Step>> = const { RefCell::new(None) };
}

/// The step that a thread is taking.
struct Step {
    ticket: Ticket,
    /// What it has charged, less what it has freed.
    added: i128,
    peak: i128,
    /// How far `added` may rise without a look at the ledger.
    covered: usize,
}

fn clamped(bytes: i128) -> usize {
    bytes.clamp(0, usize::MAX as i128) as usize
}

/// Calls `change` with this thread's step, if it is taking one for this budget.
fn with_step<T>(budget: &Budget, change: impl FnOnce(&mut Step) -> T) -> Option<T> {
    let visit = |step: &RefCell<Option<Step>>| match &mut *step.borrow_mut() {
        Some(step) if std::ptr::eq(step.ticket.0.budget.ledger(), budget.ledger()) => Some(change(step)),
        _ => None,
    };
    // A caller's own thread-local batch may be dropped after this variable.
    STEP.try_with(visit).ok()?
}

/// Whether this thread is taking a step that is not due.
pub(crate) fn is_ahead(budget: &Budget) -> bool {
    with_step(budget, |step| !step.ticket.0.is_due.load(SeqCst)) == Some(true)
}

/// Notes bytes that this thread is about to charge, first waiting for room if it is ahead.
pub(super) fn note_charged(budget: &Budget, bytes: usize) -> Result<()> {
    let add = |step: &mut Step| {
        let added = step.added + bytes as i128;
        if added > step.covered as i128 {
            step.covered = step.ticket.0.reserve(clamped(added))?;
        }
        step.added = added;
        step.peak = step.peak.max(added);
        Ok(())
    };
    with_step(budget, add).unwrap_or(Ok(()))
}

/// Notes bytes that this thread has freed.
pub(super) fn note_freed(budget: &Budget, bytes: usize) {
    with_step(budget, |step| step.added -= bytes as i128);
}

/// Stands for a thread's being inside a step.
pub(crate) struct Entered {
    /// The step that was interrupted for this one, when a step starts threads of its own.
    outer: Option<Step>,
}

impl Entered {
    /// Ends the step, which keeps reserved only what it leaves held.
    pub fn finish(self) -> Usage {
        let Some(step) = STEP.take() else { return Usage::default() };
        let reservation = &step.ticket.0;
        let surplus = reservation.bytes.load(SeqCst).saturating_sub(clamped(step.added));
        if surplus > 0 {
            reservation.give_back(surplus);
        }
        Usage { peak: clamped(step.peak), freed: clamped(-step.added) }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        STEP.set(self.outer.take());
    }
}
