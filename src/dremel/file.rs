//! One open Parquet file: its schema, its statistics, and readers of its rows.

use std::ops::Range;
use std::sync::Arc;

use super::batch::Batch;
use super::bounds::Bounds;
use super::column::Column;
use super::convert::Conversion;
use super::row_group::RowGroupReader;
use super::shape::{Matching, Part, Shape};
use super::statistics;
use super::stored::Stored;
use super::types::{DataType, Field, Schema};
use crate::error::{Context, Result};
use crate::format::budget::{Budget, Buffer, Charge};
use crate::format::footer::Footer;
use crate::format::index::for_each_page_statistics;
use crate::format::source::{ReadAt, remote};

/// Cloning is cheap.
#[derive(Clone)]
pub(crate) struct FileReader(Arc<Opened>);

struct Opened {
    source: Arc<dyn ReadAt>,
    footer: Footer,
    root: Stored,
    budget: Budget,
    _fetched: Option<Charge>,
}

impl FileReader {
    pub fn open(source: Arc<dyn ReadAt>, budget: &Budget) -> Result<Self> {
        budget.check_cancelled()?;
        let footer = Footer::read(&*source, budget)?;
        let root = Stored::from_schema(&footer.schema, budget.limits())?;
        let remote = remote(&*source).inspect(|_| budget.note_remote());
        let _fetched = remote.map(|remote| budget.charge(remote.held_bytes())).transpose()?;
        Ok(FileReader(Arc::new(Opened { source, footer, root, budget: budget.clone(), _fetched })))
    }

    pub fn source(&self) -> &Arc<dyn ReadAt> {
        &self.0.source
    }

    pub fn footer(&self) -> &Footer {
        &self.0.footer
    }

    pub fn root(&self) -> &Stored {
        &self.0.root
    }

    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    /// The schema that the file alone implies.
    pub fn schema(&self) -> Result<Schema> {
        self.0.root.schema()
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
        Shape::bind(self.footer(), &self.0.root, wanted, matching, constant).map(Arc::new)
    }

    /// A reader of all rows for each row group, with fields matched by name.
    pub fn row_groups(&self, wanted: &Schema) -> Result<Vec<RowGroupReader>> {
        let shape = self.bind(wanted, Matching::ByName, &|_| Ok(None))?;
        let _readers = self.budget().charge(self.footer().row_groups.len() * size_of::<RowGroupReader>())?;
        let groups = self.footer().row_groups.iter().enumerate().filter(|(_, group)| group.rows > 0);
        let reader = |(index, rows)| {
            let mut reader = RowGroupReader::new(self, &shape, index);
            reader.select(std::slice::from_ref(&(0..rows))).map(|()| reader)
        };
        groups.map(|(index, group)| reader((index, group.rows))).collect()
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
            (_, Some((leaf, conversion))) => footer.chunk(row_group, leaf).map_or_else(
                // Reading the chunk will report what is wrong with it.
                |_| Bounds::default(),
                |chunk| {
                    statistics::bounds(
                        chunk.statistics,
                        footer.row_groups[row_group].rows,
                        conversion,
                        footer,
                        self.budget(),
                    )
                },
            ),
            _ => Bounds::default(),
        }
    }

    /// The rows and bounds of each page of that column, in order; none if the file does not say.
    pub fn page_bounds(&self, shape: &Shape, path: &[usize], row_group: usize) -> Result<Buffer<(Range<u64>, Bounds)>> {
        let (footer, budget) = (self.footer(), self.budget());
        let mut pages = Buffer::new(budget);
        if let Some((leaf, conversion)) = leaf_at(shape, path).filter(|(leaf, _)| footer.has_known_order(*leaf)) {
            let listed = footer.chunk(row_group, leaf).and_then(|chunk| {
                for_each_page_statistics(
                    &**self.source(),
                    &chunk,
                    footer.row_groups[row_group].rows,
                    budget,
                    &mut |rows, found| {
                        let bounds = statistics::bounds(found, rows.end - rows.start, conversion, footer, budget);
                        pages.push((rows, bounds))
                    },
                )
            });
            listed.at(|| format!("page index of {}", self.column_place(leaf)))?;
        }
        Ok(pages)
    }
}

fn leaf_at<'a>(shape: &'a Shape, path: &[usize]) -> Option<(usize, &'a Conversion)> {
    let Part::Leaf { leaf, .. } = shape.part_at(path)? else { return None };
    Some((shape.leaves[*leaf].index, shape.leaves[*leaf].conversion.as_ref()?))
}
