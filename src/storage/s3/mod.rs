//! A prefix of a bucket in Amazon S3, or in a store that speaks its protocol.

mod address;
mod builder;
mod cache;
mod client;
mod environment;
mod list;
mod object;
mod sign;
mod upload;
mod windows;
mod xml;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

pub use builder::S3Builder;
pub use sign::S3Credentials;

use self::address::{is_path, split_url, strip_scheme};
use self::cache::{LogCache, log_name};
use self::client::{Client, Request};
use self::object::Object;
use self::upload::{IF_ABSENT, Upload};
use super::{Entry, NewFile, Storage};
use crate::base::options::Options;
use crate::base::source::{ReadAt, Sealed};
use crate::delta::log::{LAST_CHECKPOINT, LOG_DIRECTORY};
use crate::error::{ErrorKind, Result, bail, excerpt};
use crate::sys::random::random_bytes;

/// Enough for nearly every footer, and little beside the time that any request takes.
const TAIL_BYTES: u64 = 256 << 10;
const LOG_CACHE_BYTES: u64 = 32 << 20;

/// A table's files in Amazon S3, or in a store that speaks its protocol. It needs the cargo feature `s3`.
///
/// [`Table::open`](crate::Table::open) makes one from the environment when it is given an `s3://` URL. Build one
/// to give the settings in code:
///
/// ```no_run
/// use std::sync::Arc;
/// use picodelta::{Options, S3Credentials, S3Storage, Table};
///
/// let storage = S3Storage::builder("s3://lake/sales")
///     .endpoint("http://127.0.0.1:9000")
///     .allow_http(true)
///     .credentials(S3Credentials::new("key", "secret"))
///     .build()?;
/// let table = Table::with_storage(Arc::new(storage), Options::new())?;
/// # Ok::<(), picodelta::Error>(())
/// ```
pub struct S3Storage {
    client: Arc<Client>,
    /// `s3://bucket/`
    origin: String,
    location: String,
    /// Empty, or with a `/` at its end.
    prefix: String,
    tail_bytes: u64,
    log: LogCache,
    /// `_last_checkpoint`, or why it is not to be had, until it is first asked for.
    early_hint: Mutex<Option<Result<Arc<dyn ReadAt>>>>,
    has_proved_conditions: Mutex<bool>,
}

impl S3Storage {
    /// Starts on the settings for the table at `s3://bucket/prefix`.
    pub fn builder(url: impl Into<String>) -> S3Builder {
        S3Builder::new(url.into(), Options::new())
    }

    fn new(client: Client, bucket: &str, prefix: String, memory: u64) -> Self {
        let origin = format!("s3://{bucket}/");
        S3Storage {
            client: Arc::new(client),
            location: format!("{origin}{prefix}").trim_end_matches('/').to_owned(),
            origin,
            prefix: if prefix.is_empty() { prefix } else { prefix + "/" },
            tail_bytes: (memory / 1024).clamp(4096, TAIL_BYTES),
            log: LogCache::new((memory / 16).min(LOG_CACHE_BYTES)),
            early_hint: Mutex::new(None),
            has_proved_conditions: Mutex::new(false),
        }
    }

    /// The store that the environment gives for a location, if that is an S3 URL.
    pub(crate) fn at(location: &Path, options: &Options) -> Result<Option<S3Storage>> {
        let url = location.to_str().filter(|url| strip_scheme(url).is_some());
        url.map(|url| S3Builder::new(url.to_owned(), options.clone()).environment().build()).transpose()
    }

    /// Opens the object that the location itself names.
    pub(crate) fn open_itself(&self) -> Result<Arc<dyn ReadAt>> {
        if self.prefix.is_empty() {
            bail!(NotFound, "it is a bucket, not a file");
        }
        self.open_external(&self.location)
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.client.concurrency
    }

    /// Fetches a commit or checkpoint that is about to be read, if it can be kept until then.
    pub(crate) fn prefetch(&self, path: &str) -> Result<()> {
        if self.log.is_half_empty() { self.open(path).map(drop) } else { Ok(()) }
    }

    /// The pointer only ever shortens a listing, so one that was fetched early does no harm.
    pub(crate) fn prefetch_hint(&self) {
        let hint = self.open(LAST_CHECKPOINT);
        *self.early_hint.lock().unwrap_or_else(PoisonError::into_inner) = Some(hint);
    }

    fn key(&self, path: &str) -> Result<String> {
        if !is_path(path) {
            bail!(LimitExceeded, "`{}` cannot be a path inside the table", excerpt(path));
        }
        Ok(format!("{}{path}", self.prefix))
    }

    /// The key for a write, which is allowed only once the store has refused to replace an object.
    fn writable_key(&self, path: &str) -> Result<String> {
        let key = self.key(path)?;
        let mut is_proved = self.has_proved_conditions.lock().unwrap_or_else(PoisonError::into_inner);
        if !*is_proved {
            self.prove_conditions()?;
            *is_proved = true;
        }
        self.log.forget(path);
        Ok(key)
    }

    fn prove_conditions(&self) -> Result<()> {
        // Under this name, `vacuum` takes one that is left behind.
        let name = format!(".picodelta-{:016x}.tmp", u64::from_le_bytes(random_bytes()?));
        let key = &self.key(&name)?;
        let put = || self.client.run(Request { method: "PUT", key, header: IF_ABSENT, ..Request::default() });
        let first = put();
        let may_exist = first.as_ref().err().is_none_or(|fault| fault.may_have_happened);
        let outcome = first.and_then(|()| put());
        if may_exist {
            drop(self.delete(&name));
        }
        match outcome {
            Err(fault) if fault.status == 412 && may_exist => Ok(()),
            Err(fault) if !matches!(fault.status, 412 | 501) => Err(fault.error),
            _ => bail!(
                Unsupported,
                "the store does not honour `If-None-Match`, so one writer could replace another's commit; it can only be read"
            ),
        }
    }
}

impl Storage for S3Storage {
    fn location(&self) -> &str {
        &self.location
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        let key = self.key(path)?;
        let early = self.early_hint.lock().unwrap_or_else(PoisonError::into_inner).take_if(|_| path == LAST_CHECKPOINT);
        if let Some(hint) = early {
            return hint;
        }
        let Some(name) = log_name(path) else {
            return Ok(Arc::new(Object::open(&self.client, &key, self.tail_bytes)?));
        };
        if let Some(object) = self.log.get(name) {
            return Ok(Arc::new(object));
        }
        let object = Object::open(&self.client, &key, (self.log.capacity / 4).max(self.tail_bytes))?;
        self.log.offer(name, &object);
        Ok(Arc::new(object))
    }

    fn open_external(&self, location: &str) -> Result<Arc<dyn ReadAt>> {
        if !location.starts_with(&self.origin) {
            bail!(Unsupported, "it is not in the table's bucket");
        }
        Ok(Arc::new(Object::open(&self.client, &split_url(location)?.1, self.tail_bytes)?))
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        let prefix = if directory.is_empty() { self.prefix.clone() } else { self.key(directory)? + "/" };
        let is_log = directory == LOG_DIRECTORY;
        let mut confirmed = HashSet::new();
        list::list(&self.client, &prefix, after, &mut |entry, tag| {
            if is_log && tag.is_some_and(|tag| self.log.holds(entry.name(), &tag)) {
                confirmed.insert(entry.name().to_owned());
            }
            visit(entry)
        })?;
        if is_log {
            self.log.keep_only(&confirmed);
        }
        Ok(())
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        Ok(Box::new(Upload::new(self.client.clone(), self.writable_key(path)?)))
    }

    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()> {
        upload::put_if_absent(&self.client, &self.writable_key(path)?, bytes)
    }

    fn replace(&self, path: &str, body: &[u8]) -> Result<()> {
        Ok(self.client.run(Request { method: "PUT", key: &self.writable_key(path)?, body, ..Request::default() })?)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.log.forget(path);
        match self.client.run(Request { method: "DELETE", key: &self.key(path)?, ..Request::default() }) {
            Err(fault) if fault.error.kind() != ErrorKind::NotFound => Err(fault.error),
            _ => Ok(()),
        }
    }

    fn as_s3(&self, _: Sealed) -> Option<&S3Storage> {
        Some(self)
    }
}

impl fmt::Debug for S3Storage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("S3Storage").field("location", &self.location).finish_non_exhaustive()
    }
}
