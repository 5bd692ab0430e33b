//! Sorts rows by some of their columns, on all threads, and keeps only the first ones if that is all that is wanted.
//!
//! Each row becomes a record of a [sort key](super::sort_key) and its packed values. The first records stay in memory,
//! where a limit trims them again and again. If they outgrow that, they are the sample that cuts the keys into ranges.

use std::iter::once;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::output::{RowSource, Stream};
use super::partition::{Packed, Routed, Routing};
use super::sort::{Run, Sorted, Sorter};
use super::sort_key::{contenders, write_key};
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::error::Result;
use crate::expr::select::Order;
use crate::value::batch::Batch;
use crate::value::packed::{Unpacker, pack};
use crate::value::types::Schema;

/// Without a limit, records beyond this many bytes are sorted by ranges, which threads can take side by side.
const MOST_SAMPLE_BYTES: usize = 4 << 20;

/// The columns `kept`, in the order of the `keys`, and at most `limit` rows. Equal rows keep their order.
pub(super) fn order_rows(
    mut rows: RowSource,
    keys: &[(usize, Order)],
    kept: &[usize],
    limit: Option<u64>,
) -> Result<RowSource> {
    let schema = Schema::new(kept.iter().map(|column| rows.schema.fields()[*column].clone()));
    let budget = rows.budget.clone();
    let threads = rows.threads;
    if limit == Some(0) {
        rows.limit = limit;
    }
    let most_rows = limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX));
    let encoder = Encoder { keys, kept, most_rows, bound: Mutex::new(None), routing: OnceLock::new(), budget: &budget };
    let mut gathered = Gathered { first: Packed::new(&budget), sorter: None };
    // A batch is held several times over on its way to a record, so one with long values is taken in parts.
    let most_bytes = budget.share(share::REDUCED_BATCH);
    let rows = rows.in_runs(move |batch| batch.rows_within(most_bytes));
    rows.for_each(|batch| encoder.encode(batch), |records| gathered.add(records, &encoder))?;

    let (runs, threads): (Box<dyn Iterator<Item = Result<Run>> + Send>, _) = match gathered.sorter {
        Some(sorter) => {
            let runs = sorter.into_runs(threads);
            let threads = runs.threads();
            (Box::new(runs), threads)
        }
        None => (Box::new(once(Ok(Run::Loaded(gathered.first)))), threads),
    };
    let output = schema.clone();
    let shared = budget.clone();
    let streams = Box::new(runs.map(move |run| Ok(unpacked(run?, Unpacker::new(&output, &shared)))));
    Ok(RowSource { schema, streams, limit, threads, waits_on_requests: false, budget })
}

/// The batches of a run, which is loaded and sorted when the first is asked for.
fn unpacked(run: Run, mut unpacker: Unpacker) -> Stream {
    let mut run = Some(run);
    let mut sorted: Option<Sorted> = None;
    let mut next_batch = move || {
        if let Some(run) = run.take() {
            sorted = Some(run.sorted()?);
        }
        while let Some((_, mut value)) = sorted.as_mut().map(Sorted::next_record).transpose()?.flatten() {
            if let Some(batch) = unpacker.push(&mut value)? {
                return Ok(Some(batch));
            }
        }
        sorted = None;
        unpacker.flush()
    };
    Box::new(std::iter::from_fn(move || next_batch().transpose()))
}

/// Turns batches into records, on any thread.
struct Encoder<'a> {
    keys: &'a [(usize, Order)],
    kept: &'a [usize],
    most_rows: usize,
    /// The key of the last wanted row among those gathered. A later row with this key or a higher one is not wanted.
    bound: Mutex<Option<Arc<Buffer<u8>>>>,
    /// Known once the keys are cut into ranges.
    routing: OnceLock<Routing>,
    budget: &'a Budget,
}

enum Records {
    Packed(Packed),
    Routed(Routed),
}

impl Encoder<'_> {
    fn encode(&self, batch: &Batch) -> Result<(Records, usize)> {
        let bound = self.bound.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let rows = match (&bound, self.keys) {
            (Some(bound), [(column, order), ..]) => contenders(&batch.columns[*column], *order, bound, self.budget)?,
            _ => Buffer::collect(self.budget, 0..batch.len as u32)?,
        };
        let typed = |column: usize| (&batch.columns[column], &batch.schema.fields()[column].data_type);
        let keys: Vec<_> = self.keys.iter().map(|(column, order)| (typed(*column), *order)).collect();
        let kept: Vec<_> = self.kept.iter().map(|column| typed(*column)).collect();
        let mut records = Packed::new(self.budget);
        let mut key = Buffer::new(self.budget);
        let mut value = Buffer::new(self.budget);
        for row in rows.iter().map(|row| *row as usize) {
            key.clear();
            for &((column, data_type), order) in &keys {
                write_key(&mut key, column.get(row, data_type), data_type, order)?;
            }
            if bound.as_ref().is_some_and(|bound| key[..] >= bound[..]) {
                continue;
            }
            value.clear();
            for (column, data_type) in &kept {
                pack(&mut value, column.get(row, data_type))?;
            }
            records.push(&key, &value)?;
        }
        if records.len() / 2 > self.most_rows {
            records = lowest(records, self.most_rows)?;
        }
        let bytes = records.bytes().len();
        match self.routing.get() {
            Some(routing) => Ok((Records::Routed(routing.route(&records)?), bytes)),
            None => Ok((Records::Packed(records), bytes)),
        }
    }
}

/// The `count` records with the lowest keys, in order.
fn lowest(records: Packed, count: usize) -> Result<Packed> {
    let mut lowest = Packed::new(records.budget());
    let mut sorted = Run::Loaded(records).sorted()?;
    while lowest.len() < count
        && let Some((key, value)) = sorted.next_record()?
    {
        lowest.push(key, value)?;
    }
    Ok(lowest)
}

/// The records so far, which are in `first` until there is a sorter.
struct Gathered {
    first: Packed,
    sorter: Option<Sorter>,
}

impl Gathered {
    fn add(&mut self, records: Records, encoder: &Encoder) -> Result<()> {
        match (records, &mut self.sorter) {
            (Records::Routed(records), Some(sorter)) => sorter.append(&records),
            (Records::Packed(records), Some(sorter)) => sorter.append(&sorter.routing().route(&records)?),
            (Records::Packed(records), None) => self.hold(&records, encoder),
            // Nothing is routed before there is a sorter.
            (Records::Routed(_), None) => Ok(()),
        }
    }

    fn hold(&mut self, records: &Packed, encoder: &Encoder) -> Result<()> {
        let Encoder { most_rows, budget, .. } = *encoder;
        self.first.append(records)?;
        if self.first.len() / 2 >= most_rows {
            self.first = lowest(self.take_first(), most_rows)?;
            let mut bound = Buffer::new(budget);
            if let Some(last) = self.first.keys().last() {
                bound.extend_from_slice(last?)?;
            }
            *encoder.bound.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(bound));
        }
        let mut room = budget.share(share::SORT) / 2;
        if most_rows == usize::MAX {
            room = room.min(MOST_SAMPLE_BYTES);
        }
        if self.first.bytes().len() + self.first.len() * Sorted::OVERHEAD > room {
            let sorter = self.sorter.insert(Sorter::for_sample(&self.first)?);
            let routing = encoder.routing.get_or_init(|| sorter.routing().clone());
            sorter.append(&routing.route(&self.first)?)?;
            self.take_first();
        }
        Ok(())
    }

    fn take_first(&mut self) -> Packed {
        let empty = Packed::new(self.first.budget());
        std::mem::replace(&mut self.first, empty)
    }
}
