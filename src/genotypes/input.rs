//! The bytes of a plain, gzip or BGZF file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::bufread::{GzDecoder, MultiGzDecoder};

use crate::numeric::error::Error;

const BLOCK_BYTES: u64 = 1 << 16;

enum Stream {
    Plain(BufReader<File>),
    Gzip(Box<MultiGzDecoder<BufReader<File>>>),
    Bgzf(BufReader<File>),
}

/// A BGZF block is inflated whole, so its checksum has passed before any of it is used.
pub struct Input {
    stream: Stream,
    block: Vec<u8>,
    used: usize,
    block_offset: u64,
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("is damaged or cut short ({cause}); copy it again"))
}

impl Input {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 15, File::open(path)?);
        let stream = match file.fill_buf()? {
            [0x1f, 0x8b, 8, 4, _, _, _, _, _, _, _, _, b'B', b'C', ..] => Stream::Bgzf(file),
            [0x1f, 0x8b, ..] => Stream::Gzip(Box::new(MultiGzDecoder::new(file))),
            _ => Stream::Plain(file),
        };
        Ok(Self { stream, block: Vec::new(), used: 0, block_offset: 0 })
    }

    /// BGZF's virtual offset: that of the block, shifted by 16 bits, plus the place within it.
    pub fn offset(&self) -> u64 {
        (self.block_offset << 16) + self.used as u64
    }

    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        let Stream::Bgzf(file) = &mut self.stream else {
            return Err(io::Error::other("only BGZF can be indexed"));
        };
        let is_loaded = offset >> 16 == self.block_offset && !self.block.is_empty();
        if !is_loaded {
            file.seek(SeekFrom::Start(offset >> 16))?;
        }
        let within = usize::from(offset as u16);
        if !(is_loaded || self.next_block()?) || within > self.block.len() {
            return Err(io::Error::other("the index points outside the file"));
        }
        self.used = within;
        Ok(())
    }

    /// Whether there was one.
    fn next_block(&mut self) -> io::Result<bool> {
        self.block.clear();
        self.block.reserve(BLOCK_BYTES as usize + 1024);
        self.used = 0;
        match &mut self.stream {
            Stream::Plain(file) => file.take(BLOCK_BYTES).read_to_end(&mut self.block)?,
            Stream::Gzip(file) => file.take(BLOCK_BYTES).read_to_end(&mut self.block)?,
            Stream::Bgzf(file) => {
                if file.fill_buf()?.is_empty() {
                    return Ok(false);
                }
                self.block_offset = file.stream_position()?;
                GzDecoder::new(file).take(BLOCK_BYTES + 1).read_to_end(&mut self.block)?;
                if self.block.len() as u64 > BLOCK_BYTES {
                    return Err(io::Error::other("a BGZF block is too long"));
                }
                return Ok(true);
            }
        };
        Ok(!self.block.is_empty())
    }

    /// The next line without its ending, into `line`. Returns whether there was one.
    pub fn line(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        loop {
            let bytes = self.fill_buf()?;
            let end = memchr::memchr(b'\n', bytes);
            let taken = end.map_or(bytes.len(), |end| end + 1);
            line.extend_from_slice(&bytes[..taken]);
            self.consume(taken);
            if end.is_some() || taken == 0 {
                let is_line = !line.is_empty();
                line.truncate(line.trim_ascii_end().len());
                return Ok(is_line);
            }
        }
    }

    /// The next `count` bytes, into `out`, which grows only as they are found to exist.
    pub fn bytes(&mut self, count: usize, out: &mut Vec<u8>) -> io::Result<()> {
        out.clear();
        while out.len() < count {
            let bytes = self.fill_buf()?;
            let taken = bytes.len().min(count - out.len());
            if taken == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            out.extend_from_slice(&bytes[..taken]);
            self.consume(taken);
        }
        Ok(())
    }
}

impl Read for Input {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.used == self.block.len() && self.next_block()? {}
        Ok(&self.block[self.used..])
    }

    fn consume(&mut self, count: usize) {
        self.used += count;
    }
}

/// Takes little-endian values from the front of a slice, and never past its end.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..count).ok_or_else(|| damaged("a record ends too soon"))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        Ok(self.take(N)?.try_into().expect("N bytes"))
    }

    pub fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Error> {
        self.array().map(u64::from_le_bytes)
    }
}
