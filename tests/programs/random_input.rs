//! Seeded records and flags that are hard on a sort.

use std::sync::LazyLock;

use fastrand::Rng;

#[rustfmt::skip]
const PIECES: &[&[u8]] = &[
    b"", b"a", b"A", b"b", b"ab", b"aB", b"z", b"_", b"~", b".", b"..", b"-", b"+", b" ", b"  ", b"\t", b":", b"=",
    b"\0", b"\x01", b"\x02", b"\r", b"\x0b", b"\x7f", b"\xfe", b"\xff", b"\xc3\xa9", b"\n", b"0", b"00", b"1", b"7",
    b"10", b"-0", b"-1", b"1.0", b"1.50", b".5", b"-.5", b"0.05", b"1.", b"1,000", b"99999999", b"123456789012345678",
    b"1234567890123456789", b"18446744073709551615", b"18446744073709551616", b"1.00000000000000000001", b"e", b"1e3",
    b"1E-3", b"1e+", b"4.9e-324", b"1e4932", b"1e5000", b"1e-4950", b"1e-5000", b"0x", b"0x1F", b"0x.8p1", b"inf",
    b"-Infinity", b"K", b"k", b"2M", b"3m", b"1.5G", b"0T", b"Y", b"jan", b"FEB", b"Dec", b"ma", b"v1.2", b"1.10",
    b".tar", b".gz", b".a1", b"~rc1", b"chr2", b"chr10", b"the same long start of a key ",
];

/// Older versions of GNU sort order these differently, and NaNs by chance.
const RECENT_PIECES: &[&[u8]] = &[b"nan", b"-NaN", b"nan(1)", b"1R", b"1Q", b"\x80"];

/// Those that locales order or read in ways of their own.
#[rustfmt::skip]
const LOCAL_PIECES: &[&str] = &[
    "ä", "Ä", "ß", "ss", "e\u{301}", "ch", "h", "ж", "€", "\u{a0}", "\u{1F600}", ",", "1,5", "-,5", "1.000,25", "1,,0", "2,5K",
    "1.024K", "1,5e1", "Mär", "OKT", "Mai",
];

static GNU_IS_RECENT: LazyLock<bool> = LazyLock::new(|| {
    let version =
        String::from_utf8(std::process::Command::new("sort").arg("--version").output().unwrap().stdout).unwrap();
    assert!(version.contains("GNU"), "these tests compare with GNU sort, which must be `sort` on PATH");
    let numbers = version.lines().next().unwrap().rsplit(' ').next().unwrap().split('.');
    numbers.map(|number| number.parse().unwrap()).collect::<Vec<u32>>() >= vec![9, 11]
});

pub fn rounds(default: u64) -> std::ops::Range<u64> {
    0..default * std::env::var("TEST_EFFORT").map_or(1, |factor| factor.parse().unwrap())
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Flags for the order, with the bytes that they make special.
pub struct Order {
    pub flags: Vec<String>,
    separator: u8,
    pub terminator: u8,
    is_local: bool,
}

fn options(random: &mut Rng) -> String {
    let mut letters = pick(random, &["", "", "", "n", "n", "g", "h", "M", "V", "d", "i", "di", "dV", "iV"]).to_string();
    letters.extend("bfr".chars().filter(|_| random.u8(..4) == 0));
    letters
}

fn edge(random: &mut Rng, first_byte: u8) -> String {
    let byte = if random.u8(..4) == 0 { format!(".{}", random.u8(first_byte..6)) } else { String::new() };
    format!("{}{byte}", pick(random, &[1, 1, 1, 2, 2, 3, 5]))
}

impl Order {
    pub fn new(random: &mut Rng) -> Self {
        let mut flags: Vec<_> = options(random).chars().map(|letter| format!("-{letter}")).collect();
        flags.retain(|_| random.bool());
        for _ in 0..pick(random, &[0, 1, 1, 2, 3]) {
            let letters = if random.bool() { options(random) } else { String::new() };
            let (first, last) = letters.split_at(random.usize(..=letters.len()));
            flags.push(match random.u8(..4) {
                0 => format!("-k{}{letters}", edge(random, 1)),
                _ => format!("-k{}{first},{}{last}", edge(random, 1), edge(random, 0)),
            });
        }
        flags.extend(["-s", "-u", "-z"].into_iter().filter(|_| random.u8(..5) == 0).map(String::from));
        let separator = pick(random, &[None, None, Some(b'\t'), Some(b':'), Some(b' '), Some(b'='), Some(b'-')]);
        flags.extend(separator.map(|byte| format!("-t{}", char::from(byte))));
        let terminator = if flags.iter().any(|flag| flag == "-z") { 0 } else { b'\n' };
        Self { flags, separator: separator.unwrap_or(b' '), terminator, is_local: false }
    }

    /// Its records are UTF-8, since a locale cannot tell other bytes apart.
    pub fn in_a_locale(self) -> Self {
        Self { is_local: true, ..self }
    }

    /// Has every field that a key can name, whatever the separator.
    pub const FULL_RECORD: &[u8] = b"1\t2\t3\t4\t5:::::=====-----     ";

    /// Spells out the defaults in which the stages differ from sort.
    pub fn for_stages(random: &mut Rng) -> Self {
        let mut order = Self::new(random);
        for default in ["-t\t", "-k1,1"] {
            if !order.flags.iter().any(|flag| flag.starts_with(&default[..2])) {
                order.flags.push(default.into());
            }
        }
        order
    }

    /// For a program in which `-h` is help.
    pub fn for_stage_line(&self) -> String {
        self.quoted().replace("'-h'", "--human-numeric-sort")
    }

    pub fn quoted(&self) -> String {
        self.flags.iter().map(|flag| format!("'{flag}' ")).collect()
    }

    /// Few enough different fields that keys often tie. The last terminator may be missing.
    pub fn records(&self, random: &mut Rng, count: usize) -> Vec<u8> {
        let mut pieces = [PIECES, if *GNU_IS_RECENT { RECENT_PIECES } else { &[] }].concat();
        // Older versions also differ on a version that starts with a dot.
        pieces.retain(|piece| *GNU_IS_RECENT || !piece.contains(&b'.') || !self.quoted().contains('V'));
        if self.is_local {
            pieces.retain(|piece| str::from_utf8(piece).is_ok());
            pieces.extend(LOCAL_PIECES.iter().map(|piece| piece.as_bytes()));
        }
        let field = |random: &mut Rng| {
            let mut field: Vec<u8> = (0..random.usize(..4)).flat_map(|_| pick(random, &pieces).to_vec()).collect();
            field.retain(|&byte| byte != self.terminator);
            field.repeat(if random.u8(..60) == 0 { random.usize(..80) } else { 1 })
        };
        let fields: Vec<_> = (0..pick(random, &[3, 30, 1000])).map(|_| field(random)).collect();
        let mut bytes = Vec::new();
        for _ in 0..count {
            let record: Vec<_> = (0..random.usize(1..6)).map(|_| &fields[random.usize(..fields.len())][..]).collect();
            bytes.extend(record.join(&self.separator));
            bytes.push(self.terminator);
        }
        bytes.truncate(bytes.len().saturating_sub(random.usize(..2)));
        bytes
    }
}

/// Memory, threads and compression, none of which may change the output.
pub fn resources(random: &mut Rng) -> String {
    let (memory, threads) =
        pick(random, &[("1", 1), ("4K", 2), ("20K", 3), ("100K", 8), ("1M", 2), ("300M", 64), ("50M", 1)]);
    let compression = pick(random, &["never", "if-halved", "if-smaller"]);
    format!("-S {memory} --parallel {} --spill-compression {compression}", random.usize(threads / 2 + 1..=threads))
}
