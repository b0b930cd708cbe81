//! Compresses output on several threads. It is cut into pieces of one size, each compressed on its own, so the bytes
//! do not depend on the threads or on how the output came.

use std::io::{self, Read, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Remedy, Result, bail};
use crate::hadoop::BlockCodec;
use crate::stream::{ByteSink, OrderedOutput, connect};

/// The most that a BGZF block holds, such that it fits 64 KiB even if it does not shrink.
const BGZF_BLOCK: usize = 0xFF00;
const PIECE: usize = 16 * BGZF_BLOCK;
const LEAST_MEMORY_PER_THREAD: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum OutputCodec {
    /// This is written as BGZF, which is gzip that tabix can index.
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    /// One zlib stream.
    Deflate,
    Blocks(BlockCodec),
}

/// The extensions that name each codec, with the usual one first.
const EXTENSIONS: [(OutputCodec, &[&str]); 8] = [
    (OutputCodec::Gzip, &["gz", "bgz", "bgzf", "gzip"]),
    (OutputCodec::Zstd, &["zst", "zstd"]),
    (OutputCodec::Bzip2, &["bz2", "bzip2"]),
    (OutputCodec::Xz, &["xz"]),
    (OutputCodec::Lz4, &["lz4"]),
    (OutputCodec::Deflate, &["deflate"]),
    (OutputCodec::Blocks(BlockCodec::Snappy), &["snappy"]),
    (OutputCodec::Blocks(BlockCodec::Lz4), &["lz4"]),
];

impl OutputCodec {
    pub(crate) fn extension(self) -> &'static str {
        EXTENSIONS.iter().find(|pair| pair.0 == self).expect("every codec is listed").1[0]
    }

    /// The codec that a file's extension names, in any letter case.
    pub(crate) fn of_name(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let named = EXTENSIONS.iter().find(|pair| pair.1.iter().any(|known| extension.eq_ignore_ascii_case(known)));
        named.map(|pair| pair.0)
    }

    /// What follows the number in the name of a part: the user's `suffix`, and the codec's extension if that lacks it.
    pub(crate) fn ending_of_parts(codec: Option<Self>, suffix: &str) -> String {
        let unnamed = codec.filter(|_| codec != Self::of_name(Path::new(&format!("part{suffix}"))));
        unnamed.map_or(suffix.to_owned(), |codec| format!("{suffix}.{}", codec.extension()))
    }

    /// The levels that it has, and its default.
    fn levels(self) -> (RangeInclusive<u8>, u8) {
        match self {
            Self::Gzip | Self::Deflate => (1..=9, 6),
            Self::Zstd => (1..=22, 3),
            Self::Bzip2 => (1..=9, 9),
            Self::Xz => (0..=9, 6),
            Self::Lz4 | Self::Blocks(_) => (1..=1, 1),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OutputCompression {
    codec: OutputCodec,
    level: u8,
}

impl OutputCompression {
    /// Gives none if there is no codec, and fails if that has no such level.
    pub(crate) fn new(codec: Option<OutputCodec>, level: Option<u8>) -> Result<Option<Self>> {
        let Some(codec) = codec else {
            if level.is_some() {
                bail!(Remedy::ChooseCodec => "a compression level is given, but the output is not compressed");
            }
            return Ok(None);
        };
        let (levels, default) = codec.levels();
        let (level, extension) = (level.unwrap_or(default), codec.extension());
        match (*levels.start(), *levels.end()) {
            _ if levels.contains(&level) => Ok(Some(Self { codec, level })),
            (1, 1) => bail!(Remedy::LeaveOutLevel => ".{extension} output has only one level"),
            (least, most) => bail!(Remedy::ChooseLevel(least, most) => ".{extension} output has no level {level}"),
        }
    }

    /// Compression uses as many of `threads` as an eighth of `memory` allows.
    fn threads(self, (threads, memory): (usize, usize)) -> usize {
        threads.min(memory / 8 / self.memory_per_thread()).max(1)
    }

    /// The memory that the slower codecs need beyond the room that a merge always leaves.
    pub(crate) fn extra_memory(self, limits: (usize, usize)) -> usize {
        self.threads(limits) * (self.memory_per_thread() - LEAST_MEMORY_PER_THREAD)
    }

    /// What a thread takes for a piece, its result and a compressor.
    fn memory_per_thread(self) -> usize {
        match (self.codec, self.level) {
            (OutputCodec::Zstd, 13..) => 24 << 20,
            (OutputCodec::Xz, _) | (OutputCodec::Zstd, 7..) => 16 << 20,
            (OutputCodec::Bzip2, _) | (OutputCodec::Zstd, 4..) => 10 << 20,
            _ => LEAST_MEMORY_PER_THREAD,
        }
    }

    fn compress(self, piece: &[u8]) -> io::Result<Vec<u8>> {
        let (mut out, level) = (Vec::new(), u32::from(self.level));
        match self.codec {
            OutputCodec::Gzip => {
                piece.chunks(BGZF_BLOCK).try_for_each(|block| bgzf_block(block, level, &mut out)).map(|()| out)
            }
            OutputCodec::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(self.level.into())?;
                compressor.include_checksum(true)?;
                compressor.compress(piece)
            }
            OutputCodec::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::new(level));
                encoder.write_all(piece).and_then(|()| encoder.finish())
            }
            OutputCodec::Xz => {
                let mut options = lzma_rust2::XzOptions::with_preset(level);
                // A dictionary that is larger than a piece would only take memory.
                options.lzma_options.dict_size = options.lzma_options.dict_size.min(PIECE.next_power_of_two() as u32);
                let mut encoder = lzma_rust2::XzWriter::new(out, options)?;
                encoder.write_all(piece).and_then(|()| encoder.finish())
            }
            OutputCodec::Lz4 => {
                let frame = FrameInfo::new().block_size(BlockSize::Max256KB).content_checksum(true);
                let mut encoder = FrameEncoder::with_frame_info(frame, out);
                encoder.write_all(piece).and_then(|()| Ok(encoder.finish()?))
            }
            OutputCodec::Deflate => {
                // A flush ends on a byte and leaves the stream open, so the next piece can follow.
                let mut encoder = flate2::write::DeflateEncoder::new(out, flate2::Compression::new(level));
                encoder.write_all(piece).and_then(|()| encoder.flush()).map(|()| std::mem::take(encoder.get_mut()))
            }
            OutputCodec::Blocks(codec) => codec.compress(piece),
        }
    }

    fn beginning(self) -> &'static [u8] {
        if self.codec == OutputCodec::Deflate { b"\x78\x9c" } else { b"" }
    }

    /// Both BGZF and deflate end in an empty block.
    fn ending(self, adler: u32) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        match self.codec {
            // Readers compare BGZF's end marker byte for byte, so its level is fixed.
            OutputCodec::Gzip => bgzf_block(&[], 6, &mut out)?,
            OutputCodec::Deflate => out.extend([3, 0].into_iter().chain(adler.to_be_bytes())),
            _ => {}
        }
        Ok(out)
    }
}

/// A gzip member whose extra field `BC` has the member's length, less one.
fn bgzf_block(block: &[u8], level: u32, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    let header = flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0").operating_system(255);
    let mut member = header.write(&mut *out, flate2::Compression::new(level));
    member.write_all(block)?;
    member.finish()?;
    let len = u16::try_from(out.len() - start - 1).map_err(io::Error::other)?;
    // Some readers expect no extra flags, where gzip would note the fastest or the best level.
    out[start + 8] = 0;
    out[start + 16..start + 18].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

/// Calls `fill` with a sink that compresses into `sink`, or with that itself if there is no `compression`.
/// `limits` are the threads and the memory of the process.
pub(crate) fn compressing(
    compression: Option<OutputCompression>,
    limits: (usize, usize),
    sink: &mut dyn ByteSink,
    fill: impl FnOnce(&mut dyn ByteSink) -> Result<()>,
) -> Result<()> {
    let Some(compression) = compression else { return fill(sink) };
    sink.write(compression.beginning())?;
    let (mut adler, mut has_ended) = (adler2::Adler32::new(), false);
    connect(fill, |mut uncompressed| {
        // The last piece is the first short one. It is written even if it is empty, so that the file is never empty.
        let next_piece = || {
            if has_ended {
                return Ok(None);
            }
            let mut piece = Vec::with_capacity(PIECE);
            (&mut uncompressed).take(PIECE as u64).read_to_end(&mut piece).context(|| "cannot compress")?;
            if compression.codec == OutputCodec::Deflate {
                adler.write_slice(&piece);
            }
            has_ended = piece.len() < PIECE;
            Ok(Some(piece))
        };
        OrderedOutput { threads: compression.threads(limits), backlog: 0 }.run(
            next_piece,
            || (),
            |(), piece, emit| emit(compression.compress(&piece).context(|| "cannot compress")?, 1),
            |compressed| sink.write(&compressed),
        )
    })?;
    sink.write(&compression.ending(adler.checksum()).context(|| "cannot compress")?)
}
