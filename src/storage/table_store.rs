//! From the URIs in the log to files, confined to the table.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{LocalStorage, Storage};
use crate::base::blocks;
use crate::base::budget::Budget;
use crate::base::options::Options;
use crate::base::source::{ReadAt, Sealed};
use crate::error::{Context, Result, bail, error, excerpt};
use crate::sys::parallel::Workers;

pub(crate) const REMEDY: &str = "allow that with --allow-external-paths or Options::allow_external_paths";

/// A table's store, with the rules for reaching it.
pub(crate) struct TableStore {
    pub storage: Arc<dyn Storage>,
    pub options: Options,
    /// The table as the caller spelled it, for messages.
    pub name: String,
    /// The table's address, and the same with links resolved.
    homes: [Address; 2],
    /// Asking the system for the number of cores reads several files.
    threads: usize,
}

/// Where a URI leads. Every spelling of one file gives the same place.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Place<'a> {
    /// A path for the table's `Storage`.
    Inside(Cow<'a, str>),
    /// `scheme://authority/path`, decoded.
    Outside(String),
}

impl Place<'_> {
    pub fn as_str(&self) -> &str {
        match self {
            Place::Inside(path) => path,
            Place::Outside(location) => location,
        }
    }
}

impl TableStore {
    /// A directory or a URL. Nothing need be there yet.
    pub fn at(location: &Path, options: Options) -> Result<TableStore> {
        #[cfg(feature = "s3")]
        if let Some(storage) = crate::S3Storage::at(location, &options)? {
            return Ok(TableStore::new(Arc::new(storage), options));
        }
        Ok(TableStore {
            name: location.to_string_lossy().into_owned(),
            ..TableStore::new(LocalStorage::at(location)?, options)
        })
    }

    pub fn new(mut storage: Arc<dyn Storage>, options: Options) -> TableStore {
        let mut real = None;
        if let Some(local) = storage.as_local(Sealed) {
            real = local.real_location();
            storage = Arc::new(local.with_options(&options));
        }
        // Threads that wait on the network leave their cores free.
        #[cfg(feature = "s3")]
        let options = match storage.as_s3(Sealed).filter(|_| options.threads == 0) {
            Some(store) => options.clone().threads(options.thread_count().max(store.concurrency())),
            None => options,
        };
        #[cfg(feature = "s3")]
        let options = Options { waits_on_requests: storage.as_s3(Sealed).is_some(), ..options };
        let name = storage.location().to_owned();
        let homes = [Address::of_location(&name), Address::of_location(real.as_ref().unwrap_or(&name))];
        TableStore { storage, threads: options.thread_count(), options, name, homes }
    }

    pub fn with_options(&self, options: Options) -> TableStore {
        TableStore { name: self.name.clone(), ..TableStore::new(self.storage.clone(), options) }
    }

    pub fn workers<'a>(&self, budget: &'a Budget) -> Workers<'a> {
        Workers { threads: self.threads, budget, waits_on_requests: self.options.waits_on_requests }
    }

    /// Where a URI leads from `directory` (`""` for the table's own), whether or not it may be followed there.
    pub fn locate<'a>(&self, directory: &str, uri: &'a str) -> Result<Place<'a>> {
        if directory.is_empty() && is_plain(uri) {
            return Ok(Place::Inside(Cow::Borrowed(uri)));
        }
        let (origin, path) = split_origin(uri, &self.homes[0].origin);
        let is_relative = origin.is_none() && !path.starts_with('/');
        let path = decode(path)?;
        let address = match origin {
            Some(origin) => Address::new(origin, &[&path]),
            None if is_relative => Address::new(self.homes[0].origin.clone(), &[&self.homes[0].path, directory, &path]),
            None => Address::new(self.homes[0].origin.clone(), &[&path]),
        };
        match self.homes.iter().find_map(|home| address.below(home)) {
            Some("") => bail!(Corrupt, "the path `{}` in the log names no file", excerpt(uri)),
            Some(path) => Ok(Place::Inside(Cow::Owned(path.to_owned()))),
            None => Ok(Place::Outside(address.origin + &address.path)),
        }
    }

    /// Like `locate`, but refuses what lies outside the table unless the caller opted in.
    pub fn resolve<'a>(&self, directory: &str, uri: &'a str) -> Result<Place<'a>> {
        match self.locate(directory, uri)? {
            Place::Outside(location) if !self.options.allow_external_paths => {
                bail!(LimitExceeded, "the log names `{}`, which is outside the table; {REMEDY}", excerpt(&location))
            }
            place => Ok(place),
        }
    }

    /// Opens a data, vector, change or sidecar file. Errors name it.
    pub fn open_uri(&self, directory: &str, uri: &str) -> Result<Arc<dyn ReadAt>> {
        match self.resolve(directory, uri)? {
            Place::Inside(path) => self.open(&path),
            // Another host would be sent this table's credentials.
            Place::Outside(location) if Address::of_location(&location).origin != self.homes[0].origin => {
                bail!(Unsupported, "the log names `{}`, which is in another store than the table", excerpt(&location))
            }
            Place::Outside(location) => self.storage.open_external(&location).at(|| &location),
        }
    }

    /// Opens a file by a path that did not come from the log. Errors name it.
    pub fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        self.storage.open(path).at(|| self.describe(path))
    }

    /// A file of the table, for a message.
    pub fn describe(&self, path: &str) -> String {
        format!("{}/{path}", self.name.trim_end_matches('/'))
    }
}

/// An absolute location in normal form.
struct Address {
    /// `scheme://authority`
    origin: String,
    /// Each part with a `/` before it.
    path: String,
}

impl Address {
    fn new(origin: String, pieces: &[&str]) -> Address {
        let mut path = String::new();
        for part in pieces.iter().flat_map(|piece| piece.split('/')) {
            match part {
                "" | "." => {}
                ".." => path.truncate(path.rfind('/').unwrap_or(0)),
                _ => path.extend(["/", part]),
            }
        }
        Address { origin, path }
    }

    fn of_location(location: &str) -> Address {
        let (origin, path) = split_origin(location, "");
        Address::new(origin.unwrap_or_default(), &[path])
    }

    fn below(&self, home: &Address) -> Option<&str> {
        let rest = self.path.strip_prefix(&home.path).filter(|_| self.origin == home.origin)?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }
}

/// Whether a URI is its own decoded and normal form, as nearly all are.
fn is_plain(uri: &str) -> bool {
    let bytes = uri.as_bytes();
    let [first, rest @ ..] = bytes else { return false };
    let is_odd = |before: u8, byte: u8| {
        (byte == b'%') | (byte == b':') | (byte == 0) | ((before == b'/') & ((byte == b'/') | (byte == b'.')))
    };
    !is_odd(b'/', *first) && !blocks::any_pair(bytes, rest, is_odd) && !uri.ends_with('/')
}

fn split_scheme(uri: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = uri.split_once(':')?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    (is_scheme && rest.starts_with('/')).then_some((scheme, rest))
}

/// The `scheme://authority` of a URI that has either, and the rest. `base` lends its scheme to `//host/path`.
fn split_origin<'a>(uri: &'a str, base: &str) -> (Option<String>, &'a str) {
    let (scheme, rest) = match split_scheme(uri) {
        Some(split) => split,
        None if uri.starts_with("//") => (base.split(':').next().unwrap_or_default(), uri),
        None => return (None, uri),
    };
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let origin = match (scheme.to_ascii_lowercase().as_str(), authority) {
        ("file", "localhost") => "file://".to_owned(),
        ("s3a" | "s3n", _) => format!("s3://{authority}"),
        (scheme, _) => format!("{scheme}://{authority}"),
    };
    (Some(origin), path)
}

/// The directory or file that a caller means by a path or a `file:` URL.
pub(crate) fn local_location(location: &Path) -> Result<Cow<'_, Path>> {
    // A drive letter is no scheme, and `name:/` is a legal directory.
    let is_url = |text: &&str| {
        split_scheme(text)
            .is_some_and(|(scheme, rest)| scheme == "file" || (scheme.len() > 1 && rest.starts_with("//")))
    };
    match location.to_str().filter(is_url).map(|url| split_origin(url, "")) {
        Some((Some(origin), path)) if origin == "file://" => {
            Ok(Cow::Owned(local_path(&decode(path).map_err(|error| error.with_kind(crate::ErrorKind::InvalidInput))?)))
        }
        Some((Some(origin), _)) if origin.starts_with("s3://") && !cfg!(feature = "s3") => {
            bail!(Unsupported, "this build cannot reach `s3://` URLs; build picodelta with `--features s3`")
        }
        Some((Some(origin), _)) => {
            // The authority is left out, as it may hold a password.
            let scheme = origin.split(':').next().unwrap_or_default();
            let what = if scheme == "file" { "on another host".to_owned() } else { format!("at `{scheme}://` URLs") };
            bail!(Unsupported, "tables {what} are not supported; give a local directory")
        }
        _ if location.as_os_str().is_empty() => bail!(NotFound, "the table's path is empty"),
        _ => Ok(Cow::Borrowed(location)),
    }
}

/// The decoded path of a `file:` URL, which has a slash before a drive letter.
pub(crate) fn local_path(path: &str) -> PathBuf {
    let has_drive = cfg!(windows) && path.as_bytes().get(2) == Some(&b':');
    PathBuf::from(if has_drive { path.trim_start_matches('/') } else { path })
}

/// Undoes percent-encoding once. A `%` that starts no escape stands for itself, and `+` is not a space.
pub(crate) fn decode(text: &str) -> Result<String> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [byte, tail @ ..] = rest {
        let digit = |index: usize| tail.get(index).and_then(|&digit| char::from(digit).to_digit(16));
        let escaped = if *byte == b'%' { digit(0).zip(digit(1)) } else { None };
        bytes.push(escaped.map_or(*byte, |(high, low)| (high * 16 + low) as u8));
        rest = &tail[if escaped.is_some() { 2 } else { 0 }..];
    }
    let decoded = String::from_utf8(bytes).ok().filter(|decoded| !decoded.contains('\0'));
    decoded.ok_or_else(|| error!(Corrupt, "the path `{}` does not decode to a file name", excerpt(text)))
}

/// The URI that the log gives for a path inside the table.
pub(crate) fn encode(path: &str) -> String {
    let mut uri = String::with_capacity(path.len());
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-_.~=".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorKind, MemoryStorage};

    fn root(options: Options) -> TableStore {
        TableStore::new(Arc::new(MemoryStorage::new()), options)
    }

    #[test]
    fn a_path_is_decoded_once_and_plus_is_no_space() {
        let root = root(Options::new());
        for (uri, path) in [
            ("p=a%252Fb/x+y%20z.parquet", "p=a%2Fb/x+y z.parquet"),
            ("t=10:30/100%.parquet", "t=10:30/100%.parquet"),
            ("./a//b/../c", "a/c"),
            ("/table/a", "a"),
            ("memory:/table/%C3%A9", "é"),
            ("MEMORY:///table/a", "a"),
        ] {
            assert_eq!(root.resolve("", uri).unwrap(), Place::Inside(path.into()), "{uri}");
            assert_eq!(root.resolve("", &encode(path)).unwrap().as_str(), path);
        }
    }

    #[test]
    fn no_spelling_leaves_the_table_without_leave() {
        let root = root(Options::new());
        for uri in ["../x", "a/%2e%2e/%2E%2E/x", "..%2Fx", "/table2/x", "//host/table/x", "file:///table/x", "C:/x"] {
            let refusal = root.resolve("", uri).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::LimitExceeded, "{uri}");
            assert!(refusal.to_string().contains("--allow-external-paths"));
        }
        assert!(root.resolve("_delta_log/_sidecars", "../../../x").is_err());
        for uri in ["", ".", "a%00b", "%ff"] {
            assert_eq!(root.resolve("", uri).unwrap_err().kind(), ErrorKind::Corrupt, "{uri}");
        }
    }

    #[test]
    fn leave_does_not_extend_to_another_store() {
        let root = root(Options::new().allow_external_paths(true));
        assert_eq!(root.resolve("", "../x%20y").unwrap(), Place::Outside("memory:///x y".into()));
        let refusal = root.open_uri("", "other://bucket/x").err().unwrap();
        assert!(refusal.to_string().contains("another store"), "{refusal}");
    }

    #[test]
    fn only_a_url_is_decoded_as_a_location() {
        let local = |text: &str| local_location(Path::new(text)).map(Cow::into_owned).map_err(|error| error.kind());
        assert_eq!(local("file:///a%20b"), Ok("/a b".into()));
        assert_eq!(local("a%20b"), Ok("a%20b".into()));
        assert_eq!(local("other://bucket/t"), Err(ErrorKind::Unsupported));
    }
}
