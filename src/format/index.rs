//! The page index: where each data page of a chunk starts, and its statistics.
//!
//! The index is optional, so a reader passes the errors of this module through [`usable`] and goes on without it.

use std::ops::Range;
use std::sync::Arc;

use super::footer::{Chunk, Footer, Statistics};
use super::page::{PageKind, PageReader};
use super::thrift::{Reader, required};
use super::wire::{column_index, offset_index, page_location};
use crate::base::budget::{Budget, Buffer};
use crate::base::limits::Limit;
use crate::base::source::{ReadAt, check_range, read_range};
use crate::error::{ErrorKind, Result, bail, error};

/// One data page. A chunk that has an index starts every page at a row.
#[derive(Clone, Debug)]
pub(crate) struct PageLocation {
    pub offset: u64,
    /// Within the row group.
    pub rows: Range<u64>,
}

/// What the index says of the values of one page.
#[derive(Clone, Copy)]
pub(crate) struct PageStatistics<'a> {
    /// Some writers also mark a page as null when they only lack its bounds.
    pub is_marked_null: bool,
    pub statistics: Statistics<'a>,
}

/// Turns the error of a damaged part into `None`. A limit or a failing store is still an error.
pub(crate) fn usable<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Corrupt => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn read_index(source: &dyn ReadAt, range: &Range<u64>, budget: &Budget) -> Result<Buffer<u8>> {
    let len = range.end - range.start;
    // A length past the end of the file is damage, and no reason to ask for a higher limit.
    check_range(source, range.start, len)?;
    budget.check(Limit::FooterBytes, len)?;
    read_range(source, range.start, len, budget)
}

/// The pages in order, covering all `rows`; or none, if the chunk has no index.
pub(crate) fn read_locations(
    source: &dyn ReadAt,
    chunk: &Chunk,
    rows: u64,
    budget: &Budget,
) -> Result<Buffer<PageLocation>> {
    let mut pages: Buffer<PageLocation> = Buffer::new(budget);
    let Some(range) = &chunk.offset_index else { return Ok(pages) };
    let mut add_page = |reader: &mut Reader| {
        let mut offset = None;
        let mut first_row = None;
        reader.fields(|reader, field| {
            match field {
                page_location::OFFSET => offset = Some(reader.size()?),
                page_location::FIRST_ROW_INDEX => first_row = Some(reader.size()?),
                _ => {}
            }
            Ok(())
        })?;
        let offset = required(offset, "offset")?;
        let first_row = required(first_row, "first_row_index")?;
        if !chunk.bytes.contains(&offset) {
            let damage = error!(Corrupt, "it has a page at byte {offset}, outside its column chunk");
            return Err(damage.with_page_offset(offset));
        }
        match pages.last_mut() {
            Some(last) if last.offset < offset && (last.rows.start..=rows).contains(&first_row) => {
                last.rows.end = first_row
            }
            None if first_row == 0 => {}
            _ => bail!(Corrupt, "its pages are out of order"),
        }
        pages.push(PageLocation { offset, rows: first_row..rows })
    };
    let bytes = read_index(source, range, budget)?;
    Reader::new(&bytes).fields(|reader, field| match field {
        offset_index::PAGE_LOCATIONS => reader.items(&mut add_page),
        _ => Ok(()),
    })?;
    Ok(pages)
}

/// Checks the locations against the page headers. A header counts slots, so in a list it gives only the most rows possible.
pub(crate) fn check_locations(
    source: &Arc<dyn ReadAt>,
    footer: &Footer,
    chunk: &Chunk,
    locations: &[PageLocation],
    budget: &Budget,
) -> Result<()> {
    let mut pages = PageReader::of_chunk(source, footer, chunk, budget);
    for location in locations.iter().filter(|location| !location.rows.is_empty()) {
        let header = loop {
            budget.check_cancelled()?;
            let header = pages.next_header()?;
            if header.slots > 0 && !matches!(header.kind, PageKind::Dictionary) {
                break header;
            }
        };
        let rows = location.rows.end - location.rows.start;
        let has_its_rows = if chunk.leaf.max_rep == 0 { header.slots == rows } else { header.slots >= rows };
        if header.offset != location.offset || !has_its_rows {
            let damage = error!(Corrupt, "it disagrees with the page at byte {}", header.offset);
            return Err(damage.with_page_offset(header.offset));
        }
    }
    Ok(())
}

/// Calls `visit` with the rows and statistics of each page, unless the chunk has no column index.
pub(crate) fn for_each_page_statistics(
    source: &dyn ReadAt,
    chunk: &Chunk,
    locations: &[PageLocation],
    budget: &Budget,
    visit: &mut dyn FnMut(Range<u64>, PageStatistics) -> Result<()>,
) -> Result<()> {
    let Some(range) = chunk.column_index.as_ref() else { return Ok(()) };
    if locations.is_empty() {
        return Ok(());
    }
    let bytes = read_index(source, range, budget)?;
    let statistics = Statistics { in_type_order: true, ..Statistics::default() };
    let unknown = PageStatistics { is_marked_null: false, statistics };
    let mut pages = Buffer::collect(budget, locations.iter().map(|_| unknown))?;
    Reader::new(&bytes).fields(|reader, field| match field {
        column_index::NULL_PAGES | column_index::MIN_VALUES | column_index::MAX_VALUES => {
            read_list(reader, field, &mut pages)
        }
        column_index::NULL_COUNTS | column_index::NAN_COUNTS => {
            if reader.optional(|reader| read_list(reader, field, &mut pages))?.is_none() {
                for page in pages.iter_mut() {
                    page.statistics.nulls = None;
                    page.statistics.nans = None;
                }
            }
            Ok(())
        }
        _ => Ok(()),
    })?;
    for (location, page) in locations.iter().zip(pages.iter_mut()) {
        if page.is_marked_null {
            page.statistics.min = None;
            page.statistics.max = None;
        }
        visit(location.rows.clone(), *page)?;
    }
    Ok(())
}

/// One field of the column index, which has an item for each page.
fn read_list<'a>(reader: &mut Reader<'a>, field: i16, pages: &mut [PageStatistics<'a>]) -> Result<()> {
    let mut pages = pages.iter_mut();
    reader.items(|reader| {
        let Some(page) = pages.next() else { bail!(Corrupt, "it has statistics for more pages than there are") };
        match field {
            column_index::NULL_PAGES => page.is_marked_null = reader.bool()?,
            column_index::MIN_VALUES => page.statistics.min = Some(reader.binary()?),
            column_index::MAX_VALUES => page.statistics.max = Some(reader.binary()?),
            column_index::NULL_COUNTS => page.statistics.nulls = reader.known_size()?,
            column_index::NAN_COUNTS => page.statistics.nans = reader.known_size()?,
            _ => {}
        }
        Ok(())
    })?;
    if pages.next().is_some() {
        bail!(Corrupt, "it has statistics for fewer pages than there are");
    }
    Ok(())
}
