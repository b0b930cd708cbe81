//! Recognises compressed data by its signature, and reads every member of it.

use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;

use byteorder::{ByteOrder, LE, ReadBytesExt};
use bzip2::bufread::BzDecoder;
use flate2::bufread::{GzDecoder, ZlibDecoder};
use lz4_flex::frame::FrameDecoder as Lz4Decoder;

use super::peek::Peeking;
use crate::hadoop::BlockCodec;

/// How many bytes [`Codec::recognise`] wants.
const SIGNATURE_LEN: usize = 10;

const LZ4_FRAME: &[u8] = b"\x04\x22\x4D\x18";
/// The format of `lz4 -l`, which has blocks of this size and no end mark.
const LZ4_LEGACY: &[u8] = b"\x02\x21\x4C\x18";
const LZ4_LEGACY_BLOCK: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    /// Snappy's own framing format, which is not Hadoop's.
    Snappy,
    /// Hadoop writes these two. They have no signature, and are known by their file's extension.
    Zlib,
    Blocks(BlockCodec),
}

impl Codec {
    /// Finds the codec of the file at `path`, and passes any skippable frames at its start.
    pub(crate) fn detect(raw: &mut Peeking<impl Read>, path: &Path) -> io::Result<Option<Self>> {
        let has_skipped = skip_skippable_frames(raw)?;
        let start = raw.peek(SIGNATURE_LEN)?;
        Ok(match (Self::recognise(start), Self::of_extension(path.as_os_str().to_ascii_lowercase().as_ref()), start) {
            // Only zstd and LZ4 have skippable frames, and zstd's decoder reports whatever else follows one.
            (codec, ..) if has_skipped && codec != Some(Self::Lz4) => (!start.is_empty()).then_some(Self::Zstd),
            (Some(codec), ..) => Some(codec),
            // A zlib header names deflate and is a multiple of 31. Hadoop's first block is shorter than 16 MiB.
            (_, Some(Self::Zlib), &[0x78, flags, ..]) if u16::from_be_bytes([0x78, flags]).is_multiple_of(31) => {
                Some(Self::Zlib)
            }
            (_, codec @ Some(Self::Blocks(_)), [0, ..]) => codec,
            _ => None,
        })
    }

    /// The codec whose signature `start` begins with.
    pub(crate) fn recognise(start: &[u8]) -> Option<Self> {
        match start {
            // The method is always deflate, and the top flags are reserved.
            [0x1F, 0x8B, 8, 0..0x20, ..] => Some(Self::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Some(Self::Zstd),
            // "BZh9" could start a line of text, so the mark of a block or of the stream's end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', mark @ ..]
                if mark.starts_with(b"1AY&SY") || mark.starts_with(b"\x17\x72\x45\x38\x50\x90") =>
            {
                Some(Self::Bzip2)
            }
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ if start.starts_with(LZ4_FRAME) || start.starts_with(LZ4_LEGACY) => Some(Self::Lz4),
            _ if start.starts_with(b"\xFF\x06\0\0sNaPpY") => Some(Self::Snappy),
            _ => None,
        }
    }

    /// The codec that a file's extension stands for in Hadoop, which never looks at a signature.
    pub(crate) fn of_extension(path: &Path) -> Option<Self> {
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

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Lz4 | Self::Blocks(BlockCodec::Lz4) => "lz4",
            Self::Zlib => "deflate",
            Self::Snappy | Self::Blocks(BlockCodec::Snappy) => "snappy",
        }
    }

    /// The most memory that a decoder takes, going by the header of the first member.
    pub(crate) fn decoder_memory(self, raw: &mut Peeking<impl Read>) -> io::Result<usize> {
        const BUFFERS: usize = 256 << 10;
        let start = raw.peek(64)?;
        let window = match (self, start) {
            (Self::Zstd, [_, _, _, _, flags, rest @ ..]) => zstd_window(*flags, rest).map(|size| size + BUFFERS),
            // The LZMA2 filter in the first block's header has the ID 0x21, and one byte for its dictionary's size.
            (Self::Xz, [_, _, _, _, _, _, _, _, _, _, _, _, block @ ..]) => block
                .array_windows()
                .find(|filter| matches!(filter, [0x21, 1, 0..=40]))
                .map(|[_, _, bits]| usize::from(2 | bits & 1) << (bits / 2 + 11)),
            (Self::Bzip2, [_, _, _, level, ..]) => Some(400_000 * usize::from(level & 0xF)),
            (Self::Lz4, _) if start.starts_with(LZ4_LEGACY) => Some(2 * LZ4_LEGACY_BLOCK),
            // The decoder holds one stored block and two decoded ones.
            (Self::Lz4, [_, _, _, _, _, size, ..]) => Some(3 << (8 + 2 * (size >> 4 & 7))),
            (Self::Blocks(_), _) => Some(2 * BUFFERS),
            _ => None,
        };
        Ok(BUFFERS + window.unwrap_or(0))
    }

    pub(crate) fn decoder<'a>(self, raw: Peeking<impl Read + Send + 'a>) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(Members {
                may_be_last: |member| !is_bgzf_data(member),
                ..Members::new(raw, GzDecoder::new, GzDecoder::get_mut, GzDecoder::into_inner)
            }),
            Self::Zlib => Box::new(Members::new(raw, ZlibDecoder::new, ZlibDecoder::get_mut, ZlibDecoder::into_inner)),
            Self::Bzip2 => Box::new(Members::new(raw, BzDecoder::new, BzDecoder::get_mut, BzDecoder::into_inner)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(raw)?;
                // Large corpora are often written with `zstd --long=31`.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            Self::Blocks(codec) => Box::new(codec.decoder(raw)),
            Self::Snappy => Box::new(snap::read::FrameDecoder::new(raw)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(raw, true)),
            Self::Lz4 => Box::new(Lz4Frames { decoder: Lz4Decoder::new(raw), is_in_frame: false, legacy_block: None }),
        })
    }
}

/// The window size of a zstd frame (RFC 8878, 3.1.1.1). A single-segment frame's window is as large as its content.
fn zstd_window(flags: u8, rest: &[u8]) -> Option<usize> {
    if flags & 0x20 == 0 {
        let (exponent, mantissa) = (rest.first()? >> 3, usize::from(rest.first()? & 7));
        return Some((8 + mantissa) << (7 + exponent));
    }
    let (dictionary_len, size_len) = ([0, 1, 2, 4][usize::from(flags & 3)], 1 << (flags >> 6));
    Some(LE::read_uint(rest.get(dictionary_len..dictionary_len + size_len)?, size_len).min(1 << 31) as usize)
}

/// Passes the frames in which zstd and LZ4 files may carry other data. Returns whether there were any.
fn skip_skippable_frames(raw: &mut Peeking<impl Read>) -> io::Result<bool> {
    let mut has_skipped = false;
    while let [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] = raw.peek(4)? {
        raw.consume(4);
        let len = raw.read_u32::<LE>()?.into();
        if io::copy(&mut raw.take(len), &mut io::sink())? < len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        has_skipped = true;
    }
    Ok(has_skipped)
}

/// Whether a gzip member is a BGZF block other than the empty one, 28 bytes long, that ends every BGZF file.
fn is_bgzf_data<R>(member: &GzDecoder<R>) -> bool {
    let extra = member.header().and_then(|header| header.extra());
    matches!(extra, Some(&[b'B', b'C', 2, 0, low, high, ..]) if u16::from_le_bytes([low, high]) != 27)
}

/// Reads member after member. The libraries' own readers of several members would refuse the zeros with which tapes
/// and block devices pad a file. gzip and bzip2 allow those, and no member starts with one.
struct Members<D, R> {
    current: Option<D>,
    open: fn(R) -> D,
    get_mut: fn(&mut D) -> &mut R,
    into_inner: fn(D) -> R,
    /// Whether the data is complete if it ends after this member.
    may_be_last: fn(&D) -> bool,
}

impl<D, R> Members<D, R> {
    fn new(raw: R, open: fn(R) -> D, get_mut: fn(&mut D) -> &mut R, into_inner: fn(D) -> R) -> Self {
        Self { current: Some(open(raw)), open, get_mut, into_inner, may_be_last: |_| true }
    }
}

impl<D: Read, R: BufRead> Read for Members<D, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            match member.read(bytes)? {
                0 if !bytes.is_empty() => {}
                count => return Ok(count),
            }
            let raw = (self.get_mut)(member);
            while let zeros @ 1.. = raw.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                raw.consume(zeros);
            }
            let has_more = !raw.fill_buf()?.is_empty();
            if !has_more && !(self.may_be_last)(member) {
                return Err(io::Error::other("BGZF's end marker is missing"));
            }
            self.current = self.current.take().filter(|_| has_more).map(self.into_inner).map(self.open);
        }
        Ok(0)
    }
}

/// Reads any mixture of LZ4's three kinds of frame. `Lz4Decoder` refuses a skippable one, and anything after a
/// legacy one.
struct Lz4Frames<R: Read> {
    decoder: Lz4Decoder<Peeking<R>>,
    is_in_frame: bool,
    /// The latest block, while a legacy frame is being read.
    legacy_block: Option<Cursor<Vec<u8>>>,
}

impl<R: Read> Read for Lz4Frames<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = match &mut self.legacy_block {
                Some(block) => block.read(bytes)?,
                None if self.is_in_frame => self.decoder.read(bytes)?,
                None => 0,
            };
            if count > 0 || bytes.is_empty() {
                return Ok(count);
            }
            let raw = self.decoder.get_mut();
            skip_skippable_frames(raw)?;
            let next = raw.peek(4)?;
            match &mut self.legacy_block {
                // The decoder fails here unless its last frame was whole.
                _ if next.is_empty() => return self.decoder.read(bytes),
                _ if next.starts_with(LZ4_LEGACY) => {
                    raw.consume(4);
                    self.legacy_block = Some(Cursor::default());
                }
                Some(block) if !next.starts_with(LZ4_FRAME) => *block = Cursor::new(read_legacy_block(raw)?),
                _ => (self.legacy_block, self.is_in_frame) = (None, true),
            }
        }
    }
}

fn read_legacy_block(raw: &mut impl Read) -> io::Result<Vec<u8>> {
    let len = raw.read_u32::<LE>()? as usize;
    if len > lz4_flex::block::get_maximum_output_size(LZ4_LEGACY_BLOCK) {
        return Err(io::Error::other("a block is too long"));
    }
    let mut stored = vec![0; len];
    raw.read_exact(&mut stored)?;
    lz4_flex::block::decompress(&stored, LZ4_LEGACY_BLOCK).map_err(io::Error::other)
}
