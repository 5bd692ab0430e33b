use std::collections::HashSet;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use super::*;
use crate::error::error;
use crate::{Cancel, ErrorKind, Limits};

fn run(threads: usize, failing: Option<usize>) -> (Vec<usize>, Result<()>) {
    let streams = (0..40usize).map(|stream| Ok((0..stream % 7 * 30).map(move |piece| Ok(stream * 1000 + piece))));
    let transform = |n: usize| if Some(n) == failing { Err(error!(Corrupt, "{n}")) } else { Ok((n, 1 << 20)) };
    let mut seen = Vec::new();
    let outcome = Workers::new(threads, &Budget::default()).map_streams(
        streams.map(|stream| stream.map(|stream| Box::new(stream) as BoxedIter<Result<usize>>)),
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

const LIMIT: usize = 10 << 20;

fn limited() -> Budget {
    Budget::new(Limits { memory: LIMIT as u64, ..Limits::default() }, Cancel::new())
}

/// A stream that learns what it must hold only as it goes, as a decoder does.
fn growing(bytes: usize, budget: &Budget) -> BoxedIter<'static, Result<usize>> {
    let mut charge = budget.charge(0).unwrap();
    Box::new((0..6).map(move |piece| {
        for _ in 0..4 {
            charge.grow(bytes / 24)?;
            thread::yield_now();
        }
        Ok(piece)
    }))
}

/// Reads streams of the given hundredths of the limit. Transforming and consuming each take another tenth.
fn read_growing(threads: usize, hundredths: &[usize], most_pieces: usize) -> Result<usize> {
    let budget = limited();
    let peak = AtomicUsize::new(0);
    let tenth = || {
        let charge = budget.charge(LIMIT / 10)?;
        peak.fetch_max(budget.held() as usize, Relaxed);
        Ok(charge)
    };
    let mut pieces = 0;
    let streams = hundredths.iter().map(|hundredths| Ok(growing(LIMIT / 100 * hundredths, &budget)));
    let consume = |(piece, _charge)| {
        assert_eq!(piece, pieces % 6);
        pieces += 1;
        tenth().map(|_| pieces < most_pieces)
    };
    let crew = Crew { threads, budget: Some(&budget), waits_on_requests: false, first_shared_piece: 2 };
    let outcome = map_streams(crew, streams, |piece| Ok(((piece, tenth()?), 0)), consume);
    assert!(peak.into_inner() <= LIMIT + budget.share(share::WORK_AHEAD));
    assert_eq!(budget.held(), 0);
    outcome.map(|()| pieces)
}

#[test]
fn what_fits_on_one_thread_fits_on_many() {
    for hundredths in [[1, 1, 1, 79, 79, 79, 2, 79], [79; 8], [15; 8], [0, 40, 3, 40, 79, 0, 0, 12]] {
        for threads in [1, 2, 3, 16, 64] {
            assert_eq!(read_growing(threads, &hundredths, usize::MAX).unwrap(), 48, "{threads} on {hundredths:?}");
        }
    }
}

#[test]
fn steps_that_wait_for_memory_end_with_the_run() {
    for threads in [1, 2, 16] {
        assert_eq!(read_growing(threads, &[1, 1, 70, 70, 70, 70], 13).unwrap(), 13);
        let refusal = read_growing(threads, &[1, 1, 130, 70, 70, 70], usize::MAX).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::LimitExceeded);
    }
}

#[test]
fn a_step_can_start_threads_of_its_own() {
    let budget = limited();
    let workers = Workers::new(2, &budget);
    let done = AtomicUsize::new(0);
    let inner = |_| {
        let _charge = budget.charge(LIMIT / 10 * 9)?;
        done.fetch_add(1, Relaxed);
        Ok(())
    };
    workers.for_each(0..20, |_| workers.for_each(0..5, inner)).unwrap();
    assert_eq!(done.into_inner(), 100);
}
