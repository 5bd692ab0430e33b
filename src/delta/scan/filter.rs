//! The filter of a scan.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::file_test::{self, SplitFilter};
use crate::delta::snapshot::Snapshot;
use crate::error::Result;
use crate::expr::Expr;
use crate::query::reading::RowFilter;
use crate::value::types::Schema;

/// What a scan asks of its filter.
///
/// Scans reach the expression engine only through this trait, and through the two that its methods return. So a program
/// that never calls [`Scan::filter`](crate::Scan::filter) does not link the engine.
pub(crate) trait ScanFilter: Debug + Send + Sync + RefUnwindSafe {
    fn expr(&self) -> &Expr;

    fn into_expr(self: Arc<Self>) -> Expr;

    /// Prepares to test the files of a snapshot by what the log says of them.
    fn for_files(&self, snapshot: &Snapshot) -> Result<SplitFilter>;

    /// Prepares to test rows that have the columns of `whole`.
    fn for_rows(&self, whole: &Schema) -> Result<RowFilter>;
}

impl ScanFilter for Expr {
    fn expr(&self) -> &Expr {
        self
    }

    fn into_expr(self: Arc<Self>) -> Expr {
        Arc::unwrap_or_clone(self)
    }

    fn for_files(&self, snapshot: &Snapshot) -> Result<SplitFilter> {
        file_test::split(self, snapshot)
    }

    fn for_rows(&self, whole: &Schema) -> Result<RowFilter> {
        RowFilter::new(self, whole)
    }
}
