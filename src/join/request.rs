//! Makes the spec of a join, once the start of each input has been read.

use std::collections::HashSet;

use super::members::SUFFIX;
use super::{JoinEncoder, RowMaker};
use crate::error::{Error, Result, excerpt};
use crate::field::{Fields, Parser, json};
use crate::memory::{Buffer, Padded};
use crate::record::{Header, InputFormat, LineEnd, Row, are_same_names, listed, put_cell};
use crate::spec::{
    CellRows, CellSyntax, Fold, Framing, Join, JoinColumn, Key, LineKind, RowShape, Side, Spec, WantedRows, plain_name,
};
use crate::text::{ByteString, without_bom};

/// What the flags say about the rows.
#[derive(Clone)]
pub(crate) struct JoinRequest {
    pub rows: WantedRows,
    pub columns: WantedColumns,
    pub filler: ByteString,
}

#[derive(Clone, PartialEq)]
pub(crate) enum WantedColumns {
    LeftRecord,
    /// In plain lines, as many as each record has.
    All,
    /// As many as the first line of each input has.
    LikeFirstLines,
    Listed(Vec<JoinColumn>),
}

/// One input of a join. Its spec has the keys, but not yet the shape of the rows.
#[derive(Clone)]
pub(crate) struct JoinInput {
    pub spec: Spec,
    pub input_format: InputFormat,
    pub first: FirstRecord,
}

/// What the first records of an input show.
#[derive(Clone, Default)]
pub(crate) struct FirstRecord {
    /// How many fields the first has, if they are plain lines.
    width: Option<usize>,
    /// The first key that is not empty, as a message shows it.
    key: Option<String>,
    /// The names of the first one's members, if it is a JSON object.
    members: Option<Vec<String>>,
}

impl FirstRecord {
    /// Takes the first chunk of an input's records.
    pub(crate) fn of(spec: &Spec, records: Padded) -> Self {
        let (mut first, mut parser, mut start) = (Self::default(), Parser::new(spec), 0);
        for end in spec.framing.scanner().ends(records.bytes()) {
            let record = records.slice(std::mem::replace(&mut start, end)..end - 1);
            first.width.get_or_insert_with(|| count_fields(spec, record));
            if parser.scan(record).is_ok_and(|kind| kind == LineKind::Record) {
                first.members.get_or_insert_with(|| member_names(without_bom(record.bytes())));
                let text = |key| if spec.is_whole_row(key) { record } else { parser.key_text(key, record) };
                let texts: Vec<_> = spec.keys.iter().map(|key| text(key).bytes()).collect();
                first.key =
                    Some(texts.iter().map(|text| format!("'{}'", excerpt(text))).collect::<Vec<_>>().join(" with "));
                if texts.iter().all(|text| !text.is_empty()) {
                    break;
                }
            }
        }
        first
    }
}

fn member_names(object: &[u8]) -> Vec<String> {
    let mut members = Vec::new();
    json::find_members(object, &mut members);
    members.into_iter().map(|[name, _]| String::from_utf8_lossy(&json::string_text(&object[name])).into()).collect()
}

fn count_fields(spec: &Spec, line: Padded) -> usize {
    let mut fields = Fields::all(spec.separator);
    fields.scan(line);
    fields.width(line)
}

/// What to say if the join turns out to have no match. A key of each side usually shows why.
pub(crate) fn no_match_message(inputs: &[JoinInput; 2]) -> String {
    let [left, right] = Side::BOTH.map(|side| match &inputs[side as usize].first.key {
        Some(key) => format!("a key on the {} is {key}", side.name()),
        None => format!("the {} has no records", side.name()),
    });
    format!("the inputs have no key in common: {left}, and {right}")
}

impl JoinInput {
    fn header(&self) -> &Header {
        static NONE: std::sync::LazyLock<Header> = std::sync::LazyLock::new(Header::default);
        self.input_format.first.as_ref().unwrap_or(&NONE)
    }

    /// The last line of the header of plain lines.
    fn header_line(&self) -> Option<Buffer> {
        let (text, terminator) = (self.header().text.bytes(), self.spec.framing.terminator());
        let last = text.trim_suffix(&[terminator]).rsplit(|&byte| byte == terminator).next();
        last.filter(|_| !text.is_empty()).map(Buffer::from)
    }

    /// The place of each key's cell or field. A table with nothing in it counts as having just its keys.
    fn key_places(&self) -> Vec<usize> {
        let place = |field: usize| self.spec.column(field).and_then(|column| column.place).unwrap_or(field - 1);
        self.spec.keys.iter().map(|key| place(key.start.field)).collect()
    }

    /// The name of each of a table's columns. Without a header they are empty.
    fn names(&self) -> Vec<Vec<u8>> {
        let (header, table) = (self.header(), self.spec.table.as_ref());
        let Some(separator) = header.separator else {
            return table.iter().flat_map(|table| &table.columns).map(|column| column.name.clone().into()).collect();
        };
        if header.names.is_empty() {
            return vec![Vec::new(); header.shape.width];
        }
        // The header's own list has lost any bytes that are not UTF-8.
        let line = Buffer::from(header.text_lines().next_back().unwrap_or_default());
        let mut row = Row::new(self.spec.framing, separator, table.map_or_default(|table| table.syntax));
        if !are_same_names(&row.texts(&line), &header.names) || row.width() != header.names.len() {
            return header.names.iter().map(|name| name.clone().into()).collect();
        }
        let name = |place| {
            let mut text = Buffer::default();
            row.append_text(line.padded(), place, &mut text);
            text.to_vec()
        };
        (0..row.width()).map(name).collect()
    }

    /// How the cells of a table are written.
    fn dialect(&self) -> (Framing, Option<u8>, CellSyntax) {
        (self.spec.framing, self.spec.separator, self.spec.table.as_ref().map_or_default(|table| table.syntax))
    }
}

impl JoinRequest {
    pub(crate) fn spec(&self, inputs: &[JoinInput; 2]) -> Result<Spec> {
        let [left, right] = inputs;
        if self.rows.unpaired[Side::Right as usize] {
            check_notations(&left.spec, &right.spec)?;
        }
        let mut specs = [left.spec.clone(), Spec { header: None, fold: Fold::None, ..right.spec.clone() }];
        let (shape, header) = match &left.spec.table {
            _ if self.columns == WantedColumns::LeftRecord => {
                check_whole_rows(inputs)?;
                (RowShape::LeftRecord, left.spec.header.clone())
            }
            None => {
                let shape = RowShape::Cells(self.rows_of_lines(inputs));
                (shape.clone(), header_of_lines(shape, inputs)?)
            }
            Some(_) if left.spec.is_json() => (members(left), None),
            Some(_) => {
                // A row with more cells would push those of the other side out of their columns.
                for (table, input) in specs.iter_mut().filter_map(|spec| spec.table.as_mut()).zip(inputs) {
                    table.width = Some(input.names().len());
                }
                let rows = rows_of_tables(inputs)?;
                let header = header_of_tables(&rows, inputs);
                (RowShape::Cells(rows), header)
            }
        };
        let ([left, right], join) = (specs, Join { reads: Side::Left, wanted: self.rows, shape });
        Ok(Spec { fold: Fold::Join { join: Box::new(join), right: Some(Box::new(right)) }, header, ..left })
    }

    fn rows_of_lines(&self, inputs: &[JoinInput; 2]) -> CellRows {
        let (spec, keys) = (&inputs[0].spec, inputs.each_ref().map(|input| input.key_places()[0]));
        let others = |side: Side| {
            let (input, key) = (&inputs[side as usize], keys[side as usize]);
            if self.columns == WantedColumns::All {
                return vec![JoinColumn::AllBut(side, key)];
            }
            let width = input.header_line().map(|line| count_fields(spec, line.padded())).or(input.first.width);
            (0..width.unwrap_or(0)).filter(|&place| place != key).map(|place| JoinColumn::Cell(side, place)).collect()
        };
        let columns = match &self.columns {
            WantedColumns::Listed(columns) => columns.clone(),
            _ => [vec![JoinColumn::Key(keys)], others(Side::Left), others(Side::Right)].concat(),
        };
        CellRows {
            columns,
            framing: spec.framing,
            separator: spec.separator.filter(|&byte| byte != spec.framing.terminator()).unwrap_or(b' '),
            filler: self.filler.clone(),
            ends_in_crlf: false,
            copies: [spec.separator.is_some() && self.filler.bytes().is_empty(); 2],
        }
    }
}

/// The keys of unpaired right records go into the left's columns as they are written. A column must not end up with
/// both orders of day and month, or with both decimal marks.
fn check_notations(left: &Spec, right: &Spec) -> Result<()> {
    let clues = |spec: &Spec, key: &Key| spec.notation().first_rows.get(&key.start.field).copied().unwrap_or_default();
    for (left_key, right_key) in left.keys.iter().zip(&right.keys) {
        let (of_left, of_right) = (clues(left, left_key), clues(right, right_key));
        if of_left.completed_by(of_right) != of_left | of_right {
            let name = left.name_of_field(left_key.start.field);
            let cause = format!("the inputs write {name} in different ways, which a right or a full join would mix");
            return Err(Error::bad_input(cause + "; make them alike, or swap the inputs for a left join"));
        }
    }
    Ok(())
}

/// Whole rows are compared cell by cell, so their columns must be in one order.
fn check_whole_rows(inputs: &[JoinInput; 2]) -> Result<()> {
    let ([left, right], spec) = (inputs.each_ref().map(JoinInput::header), &inputs[0].spec);
    let have_names = !spec.is_json() && !left.names.is_empty() && !right.names.is_empty();
    if spec.is_whole_row(&spec.keys[0]) && have_names && !are_same_names(&left.names, &right.names) {
        let [left, right] = [left, right].map(|header| format!("{} has {}", header.input, listed(&header.names)));
        return Err(Error::bad_input(format!("whole rows need the same columns, but {left}, and {right}")));
    }
    Ok(())
}

/// The two header lines are joined as if they matched.
fn header_of_lines(shape: RowShape, inputs: &[JoinInput; 2]) -> Result<Option<ByteString>> {
    let join = Join { reads: Side::Left, wanted: WantedRows { paired: true, unpaired: [true; 2] }, shape };
    let mut payloads = [None, None];
    for (reads, input) in Side::BOTH.into_iter().zip(inputs) {
        let Some(line) = input.header_line() else { continue };
        let (mut parser, join) = (Parser::of_all_fields(&input.spec), Join { reads, ..join.clone() });
        parser.scan(line.padded())?;
        let mut encoder = JoinEncoder::new(&input.spec, &join);
        payloads[reads as usize] = Some(Buffer::from(encoder.payload(&parser, line.padded())?.bytes()));
    }
    Ok(payloads.iter().any(Option::is_some).then(|| {
        let mut row = Buffer::default();
        RowMaker::new(&join).put(payloads.each_ref().map(|payload| payload.as_ref().map(Buffer::padded)), &mut row);
        ByteString::from_bytes(&row[..])
    }))
}

/// The rows have the left's separator. They get the usual quotes, unless the flags say otherwise or both inputs do without.
fn rows_of_tables(inputs: &[JoinInput; 2]) -> Result<CellRows> {
    let ([left, right], separator) = (inputs, inputs[0].spec.separator.unwrap_or(b','));
    let (framing, _, CellSyntax { keeps_quotes, .. }) = left.dialect();
    let have_rows = inputs.iter().all(|input| input.header().separator.is_some());
    if keeps_quotes && framing.escape().is_none() && have_rows && left.spec.separator != right.spec.separator {
        return Err(Error::bad_input("the inputs have different separators, so the result needs quotes; allow them"));
    }
    let is_kept = left.spec.has_own_quoting() || left.dialect() == right.dialect();
    let framing = if is_kept { framing } else { Framing::Csv(separator) };
    let dialect = (framing, Some(separator), CellSyntax { keeps_quotes, skips_space: false });
    let (left_keys, right_keys) = (left.key_places(), right.key_places());
    let of_left = |place| match left_keys.iter().position(|&key| key == place) {
        Some(key) => JoinColumn::Key([place, right_keys[key]]),
        None => JoinColumn::Cell(Side::Left, place),
    };
    let mut columns: Vec<_> = (0..left.names().len()).map(of_left).collect();
    let key_place = |column: &JoinColumn| if let &JoinColumn::Key([_, place]) = column { Some(place) } else { None };
    let keys: Vec<_> = columns.iter().filter_map(key_place).collect();
    let others = (0..right.names().len()).filter(|place| !keys.contains(place));
    columns.extend(others.map(|place| JoinColumn::Cell(Side::Right, place)));
    Ok(CellRows {
        columns,
        framing,
        separator,
        filler: ByteString::default(),
        ends_in_crlf: left.header().shape.line_end == LineEnd::CrLf,
        copies: inputs.each_ref().map(|input| input.dialect() == dialect),
    })
}

fn header_of_tables(rows: &CellRows, inputs: &[JoinInput; 2]) -> Option<ByteString> {
    if inputs.iter().all(|input| input.header().names.is_empty()) {
        return None;
    }
    // Columns are found by name in any case, so names that differ only in case would be ambiguous.
    let plain = |name: &Vec<u8>| str::from_utf8(name).map_or_else(|_| name.clone(), |name| plain_name(name).into());
    let [mut names, right_names] = inputs.each_ref().map(JoinInput::names);
    let of_left: HashSet<_> = names.iter().filter(|name| !name.is_empty()).map(plain).collect();
    let mut taken: HashSet<_> = names.iter().chain(&right_names).map(plain).collect();
    for column in &rows.columns {
        let &JoinColumn::Cell(Side::Right, place) = column else { continue };
        let mut name = right_names[place].clone();
        let mut is_taken = of_left.contains(&plain(&name));
        while is_taken {
            name = [name.trim_ascii_end(), SUFFIX.as_bytes()].concat();
            is_taken = !taken.insert(plain(&name));
        }
        names.push(name);
    }
    // A spreadsheet needs the byte order mark to read UTF-8.
    let left_header = inputs[0].header().text.bytes();
    let mut line = Buffer::from(&left_header[..left_header.len() - without_bom(left_header).len()]);
    for (index, name) in names.iter().enumerate() {
        line.put([rows.separator], (index > 0).into());
        put_cell(name, rows.framing, rows.separator, &mut line);
    }
    let ends_in_cr = inputs[0].spec.table.as_ref().is_some_and(|table| table.ends_rows_in_cr);
    line.put(*b"\r", (rows.ends_in_crlf || ends_in_cr).into());
    line.put(*b"\n", (!ends_in_cr).into());
    Some(ByteString::from_bytes(&line[..]))
}

fn members(left: &JoinInput) -> RowShape {
    let paths = &left.header().names;
    let spelled =
        |name: &String| paths.iter().find(|path| plain_name(path) == plain_name(name)).unwrap_or(name).clone();
    let keys = left.spec.keys.iter().filter_map(|key| left.spec.column(key.start.field));
    let left_names = left.first.members.clone().unwrap_or_default();
    RowShape::Members { left_names, key_names: keys.map(|column| spelled(&column.name)).collect() }
}
