//! The bytes of an input, and how to get them a second time.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use crate::base::budget::Budget;
use crate::error::{Context, Result, bail};
use crate::sys::temporary::temporary_file;
use crate::text::parse::chunk::Chunk;
use crate::text::parse::encoding::Decoded;
use crate::text::parse::hints::TextEncoding;
use crate::text::parse::stream::{BLOCK, Lookahead, Stream};

pub(super) type Progress = Arc<dyn Fn(u64, Option<u64>) + Send + Sync>;

struct Reader {
    bytes: Box<dyn Read + Send>,
    read: u64,
    size: Option<u64>,
    progress: Option<Progress>,
    budget: Budget,
}

impl Stream for Reader {
    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        self.budget.check_cancelled()?;
        let len = loop {
            match self.bytes.read(out) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => self.budget.check_cancelled()?,
                outcome => break outcome?,
            }
        };
        self.read += len as u64;
        self.budget.count_stored(len);
        if let Some(report) = &self.progress {
            report(self.read, self.size);
        }
        Ok(len)
    }
}

pub(super) struct Source {
    copy: Copy,
    progress: Option<Progress>,
    budget: Budget,
}

/// What can be read again.
enum Copy {
    Original(File),
    /// A stream that nothing has been kept of.
    Nothing,
    /// The text of a stream from an offset on, when that is one chunk.
    Memory(u64, Arc<[u8]>),
    Spool(u64, File),
}

impl Source {
    pub fn open(path: &Path, progress: Option<Progress>, budget: &Budget) -> Result<(Source, Lookahead)> {
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Ok(Source::stream(Box::new(file), progress, budget));
        }
        let source = Source { copy: Copy::Original(file.try_clone()?), progress, budget: budget.clone() };
        let bytes = source.whole(&file)?;
        Ok((source, bytes))
    }

    pub fn stream(reader: Box<dyn Read + Send>, progress: Option<Progress>, budget: &Budget) -> (Source, Lookahead) {
        let source = Source { copy: Copy::Nothing, progress, budget: budget.clone() };
        let bytes = source.reading(reader, None);
        (source, bytes)
    }

    fn reading(&self, bytes: Box<dyn Read + Send>, size: Option<u64>) -> Lookahead {
        let reader = Reader { bytes, read: 0, size, progress: self.progress.clone(), budget: self.budget.clone() };
        Lookahead::new(reader, &self.budget)
    }

    fn whole(&self, mut file: &File) -> Result<Lookahead> {
        file.rewind()?;
        Ok(self.reading(Box::new(file.try_clone()?), Some(file.metadata()?.len())))
    }

    /// Whether the chunks of a pass must be kept if there is to be another.
    pub fn is_fleeting(&self) -> bool {
        matches!(self.copy, Copy::Nothing)
    }

    /// Keeps the next chunk of a stream.
    pub fn keep(&mut self, chunk: &Chunk) -> Result<()> {
        match &mut self.copy {
            Copy::Nothing if chunk.is_last && chunk.text.len() <= 16 * BLOCK => {
                self.copy = Copy::Memory(chunk.place.offset, chunk.text[..].into());
            }
            Copy::Nothing => {
                self.copy = Copy::Spool(chunk.place.offset, temporary_file()?);
                self.keep(chunk)?;
            }
            Copy::Spool(_, file) => file.write_all(&chunk.text).at(temporary_place)?,
            Copy::Original(_) | Copy::Memory(..) => {}
        }
        Ok(())
    }

    /// The text from `offset` on.
    pub fn replay(&self, offset: u64, encoding: Option<TextEncoding>) -> Result<Lookahead> {
        let (start, mut text) = match &self.copy {
            Copy::Original(file) => (0, Decoded::new(self.whole(file)?.decompressed()?, encoding)?.text),
            Copy::Spool(start, file) if *start <= offset => (*start, self.whole(file)?),
            Copy::Memory(start, text) if *start <= offset => {
                (*start, self.reading(Box::new(Cursor::new(text.clone())), Some(text.len() as u64)))
            }
            _ => bail!(InvalidInput, "a stream cannot be read twice"),
        };
        text.skip(offset - start).map(|()| text)
    }

    /// A file that holds `bytes`, which are all of this source after decompression.
    pub fn into_file(self, mut bytes: Lookahead) -> Result<File> {
        if let Copy::Original(mut file) = self.copy {
            let mut start = Vec::new();
            file.rewind().and_then(|()| (&file).take(4).read_to_end(&mut start))?;
            if bytes.ahead().starts_with(&start) {
                return Ok(file);
            }
            // The two handles share one position, which has just moved.
            let source = Source { copy: Copy::Nothing, ..self };
            let bytes = source.whole(&file)?.decompressed()?;
            return source.into_file(bytes);
        }
        let mut file = temporary_file()?;
        while let block @ [_, ..] = bytes.fill(BLOCK)? {
            let len = block.len();
            self.budget.count_decoded(len)?;
            file.write_all(block).at(temporary_place)?;
            bytes.consume(len);
        }
        Ok(file)
    }
}

fn temporary_place() -> String {
    format!("a temporary file in {}", std::env::temp_dir().display())
}
