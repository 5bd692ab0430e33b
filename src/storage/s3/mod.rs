//! A prefix of a bucket in Amazon S3, or in a store that speaks its protocol.

mod address;
mod builder;
mod client;
mod environment;
mod list;
mod object;
mod sign;
mod upload;
mod xml;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub use builder::S3Builder;
pub use sign::S3Credentials;

use self::address::{is_path, split_url};
use self::client::{Client, Request};
use self::upload::{IF_ABSENT, Upload};
use super::remote::usual_tail_len;
use super::{Entry, NewFile, OpenHints, Storage};
use crate::base::options::Options;
use crate::base::source::ReadAt;
use crate::error::{ErrorKind, Result, bail, excerpt};
use crate::sys::random::random_bytes;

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
    /// How much of a file's end is fetched on opening it, where no hint says.
    tail_len: u64,
    has_proved_conditions: Arc<Mutex<bool>>,
}

/// The store for a URL, with its settings from the environment.
pub(super) fn from_environment(url: &str, options: &Options) -> Result<Arc<dyn Storage>> {
    let storage = S3Builder::new(url.to_owned(), options.clone()).environment().build()?;
    Ok(Arc::new(storage))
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
            tail_len: usual_tail_len(memory),
            has_proved_conditions: Arc::default(),
        }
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
        Ok(key)
    }

    fn prove_conditions(&self) -> Result<()> {
        let name = probe_name()?;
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

    /// Whether an upload in parts cannot replace an object either. Some stores check only a single request.
    fn guards_uploads(&self) -> Result<bool> {
        let name = probe_name()?;
        let key = self.key(&name)?;
        let put = upload::put_if_absent(&self.client, &key, b"");
        let is_refused = put.and_then(|()| Upload::is_refused_over(self.client.clone(), key));
        drop(self.delete(&name));
        // What became of the probe says nothing about a commit.
        is_refused.map_err(|error| error.reclassify(ErrorKind::CommitUnknown, ErrorKind::Io))
    }
}

/// The name of a draft, so that `vacuum` takes a probe that is left behind.
fn probe_name() -> Result<String> {
    Ok(format!(".picodelta-{:016x}.tmp", u64::from_le_bytes(random_bytes()?)))
}

impl Storage for S3Storage {
    fn location(&self) -> &str {
        &self.location
    }

    fn concurrency(&self) -> Option<usize> {
        Some(self.client.concurrency)
    }

    fn for_options(&self, options: &Options) -> Option<Arc<dyn Storage>> {
        let mut client = Client::clone(&self.client);
        client.retries.table_cancel = options.cancellation().clone();
        Some(Arc::new(S3Storage {
            client: Arc::new(client),
            origin: self.origin.clone(),
            location: self.location.clone(),
            prefix: self.prefix.clone(),
            tail_len: usual_tail_len(options.limits.memory),
            has_proved_conditions: self.has_proved_conditions.clone(),
        }))
    }

    fn open(&self, path: &str) -> Result<Arc<dyn ReadAt>> {
        object::open(&self.client, &self.key(path)?, self.tail_len)
    }

    fn open_with(&self, path: &str, hints: &OpenHints) -> Result<Arc<dyn ReadAt>> {
        object::open(&self.client, &self.key(path)?, hints.tail_len())
    }

    fn open_external(&self, location: &str) -> Result<Arc<dyn ReadAt>> {
        if location == self.origin.trim_end_matches('/') {
            bail!(NotFound, "it is a bucket, not a file");
        }
        if !location.starts_with(&self.origin) {
            bail!(Unsupported, "it is not in the table's bucket");
        }
        let (_, key) = split_url(location)?;
        object::open(&self.client, &key, self.tail_len)
    }

    fn list(&self, directory: &str, after: &str, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        let prefix = if directory.is_empty() { self.prefix.clone() } else { self.key(directory)? + "/" };
        list::list(&self.client, &prefix, after, visit)
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        Ok(Box::new(Upload::new(self.client.clone(), self.writable_key(path)?)))
    }

    fn put_if_absent(&self, path: &str, bytes: &[u8]) -> Result<()> {
        upload::put_if_absent(&self.client, &self.writable_key(path)?, bytes)
    }

    fn create_if_absent(&self, path: &str) -> Result<Option<Box<dyn NewFile>>> {
        let key = self.writable_key(path)?;
        if !self.guards_uploads()? {
            return Ok(None);
        }
        Ok(Some(Box::new(Upload::of_commit(self.client.clone(), key))))
    }

    fn replace(&self, path: &str, body: &[u8]) -> Result<()> {
        Ok(self.client.run(Request { method: "PUT", key: &self.writable_key(path)?, body, ..Request::default() })?)
    }

    fn delete(&self, path: &str) -> Result<()> {
        match self.client.run(Request { method: "DELETE", key: &self.key(path)?, ..Request::default() }) {
            Err(fault) if fault.error.kind() != ErrorKind::NotFound => Err(fault.error),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for S3Storage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("S3Storage").field("location", &self.location).finish_non_exhaustive()
    }
}
