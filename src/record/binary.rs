//! Recognises the binary formats that people mistake for text, so that a message can name them.

use super::Codec;

/// How many bytes [`recognise`] wants.
pub const SIGNATURE_LEN: usize = 512;

/// The offset of a signature, the signature, what has it, and what to do.
const FORMATS: [(usize, &[u8], &str, &str); 17] = [
    (0, b"BAM\x01", "a BAM file", "use samtools sort, or convert it with samtools view -h"),
    (0, b"CRAM", "a CRAM file", "use samtools sort, or convert it with samtools view -h"),
    (0, b"BCF\x02", "a BCF file", "use bcftools sort, or convert it with bcftools view"),
    (0, b"BCF\x04", "a BCF file", "use bcftools sort, or convert it with bcftools view"),
    (0, b"TBI\x01", "a tabix index", "give the file that it indexes"),
    (0, b"CSI\x01", "a CSI index", "give the file that it indexes"),
    (0, b"PAR1", "a Parquet file", EXPORT),
    (0, b"ORC", "an ORC file", EXPORT),
    (0, b"Obj\x01", "an Avro file", EXPORT),
    (0, b"ARROW1", "an Arrow file", EXPORT),
    (0, b"SQLite format 3\0", "an SQLite database", EXPORT),
    (0, b"\x89HDF\r\n\x1A\n", "an HDF5 file", EXPORT),
    (0, b"SEQ\x06", "a Hadoop SequenceFile", "convert it with hadoop fs -text"),
    (0, b"PK\x03\x04", "a spreadsheet or a zip archive", "save it as CSV, or unpack it"),
    (0, b"\xD0\xCF\x11\xE0", "an Excel workbook", "save it as CSV"),
    (0, b"MRKSPILL", "a spill", "read it with mr-reduce"),
    (257, b"ustar", "a tar archive", "unpack it, or pipe it through tar -xO"),
];
const EXPORT: &str = "export it as CSV or JSON Lines first";

/// Says what an input that begins with `start` is and what to do, if it is a known binary format.
pub fn recognise(start: &[u8]) -> Option<String> {
    if let Some(codec) = Codec::recognise(start) {
        return Some(format!("{} data, not text; decompress it first", codec.name()));
    }
    // Text may start like a signature, as a table with the gene PAR1 does, but it has no control codes.
    let start = &start[..start.len().min(SIGNATURE_LEN)];
    start.iter().find(|byte| matches!(byte, 0..=8 | 14..=26))?;
    let has_signature = |at: usize, signature| start.get(at..).is_some_and(|rest| rest.starts_with(signature));
    let (_, _, what, remedy) = FORMATS.iter().find(|format| has_signature(format.0, format.1))?;
    Some(format!("{what}, not text; {remedy}"))
}
