//! The whole content of a store, to fill one with and to compare one to.

#![allow(dead_code, reason = "each of its users needs a part")]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use picodelta::{MemoryStorage, Storage};

/// The bytes of each file, by its path.
pub type Files = BTreeMap<String, Vec<u8>>;

pub fn in_memory(files: Files) -> Arc<dyn Storage> {
    let storage = MemoryStorage::new();
    let now = SystemTime::now();
    for (path, bytes) in files {
        storage.insert(path, bytes, now);
    }
    Arc::new(storage)
}

pub fn files_of(storage: &dyn Storage) -> Files {
    let mut files = Files::new();
    let mut directories = vec![String::new()];
    while let Some(directory) = directories.pop() {
        let listed = storage.list(&directory, "", &mut |entry| {
            let name = entry.name();
            let path = if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") };
            if entry.is_directory() {
                directories.push(path);
                return Ok(());
            }
            let file = storage.open(&path)?;
            file.read_at(0, files.entry(path).or_insert(vec![0; file.size() as usize]))
        });
        listed.unwrap();
    }
    files
}
