//! Checks the four lines of a FASTQ record. A file with other lines among them would be torn apart by a sort.

use crate::error::{Error, Remedy, Result};

#[inline(always)]
pub(super) fn check(record: &[u8]) -> Result<()> {
    let mut starts = memchr::memchr_iter(b'\n', record).map(|end| end + 1);
    let [bases, plus, qualities] = std::array::from_fn(|_| starts.next().unwrap_or(record.len()));
    let len = |line: &[u8]| line.trim_ascii_end().len();
    let cause = if !record.starts_with(b"@") {
        "the record does not start with @"
    } else if !record[plus..].starts_with(b"+") {
        "the record's third line does not start with +"
    } else if len(&record[bases..plus]) != len(&record[qualities..]) {
        "the record does not have one quality for each base"
    } else {
        return Ok(());
    };
    Err(Error::bad_input(cause).with_remedy(Remedy::WriteFourLines))
}
