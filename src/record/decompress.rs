//! Knows compressed data by its signature, and reads every member of it.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::{GzDecoder, ZlibDecoder};

use super::BlockCodec;

/// How many bytes [`Codec::recognise`] wants.
pub const SIGNATURE_LEN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    /// These two have no signature, and are read only for Hadoop's jobs.
    Zlib,
    Blocks(BlockCodec),
}

impl Codec {
    pub fn recognise(start: &[u8]) -> Option<Self> {
        match start {
            // The method is always deflate, and the top flags are reserved.
            [0x1F, 0x8B, 8, 0..0x20, ..] => Some(Self::Gzip),
            // pzstd starts with a skippable frame of four bytes.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50, 0x2A, 0x4D, 0x18, 4, 0, 0, 0, ..] => Some(Self::Zstd),
            // "BZh9" could start a line of text, so the mark of a block or of the stream's end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', mark @ ..]
                if mark.starts_with(b"1AY&SY") || mark.starts_with(b"\x17\x72\x45\x38\x50\x90") =>
            {
                Some(Self::Bzip2)
            }
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4D, 0x18, ..] | [0x02, 0x21, 0x4C, 0x18, ..] => Some(Self::Lz4),
            _ => None,
        }
    }

    /// Hadoop goes by a file's name, never by what is in it.
    pub fn of_suffix(path: &std::path::Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "gz" => Self::Gzip,
            "zst" => Self::Zstd,
            "bz2" => Self::Bzip2,
            "deflate" => Self::Zlib,
            "snappy" => Self::Blocks(BlockCodec::Snappy),
            "lz4" => Self::Blocks(BlockCodec::Lz4),
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Lz4 | Self::Blocks(BlockCodec::Lz4) => "lz4",
            Self::Zlib => "deflate",
            Self::Blocks(BlockCodec::Snappy) => "snappy",
        }
    }

    pub fn decoder<'a>(self, raw: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        let raw = BufReader::with_capacity(64 << 10, raw);
        Ok(match self {
            Self::Gzip => Box::new(Members {
                current: Some(GzDecoder::new(raw)),
                source: GzDecoder::get_mut,
                next: |done| GzDecoder::new(done.into_inner()),
            }),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(raw)?;
                // What `zstd --long=31` writes, as large corpora often are.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            Self::Zlib => Box::new(Members {
                current: Some(ZlibDecoder::new(raw)),
                source: ZlibDecoder::get_mut,
                next: |done| ZlibDecoder::new(done.into_inner()),
            }),
            Self::Blocks(codec) => Box::new(codec.decoder(raw)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(raw)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(raw, true)),
            Self::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(raw))),
        })
    }
}

/// Reads member after member, since `ZlibDecoder` stops at the first. `MultiGzDecoder` would refuse the zeros with
/// which tapes and block devices pad a file. gzip allows those, and no member of either kind starts with one.
struct Members<D, R> {
    current: Option<D>,
    source: fn(&mut D) -> &mut R,
    next: fn(D) -> D,
}

impl<D: Read, R: BufRead> Read for Members<D, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            match member.read(bytes)? {
                0 if !bytes.is_empty() => {}
                count => return Ok(count),
            }
            let raw = (self.source)(member);
            while let zeros @ 1.. = raw.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                raw.consume(zeros);
            }
            let has_more = !raw.fill_buf()?.is_empty();
            self.current = self.current.take().filter(|_| has_more).map(self.next);
        }
        Ok(0)
    }
}

/// `FrameDecoder` reports an end after each frame.
struct Lz4Frames<R: BufRead>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            let exhausted = self.0.get_mut().fill_buf()?.is_empty();
            match self.0.read(bytes)? {
                0 if !exhausted && !bytes.is_empty() => {}
                count => return Ok(count),
            }
        }
    }
}
