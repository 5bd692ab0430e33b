//! From Parquet's statistics to bounds in the wanted type, as far as they can be believed.

use std::ops::Range;

use super::calendar::Calendar;
use super::convert::Conversion;
use crate::base::budget::{Budget, Buffer};
use crate::base::source::ReadAt;
use crate::base::values::Values;
use crate::error::Result;
use crate::format::encoding::{Encoding, ValueDecoder};
use crate::format::footer::{Chunk, Footer, Statistics};
use crate::format::index::{PageLocation, for_each_page_statistics};
use crate::format::known_faults::Statistic;
use crate::format::schema::{Annotation, Physical};
use crate::value::bounds::{Bounds, order_of};
use crate::value::owned::Value;
use crate::value::view::scalar;

/// What a writer says of a chunk or a page. Bounds that cannot be read, or that are in no known order, are left out.
#[derive(Default, PartialEq)]
pub(crate) struct Claims {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
}

impl Claims {
    pub fn read(statistics: Statistics, conversion: &Conversion, budget: &Budget) -> Claims {
        let mut claims = Claims { nulls: statistics.nulls, nans: statistics.nans, ..Claims::default() };
        if !has_known_order(conversion, statistics.in_type_order) {
            return claims;
        }
        let min = statistics.min.and_then(|bytes| bound(bytes, conversion, budget));
        let max = statistics.max.and_then(|bytes| bound(bytes, conversion, budget));
        // A writer that let NaN into one bound compared wrongly for the other too.
        let saw_nan = [&min, &max].iter().any(|bound| bound.as_ref().and_then(Value::as_f64).is_some_and(f64::is_nan));
        if !saw_nan {
            claims.min = min;
            claims.max = max;
        }
        claims
    }
}

fn has_known_order(conversion: &Conversion, in_type_order: bool) -> bool {
    match (conversion.physical, conversion.annotation) {
        (Physical::Int96, _) | (_, Annotation::Other) => false,
        (Physical::ByteArray | Physical::Fixed(_), _) | (_, Annotation::Integer { is_signed: false, .. }) => {
            in_type_order
        }
        _ => true,
    }
}

/// The rows of each page, and what is known of them.
pub(crate) type PageBounds = Buffer<(Range<u64>, Bounds)>;

/// Decides what the statistics of one column chunk prove.
pub(crate) struct Judge<'a> {
    pub footer: &'a Footer,
    pub chunk: &'a Chunk<'a>,
    pub conversion: &'a Conversion,
    pub budget: &'a Budget,
}

impl Judge<'_> {
    /// The bounds of the whole chunk. Statistics that contradict themselves prove nothing.
    pub fn chunk_bounds(&self) -> Bounds {
        self.bounds(self.chunk.statistics, self.chunk.slots).unwrap_or_default()
    }

    /// The bounds of each page of a leaf that is in no list; an empty list if the index has no statistics.
    ///
    /// Returns `None` if they contradict themselves or the chunk's, since either may then be wrong.
    pub fn page_bounds(&self, source: &dyn ReadAt, locations: &[PageLocation]) -> Result<Option<PageBounds>> {
        let mut pages = Buffer::new(self.budget);
        let mut nulls = Some(0u64);
        let mut is_consistent = true;
        for_each_page_statistics(source, self.chunk, locations, self.budget, &mut |rows, page| {
            let count = rows.end - rows.start;
            let bounds = self.bounds(page.statistics, count);
            is_consistent &= bounds.is_some();
            let bounds = bounds.unwrap_or_default();
            nulls = nulls.zip(page.statistics.nulls).map(|(sum, nulls)| sum.saturating_add(nulls));
            // A page that is marked as null but does not count as many nulls is wrong in one or the other.
            let is_doubtful = page.is_marked_null && !bounds.has_only_nulls;
            pages.push((rows, if is_doubtful { Bounds::default() } else { bounds }))
        })?;
        let is_believed = pages.is_empty() || is_consistent && self.agrees_with_chunk(&pages, nulls);
        Ok(is_believed.then_some(pages))
    }

    /// Bounds of bytes may be cut, so such a page may reach beyond its chunk. It cannot lie wholly outside, and some page
    /// must reach each end of the chunk.
    fn agrees_with_chunk(&self, pages: &[(Range<u64>, Bounds)], nulls: Option<u64>) -> bool {
        let is_below = |low: &Option<Value>, high: &Option<Value>| order_of(low, high).is_some_and(|side| side.is_lt());
        let chunk = self.chunk_bounds();
        let filled = || pages.iter().map(|(_, page)| page).filter(|page| !page.has_only_nulls);
        let may_be_cut = matches!(self.conversion.physical, Physical::ByteArray | Physical::Fixed(_));
        let lies_outside = filled().any(|page| {
            let (low, high) = if may_be_cut { (&page.max, &page.min) } else { (&page.min, &page.max) };
            is_below(low, &chunk.min) || is_below(&chunk.max, high)
        });
        let misses_min = chunk.min.is_some() && filled().all(|page| is_below(&chunk.min, &page.min));
        let misses_max = chunk.max.is_some() && filled().all(|page| is_below(&page.max, &chunk.max));
        let counts_differ = nulls.zip(self.chunk.statistics.nulls).is_some_and(|(pages, chunk)| pages != chunk);
        !(lies_outside || misses_min || misses_max || counts_differ && !self.is_spoiled(Statistic::NullCount))
    }

    /// The bounds of a chunk or a page, or `None` if the statistics contradict themselves or the schema.
    fn bounds(&self, statistics: Statistics, slots: u64) -> Option<Bounds> {
        let mut claims = Claims::read(statistics, self.conversion, self.budget);
        if self.is_spoiled(Statistic::NullCount) {
            claims.nulls = None;
        }
        if self.is_spoiled(Statistic::Bounds) || self.has_doubtful_decimals() {
            claims.min = None;
            claims.max = None;
        }
        let nulls = claims.nulls.unwrap_or(0);
        // Even a bound that we cannot use shows that the writer saw a value.
        let has_bounds = statistics.min.is_some() || statistics.max.is_some();
        let most_nulls = if self.chunk.leaf.max_def == 0 { 0 } else { slots.saturating_sub(has_bounds.into()) };
        if nulls > most_nulls || claims.nans.unwrap_or(0) > slots - nulls {
            return None;
        }
        let bounds = Bounds {
            min: claims.min,
            max: claims.max,
            has_no_nulls: claims.nulls == Some(0),
            has_only_nulls: claims.nulls == Some(slots),
            has_no_nans: claims.nans == Some(0),
            ..Bounds::default()
        };
        if bounds.is_contradictory() { None } else { Some(bounds) }
    }

    fn is_spoiled(&self, statistic: Statistic) -> bool {
        let Judge { footer, chunk, conversion, .. } = self;
        footer.known_faults.spoil(statistic, chunk.leaf, conversion.annotation, chunk.may_have_dictionary())
    }

    /// So many writers have compared decimals as unsigned bytes that only those known to be right are believed.
    fn has_doubtful_decimals(&self) -> bool {
        matches!(self.conversion.physical, Physical::ByteArray | Physical::Fixed(_))
            && matches!(self.conversion.annotation, Annotation::Decimal { .. })
            && !["parquet-mr", "picodelta"].iter().any(|writer| self.footer.created_by.starts_with(writer))
    }
}

/// The value of a plain-encoded bound, if it has one.
pub(crate) fn bound(bytes: &[u8], conversion: &Conversion, budget: &Budget) -> Option<Value> {
    let physical = conversion.physical;
    let mut values = physical.empty_values(budget);
    match &mut values {
        _ if physical.width().is_some_and(|width| width != bytes.len()) => return None,
        Values::Bytes(arrays) => arrays.push(bytes).ok()?,
        values => {
            let mut decoder = ValueDecoder::new(bytes, 0..bytes.len(), Encoding::PLAIN, physical, budget).ok()?;
            decoder.read(bytes, physical, 1, values).ok()?;
        }
    }
    // Makes the conversion refuse a time that needs rebasing, since rebasing does not quite keep order.
    let mut conversion = conversion.clone();
    if let Calendar::Hybrid { is_utc } = &mut conversion.calendar {
        *is_utc = false;
    }
    Some(scalar(&conversion.apply(values, budget).ok()?, 0, &conversion.wanted).to_value())
}
