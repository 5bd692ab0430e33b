//! Writes that never replace an object: in one request, or in parts.

use std::io::{self, Write};
use std::sync::Arc;

use super::client::{Client, Request};
use super::{object, xml};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::storage::NewFile;
use crate::storage::remote::retry::Fault;

/// S3 takes no part under 5 MiB but the last, and no more than 10,000 of them.
const PART_BYTES: usize = 8 << 20;
const MOST_PARTS: usize = 10_000;
pub(super) const IF_ABSENT: Option<(&str, &str)> = Some(("if-none-match", "*"));

/// Has the outcomes of [`Storage::put_if_absent`](crate::Storage::put_if_absent).
pub(super) fn put_if_absent(client: &Arc<Client>, key: &str, body: &[u8]) -> Result<()> {
    let put = client.run(Request { method: "PUT", key, header: IF_ABSENT, body, ..Request::default() });
    put.or_else(|fault| settle(client, key, fault, body.len() as u64, body))
}

/// Finds out whether a write that seemed to fail did make the object of that size and ending.
fn settle(client: &Arc<Client>, key: &str, fault: Fault, size: u64, ending: &[u8]) -> Result<()> {
    if !fault.may_have_happened {
        return Err(fault.error);
    }
    let is_ours = object::open(client, key, ending.len() as u64).and_then(|object| {
        if object.size() != size {
            return Ok(false);
        }
        let mut found = vec![0; ending.len()];
        object.read_at(size - ending.len() as u64, &mut found)?;
        Ok(found == ending)
    });
    match is_ours {
        Ok(true) => Ok(()),
        Ok(false) => bail!(AlreadyExists, "the file exists already"),
        // Even if nothing is there now, a request may still be on its way.
        Err(cause) => {
            Err(fault.error.with_kind(ErrorKind::CommitUnknown).note(format_args!("reading it back: {cause}")))
        }
    }
}

/// Holds at most one part in memory.
pub(super) struct Upload {
    client: Arc<Client>,
    key: String,
    unsent: Vec<u8>,
    /// Of a multipart upload that has been started and not completed.
    id: Option<String>,
    part_tags: Vec<String>,
    /// Whether finishing it has the outcomes of [`Storage::put_if_absent`](crate::Storage::put_if_absent).
    is_commit: bool,
}

impl Upload {
    pub fn new(client: Arc<Client>, key: String) -> Self {
        Upload { client, key, unsent: Vec::new(), id: None, part_tags: Vec::new(), is_commit: false }
    }

    pub fn of_commit(client: Arc<Client>, key: String) -> Self {
        let mut upload = Upload::new(client, key);
        upload.is_commit = true;
        upload
    }

    /// Whether the store refuses to complete an upload in parts over the object at `key`.
    pub fn is_refused_over(client: Arc<Client>, key: String) -> Result<bool> {
        let mut upload = Upload::new(client, key);
        upload.unsent.push(0);
        upload.send_part()?;
        Ok(upload.join_parts().is_err_and(|fault| fault.status == 412))
    }

    fn request<'a>(&'a self, method: &'a str, query: &'a [(&'a str, &'a str)]) -> Request<'a> {
        Request { method, key: &self.key, query, ..Request::default() }
    }

    fn started(&mut self) -> Result<String> {
        if self.id.is_none() {
            let reply =
                self.client.document(self.request("POST", &[("uploads", "")]), "InitiateMultipartUploadResult")?;
            self.id = xml::text(&reply, "UploadId");
        }
        self.id.clone().ok_or_else(|| error!(Io, "the store gave the upload no id"))
    }

    fn send_part(&mut self) -> Result<()> {
        if self.part_tags.len() == MOST_PARTS {
            bail!(Unsupported, "a file in S3 cannot be written in more than {MOST_PARTS} parts of {PART_BYTES} bytes");
        }
        let id = self.started()?;
        let number = (self.part_tags.len() + 1).to_string();
        let mut tag = None;
        let query = [("partNumber", number.as_str()), ("uploadId", &id)];
        self.client.send(Request { body: &self.unsent, ..self.request("PUT", &query) }, &mut |reply| {
            tag = reply.header("etag").map(xml::escape);
            reply.text().map(drop)
        })?;
        self.part_tags.push(tag.ok_or_else(|| error!(Io, "the store gave part {number} no ETag"))?);
        Ok(())
    }

    fn join_parts(&mut self) -> Result<(), Fault> {
        let part = |(tag, number)| format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
        let parts: String = self.part_tags.iter().zip(1..).map(part).collect();
        let body = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
        let id = self.started().map_err(Fault::lasting)?;
        let query = [("uploadId", id.as_str())];
        let request = Request {
            header: IF_ABSENT,
            body: body.as_bytes(),
            completes_upload: true,
            ..self.request("POST", &query)
        };
        self.client.document(request, "CompleteMultipartUploadResult")?;
        self.id = None;
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        let size = self.part_tags.len() as u64 * PART_BYTES as u64 + self.unsent.len() as u64;
        self.send_part()?;
        let Err(mut fault) = self.join_parts() else { return Ok(()) };
        // The parts are no longer at hand to start again, but the write that it met may have been our own.
        fault.may_have_happened |= fault.status == 409;
        settle(&self.client, &self.key, fault, size, &self.unsent)?;
        // Two commits can have one size and one ending, so the caller must look at the id in the first line.
        if self.is_commit {
            bail!(AlreadyExists, "the file exists already");
        }
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A full part waits for the next byte, so that the last part is never empty.
        if self.unsent.len() == PART_BYTES && !bytes.is_empty() {
            self.send_part().map_err(io::Error::other)?;
            self.unsent.clear();
        }
        let len = bytes.len().min(PART_BYTES - self.unsent.len());
        self.unsent.reserve_exact((self.unsent.len() + len).next_power_of_two() - self.unsent.len());
        self.unsent.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Upload {
    fn finish(mut self: Box<Self>) -> Result<()> {
        let outcome =
            if self.id.is_some() { self.complete() } else { put_if_absent(&self.client, &self.key, &self.unsent) };
        if self.is_commit {
            return outcome;
        }
        // No commit names the file yet, so it does no harm if it appears after all.
        outcome.map_err(|error: Error| error.reclassify(ErrorKind::CommitUnknown, ErrorKind::Io))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            drop(self.client.run(self.request("DELETE", &[("uploadId", id)])));
        }
    }
}
