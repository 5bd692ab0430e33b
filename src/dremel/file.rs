//! One open Parquet file: its schema, its statistics, and readers of its rows.

use std::sync::Arc;

use super::convert::Conversion;
use super::row_group::RowGroupReader;
use super::shape::{Matching, Part, Shape};
use super::statistics::{Judge, PageBounds};
use super::stored::Stored;
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::options::Trust;
use crate::base::source::ReadAt;
use crate::error::Result;
use crate::format::footer::Footer;
use crate::format::index::{check_locations, read_locations, usable};
use crate::value::batch::Batch;
use crate::value::bounds::Bounds;
use crate::value::column::Column;
use crate::value::types::{DataType, Field, Schema};

/// An open file, and how far its statistics and page index are trusted. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct FileReader {
    opened: Arc<Opened>,
    trust: Trust,
}

struct Opened {
    source: Arc<dyn ReadAt>,
    footer: Footer,
    root: Stored,
    budget: Budget,
    _fetched: Charge,
}

impl FileReader {
    pub fn open(source: Arc<dyn ReadAt>, budget: &Budget) -> Result<Self> {
        FileReader::open_as(source, budget, |_| {})
    }

    /// Opens a file that no table describes, so that each of its columns needs a name of its own.
    pub fn open_plain(source: Arc<dyn ReadAt>, budget: &Budget) -> Result<Self> {
        FileReader::open_as(source, budget, Stored::rename_twins)
    }

    fn open_as(source: Arc<dyn ReadAt>, budget: &Budget, adjust: fn(&mut Stored)) -> Result<Self> {
        budget.check_cancelled()?;
        let footer = Footer::read(&*source, budget)?;
        let mut root = Stored::from_schema(&footer.schema, budget.limits())?;
        adjust(&mut root);
        let _fetched = budget.charge(usize::try_from(source.tail_len()).unwrap_or(usize::MAX))?;
        let opened = Opened { source, footer, root, budget: budget.clone(), _fetched };
        Ok(FileReader { opened: Arc::new(opened), trust: Trust::Seeking })
    }

    /// The same file, trusted no further than this.
    pub fn trusting(self, most: Trust) -> Self {
        FileReader { opened: self.opened, trust: self.trust.min(most) }
    }

    pub fn seeks_by_index(&self) -> bool {
        self.trust == Trust::Seeking
    }

    pub fn source(&self) -> &Arc<dyn ReadAt> {
        &self.opened.source
    }

    pub fn footer(&self) -> &Footer {
        &self.opened.footer
    }

    pub fn root(&self) -> &Stored {
        &self.opened.root
    }

    pub fn budget(&self) -> &Budget {
        &self.opened.budget
    }

    /// The schema that the file alone implies, if all of it can be read.
    pub fn schema(&self) -> Result<Schema> {
        let schema = self.opened.root.schema();
        schema.check_supported()?;
        Ok(schema)
    }

    pub fn rows(&self) -> u64 {
        self.footer().rows()
    }

    pub fn column_place(&self, leaf: usize) -> String {
        format!("column `{}`", self.footer().leaf_name(leaf))
    }

    /// `constant` gives the one-row column for a top-level field that is not to be read from the file.
    pub fn bind(
        &self,
        wanted: &Schema,
        matching: Matching,
        constant: &dyn Fn(&Field) -> Result<Option<Column>>,
    ) -> Result<Arc<Shape>> {
        Shape::bind(self.footer(), &self.opened.root, wanted, matching, constant, self.budget()).map(Arc::new)
    }

    /// A reader of all rows for each row group, with fields matched by name.
    pub fn row_groups(&self, wanted: &Schema) -> Result<Vec<RowGroupReader>> {
        let shape = self.bind(wanted, Matching::ByName, &|_| Ok(None))?;
        let _readers = self.budget().charge(self.footer().row_groups.len() * size_of::<RowGroupReader>())?;
        let mut readers = Vec::new();
        for (index, group) in self.footer().row_groups.iter().enumerate() {
            if group.rows > 0 {
                let mut reader = RowGroupReader::new(self, &shape, index);
                reader.select(std::slice::from_ref(&(0..group.rows)))?;
                readers.push(reader);
            }
        }
        Ok(readers)
    }

    /// All rows, with fields matched by name.
    pub fn batches(&self, wanted: &Schema) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        Ok(self.row_groups(wanted)?.into_iter().flatten())
    }

    /// What the footer proves about the column at `path` in the shape's schema.
    pub fn row_group_bounds(&self, shape: &Shape, path: &[usize], row_group: usize) -> Bounds {
        let footer = self.footer();
        match (shape.part_at(path), leaf_at(shape, path)) {
            (Some(Part::Constant(column)), _) => {
                let data_type =
                    if path.len() == 1 { &shape.schema.fields()[path[0]].data_type } else { &DataType::Void };
                Bounds::constant(column.get(0, data_type).to_value())
            }
            (_, Some((leaf, conversion))) if self.trust >= Trust::Skipping => match footer.chunk(row_group, leaf) {
                Ok(chunk) if chunk.slots == footer.row_groups[row_group].rows => {
                    Judge { footer, chunk: &chunk, conversion, budget: self.budget() }.chunk_bounds()
                }
                // Reading the chunk will report what is wrong with it.
                _ => Bounds::default(),
            },
            _ => Bounds::default(),
        }
    }

    /// Like `row_group_bounds`, unless the page index contradicts them. In a remote file that is not worth a request.
    pub fn confirmed_bounds(&self, shape: &Shape, path: &[usize], row_group: usize) -> Bounds {
        // An index that cannot be read contradicts nothing.
        if !self.has_slow_reads() && matches!(self.read_page_bounds(shape, path, row_group, false), Ok(None)) {
            return Bounds::default();
        }
        self.row_group_bounds(shape, path, row_group)
    }

    /// The rows and bounds of each page of that column, in order; none if the file has no usable index.
    ///
    /// Where the index contradicts the footer, all rows come as one page of which nothing is known.
    pub fn page_bounds(&self, shape: &Shape, path: &[usize], row_group: usize) -> Result<PageBounds> {
        // In a remote file each header would cost a request.
        match usable(self.read_page_bounds(shape, path, row_group, !self.has_slow_reads()))? {
            Some(Some(pages)) => Ok(pages),
            Some(None) => {
                let rows = 0..self.footer().row_groups[row_group].rows;
                Buffer::collect(self.budget(), std::iter::once((rows, Bounds::default())))
            }
            None => Ok(Buffer::new(self.budget())),
        }
    }

    fn read_page_bounds(
        &self,
        shape: &Shape,
        path: &[usize],
        row_group: usize,
        checks_headers: bool,
    ) -> Result<Option<PageBounds>> {
        let footer = self.footer();
        let budget = self.budget();
        let no_index = || Ok(Some(Buffer::new(budget)));
        let Some((leaf, conversion)) = leaf_at(shape, path) else { return no_index() };
        let chunk = footer.chunk(row_group, leaf)?;
        let rows = footer.row_groups[row_group].rows;
        if self.trust == Trust::Nothing || chunk.column_index.is_none() || !chunk.has_known_order || chunk.slots != rows
        {
            return no_index();
        }
        let locations = read_locations(&**self.source(), &chunk, rows, budget)?;
        if checks_headers {
            check_locations(self.source(), footer, &chunk, &locations, budget)?;
        }
        Judge { footer, chunk: &chunk, conversion, budget }.page_bounds(&**self.source(), &locations)
    }

    /// Whether each read is a slow request.
    pub fn has_slow_reads(&self) -> bool {
        self.source().concurrency().is_some()
    }
}

fn leaf_at<'a>(shape: &'a Shape, path: &[usize]) -> Option<(usize, &'a Conversion)> {
    let Part::Leaf { leaf, .. } = shape.part_at(path)? else { return None };
    Some((shape.leaves[*leaf].index, shape.leaves[*leaf].conversion.as_ref()?))
}
