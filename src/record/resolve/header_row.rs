//! Finds the row that has a table's names: under a title, in a comment, or among a given number of lines.

use super::comments::CommentLine;
use super::resolver::Resolver;
use super::sample::{HeaderRow, Sample, SampleRow, is_value, usual_extent, usual_width};
use crate::error::{Error, Remedy, Result};
use crate::record::header::{are_same_names, places_of};

impl Resolver<'_> {
    pub(super) fn find_header(&self, sample: &Sample) -> Result<HeaderRow> {
        if let Some(lines) = self.header_lines {
            return Ok(self.within_given_lines(sample, lines));
        }
        if !self.knows_names(sample) {
            return self.by_looks(sample);
        }
        match (self.named(sample), first_full_row(sample)) {
            (Some(HeaderRow { first_record: next, .. }), Some(full))
                if next > full && sample.looks_like_units(next) && !self.input_format.is_from_version_1() =>
            {
                self.doubt_second_row(sample, next)
            }
            (Some(found), _) => Ok(found),
            (_, Some(full)) => match sample.rows.iter().position(|row| self.is_wanted(sample, &row.cells)) {
                Some(row) if row <= full => self.doubt_rows_above(sample, row),
                Some(row) if self.input_format.known_names().is_none() => {
                    let lacking = self.wanted(sample).find(|name| places_of(name, &sample.rows[full].cells).is_empty());
                    self.doubt_name(sample, lacking.map_or_default(String::as_str), full, row)
                }
                // The caller reports which of the wanted names this row lacks.
                _ => Ok(sample.header_at(full)),
            },
            (None, None) => Ok(self.no_header()),
        }
    }

    /// How many names the header has under this sample's separator, if they include the wanted ones, or else 0.
    pub(super) fn named_width(&self, sample: &Sample) -> usize {
        let found = match self.header_lines {
            _ if !self.knows_names(sample) => None,
            Some(lines) => Some(self.within_given_lines(sample, lines)),
            None => self.named(sample),
        };
        found.filter(|found| self.is_wanted(sample, &found.names)).map_or(0, |found| found.names.len())
    }

    /// The names that were asked for. A number is a column's position instead, if there is such a column.
    fn wanted(&self, sample: &Sample) -> impl Iterator<Item = &String> {
        let widest = sample.rows.iter().map(|row| row.cells.len()).max().unwrap_or(usize::MAX);
        let is_position = move |name: &String| name.trim().parse().is_ok_and(|number: usize| number <= widest);
        self.input_format.names.iter().filter(move |name| !is_position(name))
    }

    fn knows_names(&self, sample: &Sample) -> bool {
        self.input_format.known_names().is_some() || self.wanted(sample).next().is_some()
    }

    fn is_wanted(&self, sample: &Sample, names: &[String]) -> bool {
        match self.input_format.known_names() {
            Some(known) => {
                are_same_names(known, names)
                    || (self.input_format.options.has_row_names && are_same_names(&known[1..], names))
            }
            None => self.wanted(sample).all(|name| !places_of(name, names).is_empty()),
        }
    }

    /// How many rows of the sample start within the given header lines. Empty lines alone are no header.
    pub(super) fn rows_in_header(&self, sample: &Sample) -> usize {
        let Some(lines @ 1..) = self.header_lines else { return 0 };
        let end = self.end_of_lines(lines);
        sample.rows.partition_point(|row| row.bytes.start < end).max(1).min(sample.rows.len())
    }

    fn end_of_lines(&self, lines: usize) -> usize {
        let ends = memchr::memchr_iter(b'\n', self.rows).map(|last| last + 1);
        self.above.len() + ends.take(lines).last().unwrap_or(0)
    }

    /// Picks the last of the given header lines that has the wanted names, or else the last of the widest ones.
    fn within_given_lines(&self, sample: &Sample, lines: usize) -> HeaderRow {
        let rows = &sample.rows[..self.rows_in_header(sample)];
        let in_rows = || (0..rows.len()).map(|row| sample.header_at(row));
        let in_comments = self.comments(sample).map(|comment| self.found_comment(comment));
        let is_named = |found: &HeaderRow| self.is_wanted(sample, &found.names);
        let named = self.knows_names(sample).then(|| in_rows().rev().chain(in_comments).find(is_named)).flatten();
        // A line of one cell above a table of many, such as a BED file's `track`, has no names.
        let width = usual_width(&sample.rows[rows.len()..]);
        let has_columns = width > 2 || (width > 1 && self.input_format.least_width > 1);
        let candidates = (0..rows.len()).filter(|&row| rows[row].cells.len() > 1 || !has_columns);
        let widest = || candidates.max_by_key(|&row| rows[row].extent).map(|row| sample.header_at(row));
        let end = self.end_of_lines(lines).max(rows.last().map_or(0, |last| last.bytes.end));
        HeaderRow { end, first_record: rows.len(), ..named.or_else(widest).unwrap_or(self.no_header()) }
    }

    /// The row or comment with the wanted names, provided that nothing above it could be the header instead.
    fn named(&self, sample: &Sample) -> Option<HeaderRow> {
        let full = first_full_row(sample).unwrap_or(0);
        let is_header = |&row: &usize| {
            let (above, table) = sample.rows.split_at(row);
            let extent = usual_extent(table).max(table[0].extent.min(usual_width(table)));
            // A header may lack one name, as R's does.
            let slack = usize::from(sample.looks_like_data(row));
            let is_narrower = |title: &SampleRow| title.filled() + slack * usize::from(title.filled() > 1) < extent;
            let is_title = row < full && sample.looks_like_header(full);
            !is_title && (above.iter().all(is_narrower) || sample.looks_like_header(row) || sample.is_set_off(row))
        };
        let rows = (0..sample.rows.len().min(full + 1)).rev().chain(full + 1..sample.rows.len());
        let row = rows.filter(|&row| self.is_wanted(sample, &sample.rows[row].cells)).find(is_header);
        if let Some(row) = row.filter(|&row| !sample.looks_like_data(row)) {
            return Some(sample.header_at(row));
        }
        let fits = |comment: &CommentLine| {
            let width = comment.cells.len();
            sample.rows.is_empty()
                || width == usual_width(&sample.rows)
                || (comment.is_like_names && width >= usual_extent(&sample.rows))
        };
        let mut comments = self.comments(sample);
        let comment = comments.find(|comment| fits(comment) && self.is_wanted(sample, &comment.cells));
        let comment = comment.filter(|comment| comment.is_like_names || !sample.looks_like_header(0));
        comment.map(|comment| self.found_comment(comment)).or(row.map(|row| sample.header_at(row)))
    }

    /// With no names to look for, a comment is the header if it is as wide as the table and the first row is data.
    fn comment_by_looks(&self, sample: &Sample) -> Result<Option<HeaderRow>> {
        let fits = |comment: &CommentLine| {
            (sample.rows.is_empty() || comment.cells.len() == usual_width(&sample.rows))
                && !comment.cells.iter().any(|cell| is_value(cell))
        };
        let mut names = self.comments(sample).filter(|comment| fits(comment) && comment.is_like_names);
        let is_above_data = sample.rows.is_empty() || sample.looks_like_data(0);
        match (names.next(), names.last()) {
            (Some(last), _) if last.is_directive => Ok(Some(self.found_comment(last))),
            _ if sample.looks_like_header(first_full_row(sample).unwrap_or(0)) => Ok(None),
            (Some(last), Some(first)) if last.cells.len() == first.cells.len() && !self.is_marked(&last) => {
                self.doubt(self.no_header(), first.bytes.start, "a comment", last.bytes.start).map(Some)
            }
            (Some(last), _) if is_above_data => Ok(Some(self.found_comment(last))),
            _ if is_above_data => Ok(None),
            (last, _) => {
                let lowest = || self.comments(sample).next().filter(|last| fits(last) && last.cells.len() > 1);
                let Some(last) = last.or_else(lowest) else { return Ok(None) };
                self.doubt(sample.header_at(0), last.bytes.start, "a comment", sample.rows[0].bytes.start).map(Some)
            }
        }
    }

    /// With no names to look for, the header is the first row as wide as most, unless something speaks against it.
    fn by_looks(&self, sample: &Sample) -> Result<HeaderRow> {
        if let Some(found) = self.comment_by_looks(sample)? {
            return Ok(found);
        }
        let Some(full) = first_full_row(sample) else { return Ok(self.no_header()) };
        let extent = usual_extent(&sample.rows[full..]);
        let may_be_header = |above: &SampleRow| above.filled() + 1 >= extent;
        let is_certain = sample.looks_like_header(full) || sample.is_set_off(full);
        let has_rival = sample.rows[..full].iter().any(may_be_header) && !is_certain;
        if full > 0 && (sample.looks_like_data(full) || has_rival) {
            // R's header lacks one name, and its quotes show that.
            let above = sample.header_at(full - 1);
            let is_from_r = full == 1 && self.has_row_names(&above, &sample.rows[full..]).is_ok_and(|has| has);
            return if is_from_r { Ok(above) } else { self.doubt_rows_above(sample, full) };
        }
        // A title may be as wide as the table. The header is then the next such row, or the one after that.
        let wide = (full + 1..sample.rows.len().saturating_sub(1)).filter(|&row| sample.rows[row].extent >= extent);
        for (row, distance) in wide.take_while(|&row| !sample.looks_like_data(row)).zip(1..=2) {
            let (first, later) = (&sample.rows[full], &sample.rows[row]);
            // Rows of one cell show nothing by their width, so a title of several words may be followed by another.
            let may_follow_title = distance == 1 || (extent == 1 && first.cells.concat().contains(' '));
            let is_wider = (first.extent + 1..=first.cells.len()).contains(&later.extent);
            if sample.looks_like_header(row) {
                return self.doubt_second_row(sample, row);
            } else if may_follow_title && (sample.is_set_off(row) || is_wider) {
                return self.doubt_rows_above(sample, row);
            }
        }
        if sample.looks_like_data(full) {
            return self.doubt_data(sample, full);
        }
        Ok(sample.header_at(full))
    }

    /// Whether every record starts with a cell that the header has no name for.
    pub(super) fn has_row_names(&self, found: &HeaderRow, records: &[SampleRow]) -> Result<bool> {
        let count = found.names.len();
        let is_one_short = records.iter().all(|row| row.cells.len() == count + 1);
        if count == 0 || self.input_format.options.has_row_names {
            let has_its_name = records.is_empty() && found.names.first().is_some_and(String::is_empty);
            return Ok(count > 0 && is_one_short && !has_its_name);
        }
        if !is_one_short || records.iter().all(|row| row.extent <= count) || self.input_format.only_plans {
            return Ok(false);
        }
        // R quotes the names of columns and of rows, and no two rows have the same one.
        let is_new = |place: usize| records[..place].iter().all(|row| row.cells[0] != records[place].cells[0]);
        if found.is_quoted && records.iter().all(|row| row.is_quoted) && (0..records.len()).all(is_new) {
            return Ok(true);
        }
        let cause = format!("the rows have {} cells and the header {count}", count + 1);
        Err(Error::bad_record(found.at, cause).with_remedy(Remedy::GiveRowNames))
    }

    /// The lines after the names that start with `#` are records, unless a flag or the format says that they are not.
    fn found_comment(&self, comment: CommentLine) -> HeaderRow {
        let takes_all = comment.is_directive || self.is_marked(&comment);
        let end = if takes_all { self.above.len() } else { comment.bytes.end };
        HeaderRow { names: comment.cells, at: comment.bytes.start, end, ..HeaderRow::default() }
    }

    fn no_header(&self) -> HeaderRow {
        HeaderRow { end: self.above.len(), ..HeaderRow::default() }
    }
}

/// The first row that is as wide as most. A row of one cell is a title, unless the table has one column.
fn first_full_row(sample: &Sample) -> Option<usize> {
    let has_columns = usual_width(&sample.rows) > 1 && sample.rows.iter().any(|row| row.extent > 1);
    let least = usual_extent(&sample.rows).max(1 + usize::from(has_columns));
    sample.rows.iter().position(|row| row.extent >= least)
}
