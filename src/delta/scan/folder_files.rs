//! Finds the Parquet files of a plain folder, and refuses a folder whose files only a log can tell apart.

use std::path::Path;

use crate::base::budget::{Budget, Charge};
use crate::delta::log::LOG_DIRECTORY;
use crate::delta::table::Table;
use crate::error::{Context, Result, bail, excerpt};
use crate::storage::table_store::TableStore;

/// What a path takes beside its text.
const PATH_OVERHEAD: usize = 96;
const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];
/// The ends of names that show another kind of table, which keeps files that are not among its rows.
const OTHER_TABLES: [(&str, &str); 4] = [
    (LOG_DIRECTORY, "a Delta table"),
    (".metadata.json", "an Iceberg table"),
    (".hoodie", "a Hudi table"),
    ("_spark_metadata", "the output of a Spark stream"),
];

pub(super) struct FolderFiles {
    /// Sorted, and relative to the folder.
    pub paths: Vec<String>,
    /// How many other files there are that are not hidden, and the first of them by name.
    others: Option<(u64, String)>,
    pub charge: Charge,
}

impl FolderFiles {
    /// A folder with a `_delta_log` of its own has no files: it is a table that could not be opened.
    pub fn find(root: &TableStore, budget: &Budget) -> Result<FolderFiles> {
        let mut files = FolderFiles { paths: Vec::new(), others: None, charge: Charge::new(budget) };
        let mut pending = vec![String::new()];
        while let Some(directory) = pending.pop() {
            let mut is_table = false;
            let mut candidates = Vec::new();
            let listed = root.storage.list(&directory, "", &mut |entry| {
                budget.check_cancelled()?;
                let name = entry.name();
                let path = if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") };
                if path == LOG_DIRECTORY {
                    is_table = true;
                } else if let Some((_, what)) = OTHER_TABLES.iter().find(|(sign, _)| name.ends_with(sign)) {
                    bail!(Unsupported, "`{}` shows {what}, which cannot be read as plain files", excerpt(name));
                } else if !is_hidden(name) {
                    files.charge.grow(PATH_OVERHEAD + path.len())?;
                    let is_directory = entry.is_directory() && !entry.is_link();
                    if is_directory { &mut pending } else { &mut candidates }.push(path);
                }
                Ok(())
            });
            listed.in_file(|| root.describe(&directory))?;
            if is_table {
                return Ok(files);
            }
            for path in candidates {
                files.add(root, path)?;
            }
        }
        files.paths.sort_unstable();
        Ok(files)
    }

    fn add(&mut self, root: &TableStore, path: String) -> Result<()> {
        if is_parquet(root, &path)? {
            self.paths.push(path);
            return Ok(());
        }
        let (count, first) = self.others.take().unwrap_or((0, path.clone()));
        self.others = Some((count + 1, first.min(path)));
        Ok(())
    }

    pub fn note(&self, root: &TableStore) -> Option<String> {
        let (count, first) = self.others.as_ref()?;
        let more = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        Some(format!("{}: left out what is not Parquet: `{}`{more}", root.name, excerpt(first)))
    }
}

/// As in Spark, a partition's folder may start with an underscore.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// Hive and Athena give their files no extension, so those are known by their first bytes.
fn is_parquet(root: &TableStore, path: &str) -> Result<bool> {
    if let Some(extension) = Path::new(path).extension() {
        return Ok(EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)));
    }
    let file = root.open(path)?;
    let mut start = [0; 4];
    if file.size() >= 4 {
        file.read_at(0, &mut start).in_file(|| root.describe(path))?;
    }
    Ok(start == *b"PAR1")
}

/// The files below a table include those that its later versions removed.
pub(super) fn refuse_inside_table(location: &Path, root: &TableStore) -> Result<()> {
    let real = location.canonicalize().unwrap_or_else(|_| location.to_owned());
    let is_table = |above: &&Path| Table::open_with(above, root.options.clone()).is_ok();
    if let Some(table) = real.ancestors().skip(1).find(is_table) {
        let (name, table) = (&root.name, table.display());
        bail!(NotFound, "`{name}` is not a Delta table, but lies in the table `{table}`; read that, with a filter");
    }
    Ok(())
}
