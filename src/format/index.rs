//! The page index: where each data page of a chunk starts, and its statistics.

use std::ops::Range;

use super::budget::{Budget, Buffer};
use super::footer::{Chunk, Statistics};
use super::limits::Limit;
use super::source::{ReadAt, read_range};
use super::thrift::{Reader, required};
use crate::error::{Result, bail};

/// One data page. A chunk that has an index starts every page at a row.
#[derive(Clone, Debug)]
pub(crate) struct PageLocation {
    pub offset: u64,
    /// Within the row group.
    pub rows: Range<u64>,
}

fn read_index(source: &dyn ReadAt, range: &Range<u64>, budget: &Budget) -> Result<Buffer<u8>> {
    budget.check(Limit::FooterBytes, range.end - range.start)?;
    read_range(source, range.start, range.end - range.start, budget)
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
        let (mut offset, mut first_row) = (None, None);
        reader.fields(|reader, field| match field {
            1 => reader.size().map(|found| offset = Some(found)),
            3 => reader.size().map(|found| first_row = Some(found)),
            _ => Ok(()),
        })?;
        let (offset, first_row) = (required(offset, "offset")?, required(first_row, "first_row_index")?);
        match pages.last_mut() {
            Some(last) if last.offset < offset && (last.rows.start..=rows).contains(&first_row) => {
                last.rows.end = first_row
            }
            None if first_row == 0 => {}
            _ => bail!(Corrupt, "the page index is out of order"),
        }
        pages.push(PageLocation { offset, rows: first_row..rows })
    };
    let bytes = read_index(source, range, budget)?;
    Reader::new(&bytes).fields(|reader, field| if field == 1 { reader.items(&mut add_page) } else { Ok(()) })?;
    Ok(pages)
}

/// Calls `visit` with the rows and statistics of each page, unless the chunk has no usable index.
pub(crate) fn for_each_page_statistics(
    source: &dyn ReadAt,
    chunk: &Chunk,
    rows: u64,
    budget: &Budget,
    visit: &mut dyn FnMut(Range<u64>, Statistics) -> Result<()>,
) -> Result<()> {
    let Some(range) = &chunk.column_index else { return Ok(()) };
    let locations = read_locations(source, chunk, rows, budget)?;
    let bytes = read_index(source, range, budget)?;
    let unknown = Statistics { in_type_order: true, ..Statistics::default() };
    let mut pages = Buffer::collect(budget, locations.iter().map(|_| (false, unknown)))?;
    let mut lengths_agree = true;
    Reader::new(&bytes).fields(|reader, field| {
        if !matches!(field, 1..=3 | 5 | 8) {
            return Ok(());
        }
        let mut pages = pages.iter_mut();
        reader.items(|reader| {
            match (pages.next(), field) {
                (None, _) => lengths_agree = false,
                (Some((is_null, _)), 1) => *is_null = reader.bool()?,
                (Some((_, page)), 2) => page.min = Some(reader.binary()?),
                (Some((_, page)), 3) => page.max = Some(reader.binary()?),
                (Some((_, page)), 5) => page.nulls = reader.known_size()?,
                (Some((_, page)), _) => page.nans = reader.known_size()?,
            }
            Ok(())
        })?;
        lengths_agree &= pages.next().is_none();
        Ok(())
    })?;
    locations.iter().zip(&*pages).filter(|_| lengths_agree).try_for_each(|(location, &(is_null, page))| {
        // Some writers mark a page as null when they only lack its bounds, so the null count alone says that.
        let rows = location.rows.end - location.rows.start;
        let nulls = page.nulls.filter(|nulls| *nulls == rows);
        visit(location.rows.clone(), if is_null { Statistics { nulls, ..unknown } } else { page })
    })
}
