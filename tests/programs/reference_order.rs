//! The orders that GNU sort lacks, beside slow comparators that follow the manual and share no code with the encoder.

use std::cmp::Ordering;

use fastrand::Rng;

use crate::random_input::{pick, rounds};
use crate::support::Sandbox;

/// For each letter that reads a value, some values in rising order. Spellings of one value are separated by `=`.
const LADDERS: [(char, &str); 5] = [
    (
        'n',
        "-Infinity -1e30 -12345678901234567890.5 -1000=-1e3 -1.5=-1.50 -.001=-1E-3 0=-0=0.0=+0=0e9 1e-05=0.00001 .5=5e-1 \
         1=01=1.0 1.00000000000000000001 5=+5 10 999999999999999999 1000000000000000000=1e18 1e30 Infinity",
    ),
    ('g', "-inf=-Infinity -1e300 -2.5=-25e-1 0=-0=0.0 1e-300 .5=0x.8 1=1.0=+1 9 31=0x1F 1e3=1000 1e4000 inf=Infinity"),
    ('h', "-1G -2K -5 0=0K 1 999 1K=1k=1.0K=1KB=1KiB 1.5K 2000K 1M 10M 2G 1T"),
    ('M', "JAN=jan=Jan feb MAR Apr may jun=JUN jul aug sep oct nov DEC=dec"),
    ('V', "1~rc1 1 1.2=1.02 1.10 2 10 chr1 chr2=chr02 chr10 chrX v1.0"),
];
const PIECES: [&str; 17] =
    ["a", "A", "b", "B", "z", "_", "-", " ", "1", "10", "é", "\u{1}", "\u{2}", "\u{3}", ",", "\"", "x\ny"];
/// The lines of the file for `--key-order`.
const LISTED: [&str; 6] = ["chrM", "chr2", "chr10", "chr1", "Chr1", "chr1_alt"];
const WIDTH: usize = 3;

/// A cell's text. Only a JSON field can be missing.
type Cell = Option<String>;

/// The letters of a key, with `L` for one that follows `--key-order`.
fn compare_cells(a: &Cell, b: &Cell, letters: &str) -> Ordering {
    let ladder = LADDERS.iter().find(|ladder| letters.contains(ladder.0));
    let reads_value = letters.contains(['n', 'g', 'h', 'M']);
    let comparable = |cell: &Cell| -> Option<(Option<usize>, Vec<u8>)> {
        let text = cell.as_deref()?;
        let text = if reads_value || letters.contains(['b', 'L']) { text.trim_matches(' ') } else { text };
        let rank = match ladder {
            _ if reads_value && text.is_empty() => return None,
            _ if text.is_empty() => None,
            _ if letters.contains('L') => LISTED.iter().position(|listed| *listed == text),
            Some((_, steps)) => steps.split(' ').position(|step| step.split('=').any(|spelling| spelling == text)),
            None => None,
        };
        let bytes = (text.bytes().filter(|_| rank.is_none()))
            .filter(|byte| !letters.contains('d') || byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace())
            .filter(|byte| !letters.contains('i') || (b' '..=b'~').contains(byte))
            .map(|byte| if letters.contains('f') { byte.to_ascii_uppercase() } else { byte });
        Some((rank, bytes.collect()))
    };
    reversed_if(letters.contains('r'), comparable(a).cmp(&comparable(b)))
}

/// With no key, rows compare cell by cell, without the empty cells at their ends.
fn compare_rows(a: &[Cell], b: &[Cell], letters: &str) -> Ordering {
    if letters.contains(['n', 'g', 'h', 'M']) {
        return compare_cells(&a[0], &b[0], letters);
    }
    let [a_len, b_len] = [a, b].map(|row| row.iter().rposition(|cell| cell.as_deref() != Some("")).unwrap() + 1);
    let cells = a[..a_len].iter().zip(&b[..b_len]).map(|(a, b)| compare_cells(a, b, letters));
    cells.fold(Ordering::Equal, Ordering::then).then(reversed_if(letters.contains('r'), a_len.cmp(&b_len)))
}

fn reversed_if(is_reversed: bool, order: Ordering) -> Ordering {
    if is_reversed { order.reverse() } else { order }
}

/// A cell that is valid under the letters `kind`.
fn random_cell(random: &mut Rng, format: &str, kind: &str) -> Cell {
    let padded = |random: &mut Rng, text: &str| pick(random, &["_", "_", "_", " _", "_ "]).replace('_', text);
    let text = match LADDERS.iter().find(|ladder| kind.contains(ladder.0)) {
        _ if format == "--jsonl" && random.u8(..6) == 0 => return None,
        _ if kind == "L" => pick(random, &LISTED).to_owned(),
        _ if random.u8(..6) == 0 => return Some(String::new()),
        Some((_, steps)) => pick(random, &steps.split([' ', '=']).collect::<Vec<_>>()).to_owned(),
        None => {
            let pieces = if matches!(format, "--csv" | "--jsonl") { &PIECES[..] } else { &PIECES[..PIECES.len() - 2] };
            return Some((0..random.usize(1..3)).map(|_| pick(random, pieces)).collect());
        }
    };
    Some(if kind == "V" { text } else { padded(random, &text) })
}

fn written(random: &mut Rng, format: &str, row: &[Cell]) -> String {
    let cells = row.iter().enumerate().filter_map(|(column, cell)| match (format, cell) {
        ("--jsonl", None) => pick(random, &[None, Some("null"), Some("NaN")]).map(|no| format!("\"c{column}\":{no}")),
        ("--jsonl", Some(text)) => {
            let is_bare = serde_json::from_str::<f64>(text).is_ok() && !text.contains(' ') && random.bool();
            Some(format!("\"c{column}\":{}", if is_bare { text.clone() } else { serde_json::to_string(text).unwrap() }))
        }
        ("--csv", Some(text)) if text.contains([',', '"', '\n']) || random.u8(..4) == 0 => {
            Some(format!("\"{}\"", text.replace('"', "\"\"")))
        }
        _ => cell.clone(),
    });
    let cells: Vec<_> = cells.collect();
    match format {
        "--jsonl" => format!("{{{}}}", cells.join(",")),
        "--csv" => cells.join(","),
        _ => cells.join("\t"),
    }
}

/// Sorts random rows by `key_count` random keys. The `format` is a flag, or empty for tab-separated plain lines.
fn check_table(seed: u64, format: &str, key_count: usize) {
    let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::new());
    let modifiers = |random: &mut Rng, all: &str| all.chars().filter(|_| random.u8(..3) == 0).collect::<String>();
    let choices: &[_] = match (format, key_count) {
        ("", _) => &["L"],
        (_, 0) => &["", "", "f", "d", "i", "df", "V", "n", "g", "h", "M"],
        _ => &["", "", "f", "d", "i", "if", "V", "n", "n", "g", "h", "M", "L"],
    };
    let mut kinds = [(); WIDTH].map(|()| pick(random, choices));
    let mut global = modifiers(random, "br");
    if key_count == 0 {
        kinds = [kinds[0]; WIDTH];
        global += kinds[0];
    }
    let (header, format_flags) = match format {
        "--csv" => ("c0,c1,c2\n", "--csv --header=1 --all-rows"),
        "--tsv" => ("c0\tc1\tc2\n", "--tsv --header=1 --all-rows"),
        "--jsonl" => ("", "--jsonl"),
        _ => ("", r"-t '\t'"),
    };
    let ties = pick(random, &["", "-s", "-u"]);
    let mut flags = format!("{format_flags} {ties}");
    flags.extend(global.chars().map(|letter| format!(" -{letter}")));
    let mut keys = Vec::new();
    for number in 1..=key_count {
        let column = random.usize(..WIDTH);
        let own = kinds[column].replace('L', "") + &modifiers(random, "br");
        flags += &match format {
            "" => format!(" -k{0}{own},{0}", column + 1),
            _ if own.is_empty() => format!(" --by c{column}:text"),
            _ => format!(" --by c{column}:{own}"),
        };
        if kinds[column] == "L" {
            flags += &format!(" --key-order {number}:listed");
        }
        let mut letters = format!("{}{}", kinds[column], if own.is_empty() { &global } else { &own });
        // A global -r reverses every --by, and not only a key that has no letters.
        if !format.is_empty() && !own.is_empty() && global.contains('r') {
            letters = if own.contains('r') { letters.replace('r', "") } else { letters + "r" };
        }
        keys.push((column, letters));
    }

    let mut rows = Vec::new();
    while rows.len() < 80 {
        let row = kinds.map(|kind| random_cell(random, format, kind));
        // A row of nothing is not a record.
        if row.iter().flatten().any(|text| !text.trim().is_empty()) {
            rows.push((written(random, format, &row), row));
        }
    }
    let file = |rows: &[(String, _)]| rows.iter().fold(header.to_owned(), |file, row| file + &row.0 + "\n");
    sandbox.write("in", file(&rows));
    sandbox.write("listed", LISTED.join("\t100\n"));

    let by_keys = |a: &[Cell; WIDTH], b: &[Cell; WIDTH]| match key_count {
        0 => compare_rows(a, b, &global),
        _ => keys
            .iter()
            .fold(Ordering::Equal, |order, (at, letters)| order.then(compare_cells(&a[*at], &b[*at], letters))),
    };
    rows.sort_by(|a, b| match ties {
        "" => by_keys(&a.1, &b.1).then(reversed_if(global.contains('r'), a.0.cmp(&b.0))),
        _ => by_keys(&a.1, &b.1),
    });
    if ties == "-u" {
        // A record that lacks a key is not a duplicate of any other.
        let has_keys = |row: &[Cell; WIDTH]| {
            keys.iter().all(|(at, letters)| match &row[*at] {
                Some(text) => format != "--jsonl" || !text.is_empty() || !letters.contains(['n', 'g', 'h', 'M']),
                None => false,
            })
        };
        let mut kept: Vec<[Cell; WIDTH]> = Vec::new();
        rows.retain(|(_, row)| {
            let is_duplicate = has_keys(row) && kept.iter().any(|first| has_keys(first) && by_keys(first, row).is_eq());
            kept.push(row.clone());
            !is_duplicate
        });
    }
    let resources = pick(random, &["", "-S 2K"]);
    let line = format!("mr-sort {flags} {resources} in > out; mr-sort {flags} -c out; cat out # seed {seed}");
    assert_eq!(sandbox.ok(&line), file(&rows), "{line}");
}

#[test]
fn named_columns_compare_as_the_manual_says() {
    for seed in rounds(240) {
        check_table(seed, ["--csv", "--tsv", "--jsonl"][seed as usize % 3], 1 + seed as usize / 3 % 3);
    }
}

#[test]
fn whole_rows_compare_cell_by_cell() {
    rounds(100).for_each(|seed| check_table(seed, ["--csv", "--tsv"][seed as usize % 2], 0));
}

#[test]
fn listed_keys_of_plain_lines_follow_their_file() {
    rounds(20).for_each(|seed| check_table(seed, "", 1 + seed as usize % 2));
}

/// One `-k` of Hadoop's `KeyFieldBasedComparator`. An edge is a field and a byte, and byte 0 ends a field.
struct HadoopRange {
    start: (usize, usize),
    end: Option<(usize, usize)>,
    letters: &'static str,
}

impl HadoopRange {
    fn select<'a>(&self, key: &'a str) -> Option<&'a str> {
        let fields: Vec<_> = key.split(':').collect();
        let start_of = |field: usize| fields[..field - 1].iter().map(|field| field.len() + 1).sum::<usize>();
        let start = (self.start.0 <= fields.len()).then(|| start_of(self.start.0) + self.start.1 - 1)?;
        let end = match self.end.filter(|end| end.0 <= fields.len()) {
            None => key.len(),
            Some((field, 0)) => start_of(field) + fields[field - 1].len(),
            Some((field, byte)) => start_of(field) + byte,
        };
        (start < key.len()).then(|| &key[start..end.clamp(start, key.len())])
    }

    fn compare(&self, a: &str, b: &str) -> Ordering {
        let order = match (self.select(a), self.select(b)) {
            (Some(a), Some(b)) if self.letters.contains('n') => compare_as_hadoop_numbers(a, b),
            (a, b) => a.cmp(&b),
        };
        reversed_if(self.letters.contains('r'), order)
    }
}

/// Hadoop's own steps. It never parses a number, and compares the two texts side by side.
fn compare_as_hadoop_numbers(a: &str, b: &str) -> Ordering {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let is_zero = |text: &str| digits(text.trim_start_matches(['-', '0', '.'])) == 0;
    match (a.starts_with('-'), b.starts_with('-')) {
        (left, right) if left != right && is_zero(a) && is_zero(b) => return Ordering::Equal,
        (left, right) if left != right => return right.cmp(&left),
        _ => {}
    }
    let [x, y] = [a, b].map(|text| text.trim_start_matches('-').trim_start_matches('0'));
    let shared = x.bytes().zip(y.bytes()).take_while(|(x, y)| x == y && x.is_ascii_digit()).count();
    let (x, y) = (&x[shared..], &y[shared..]);
    let order = if (x.starts_with('.') && digits(y) == 0) || (y.starts_with('.') && digits(x) == 0) {
        let [x, y] = [x, y].map(|rest| rest.strip_prefix('.').unwrap_or_default());
        x[..digits(x)].trim_end_matches('0').cmp(y[..digits(y)].trim_end_matches('0'))
    } else {
        // A side that has ended offers its very first byte.
        let next = |rest: &str, whole: &str| rest.bytes().chain(whole.bytes()).next();
        digits(x).cmp(&digits(y)).then(next(x, a).cmp(&next(y, b)))
    };
    reversed_if(a.starts_with('-'), order)
}

#[test]
fn key_fields_compare_as_in_hadoop() {
    // Hadoop's order is not transitive where fractions meet leading zeros or trailing text, so they are kept apart.
    const DECIMALS: &str = "-10,-1.5,-1.25,-1,-1.0,-0,0,0.0,.5,0.5,1,1.0,1.5,1.50,12,12.0,99999999999999999999999";
    const ODD_INTEGERS: &str = "-12,-012,-3,0,00,007,7,010,10,+5, 5,3,1e3,2,abc,abd,1,5,5a,5b";
    for seed in rounds(30) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::new());
        let values: Vec<_> = pick(random, &[DECIMALS, ODD_INTEGERS]).split(',').collect();
        let range = |random: &mut Rng| {
            let (field, letters) = (random.usize(1..=3), pick(random, &["", "r", "n", "nr"]));
            let end = random.bool().then(|| (field + random.usize(..2), random.usize(..4)));
            match letters.contains('n') {
                true => HadoopRange { start: (field, 1), end: Some((field, 0)), letters },
                false => HadoopRange { start: (field, random.usize(1..3)), end, letters },
            }
        };
        let ranges: Vec<_> = (0..random.usize(1..=3)).map(|_| range(random)).collect();
        let option = |HadoopRange { start, end, letters }: &HadoopRange| {
            let end = end.map(|(field, byte)| if byte == 0 { format!(",{field}") } else { format!(",{field}.{byte}") });
            format!("-k{}.{}{}{letters} ", start.0, start.1, end.unwrap_or_default())
        };
        let key =
            |random: &mut Rng| (0..pick(random, &[1, 3, 3, 3])).map(|_| pick(random, &values)).collect::<Vec<_>>();
        let mut keys: Vec<_> = (0..200).map(|_| key(random).join(":")).collect();
        sandbox.write("in", keys.join("\n"));

        let line = format!(
            "mr-streaming -D mapreduce.map.output.key.field.separator=: \
             -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
             -D mapreduce.partition.keycomparator.options='{}' -input in -output out -mapper cat -reducer cat
             cut -f1 out/part-00000 # seed {seed}",
            ranges.iter().map(option).collect::<String>()
        );
        let output = sandbox.ok(&line);
        let mut sorted: Vec<_> = output.lines().collect();
        // Hadoop leaves the order of equal keys open.
        for pair in sorted.windows(2) {
            let order = ranges.iter().fold(Ordering::Equal, |order, range| order.then(range.compare(pair[0], pair[1])));
            assert!(order.is_le(), "{pair:?}\n{line}");
        }
        sorted.sort();
        keys.sort();
        assert_eq!(sorted, keys, "{line}");
    }
}
