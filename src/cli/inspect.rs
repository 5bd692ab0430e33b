use argh::FromArgs;
use picodelta::{ColumnChunk, Field, Options, ParquetFile, Schema, Snapshot};

use super::failure::Outcome;
use super::report::{Item, Style, object};
use super::target::{Target, at};

/// Describe a version of a table, or the layout of a Parquet file.
#[derive(FromArgs)]
#[argh(subcommand, name = "inspect", help_triggers("-h", "--help"), example = "{command_name} sales --format json")]
pub struct Inspect {
    /// the table, or a Parquet file
    #[argh(positional)]
    table: String,
    /// the version to describe; -1 is the one before the latest
    #[argh(option)]
    version: Option<i64>,
    /// describe the table as it was at this date or ISO 8601 time
    #[argh(option)]
    timestamp: Option<String>,
    /// text (the default) or json
    #[argh(option, default = "Style::Text")]
    format: Style,
}

impl Inspect {
    pub fn run(self, options: Options) -> Outcome {
        self.format.print(&match Target::open(&self.table, at(self.version, self.timestamp)?, options)? {
            Target::Table(snapshot) => describe_table(&snapshot)?,
            Target::File(file) => describe_file(&file)?,
        })
    }
}

pub fn describe_schema(schema: &Schema) -> Item {
    let column = |field: &Field| object! { "name": field.name(), "type": Item::text(field.data_type()), "nullable": field.is_nullable() };
    Item::list(schema.fields().iter().map(column))
}

fn describe_table(snapshot: &Snapshot) -> Outcome<Item> {
    let summary = snapshot.summary()?;
    Ok(object! {
        "version": snapshot.version(),
        "timestamp": snapshot.timestamp()?.map(Item::time),
        "id": snapshot.id(),
        "name": snapshot.name(),
        "description": snapshot.description(),
        "reader_version": snapshot.reader_version(),
        "writer_version": snapshot.writer_version(),
        "reader_features": Item::list(snapshot.reader_features()),
        "writer_features": Item::list(snapshot.writer_features()),
        "partition_columns": Item::list(snapshot.partition_columns().iter().map(Field::name)),
        "files": summary.files,
        "rows": summary.rows,
        "bytes": summary.bytes,
        "last_checkpoint": summary.last_checkpoint,
        "ignored_actions": Item::list(summary.ignored_actions),
        "app_versions": Item::map(summary.app_versions),
        "properties": Item::map(snapshot.properties()),
        "schema": describe_schema(snapshot.schema()),
    })
}

fn describe_file(file: &ParquetFile) -> Outcome<Item> {
    let chunks = file.column_chunks()?;
    let groups = chunks.chunk_by(|a, b| a.row_group == b.row_group).map(|group| {
        object! { "row_group": group[0].row_group, "rows": group[0].rows, "bytes": group.iter().fold(0, |sum, chunk| chunk.bytes.saturating_add(sum)) }
    });
    let describe = |chunk: &ColumnChunk| {
        object! {
            "row_group": chunk.row_group,
            "column": &chunk.column,
            "type": &chunk.physical_type,
            "codec": &chunk.codec,
            "bytes": chunk.bytes,
            "nulls": chunk.nulls,
            "min": chunk.min.as_ref().map(Item::text),
            "max": chunk.max.as_ref().map(Item::text),
            "encodings": Item::list(&chunk.encodings),
            "uncompressed_bytes": chunk.uncompressed_bytes,
        }
    };
    Ok(object! {
        "rows": file.row_count(),
        "bytes": file.size(),
        "created_by": file.created_by(),
        "schema": describe_schema(file.schema()),
        "row_groups": Item::list(groups),
        "column_chunks": Item::list(chunks.iter().map(describe)),
    })
}
