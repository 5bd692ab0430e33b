//! The writers and versions whose statistics are known to be wrong, in ways that the statistics do not show.

use super::schema::{Annotation, LeafColumn, Physical};

/// A part of a column's statistics, in the footer and in the page index alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    Bounds,
    NullCount,
}

#[derive(Clone, Copy, Debug)]
enum Columns {
    All,
    /// Below a struct that may be null.
    Nested,
    Bytes,
    /// Byte arrays with a dictionary, since nothing in a chunk tells that it was a categorical.
    DictionaryBytes,
    Times,
}

#[derive(Debug)]
struct Fault {
    /// The first word of `created_by`.
    writer: &'static str,
    /// The major and minor number of the first version that is right.
    fixed_in: Option<[u32; 2]>,
    statistic: Statistic,
    columns: Columns,
}

const fn fault(writer: &'static str, fixed_in: Option<[u32; 2]>, statistic: Statistic, columns: Columns) -> Fault {
    Fault { writer, fixed_in, statistic, columns }
}

static FAULTS: [Fault; 15] = {
    use Columns::*;
    use Statistic::*;
    [
        // Arrow counted no nulls in a categorical (ARROW-12513). Its first releases signed as `parquet-cpp`.
        fault("parquet-cpp", None, NullCount, All),
        fault("parquet-cpp-arrow", Some([6, 0]), NullCount, All),
        // It then looked only at a categorical's first batch (apache/arrow 15042 and 34106).
        fault("parquet-cpp", None, Bounds, DictionaryBytes),
        fault("parquet-cpp-arrow", Some([12, 0]), Bounds, DictionaryBytes),
        fault("parquet-cpp-arrow", Some([12, 0]), NullCount, DictionaryBytes),
        // Both cut a long maximum without raising it (segmentio/parquet-go 495, hyparam/hyparquet-writer 31).
        fault("github.com/segmentio/parquet-go", None, Bounds, Bytes),
        fault("hyparquet", None, Bounds, Bytes),
        // Its null counts fail parquet-cli's check (fraugster/parquet-go 69).
        fault("parquet-go", None, NullCount, All),
        // Its times are shifted by the writer's zone, or are in another unit (aloneguid/parquet-dotnet 769).
        fault("Parquet.Net", None, Bounds, Times),
        // Polars counted a chunk's nulls once for each page, and miscounts nested ones (pola-rs/polars 29321, 20621).
        fault("Polars", Some([2, 2]), NullCount, All),
        fault("Polars", None, NullCount, Nested),
        // Polars was built on this library at first, and wrote maximums that were too low (pola-rs/polars 7842).
        fault("Arrow2", None, NullCount, All),
        fault("Arrow2", None, Bounds, All),
        // Both compared bytes as signed, and parquet-mr also reused their buffers (PARQUET-251).
        fault("parquet-mr", Some([1, 10]), Bounds, Bytes),
        fault("parquet-cpp", Some([1, 3]), Bounds, Bytes),
    ]
};

/// The faults of the writer of one file.
#[derive(Debug)]
pub(crate) struct KnownFaults(Vec<&'static Fault>);

impl KnownFaults {
    /// A writer that gives no version counts as its oldest.
    pub fn of(created_by: &str) -> Self {
        let name = created_by.split(' ').next().unwrap_or_default();
        let version = version_in(created_by);
        let applies = |fault: &&Fault| fault.writer == name && fault.fixed_in.is_none_or(|fixed| version < fixed);
        KnownFaults(FAULTS.iter().filter(applies).collect())
    }

    /// Whether that statistic may be wrong for a chunk of this column.
    pub fn spoil(&self, statistic: Statistic, leaf: LeafColumn, annotation: Annotation, has_dictionary: bool) -> bool {
        let is_bytes = matches!(leaf.physical, Physical::ByteArray | Physical::Fixed(_));
        let covers = |columns| match columns {
            Columns::All => true,
            Columns::Nested => leaf.max_def > 1,
            Columns::Bytes => is_bytes,
            Columns::DictionaryBytes => is_bytes && has_dictionary,
            Columns::Times => {
                matches!(annotation, Annotation::Date | Annotation::Time(_) | Annotation::Timestamp { .. })
            }
        };
        self.0.iter().any(|fault| fault.statistic == statistic && covers(fault.columns))
    }
}

/// The first two numbers of `NAME version 1.2.3`, or zeros.
fn version_in(created_by: &str) -> [u32; 2] {
    let text = created_by.split_once(" version ").map_or("", |(_, rest)| rest);
    let mut numbers = text.split(['.', ' ', '-', '(']).map_while(|part| part.parse().ok());
    [numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the bounds and the null count of a flat chunk with a dictionary are spoiled.
    fn spoiled(created_by: &str, physical: Physical, annotation: Annotation) -> [bool; 2] {
        let leaf = LeafColumn { physical, max_def: 1, max_rep: 0 };
        let faults = KnownFaults::of(created_by);
        [Statistic::Bounds, Statistic::NullCount].map(|statistic| faults.spoil(statistic, leaf, annotation, true))
    }

    #[test]
    fn a_fault_ends_with_the_version_that_fixed_it() {
        let text = |created_by| spoiled(created_by, Physical::ByteArray, Annotation::String);
        assert_eq!(text("parquet-cpp version 1.5.1-SNAPSHOT"), [true, true]);
        assert_eq!(text("parquet-cpp-arrow version 11.0.0"), [true, true]);
        assert_eq!(text("parquet-cpp-arrow version 12.0.0-SNAPSHOT"), [false, false]);
        assert_eq!(text("Polars"), [false, true]);
        assert_eq!(text("Polars (python) version 2.2.0 (build 08b2)"), [false, false]);
        assert_eq!(text("parquet-mr version 1.9.0 (build 38262e2c)"), [true, false]);
        assert_eq!(text("parquet-mr version 1.15.2 (build 859eac16)"), [false, false]);
        assert_eq!(text("picodelta version 0.1.0 (build picodelta)"), [false, false]);
    }

    #[test]
    fn a_fault_spares_the_columns_that_it_never_touched() {
        let dotnet = "Parquet.Net version 4.25.0 (build 0)";
        assert_eq!(spoiled(dotnet, Physical::Int32, Annotation::Date), [true, false]);
        for created_by in [dotnet, "parquet-cpp-arrow version 10.0.1", "github.com/segmentio/parquet-go"] {
            assert_eq!(spoiled(created_by, Physical::Int64, Annotation::None), [false, false], "{created_by}");
        }
    }
}
