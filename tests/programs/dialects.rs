//! Random tables in random dialects. Each sorts as the `csv` crate reads it, or is refused with its cause.

use fastrand::Rng;

use crate::random_input::{pick, resources, rounds};
use crate::support::Sandbox;

const NAMES: [&str; 6] = ["name", "city", "Amount", "day", "note", "unit price"];
const WORDS: [&str; 9] = ["Oslo", "Rome", "ada", "bo", "bo b", "Zürich", "x", "New York", "pear"];
const AWKWARD: [&str; 13] = ["a", "B", "é", " b", ",", ", ", ";", "|", "\t", "\"", "\n", "\\", "#"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Words,
    Integers,
    DecimalCommas,
    Dates,
    Awkward,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    WhereNeeded,
    Everywhere,
    /// As MySQL does it.
    Backslashes,
}

struct Dialect {
    separator: char,
    quoting: Quoting,
    line_end: &'static str,
}

impl Dialect {
    fn row(&self, cells: &[String]) -> String {
        let written = |cell: &String| match self.quoting {
            Quoting::Backslashes => format!("\"{}\"", cell.replace('\\', r"\\").replace('"', "\\\"")),
            Quoting::WhereNeeded if !cell.contains([self.separator, '"', '\n']) => cell.clone(),
            _ => format!("\"{}\"", cell.replace('"', "\"\"")),
        };
        cells.iter().map(written).collect::<Vec<_>>().join(&self.separator.to_string()) + self.line_end
    }

    /// The rows that are not empty.
    fn read(&self, text: &str) -> Vec<Vec<String>> {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(self.separator as u8);
        reader.escape((self.quoting == Quoting::Backslashes).then_some(b'\\'));
        let rows = reader.from_reader(text.as_bytes()).into_deserialize::<Vec<String>>().map(Result::unwrap);
        rows.filter(|row| row.iter().any(|cell| !cell.trim().is_empty())).collect()
    }
}

fn random_cell(random: &mut Rng, kind: Kind) -> String {
    match kind {
        Kind::Words => pick(random, &WORDS).to_owned(),
        Kind::Integers => random.i32(-20..2000).to_string(),
        Kind::DecimalCommas => format!("{},{}", random.u8(..), random.u8(..100)),
        Kind::Dates => format!("2026-{:02}-{:02}", random.u8(1..13), random.u8(1..29)),
        Kind::Awkward => (0..random.usize(..3)).map(|_| pick(random, &AWKWARD)).collect::<String>() + "z",
    }
}

struct Case {
    dialect: Dialect,
    text: String,
    /// What must stay on top, and the rows in their right order.
    top: String,
    sorted: Vec<Vec<String>>,
    /// What a user would type first, and what leaves nothing to infer.
    flags: String,
    all_flags: String,
    /// Whether it has a header, several columns, and none of the awkward cells.
    is_ordinary: bool,
}

fn random_case(random: &mut Rng) -> Case {
    let all_kinds = [Kind::Words, Kind::Integers, Kind::DecimalCommas, Kind::Dates, Kind::Awkward];
    let kinds: Vec<_> = (0..random.usize(1..=5)).map(|_| pick(random, &all_kinds)).collect();
    let dialect = Dialect {
        // One column shows no separator, so it has that of its flag.
        separator: pick(random, &[',', '\t', ',', ';', '|'][..if kinds.len() > 1 { 5 } else { 2 }]),
        quoting: pick(random, &[Quoting::WhereNeeded, Quoting::WhereNeeded, Quoting::Everywhere, Quoting::Backslashes]),
        line_end: pick(random, &["\n", "\n", "\r\n", "\r"]),
    };
    let (width, end) = (kinds.len(), dialect.line_end);
    let mut names = NAMES.map(str::to_owned).to_vec();
    random.shuffle(&mut names);
    names.truncate(width);

    let has_header = random.u8(..5) > 0;
    let padding = dialect.separator.to_string().repeat(width - 1);
    let titles = [
        format!("Sales report{end}"),
        format!("Sales report{padding}{end}{padding}{end}"),
        format!("Sales, first quarter{end}Exported on 2026-03-14{end}{end}"),
        format!("# Exported: 2026-03-14{end}# By \"hand\", slowly{end}"),
        format!("sep={}{end}", dialect.separator),
    ];
    // Above a single column of words, nothing but an empty line can tell a title from a header.
    let is_told = |title: &&String| width > 1 || !title.starts_with("Sales") || title.ends_with(&end.repeat(2));
    let title =
        random.choice(&titles).filter(is_told).filter(|_| has_header && random.bool()).cloned().unwrap_or_default();
    let header = if has_header { dialect.row(&names) } else { String::new() };
    let top = format!("{}{title}{header}", pick(random, &["", "", "\u{FEFF}"]));

    let (mut body, mut repeated) = (String::new(), String::new());
    for number in 0..pick(random, &[3, 8, 40, 3000]) {
        let gap = if number > 2 && random.u8(..30) == 0 { pick(random, &[end, &header]) } else { "" };
        let mut cells: Vec<_> = kinds.iter().map(|&kind| random_cell(random, kind)).collect();
        if number > 2 && width > 1 && random.u8(..10) == 0 {
            cells[random.usize(..width)].clear();
        }
        let row = dialect.row(&cells);
        repeated += &(if width > 1 { gap } else { "" }.to_owned() + &row);
        body += &row;
    }
    let text = format!("{top}{}", if random.bool() { &repeated } else { repeated.trim_end_matches(['\r', '\n']) });

    let (mut sorted, column) = (dialect.read(&body), random.usize(..width));
    let key = match random.u8(..4) {
        0 => String::new(),
        1 | 2 if has_header => format!("--by '{}:text'", names[column]),
        _ => format!("-k{0},{0}", column + 1),
    };
    let key_of = |row: &Vec<String>| if key.is_empty() { row.clone() } else { vec![row[column].clone()] };
    sorted.sort_by_key(key_of);
    let is_unique = random.u8(..4) == 0;
    if is_unique {
        sorted.dedup_by_key(|row| key_of(row));
    }

    let is_tsv = dialect.separator == '\t' || (width > 1 && random.u8(..5) == 0);
    let format = if is_tsv { "--tsv" } else { "--csv" };
    let escape = if dialect.quoting == Quoting::Backslashes { r"--escape '\'" } else { "" };
    let common = format!("{format} {key} {escape} {}", if is_unique { "-u" } else { "-s" });
    // Only numbers or dates can show that a user has forgotten --header=0.
    let has_values = kinds.iter().any(|kind| matches!(kind, Kind::Integers | Kind::Dates));
    let no_header = if has_header || (has_values && random.bool()) { "" } else { "--header=0" };
    let lines = top.matches(end).count();
    Case {
        flags: format!("{common} {no_header}"),
        all_flags: format!("{common} -t '{}' --header={lines} --quotes", dialect.separator),
        is_ordinary: has_header && width > 1 && !kinds.contains(&Kind::Awkward),
        dialect,
        text,
        top,
        sorted,
    }
}

impl Case {
    #[track_caller]
    fn check(&self, output: &[u8], context: &str) {
        let output = str::from_utf8(output).unwrap().trim_start_matches('\u{FEFF}');
        let mut expected = self.dialect.read(self.top.trim_start_matches('\u{FEFF}'));
        expected.extend(self.sorted.clone());
        let start: String = self.text.chars().take(400).collect();
        assert!(self.dialect.read(output) == expected, "{context}\n{start:?}");
        assert!(output.ends_with(self.dialect.line_end), "{context}\n{start:?}");
    }
}

#[test]
fn a_random_table_sorts_as_another_reader_reads_it_or_is_refused_with_its_cause() {
    const CAUSES: [&str; 10] = [
        "the separator has two readings",
        "cannot tell where the header is",
        "looks like data",
        "has words above a column of numbers",
        "--quotes if",
        "--row-names if",
        "may be a comment",
        "may be the title of another export",
        "which has that name, is the header",
        "text follows a closing quote",
    ];
    let (sandbox, mut ordinary, mut refused) = (Sandbox::new(), 0, 0);
    for seed in rounds(500) {
        let random = &mut Rng::with_seed(seed);
        let (case, ours) = (random_case(random), resources(random));
        sandbox.write("in", &case.text);
        let line = format!("mr-sort {} {ours} in # seed {seed}", case.flags);
        let output = sandbox.run(&line);
        ordinary += u32::from(case.is_ordinary);
        if output.status.success() {
            case.check(&output.stdout, &line);
            continue;
        }
        let (message, start) =
            (String::from_utf8_lossy(&output.stderr), case.text.chars().take(400).collect::<String>());
        assert!(
            message.starts_with("mr-sort: in:") && CAUSES.iter().any(|cause| message.contains(cause)),
            "{line}\n{message}{start:?}"
        );
        assert!(output.status.code() == Some(2) && output.stdout.is_empty(), "{line}");
        refused += u32::from(case.is_ordinary);
        // The flags leave nothing in doubt but a row that may be a comment or a title.
        let line = format!("mr-sort {} {ours} in # seed {seed}", case.all_flags);
        let output = sandbox.run(&line);
        if !String::from_utf8_lossy(&output.stderr).contains("--all-rows") {
            case.check(&output.stdout, &line);
        }
    }
    assert!(refused * 20 < ordinary, "{refused} of {ordinary} ordinary tables were refused");
}

#[test]
fn stages_and_jobs_read_a_random_table_as_mr_sort_does() {
    let (sandbox, mut compared) = (Sandbox::new(), 0);
    for seed in rounds(40) {
        let random = &mut Rng::with_seed(seed);
        let case = random_case(random);
        // Without a key, -s goes by the first column in a job.
        let has_key = case.flags.contains("-k") || case.flags.contains("--by");
        let flags = if has_key { case.flags.clone() } else { case.flags.replace(" -s", "") };
        sandbox.write("in", &case.text);
        if !sandbox.run(&format!("mr-sort {flags} in in > expected")).status.success() {
            continue;
        }
        let size = (case.text.len() / random.usize(1..9)).max(1);
        let job = format!("in in -o out --overwrite {flags} --split-size {size} --total-order --partitions 3");
        sandbox.same(&format!("mr-jobtracker run -q {job}; cat out/* # seed {seed}"), "cat expected");
        sandbox.same(&format!("mr-jobtracker run --dry-run {job} | bash; cat out/* # seed {seed}"), "cat expected");
        compared += 1;
    }
    assert!(compared >= 20, "mr-sort refused all but {compared} of the tables");
}
