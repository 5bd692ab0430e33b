//! Listings, page by page.

use std::time::{Duration, UNIX_EPOCH};

use super::client::{Client, Request};
use super::object::bare_tag;
use super::xml;
use crate::error::{Result, bail, error};
use crate::storage::Entry;
use crate::storage::percent::decode;
use crate::value::text::parse::Moment;

/// A stretch of deleted keys gives pages with nothing new, but not this many.
const MOST_IDLE_PAGES: u32 = 1000;

type Visit<'a> = &'a mut dyn FnMut(Entry<'_>) -> Result<()>;

/// `prefix` is empty or ends in `/`.
pub(super) fn list(client: &Client, prefix: &str, after: &str, visit: Visit<'_>) -> Result<()> {
    let mut from_key = "start-after";
    let mut from = if after.is_empty() { String::new() } else { format!("{prefix}{after}") };
    let mut greatest = String::new();
    let mut idle_pages = 0;
    loop {
        let mut query = vec![("list-type", "2"), ("delimiter", "/"), ("encoding-type", "url"), ("prefix", prefix)];
        if !from.is_empty() {
            query.push((from_key, &from));
        }
        let page =
            client.document(Request { method: "GET", query: &query, ..Request::default() }, "ListBucketResult")?;
        let last = visit_page(&page, prefix, after, visit)?;
        if xml::text(&page, "IsTruncated").as_deref() != Some("true") {
            return Ok(());
        }
        if last > greatest {
            idle_pages = 0;
            greatest = last;
        } else {
            idle_pages += 1;
        }
        match xml::text(&page, "NextContinuationToken") {
            Some(token) if !token.is_empty() && token != from && idle_pages < MOST_IDLE_PAGES => {
                from_key = "continuation-token";
                from = token;
            }
            _ => bail!(Io, "the store's listing is unfinished and does not advance"),
        }
    }
}

/// Returns the greatest key.
fn visit_page(page: &str, prefix: &str, after: &str, visit: Visit<'_>) -> Result<String> {
    let damaged = || error!(Io, "the store's listing has an entry that cannot be read");
    // Only a store that says so has encoded the keys, and it does so as in a form, with `+` for a space.
    let is_encoded = xml::text(page, "EncodingType").as_deref() == Some("url");
    let files = xml::elements(page, "Contents").map(|item| (item, "Key"));
    let mut greatest = String::new();
    for (item, field) in files.chain(xml::elements(page, "CommonPrefixes").map(|item| (item, "Prefix"))) {
        let key = xml::text(item, field).ok_or_else(damaged)?;
        // No log can refer to a key that does not decode.
        let Ok(key) = (if is_encoded { decode(&key.replace('+', " ")) } else { Ok(key) }) else { continue };
        let name = key.strip_prefix(prefix).ok_or_else(damaged)?;
        let name = if field == "Prefix" { name.strip_suffix('/').ok_or_else(damaged)? } else { name };
        if name > after && !matches!(name, "." | "..") && !name.contains('/') {
            let entry = if field == "Prefix" { Some(Entry::directory(name)) } else { file_entry(name, item) };
            let entry = entry.ok_or_else(damaged)?;
            match xml::text(item, "ETag") {
                Some(tag) => visit(entry.with_content_tag(bare_tag(&tag)))?,
                None => visit(entry)?,
            }
        }
        greatest = greatest.max(key);
    }
    Ok(greatest)
}

fn file_entry<'a>(name: &'a str, item: &str) -> Option<Entry<'a>> {
    let micros = Moment::parse(xml::text(item, "LastModified")?.as_bytes())?.floor_micros()?;
    let modified = UNIX_EPOCH.checked_add(Duration::from_micros(micros.try_into().ok()?))?;
    Some(Entry::file(name, xml::text(item, "Size")?.parse().ok()?, modified))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(page: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        visit_page(page, "t/", "", &mut |entry| {
            names.push(format!("{} {:?}", entry.name(), entry.details()?.map(|file| (file.size, file.modified))));
            Ok(())
        })?;
        Ok(names)
    }

    fn file(key: &str) -> String {
        format!(
            "<Contents><Key>{key}</Key><LastModified>1970-01-01T00:00:01.500Z</LastModified><Size>7</Size></Contents>"
        )
    }

    #[test]
    fn keys_are_decoded_only_if_the_store_says_that_it_encoded_them() {
        let items = file("t/") + &file("t/a+%2B&amp;") + "<CommonPrefixes><Prefix>t/p%3D1/</Prefix></CommonPrefixes>";
        assert_eq!(names(&items).unwrap(), ["a+%2B& Some((7, 1500))", "p%3D1 None"]);
        assert_eq!(names(&(items + "<EncodingType>url</EncodingType>")).unwrap(), ["a +& Some((7, 1500))", "p=1 None"]);
    }

    #[test]
    fn a_damaged_entry_is_an_error_and_not_a_shorter_listing() {
        assert!(names(&file("other/a")).is_err());
        assert!(names(&file("t/a").replace("1970", "soon")).is_err());
    }
}
