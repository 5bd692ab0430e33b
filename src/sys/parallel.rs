//! The one place where threads start.
//!
//! Work is a sequence of streams, and each stream a sequence of pieces that only one thread at a time can take from
//! it (a row group and its batches, say). Transforming a piece needs no lock. A free thread takes from the earliest
//! stream that nobody holds, so one long stream keeps several threads busy, and many streams run side by side.
//! Results reach the consumer in order, on the caller's thread, and work runs ahead of it by a bounded number of bytes.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::base::BoxedIter;
use crate::base::budget::Budget;
use crate::error::{Error, Result};

/// Finished bytes that may wait for the consumer, for each thread.
const WINDOW_PER_THREAD: u64 = 4 << 20;
/// Results that may wait, for each thread, however small they are.
const PENDING_PER_THREAD: usize = 256;
/// Streams that may be started and not yet consumed, for each thread.
const LANES_PER_THREAD: usize = 8;

/// How much of the machine one call may use.
#[derive(Clone, Copy)]
pub(crate) struct Workers<'a> {
    pub threads: usize,
    pub budget: &'a Budget,
    /// The work mostly waits on slow requests. Threads then start before the first piece is done, and never spin.
    pub waits_on_requests: bool,
}

impl<'b> Workers<'b> {
    /// For work that keeps its cores busy.
    pub fn new(threads: usize, budget: &'b Budget) -> Self {
        Workers { threads, budget, waits_on_requests: false }
    }

    /// Transforms every item, and hands the results to `consume` in order until it returns false.
    ///
    /// `transform` returns its result with the bytes that it holds. The first error in order ends the run.
    pub fn map<T: Send, R: Send>(
        self,
        items: impl Iterator<Item = Result<T>> + Send,
        transform: impl Fn(T) -> Result<(R, usize)> + Sync,
        mut consume: impl FnMut(R) -> Result<bool>,
    ) -> Result<()> {
        self.run(Box::new(std::iter::once(Ok(Box::new(items) as Stream<T>))), &transform, &mut consume)
    }

    /// Like `map` over the streams laid end to end, but takes from several streams at once.
    pub fn map_streams<'s, T, R: Send>(
        self,
        streams: impl Iterator<Item = Result<BoxedIter<'s, Result<T>>>> + Send,
        transform: impl Fn(T) -> Result<(R, usize)> + Sync,
        mut consume: impl FnMut(R) -> Result<bool>,
    ) -> Result<()> {
        self.run(Box::new(streams), &transform, &mut consume)
    }

    fn run<'a, T, R: Send>(
        self,
        streams: Streams<'a, '_, T>,
        transform: Transform<'a, T, R>,
        consume: &mut dyn FnMut(R) -> Result<bool>,
    ) -> Result<()> {
        let threads = self.threads.clamp(1, 1024);
        let state =
            State { streams: Some(streams), lanes: VecDeque::new(), retired: 0, pending: 0, bytes: 0, stopped: false };
        let window = (WINDOW_PER_THREAD * threads as u64).min(self.budget.limits().memory / 8) as usize;
        let run = Run {
            state: Mutex::new(state),
            changed: Signal::default(),
            transform,
            threads,
            window,
            budget: self.budget.clone(),
            waits_on_requests: self.waits_on_requests,
        };
        thread::scope(|scope| {
            let _stop = StopOnDrop(&run);
            let mut pieces = 0;
            let mut has_started = false;
            let mut should_park = false;
            let mut start_helpers = || {
                if has_started {
                    return;
                }
                has_started = true;
                for _ in 1..threads {
                    // Ignores a thread that the system refuses, which only makes the run slower.
                    let _ = thread::Builder::new().spawn_scoped(scope, || run.help());
                }
            };
            let mut state = run.lock();
            loop {
                if let Some(result) = state.pop_ready() {
                    drop(state);
                    run.changed.notify_all();
                    if !consume(result?)? {
                        return Ok(());
                    }
                    state = run.lock();
                } else if state.stopped || (state.lanes.is_empty() && state.streams.is_none()) {
                    return Ok(());
                } else {
                    // Several streams that wait on the network must do so together from the start.
                    if self.waits_on_requests && state.streams.is_some() && !state.lanes.is_empty() {
                        start_helpers();
                    }
                    // Starts threads at the second piece, since that would take most of the time of a job with one.
                    state = run.step(state, &mut should_park, &mut || {
                        pieces += 1;
                        if pieces == 2 {
                            start_helpers();
                        }
                    });
                }
            }
        })
    }

    /// Calls `work` on every item, each on some thread, for its effects on the item.
    pub fn for_each<T: Send>(
        self,
        items: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        // Puts an empty piece first, since threads start at the second piece and must not wait for an item to be done.
        let items = std::iter::once(None).chain(items.map(Some)).map(Ok);
        self.map(items, |item| Ok((item.map(&work).transpose()?, 0)), |_| Ok(true))
    }
}

type Stream<'s, T> = BoxedIter<'s, Result<T>>;
type Streams<'a, 's, T> = BoxedIter<'a, Result<Stream<'s, T>>>;
/// Gives the result for one piece, and the bytes that the result holds.
type Transform<'a, T, R> = &'a (dyn Fn(T) -> Result<(R, usize)> + Sync);

/// What the threads of one call share.
struct Run<'a, 's, T, R> {
    state: Mutex<State<'a, 's, T, R>>,
    transform: Transform<'a, T, R>,
    changed: Signal,
    threads: usize,
    window: usize,
    budget: Budget,
    waits_on_requests: bool,
}

/// A condition variable that makes no system call when nobody waits, which is most of the cost of a small piece.
#[derive(Default)]
struct Signal {
    condition: Condvar,
    /// Raised under the lock, so whoever changes the state after a thread has looked at it sees that thread here.
    waiting: AtomicUsize,
    changes: AtomicUsize,
}

impl Signal {
    fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.waiting.fetch_add(1, Relaxed);
        let guard = self.condition.wait(guard).unwrap_or_else(PoisonError::into_inner);
        self.waiting.fetch_sub(1, Relaxed);
        guard
    }

    /// Watches for a change for some tens of microseconds, which is less than going to sleep and being woken.
    fn comes_soon<T>(&self, guard: MutexGuard<'_, T>) -> bool {
        let seen = self.changes.load(Relaxed);
        drop(guard);
        (0..200).any(|_| {
            thread::yield_now();
            self.changes.load(Relaxed) != seen
        })
    }

    fn notify_all(&self) {
        self.changes.fetch_add(1, Relaxed);
        if self.waiting.load(Relaxed) > 0 {
            self.condition.notify_all();
        }
    }
}

struct State<'a, 's, T, R> {
    /// Absent while a thread takes the next stream, and after the last.
    streams: Option<Streams<'a, 's, T>>,
    lanes: VecDeque<Lane<'s, T, R>>,
    /// How many lanes have left the front of `lanes`.
    retired: usize,
    /// Pieces taken and not yet consumed, and the bytes of those that are finished.
    pending: usize,
    bytes: usize,
    stopped: bool,
}

/// One stream and the results of its pieces.
struct Lane<'s, T, R> {
    /// Absent while a thread holds it, and once it has ended.
    stream: Option<Stream<'s, T>>,
    ended: bool,
    /// A place is empty while its piece is being transformed.
    results: VecDeque<Option<Result<(R, usize)>>>,
    consumed: usize,
}

impl<T, R> Lane<'_, T, R> {
    fn end(&mut self, error: Option<Error>) {
        self.ended = true;
        if let Some(error) = error {
            self.results.push_back(Some(Err(error)));
        }
    }
}

impl<'s, T, R> State<'_, 's, T, R> {
    fn pop_ready(&mut self) -> Option<Result<R>> {
        while self.lanes.front().is_some_and(|lane| lane.ended && lane.results.is_empty()) {
            self.lanes.pop_front();
            self.retired += 1;
        }
        let lane = self.lanes.front_mut()?;
        let result = lane.results.front_mut()?.take()?;
        lane.results.pop_front();
        lane.consumed += 1;
        Some(result.map(|(result, bytes)| {
            self.pending -= 1;
            self.bytes -= bytes;
            result
        }))
    }

    fn lane(&mut self, number: usize) -> &mut Lane<'s, T, R> {
        &mut self.lanes[number - self.retired]
    }
}

type Guard<'g, 'a, 's, T, R> = MutexGuard<'g, State<'a, 's, T, R>>;

impl<'a, 's, T, R> Run<'a, 's, T, R> {
    fn lock(&self) -> Guard<'_, 'a, 's, T, R> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn help(&self) {
        let _stop = StopOnDrop(self);
        let mut state = self.lock();
        let mut should_park = false;
        while !state.stopped {
            state = self.step(state, &mut should_park, &mut || {});
        }
    }

    /// Does one unit of work, or waits for a change if there is none. It sleeps only after a step that watched in vain.
    fn step<'g>(
        &'g self,
        mut state: Guard<'g, 'a, 's, T, R>,
        should_park: &mut bool,
        on_piece: &mut dyn FnMut(),
    ) -> Guard<'g, 'a, 's, T, R> {
        let may_sleep = std::mem::take(should_park) || self.waits_on_requests;
        let has_room = state.bytes < self.window
            && state.pending < PENDING_PER_THREAD * self.threads
            && self.budget.held() < self.budget.limits().memory / 3;
        // The consumer waits on the first lane, so that one must move however full the window is.
        let short_of_memory = self.budget.held() > self.budget.limits().memory / 2;
        let first_lane_depth = if short_of_memory { 1 } else { 2 * self.threads };
        let may_take =
            |index: usize, lane: &Lane<T, R>| has_room || (index == 0 && lane.results.len() < first_lane_depth);
        for (index, lane) in state.lanes.iter_mut().enumerate() {
            if may_take(index, lane)
                && let Some(stream) = lane.stream.take()
            {
                let number = state.retired + index;
                drop(state);
                return self.take_piece(number, stream, on_piece);
            }
        }
        let may_open = state.lanes.is_empty() || (has_room && state.lanes.len() < LANES_PER_THREAD * self.threads);
        if may_open && let Some(streams) = state.streams.take() {
            return self.open_lane(state, streams);
        }
        if may_sleep {
            return self.changed.wait(state);
        }
        *should_park = !self.changed.comes_soon(state);
        self.lock()
    }

    fn open_lane<'g>(
        &'g self,
        mut state: Guard<'g, 'a, 's, T, R>,
        mut streams: Streams<'a, 's, T>,
    ) -> Guard<'g, 'a, 's, T, R> {
        let number = state.retired + state.lanes.len();
        state.lanes.push_back(Lane { stream: None, ended: false, results: VecDeque::new(), consumed: 0 });
        drop(state);
        let next = streams.next();
        let mut state = self.lock();
        match next {
            Some(Ok(stream)) => {
                state.lane(number).stream = Some(stream);
                state.streams = Some(streams);
            }
            end => state.lane(number).end(end.and_then(Result::err)),
        }
        self.changed.notify_all();
        state
    }

    fn take_piece(
        &self,
        number: usize,
        mut stream: Stream<'s, T>,
        on_piece: &mut dyn FnMut(),
    ) -> Guard<'_, 'a, 's, T, R> {
        let piece = match stream.next() {
            Some(Ok(piece)) => piece,
            end => {
                drop(stream);
                let mut state = self.lock();
                state.lane(number).end(end.and_then(Result::err));
                self.changed.notify_all();
                return state;
            }
        };
        let mut state = self.lock();
        state.pending += 1;
        let lane = state.lane(number);
        let place = lane.consumed + lane.results.len();
        lane.results.push_back(None);
        lane.stream = Some(stream);
        drop(state);
        self.changed.notify_all();
        on_piece();

        let result = (self.transform)(piece);
        let mut state = self.lock();
        state.bytes += result.as_ref().map_or(0, |(_, bytes)| *bytes);
        let lane = state.lane(number);
        lane.results[place - lane.consumed] = Some(result);
        self.changed.notify_all();
        state
    }
}

/// Releases the other threads however this one leaves, so that a panic in a callback cannot become a hang.
struct StopOnDrop<'r, 'a, 's, T, R>(&'r Run<'a, 's, T, R>);

impl<T, R> Drop for StopOnDrop<'_, '_, '_, T, R> {
    fn drop(&mut self) {
        self.0.lock().stopped = true;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::error::error;

    fn run(threads: usize, failing: Option<usize>) -> (Vec<usize>, Result<()>) {
        let streams = (0..40usize).map(|stream| Ok((0..stream % 7 * 30).map(move |piece| Ok(stream * 1000 + piece))));
        let transform = |n: usize| if Some(n) == failing { Err(error!(Corrupt, "{n}")) } else { Ok((n, 1 << 20)) };
        let mut seen = Vec::new();
        let outcome = Workers::new(threads, &Budget::default()).map_streams(
            streams.map(|stream| stream.map(|stream| Box::new(stream) as Stream<usize>)),
            transform,
            |n| {
                seen.push(n);
                Ok(true)
            },
        );
        (seen, outcome)
    }

    #[test]
    fn results_and_errors_come_in_order_for_any_thread_count() {
        let all: Vec<usize> = (0..40).flat_map(|stream| (0..stream % 7 * 30).map(move |n| stream * 1000 + n)).collect();
        for threads in [1, 2, 3, 8] {
            assert_eq!(run(threads, None).0, all);
            let (seen, outcome) = run(threads, Some(20_005));
            assert_eq!(seen, all[..all.binary_search(&20_005).unwrap()]);
            assert_eq!(outcome.unwrap_err().to_string(), "20005");
        }
    }

    #[test]
    fn two_pieces_of_one_stream_are_transformed_at_once() {
        let barrier = Barrier::new(2);
        let threads = Mutex::new(HashSet::new());
        let meet = |_| {
            barrier.wait();
            threads.lock().unwrap().insert(thread::current().id());
            Ok(())
        };
        Workers::new(2, &Budget::default()).for_each(0..2, meet).unwrap();
        assert_eq!(threads.lock().unwrap().len(), 2);
    }

    #[test]
    fn work_runs_only_a_window_ahead_of_the_consumer() {
        let taken = AtomicUsize::new(0);
        let mut consumed = 0;
        let endless = std::iter::repeat_with(|| Ok(taken.fetch_add(1, Relaxed)));
        let consume = |_| {
            consumed += 1;
            assert!(taken.load(Relaxed) <= consumed + 32);
            Ok(consumed < 2000)
        };
        Workers::new(4, &Budget::default()).map(endless, |n| Ok((n, 1 << 20)), consume).unwrap();
    }
}
