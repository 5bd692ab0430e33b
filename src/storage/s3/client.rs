//! Signed requests, and what their failures mean.

use std::io::{self, Read};
use std::sync::Arc;

use ureq::http;

use super::address::Endpoint;
use super::sign::{Headers, S3Credentials, Unsigned, encode_key, encode_query, sha256};
use super::xml;
use crate::error::{ErrorKind, Result, error};
use crate::storage::remote::retry::{Fault, Retries};
use crate::sys::clock::now_millis;

/// A page of a listing has 1,000 keys of up to 1,024 bytes, each of which may be escaped.
const LONGEST_DOCUMENT: u64 = 8 << 20;

pub(super) type CredentialsHook = Arc<dyn Fn() -> Result<S3Credentials> + Send + Sync>;

/// The connections to one bucket.
#[derive(Clone)]
pub(super) struct Client {
    pub agent: ureq::Agent,
    pub endpoint: Endpoint,
    pub region: String,
    pub credentials: Option<CredentialsHook>,
    pub retries: Retries,
    /// How many files or ranges are worth fetching at once.
    pub concurrency: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Request<'a> {
    pub method: &'a str,
    /// Empty for the bucket itself.
    pub key: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub header: Option<(&'static str, &'a str)>,
    pub body: &'a [u8],
    /// A 409 ends the upload that it completes, so that no other attempt could succeed.
    pub completes_upload: bool,
}

pub(super) struct Reply(http::Response<ureq::Body>);

impl Client {
    /// For a request whose reply has nothing to say but that it succeeded.
    pub fn run(&self, request: Request<'_>) -> Result<(), Fault> {
        self.send(request, &mut |reply| reply.text().map(drop))
    }

    /// For a request that is answered with an XML document of that root.
    pub fn document(&self, request: Request<'_>, root: &str) -> Result<String, Fault> {
        let mut document = String::new();
        self.send(request, &mut |reply| {
            document = reply.text()?;
            if xml::is_whole(&document, root) {
                return Ok(());
            }
            // A slow call is answered with 200 at once, and with its failure later.
            let code = xml::text(&document, "Code").filter(|code| is_code(code));
            Err(Fault::garbled(error!(
                Io,
                "the store sent {} in place of a whole {root}",
                code.as_deref().unwrap_or("something else")
            )))
        })?;
        Ok(document)
    }

    /// Repeats the request until `receive` accepts a reply of success.
    pub fn send(&self, request: Request<'_>, receive: &mut dyn FnMut(Reply) -> Result<(), Fault>) -> Result<(), Fault> {
        let body_hash = sha256(request.body);
        self.retries.run(&mut || match self.attempt(request, &body_hash) {
            Ok(reply) => receive(reply),
            Err(fault) if request.completes_upload && fault.status == 409 => {
                Err(Fault { is_transient: false, ..fault })
            }
            Err(fault) => Err(fault),
        })
    }

    fn attempt(&self, request: Request<'_>, body_hash: &str) -> Result<Reply, Fault> {
        let Endpoint { scheme, host, bucket_path } = &self.endpoint;
        let path = &format!("{bucket_path}/{}", encode_key(request.key));
        let query = &encode_query(request.query);
        let mut headers: Headers = vec![("host", host.clone())];
        headers.extend(request.header.map(|(name, value)| (name, value.to_owned())));
        // The hook's own kind of error could be taken for a missing or an existing file.
        let keys = self.credentials.as_ref().map(|hook| hook()).transpose();
        let keys = keys.map_err(|error| Fault::lasting(error.with_kind(ErrorKind::Io).at("getting credentials")))?;
        if let Some(keys) = &keys {
            let unsigned = Unsigned { method: request.method, path, query, body_hash };
            unsigned.sign(&mut headers, keys, &self.region, now_millis() / 1000);
        }
        let url = format!("{scheme}://{host}{path}{}{query}", if query.is_empty() { "" } else { "?" });
        let head = http::Request::builder().method(request.method).uri(url);
        let head = headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        let sent = match request.method {
            "PUT" | "POST" => head.body(request.body).map(|request| self.agent.run(request)),
            _ => head.body(()).map(|request| self.agent.run(request)),
        };
        let sent =
            sent.map_err(|cause| Fault::lasting(error!(InvalidInput, "the S3 settings make no request: {cause}")))?;
        let reply = Reply(sent.map_err(|cause| self.unanswered(cause))?);
        if reply.0.status().is_success() { Ok(reply) } else { Err(self.refusal(reply, keys.as_ref())) }
    }

    fn unanswered(&self, cause: ureq::Error) -> Fault {
        use ureq::Error::*;
        let error = error!(Io, "no reply from {}: {cause}", self.endpoint.host);
        let tls = match &cause {
            Rustls(tls) => Some(tls),
            Io(cause) => cause.get_ref().and_then(|inner| inner.downcast_ref()),
            _ => None,
        };
        if let Some(rustls::Error::InvalidCertificate(_)) = tls {
            return Fault::lasting(
                error.with_source(cause).note("AWS_CA_BUNDLE names a file of certificates to trust"),
            );
        }
        let was_not_sent = match &cause {
            HostNotFound | ConnectionFailed | Timeout(ureq::Timeout::Connect) => true,
            Io(cause) => cause.kind() == io::ErrorKind::ConnectionRefused,
            _ => false,
        };
        let error = error.with_source(cause);
        Fault { may_have_happened: !was_not_sent, ..Fault::garbled(error) }
    }

    fn refusal(&self, reply: Reply, keys: Option<&S3Credentials>) -> Fault {
        let status = reply.0.status().as_u16();
        let region = reply.header("x-amz-bucket-region").filter(|region| *region != self.region).map(str::to_owned);
        let body = reply.text().unwrap_or_default();
        let code = xml::text(&body, "Code").filter(|code| is_code(code)).unwrap_or_default();
        let said = xml::text(&body, "Message").map(|message| format!(": {}", message.trim_end_matches('.')));
        let said = format!("{status} {code}").trim_end().to_owned() + &said.unwrap_or_default();
        let said: String = keys.iter().fold(said, |said, keys| keys.redact(said)).chars().take(300).collect();
        let error = match (status, code.as_str(), region) {
            (404, "NoSuchBucket", _) => error!(NotFound, "no such bucket"),
            (404, "NoSuchKey" | "", _) => error!(NotFound, "no such file"),
            (412, ..) => error!(AlreadyExists, "the file exists already"),
            (501, ..) => error!(Unsupported, "the store answered {said}"),
            (301 | 307 | 400, _, Some(region)) if is_code(&region) => {
                error!(Io, "the bucket is not in the region {}; set AWS_REGION={region}", self.region)
            }
            (403, ..) if keys.is_none() => error!(Io, "the store answered {said}; the request was anonymous"),
            _ => error!(Io, "the store answered {said}"),
        };
        let was_put_off = matches!(status, 408 | 409 | 429) || matches!(&*code, "SlowDown" | "RequestTimeout");
        let has_broken = status >= 500 && status != 501 && !was_put_off;
        Fault {
            status,
            is_transient: was_put_off || has_broken,
            may_have_happened: has_broken,
            ..Fault::lasting(error)
        }
    }
}

fn is_code(text: &str) -> bool {
    text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name)?.to_str().ok()
    }

    /// Reads the body to its end, which frees its connection for another request.
    pub fn text(self) -> Result<String, Fault> {
        let mut bytes = Vec::new();
        self.0.into_body().into_reader().take(LONGEST_DOCUMENT).read_to_end(&mut bytes).map_err(cut_off)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The body must be exactly as long as the buffer.
    pub fn fill(self, buffer: &mut [u8]) -> Result<(), Fault> {
        let mut body = self.0.into_body().into_reader();
        match body.read_exact(buffer).and_then(|()| body.read(&mut [0])).map_err(cut_off)? {
            0 => Ok(()),
            _ => Err(Fault::garbled(error!(Io, "the store sent more bytes than it was asked for"))),
        }
    }
}

fn cut_off(cause: io::Error) -> Fault {
    Fault::garbled(error!(Io, "the store's reply was cut off: {cause}").with_source(cause))
}
