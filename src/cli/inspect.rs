use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::rc::Rc;
use std::str::FromStr;

use picodelta::{ColumnChunk, Field, Options, ParquetFile, Schema, Snapshot};

use super::failure::Outcome;
use super::input::reading_command;
use super::report::{Item, Style, object, print_with};
use super::target::{at, open};
use super::tree::write_tree;

reading_command! {
    /// Describe a version of a table, the layout of a Parquet file, or the columns of another input.
    #[argh(subcommand, name = "inspect", help_triggers("-h", "--help"), example = "{command_name} sales --format json")]
    pub struct Inspect {
        /// the table, a Parquet, CSV or JSON file, or a folder of Parquet files; - is standard input
        #[argh(positional)]
        table: String,
        /// the version to describe; -1 is the one before the latest
        #[argh(option)]
        version: Option<i64>,
        /// describe the table as it was at this date or ISO 8601 time
        #[argh(option)]
        timestamp: Option<String>,
        /// text (the default), json, or ddl for the schema as `create` takes it
        #[argh(option, default = "Layout::Report(Style::Text)")]
        format: Layout,
    }
}

enum Layout {
    Report(Style),
    Ddl,
}

impl FromStr for Layout {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "ddl" => Ok(Layout::Ddl),
            _ => name.parse().map(Layout::Report).map_err(|_| "expected text, json or ddl"),
        }
    }
}

impl Inspect {
    pub fn run(self, options: Options) -> Outcome {
        let scan = open(self.overrides().input(&self.table), at(self.version, self.timestamp)?, options)?;
        // A table's or a file's own schema is shown even if it has a type that cannot be read.
        let schema = match (scan.snapshot(), scan.parquet_file()) {
            (Ok(snapshot), _) => snapshot.schema().clone(),
            (_, Some(file)) => file.schema().clone(),
            _ => scan.schema()?,
        };
        let Layout::Report(style) = self.format else {
            return print_with(&mut |out| Ok(writeln!(out, "{}", schema.ddl())?));
        };
        let is_for_person = style == Style::Text && std::io::stdout().is_terminal();
        let columns = if is_for_person { tree(schema) } else { describe_schema(&schema) };
        let mut report = match (scan.snapshot(), scan.parquet_file()) {
            (Ok(snapshot), _) => describe_table(snapshot, columns)?,
            (_, Some(file)) => describe_file(file, columns)?,
            _ => object! { "rows": scan.count()?, "schema": columns },
        };
        if is_for_person && let Ok(snapshot) = scan.snapshot() {
            report.extend(object! { "constraints": constraints(snapshot.clone()) });
        }
        style.print(&report)
    }
}

fn tree(schema: Schema) -> Item {
    Item::Drawing(Rc::new(move |out| write_tree(&schema, out)))
}

fn constraints(snapshot: Snapshot) -> Item {
    Item::LongObject(Rc::new(move |visit| {
        let mut named =
            snapshot.properties().filter_map(|(key, check)| Some((key.strip_prefix("delta.constraints.")?, check)));
        named.try_for_each(|(name, check)| visit(name, &check.into()))
    }))
}

pub fn describe_schema(schema: &Schema) -> Item {
    let column = |field: &Field| object! { "name": field.name(), "type": Item::text(field.data_type()), "nullable": field.is_nullable() };
    Item::long_list(schema.clone(), Schema::fields, column)
}

fn describe_table(snapshot: &Snapshot, columns: Item) -> Outcome<Item> {
    let summary = snapshot.summary()?;
    Ok(object! {
        "version": snapshot.version(),
        "timestamp": snapshot.timestamp()?.map(Item::time),
        "id": snapshot.id(),
        "name": snapshot.name(),
        "description": snapshot.description(),
        "reader_version": snapshot.reader_version(),
        "writer_version": snapshot.writer_version(),
        "reader_features": names(snapshot, Snapshot::reader_features),
        "writer_features": names(snapshot, Snapshot::writer_features),
        "partition_columns": Item::long_list(snapshot.clone(), Snapshot::partition_columns, |field| field.name().into()),
        "files": summary.files,
        "rows": summary.rows,
        "bytes": summary.bytes,
        "last_checkpoint": summary.last_checkpoint,
        "ignored_actions": Item::list(summary.ignored_actions),
        "app_versions": app_versions(summary.app_versions),
        "properties": properties(snapshot.clone()),
        "schema": columns,
    })
}

fn names(snapshot: &Snapshot, list: fn(&Snapshot) -> Vec<&str>) -> Item {
    let snapshot = snapshot.clone();
    Item::LongList(Rc::new(move |visit| list(&snapshot).into_iter().try_for_each(|name| visit("", &name.into()))))
}

fn app_versions(versions: BTreeMap<String, i64>) -> Item {
    Item::LongObject(Rc::new(move |visit| {
        versions.iter().try_for_each(|(name, &version)| visit(name, &version.into()))
    }))
}

fn properties(snapshot: Snapshot) -> Item {
    Item::LongObject(Rc::new(move |visit| snapshot.properties().try_for_each(|(key, value)| visit(key, &value.into()))))
}

fn describe_file(file: &ParquetFile, columns: Item) -> Outcome<Item> {
    let chunks = Rc::new(file.column_chunks()?);
    let shared = chunks.clone();
    let groups = Item::LongList(Rc::new(move |visit| {
        for group in shared.chunk_by(|a, b| a.row_group == b.row_group) {
            let bytes = group.iter().fold(0, |sum, chunk| chunk.bytes.saturating_add(sum));
            visit("", &object! { "row_group": group[0].row_group, "rows": group[0].rows, "bytes": bytes })?;
        }
        Ok(())
    }));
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
        "schema": columns,
        "row_groups": groups,
        "column_chunks": Item::long_list(chunks, |chunks| chunks, describe),
    })
}
