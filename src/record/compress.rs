//! Compresses output on several threads. It is cut into pieces of one size, each compressed on its own, so the bytes
//! do not depend on the threads or on how the output came.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};

use super::BlockCodec;
use crate::sys::output::Outlet;
use crate::sys::{Context, Result};

/// The most that a BGZF block holds, such that it fits 64 KiB even if it does not shrink.
const BGZF_BLOCK: usize = 0xFF00;
const PIECE: usize = 16 * BGZF_BLOCK;

/// A piece, its result and a compressor.
const MEMORY_PER_THREAD: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutputCodec {
    /// As BGZF, which is gzip that tabix can index.
    Gzip,
    Zstd,
    /// The rest are for Hadoop's jobs. This is one zlib stream.
    Deflate,
    Bzip2,
    Blocks(BlockCodec),
}

impl OutputCodec {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::Deflate => ".deflate",
            Self::Bzip2 => ".bz2",
            Self::Blocks(BlockCodec::Snappy) => ".snappy",
            Self::Blocks(BlockCodec::Lz4) => ".lz4",
        }
    }

    pub fn of_name(path: &std::path::Path) -> Option<Self> {
        [Self::Gzip, Self::Zstd]
            .into_iter()
            .find(|codec| path.as_os_str().as_encoded_bytes().ends_with(codec.suffix().as_bytes()))
    }

    fn compress(self, piece: &[u8]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        match self {
            Self::Gzip => piece.chunks(BGZF_BLOCK).try_for_each(|block| bgzf_block(block, &mut out)).map(|()| out),
            Self::Deflate => {
                // A flush ends on a byte and leaves the stream open, so the next piece can follow.
                let mut encoder = flate2::write::DeflateEncoder::new(out, flate2::Compression::default());
                encoder.write_all(piece).and_then(|()| encoder.flush()).map(|()| std::mem::take(encoder.get_mut()))
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::new(4));
                encoder.write_all(piece).and_then(|()| encoder.finish())
            }
            Self::Blocks(codec) => codec.compress(piece),
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(0)?;
                compressor.include_checksum(true)?;
                compressor.compress(piece)
            }
        }
    }

    fn beginning(self) -> &'static [u8] {
        if self == Self::Deflate { b"\x78\x9c" } else { b"" }
    }

    /// Both BGZF and deflate end in an empty block.
    fn ending(self, adler: u32) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        match self {
            Self::Gzip => bgzf_block(&[], &mut out)?,
            Self::Deflate => out.extend([3, 0].into_iter().chain(adler.to_be_bytes())),
            _ => {}
        }
        Ok(out)
    }
}

/// A gzip member whose extra field `BC` has the member's length, less one.
fn bgzf_block(block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    let header = flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0").operating_system(255);
    let mut member = header.write(&mut *out, flate2::Compression::default());
    member.write_all(block)?;
    member.finish()?;
    let len = u16::try_from(out.len() - start - 1).map_err(io::Error::other)?;
    out[start + 16..start + 18].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

/// Calls `fill` with an outlet that compresses into `outlet`, or with that itself if there is no `codec`. It takes as
/// many of `threads` as an eighth of `memory` allows.
pub fn compressing(
    codec: Option<OutputCodec>,
    (threads, memory): (usize, usize),
    outlet: &mut dyn Outlet,
    fill: impl FnOnce(&mut dyn Outlet) -> Result<()>,
) -> Result<()> {
    let Some(codec) = codec else { return fill(outlet) };
    let threads = threads.min(memory / 8 / MEMORY_PER_THREAD).max(1);
    outlet.write(codec.beginning())?;
    let mut compressor = Compressor {
        codec,
        threads,
        outlet,
        adler: adler2::Adler32::new(),
        piece: Vec::new(),
        working: VecDeque::new(),
    };
    fill(&mut compressor)?;
    // Even an empty piece, so that an empty output is a valid file.
    compressor.start_piece()?;
    compressor.write_until(0)?;
    compressor.outlet.write(&codec.ending(compressor.adler.checksum()).context(|| "cannot compress")?)
}

struct Compressor<'a> {
    codec: OutputCodec,
    threads: usize,
    outlet: &'a mut dyn Outlet,
    piece: Vec<u8>,
    adler: adler2::Adler32,
    working: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Compressor<'_> {
    fn start_piece(&mut self) -> Result<()> {
        self.write_until(self.threads - 1)?;
        let (codec, piece) = (self.codec, std::mem::take(&mut self.piece));
        if codec == OutputCodec::Deflate {
            self.adler.write_slice(&piece);
        }
        self.working.push_back(
            thread::Builder::new().spawn(move || codec.compress(&piece)).context(|| "cannot start a thread")?,
        );
        Ok(())
    }

    fn write_until(&mut self, left: usize) -> Result<()> {
        for thread in self.working.drain(..self.working.len().saturating_sub(left)) {
            let compressed = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.outlet.write(&compressed.context(|| "cannot compress")?)?;
        }
        Ok(())
    }
}

impl Outlet for Compressor<'_> {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.piece.reserve_exact(PIECE - self.piece.len());
        while let Some(rest_of_piece) = bytes.split_off(..PIECE - self.piece.len()) {
            self.piece.extend(rest_of_piece);
            self.start_piece()?;
        }
        self.piece.extend(bytes);
        Ok(())
    }
}
