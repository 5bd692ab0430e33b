//! An object that is open for reading: its tail is at hand, and the rest is fetched by range.

use std::ops::Range;
use std::sync::Arc;

use super::client::{Client, Fault, Reply, Request};
use super::windows::Windows;
use crate::base::budget::Budget;
use crate::base::source::{ReadAt, Remote, RemoteFile, Sealed, check_range};
use crate::error::{Result, error};

/// Cloning is cheap.
#[derive(Clone)]
pub(super) struct Object {
    pub client: Arc<Client>,
    key: Arc<str>,
    /// Changes with the content.
    pub tag: Option<Arc<str>>,
    size: u64,
    tail: Arc<Vec<u8>>,
}

impl Object {
    /// One request tells the size and brings the last `tail_len` bytes: a footer, or all of a small file.
    pub fn open(client: &Arc<Client>, key: &str, tail_len: u64) -> Result<Object> {
        let mut size = 0;
        let mut tag = None;
        let mut tail = Vec::new();
        let range = format!("bytes=-{tail_len}");
        let request = Request { method: "GET", key, header: Some(("range", &range)), ..Request::default() };
        let outcome = client.send(request, &mut |reply| {
            size = total_size(&reply, |size| size.saturating_sub(tail_len)..size)?;
            tag = reply.header("etag").map(Arc::from);
            tail = vec![0; size.min(tail_len) as usize];
            reply.fill(&mut tail)
        });
        match outcome {
            // Some stores find no range at all in an empty object.
            Err(fault) if fault.status == 416 => (size, tail) = (0, Vec::new()),
            outcome => outcome?,
        }
        Ok(Object { client: client.clone(), key: key.into(), tag, size, tail: Arc::new(tail) })
    }

    pub fn tail_start(&self) -> u64 {
        self.size - self.tail.len() as u64
    }

    /// One request, for a range that is not empty.
    pub fn fetch(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset + buffer.len() as u64;
        let range = format!("bytes={offset}-{}", end - 1);
        let request = Request { method: "GET", key: &self.key, header: Some(("range", &range)), ..Request::default() };
        Ok(self.client.send(request, &mut |reply| {
            if reply.header("etag") != self.tag.as_deref() || total_size(&reply, |_| offset..end)? != self.size {
                return Err(Fault::lasting(error!(Io, "the file was replaced while it was being read")));
            }
            reply.fill(buffer)
        })?)
    }

    /// Fills what it can of the buffer's end from the tail, and returns the rest.
    pub fn read_tail<'a>(&self, offset: u64, buffer: &'a mut [u8]) -> Result<&'a mut [u8]> {
        check_range(self, offset, buffer.len() as u64)?;
        let before = self.tail_start().saturating_sub(offset).min(buffer.len() as u64);
        let (rest, end) = buffer.split_at_mut(before as usize);
        end.copy_from_slice(&self.tail[offset.saturating_sub(self.tail_start()) as usize..][..end.len()]);
        Ok(rest)
    }
}

/// The size of the whole object, having checked that the reply holds the range that is `wanted` of such an object.
fn total_size(reply: &Reply, wanted: impl Fn(u64) -> Range<u64>) -> Result<u64, Fault> {
    let stated = || match reply.header("content-range") {
        Some(range) if range.ends_with("/0") => Some((0..0, 0)),
        Some(range) => {
            let (range, size) = range.strip_prefix("bytes ")?.split_once('/')?;
            let (first, last) = range.split_once('-')?;
            Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()?))
        }
        None => reply.header("content-length")?.parse().ok().map(|size| (0..size, size)),
    };
    let size = stated().filter(|(range, size)| *range == wanted(*size)).map(|(_, size)| size);
    size.ok_or_else(|| Fault::lasting(error!(Io, "the store did not send the range of bytes that it was asked for")))
}

impl ReadAt for Object {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match self.read_tail(offset, buffer)? {
            [] => Ok(()),
            rest => self.fetch(offset, rest),
        }
    }

    fn remote(&self, _: Sealed) -> Option<Remote<'_>> {
        Some(Remote(self))
    }
}

impl RemoteFile for Object {
    fn held_bytes(&self) -> usize {
        self.tail.len()
    }

    fn will_read(&self, ranges: Vec<Range<u64>>, most_each: u64, budget: &Budget) -> Arc<dyn ReadAt> {
        Arc::new(Windows::new(self.clone(), ranges, most_each, budget))
    }
}
