//! `--locale`, and the link named `sort`, beside GNU sort in the same locale.

use std::path::Path;

use fastrand::Rng;

use crate::random_input::{Order, pick, resources, rounds};
use crate::support::{Sandbox, programs, repository};

const LOCALES: [&str; 2] = ["en_US.UTF-8", "de_DE.UTF-8"];

/// Each has something that a key could get wrong.
#[rustfmt::skip]
const HARD_LOCALES: [&str; 21] = [
    // The space has a weight as a letter, or upper case goes first, or the letter i has a dot in both cases.
    "es_ES.UTF-8", "pl_PL.UTF-8", "en_CA.UTF-8", "tr_TR.UTF-8",
    // Contractions, of up to five characters.
    "da_DK.UTF-8", "nb_NO.UTF-8", "cs_CZ.UTF-8", "hu_HU.UTF-8", "dz_BT",
    // Accents are read backward in letters too.
    "fr_CA.UTF-8",
    // Chinese characters have no accent weight.
    "zh_CN.UTF-8", "en_US.UTF-8",
    // Elements with several weights at the last level, and an apostrophe with an accent weight.
    "yi_US.UTF-8",
    // Other levels.
    "ja_JP.UTF-8", "ko_KR.UTF-8", "th_TH.UTF-8",
    // ISO-8859-1, and a charset in which a character may end in a byte of ASCII.
    "de_DE", "fr_FR", "en_US", "sv_SE", "zh_TW",
];

/// The name and charset of each of glibc's locales.
fn supported() -> Vec<(String, String)> {
    let list = std::fs::read_to_string("/usr/share/i18n/SUPPORTED").unwrap();
    list.lines().filter_map(|line| line.split_once(' ')).map(|(name, charset)| (name.into(), charset.into())).collect()
}

fn charset_of(locale: &str) -> String {
    supported().into_iter().find(|(name, _)| name == locale).unwrap().1
}

/// The file that defines a locale, whose name has no charset.
fn source_of(locale: &str) -> &str {
    locale.split('.').next().unwrap()
}

/// Has `bin/sort`, which is ours, and `env`, which a script sources to find the locales.
fn with_locales(locales: &[&str]) -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).display());
    sandbox.write("env", format!("export LOCPATH='{folder}/locales'"));
    sandbox.ok(&format!("mkdir bin; ln -s '{}/mr-sort' bin/sort", programs().display()));
    for locale in locales {
        let (source, charset) = (source_of(locale), charset_of(locale));
        sandbox.ok(&format!(
            ". ./env; mkdir -p \"$LOCPATH\"; cd \"$LOCPATH\"; exec 9> .{locale}.lock; flock 9
             [ -e {locale} ] || {{ localedef -i {source} -f {charset} ./.{locale}; mv .{locale} {locale}; }}"
        ));
    }
    sandbox
}

/// The characters and contractions that a source file orders, as one list, and the lists of the files that it copies.
fn elements_in(source: &str) -> Vec<Vec<String>> {
    let text = std::fs::read(format!("/usr/share/i18n/locales/{source}")).unwrap();
    let (text, mut own, mut lists) = (String::from_utf8_lossy(&text), Vec::new(), Vec::new());
    // A character stands for itself, or is written as `<U00E4>`.
    let decoded = |written: &str| -> String {
        let code = |piece: &str| char::from_u32(u32::from_str_radix(piece.strip_prefix('U')?, 16).ok()?);
        written.split(['<', '>']).map(|piece| code(piece).map_or(piece.to_owned(), String::from)).collect()
    };
    let section = text.lines().skip_while(|line| !line.starts_with("LC_COLLATE"));
    for line in section.take_while(|line| !line.starts_with("END LC_COLLATE")) {
        match (line.split_whitespace().next(), line.split('"').nth(1)) {
            (Some("copy"), Some(copied)) => lists.extend(elements_in(copied)),
            (Some("collating-element"), Some(written)) => own.push(decoded(written)),
            (Some(first), _) if first.starts_with("<U") => own.push(decoded(first)),
            _ => {}
        }
    }
    own.retain(|element| !element.contains(['\0', '\n']));
    lists.push(own);
    lists
}

/// Pieces of text in a locale's charset.
struct Alphabet {
    /// Letters, digits and Chinese, and then the elements of each file that defines the locale.
    lists: Vec<Vec<Vec<u8>>>,
    /// What hardly counts in the order: blanks, punctuation, accents, and what most locales do not define.
    marks: Vec<Vec<u8>>,
}

impl Alphabet {
    fn of(locale: &str, sandbox: &Sandbox) -> Self {
        let charset = charset_of(locale);
        let converted = |pieces: Vec<String>| -> Vec<Vec<u8>> {
            sandbox.write("pieces", pieces.join("\n"));
            // It leaves out what the charset lacks, and may then report a failure.
            let lines = sandbox.run(&format!("iconv -c -f UTF-8 -t {charset} pieces")).stdout;
            lines.split(|&byte| byte == b'\n').filter(|piece| !piece.is_empty()).map(Vec::from).collect()
        };
        let characters = |text: &str| text.chars().map(String::from).collect();
        let common = ["aAbiIlzäÄéÉñßж", "0129$½", "12中文あ"].map(characters);
        let lists = common.into_iter().chain(elements_in(source_of(locale))).map(converted);
        Self {
            lists: lists.filter(|list| !list.is_empty()).collect(),
            marks: converted(characters("   --.,'_\t\u{1}\u{a0}·\u{300}\u{301}\u{306}、가\u{378}")),
        }
    }

    /// Families of lines that are nearly the same, so that the later levels decide their order.
    fn lines(&self, random: &mut Rng, families: usize) -> Vec<u8> {
        let any = |random: &mut Rng, list: &[Vec<u8>]| list[random.usize(..list.len())].clone();
        let piece = |random: &mut Rng| match random.usize(..self.lists.len() + 1) {
            _ if random.u8(..60) == 0 => vec![pick(random, &[0, 0x80, 0xA0, 0xC3, 0xE4, 0xFF])],
            list => any(random, self.lists.get(list).unwrap_or(&self.marks)),
        };
        let mut lines = Vec::new();
        for _ in 0..families {
            let mut model: Vec<_> = (0..random.usize(1..8)).map(|_| piece(random)).collect();
            // Long rows of one element have counts of several bytes in the weights.
            model[0] = model[0].repeat(if random.u8(..50) == 0 { 140 } else { pick(random, &[1, 1, 2]) });
            for _ in 0..12 {
                let mut line = model.clone();
                for _ in 0..random.usize(1..4) {
                    let at = random.usize(..line.len());
                    match random.u8(..6) {
                        0 => line[at] = piece(random),
                        1 => line[at].make_ascii_uppercase(),
                        _ => line.insert(at + random.usize(..2), any(random, &self.marks)),
                    }
                }
                lines.extend(line.concat().into_iter().chain(*b"\n"));
            }
        }
        lines
    }
}

fn assert_order_is_gnus(locale: &str, random: &mut Rng) {
    let sandbox = with_locales(&[locale]);
    sandbox.write("lines", Alphabet::of(locale, &sandbox).lines(random, 300));
    let (gnu, ours) = (format!(". ./env; LC_ALL={locale} sort"), format!(". ./env; mr-sort --locale={locale}"));
    // Lines that the locale cannot tell apart have another order here, so only one of each takes part.
    sandbox.ok(&format!("{gnu} -u lines > sorted; shuf --random-source=lines sorted > in; [ $(wc -l < in) -gt 1000 ]"));
    sandbox.same(&format!("{ours} in"), "cat sorted");
    sandbox.ok(&format!("{ours} -c sorted"));
    assert_eq!(sandbox.run(&format!("{ours} -C in")).status.code(), Some(1), "{locale}");
    for flags in
        ["-r in", "-f in", "-d in", "-fu in", "-u -k1 lines", "-s -k1.2r lines", "-k2 -k1,1f in", "-t- -k2,2di in"]
    {
        sandbox.same(&format!("{ours} {flags}"), &format!("{gnu} {flags}"));
    }
}

#[test]
#[ignore = "needs the sources of the locales"]
fn text_has_gnus_order_in_the_hard_locales() {
    for seed in rounds(1) {
        HARD_LOCALES.into_iter().for_each(|locale| assert_order_is_gnus(locale, &mut Rng::with_seed(seed)));
    }
}

/// A `TEST_EFFORT` of 50 takes them all.
#[test]
#[ignore = "needs the sources of the locales"]
fn text_has_gnus_order_in_a_sample_of_the_other_locales() {
    let mut others = supported();
    others.retain(|(name, _)| !HARD_LOCALES.contains(&&name[..]));
    Rng::with_seed(0).shuffle(&mut others);
    for (seed, (locale, _)) in rounds(12).zip(others) {
        assert_order_is_gnus(&locale, &mut Rng::with_seed(seed));
    }
}

#[test]
#[ignore = "needs the sources of the locales"]
fn the_examples_in_the_manual_hold() {
    let sandbox = with_locales(&["en_US.UTF-8", "es_ES.UTF-8"]);
    let examples = [
        ("en_US.UTF-8", "file12-a\nfile1-2a\n"),
        ("es_ES.UTF-8", "file12-a\nfile1-2a\n"),
        ("en_US.UTF-8", "中1-\n中1\n"),
    ];
    for (locale, sorted) in examples {
        sandbox.write("sorted", sorted);
        sandbox.ok(&format!(". ./env; LC_ALL={locale} sort -c sorted"));
        assert_eq!(sandbox.ok(&format!(". ./env; tac sorted | mr-sort --locale={locale}")), sorted);
    }
}

#[test]
#[ignore = "needs the sources of the locales"]
fn every_order_is_gnus_in_a_locale() {
    let locales =
        [LOCALES[0], LOCALES[1], "cs_CZ.UTF-8", "es_ES.UTF-8", "da_DK.UTF-8", "tr_TR.UTF-8", "de_DE", "fr_FR"];
    let sandbox = with_locales(&locales);
    for seed in rounds(400) {
        let random = &mut Rng::with_seed(seed);
        let (order, locale) = (Order::new(random).in_a_locale(), pick(random, &locales));
        let count = pick(random, &[50, 400, 3000]);
        sandbox.write("in", order.records(random, count));
        let (flags, ours) = (order.quoted(), resources(random));
        sandbox.ok(&format!(". ./env; LC_ALL={locale} sort {flags} in > expected"));
        sandbox.same(&format!(". ./env; mr-sort --locale={locale} {flags} {ours} in # seed {seed}"), "cat expected");
        let again = |sort: &str| {
            format!(". ./env; export LC_ALL={locale}; {sort} -c {flags} expected; {sort} -m {flags} expected expected")
        };
        if seed % 4 == 0 {
            sandbox.same(&format!("{} # seed {seed}", again("bin/sort")), &again("sort"));
        }
    }
}

#[test]
#[ignore = "needs the sources of the locales"]
fn the_rarer_flags_are_gnus_in_a_locale() {
    let sandbox = with_locales(&LOCALES);
    sandbox.write("in", "b  1.200,50K\tMär\n ä -3,5e2x\n\nC 1,200.5 Okt z\nc 12 oct\n");
    sandbox.ok("printf 'in\\0in' > names");
    let all = [
        "--debug in",
        "--debug -k2,2n -k3M in",
        "--debug -k2h -k2g in",
        "+1n -2 in",
        "--files0-from names",
        "--sort=month -k3 in",
    ];
    for (locale, flags) in LOCALES.into_iter().flat_map(|locale| all.map(|flags| (locale, flags))) {
        let line = |sort: &str| format!(". ./env; LANGUAGE=en LC_ALL={locale} {sort} {flags} 2> /dev/null");
        sandbox.same(&line("bin/sort"), &line("sort"));
    }
    let mixed = |sort: &str| format!(". ./env; unset LC_ALL; LANG=en_US.UTF-8 LC_NUMERIC=de_DE.UTF-8 {sort} -k2,2n in");
    sandbox.same(&mixed("mr-sort --locale"), &mixed("sort"));
    sandbox.write("t.csv", "name;price\na;1.000,5\nb;2,25\n");
    assert_eq!(sandbox.ok(". ./env; mr-sort --csv --by price:n --locale=de_DE.UTF-8 t.csv | tail -1"), "a;1.000,5\n");
    sandbox.fails(". ./env; mr-sort --csv --by price:n --locale=en_US.UTF-8 t.csv", 2, &["t.csv:2:", "1.000,5"]);
    sandbox.write("t.jsonl", "{\"a\":10}\n{\"a\":2.5}\n");
    sandbox.same(". ./env; mr-sort --jsonl --by a:n --locale=de_DE.UTF-8 t.jsonl", "tac t.jsonl");
}

#[test]
#[ignore = "needs the sources of the locales"]
fn spills_record_their_locale_and_another_collation_is_refused() {
    let sandbox = with_locales(&[LOCALES[0], LOCALES[1], "cs_CZ.UTF-8"]);
    sandbox.write("in", "b\nä\nA\nch\nd\n".repeat(50));
    let job = "mr-jobtracker run -q in --locale=en_US.UTF-8 --total-order --partitions 2";
    sandbox.same(&format!(". ./env; {job} -o out; cat out/*"), ". ./env; LC_ALL=en_US.UTF-8 sort in");
    sandbox.ok(". ./env; mr-map-spill in --locale=en_US.UTF-8 -o a; mr-map-spill in --locale=de_DE.UTF-8 -o b");
    sandbox.fails("mr-reduce a b", 2, &["different settings", "de_DE.UTF-8"]);
    sandbox.same("mr-reduce a", "cat out/*");

    // On this host the same name is Czech.
    sandbox.write("ssh", "while [ $# -gt 1 ]; do shift; done; LOCPATH=$PWD/other HOME=$PWD exec bash -c \"$1\"");
    sandbox.ok(". ./env; mkdir other; ln -s $LOCPATH/cs_CZ.UTF-8 other/en_US.UTF-8");
    sandbox.fails(&format!(". ./env; {job} -o refused --host h --ssh 'bash ssh'"), 1, &["another collation"]);
}

#[test]
#[ignore = "needs the sources of the locales"]
fn a_job_of_version_1_and_its_spills_keep_their_keys() {
    // As release 0.1.0 sorts them. `strcoll` has the last three, and `$-ä` and `$ä`, in another order.
    const SORTED: &str = "$1a\n$1A\n$1ä\n$-a\n$a\n$-ä\n$ä\n1$a\n1-A\n1a\n1ä\n1-ä\n中-1\n中1\n中1-\n";
    let sandbox = with_locales(&["en_US.UTF-8"]);
    sandbox.write("sorted", SORTED);
    // The job stops before it has made a key. Without the new member, its spec is the one that 0.1.0 writes.
    sandbox.ok(r#". ./env; tac sorted > in
        mr-jobtracker run -q in -o out --locale=en_US.UTF-8 --partitions 1 --keep --attempts 1 \
          --mapper "[ -e '$PWD/fixed' ] && cat" && exit 1
        sed -i -E 's/,"accents_fingerprint":"\w+"//' state/mrkit/job-*/settings.json
        touch fixed; mr-jobtracker resume -q $(basename state/mrkit/job-*); cp -r tmp/*/map-00000.* old"#);
    assert_eq!(sandbox.ok("cat out/*"), SORTED);
    assert_eq!(sandbox.ok(". ./env; mr-merge old --combiner cat -o - | mr-reduce -"), SORTED);
    sandbox.ok(". ./env; mr-inspect verify old; while read -r key; do mr-inspect find \"$key\" old; done < in");

    sandbox.ok(". ./env; mr-map-spill in --locale=en_US.UTF-8 -o new");
    sandbox.same("mr-reduce new", ". ./env; LC_ALL=en_US.UTF-8 sort in");
    sandbox.fails("mr-reduce old new", 2, &["different settings"]);
}

#[test]
#[ignore = "needs the sources of the locales"]
fn the_golden_spill_is_searched_and_combined_with_the_library_that_made_it() {
    let sandbox = with_locales(&["en_US.UTF-8"]);
    sandbox.ok(&format!("cp '{}'/testdata/golden/collated.* .; mr-inspect verify collated", repository().display()));
    let combine = ". ./env; mr-merge collated --combiner cat -o combined";
    if sandbox.ok("getconf GNU_LIBC_VERSION") != "glibc 2.36\n" && !sandbox.run(combine).status.success() {
        return sandbox.fails(combine, 2, &["another collation"]);
    }
    assert_eq!(sandbox.ok(&format!("{combine}; mr-reduce combined")), "a\nA\nb\nB\n");
    sandbox.ok(". ./env; mr-inspect find B collated; mr-inspect diff collated combined");
}

#[test]
fn a_link_named_sort_leaves_the_bytes_alone() {
    let sandbox = Sandbox::with_numbers(2000);
    sandbox.ok(&format!("mkdir bin; ln -s '{}/mr-sort' bin/sort; gzip -k in", programs().display()));
    let line = |sort: &str| format!("LC_ALL=xx_NOWHERE {sort} in.gz --compress=gzip --st --t . -o out.gz; cat out.gz");
    sandbox.same(&line("bin/sort"), &line("sort"));
    sandbox.same("mr-sort --comp gzip --st --k 1.2 in", "sort -s -k1.2 in");
    sandbox.fails("mr-sort --locale=xx_NOWHERE in", 2, &["xx_NOWHERE", "not installed"]);
}
