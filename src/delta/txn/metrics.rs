//! The `operationMetrics` of a commit: four that every commit has, then those that Spark gives for the operation.

use super::Transaction;
use crate::base::budget::{Budget, Buffer};
use crate::delta::action::Add;
use crate::error::Result;

/// What only the operation itself can count.
#[derive(Default)]
pub(crate) struct Tally {
    /// The rows of a merge's input.
    pub source_rows: u64,
    /// The rows that a merge updated.
    pub matched_updated: u64,
    /// The rows that a merge deleted because its input had their key.
    pub matched_deleted: u64,
    /// The files of the version that a restore brings back.
    pub restored_table_files: u64,
    /// Their size.
    pub restored_table_bytes: u64,
}

/// The staged files. One that only gets another deletion vector is neither added nor removed here.
pub(super) struct FileCounts {
    added_sizes: Buffer<u64>,
    added_bytes: u64,
    added_rows: u64,
    removed: u64,
    removed_bytes: u64,
    vectors_added: u64,
    vectors_removed: u64,
    vectors_updated: u64,
}

impl Transaction {
    pub(super) fn metrics(&self) -> Vec<(&'static str, u64)> {
        let mut metrics = vec![
            ("numAddedRows", self.report.rows_added),
            ("numRemovedRows", self.report.rows_removed),
            ("numAddedFiles", self.report.files_added),
            ("numRemovedFiles", self.report.files_removed),
        ];
        metrics.extend(self.spark_metrics());
        metrics
    }

    fn spark_metrics(&self) -> Vec<(&'static str, u64)> {
        let Some(operation) = &self.operation else { return Vec::new() };
        let report = &self.report;
        let tally = &self.tally;
        let files = &self.staged.counts;
        let added = files.added_sizes.len() as u64;
        let copied = files.added_rows.saturating_sub(report.rows_added);
        let change_files = self.staged.changes.len() as u64;
        let has_parameter = |name: &str| operation.parameters.iter().any(|(key, _)| *key == name);
        match operation.name {
            "WRITE" => {
                let mut metrics = vec![
                    ("numFiles", added),
                    ("numOutputRows", files.added_rows),
                    ("numOutputBytes", files.added_bytes),
                ];
                if operation.parameters.iter().any(|(key, value)| *key == "mode" && value == "Overwrite") {
                    metrics.push(("numRemovedBytes", files.removed_bytes));
                }
                if has_parameter("predicate") {
                    metrics.push(("numDeletedRows", report.rows_removed));
                    metrics.push(("numCopiedRows", copied));
                    metrics.push(("numAddedChangeFiles", change_files));
                }
                metrics
            }
            "DELETE" | "UPDATE" => vec![
                (if operation.name == "DELETE" { "numDeletedRows" } else { "numUpdatedRows" }, report.rows_removed),
                ("numCopiedRows", copied),
                ("numAddedBytes", files.added_bytes),
                ("numRemovedBytes", files.removed_bytes),
                ("numAddedChangeFiles", change_files),
                ("numDeletionVectorsAdded", files.vectors_added),
                ("numDeletionVectorsRemoved", files.vectors_removed),
                ("numDeletionVectorsUpdated", files.vectors_updated),
            ],
            "MERGE" => {
                let deleted = report.rows_removed.saturating_sub(tally.matched_updated);
                vec![
                    ("numSourceRows", tally.source_rows),
                    ("numTargetRowsInserted", report.rows_added.saturating_sub(tally.matched_updated)),
                    ("numTargetRowsUpdated", tally.matched_updated),
                    ("numTargetRowsDeleted", deleted),
                    ("numTargetRowsCopied", copied),
                    ("numOutputRows", files.added_rows),
                    ("numTargetRowsMatchedUpdated", tally.matched_updated),
                    ("numTargetRowsMatchedDeleted", tally.matched_deleted),
                    ("numTargetRowsNotMatchedBySourceUpdated", 0),
                    ("numTargetRowsNotMatchedBySourceDeleted", deleted.saturating_sub(tally.matched_deleted)),
                    ("numTargetFilesAdded", added),
                    ("numTargetFilesRemoved", files.removed),
                    ("numTargetBytesAdded", files.added_bytes),
                    ("numTargetBytesRemoved", files.removed_bytes),
                    ("numTargetChangeFilesAdded", change_files),
                    ("numTargetDeletionVectorsAdded", files.vectors_added),
                    ("numTargetDeletionVectorsRemoved", files.vectors_removed),
                    ("numTargetDeletionVectorsUpdated", files.vectors_updated),
                ]
            }
            "OPTIMIZE" => vec![
                ("numAddedBytes", files.added_bytes),
                ("numRemovedBytes", files.removed_bytes),
                ("minFileSize", files.quartile(0)),
                ("p25FileSize", files.quartile(1)),
                ("p50FileSize", files.quartile(2)),
                ("p75FileSize", files.quartile(3)),
                ("maxFileSize", files.quartile(4)),
                ("numDeletionVectorsRemoved", files.vectors_removed),
            ],
            "RESTORE" => vec![
                ("numRestoredFiles", report.files_added),
                ("restoredFilesSize", files.added_bytes),
                ("removedFilesSize", files.removed_bytes),
                ("numOfFilesAfterRestore", tally.restored_table_files),
                ("tableSizeAfterRestore", tally.restored_table_bytes),
            ],
            _ => Vec::new(),
        }
    }
}

impl FileCounts {
    pub fn new(budget: &Budget) -> Self {
        FileCounts {
            added_sizes: Buffer::new(budget),
            added_bytes: 0,
            added_rows: 0,
            removed: 0,
            removed_bytes: 0,
            vectors_added: 0,
            vectors_removed: 0,
            vectors_updated: 0,
        }
    }

    pub fn count_add(&mut self, add: &Add<'_>) -> Result<()> {
        self.vectors_added += u64::from(add.deletion_vector.is_some());
        self.added_bytes = self.added_bytes.saturating_add(add.size.unsigned_abs());
        self.added_rows = self.added_rows.saturating_add(add.records().unwrap_or(0));
        self.added_sizes.push(add.size.unsigned_abs())
    }

    pub fn count_remove(&mut self, add: &Add<'_>) {
        self.vectors_removed += u64::from(add.deletion_vector.is_some());
        self.removed += 1;
        self.removed_bytes = self.removed_bytes.saturating_add(add.size.unsigned_abs());
    }

    /// Counts a file that gets another deletion vector.
    pub fn count_vector(&mut self, old: &Add<'_>) {
        let had_vector = u64::from(old.deletion_vector.is_some());
        self.vectors_added += 1;
        self.vectors_removed += had_vector;
        self.vectors_updated += had_vector;
    }

    /// Must come after the last file is counted, and before the metrics are taken.
    pub fn finish(&mut self) {
        self.added_sizes.sort_unstable();
    }

    /// The size of the added file so many quarters of the way from the smallest to the largest.
    fn quartile(&self, quarters: usize) -> u64 {
        let position = self.added_sizes.len() * quarters / 4;
        self.added_sizes.get(position).or(self.added_sizes.last()).copied().unwrap_or(0)
    }
}
