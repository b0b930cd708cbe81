//! What `mr-sort` makes of odd and of bad input.

use std::io::Write;

use crate::support::{Sandbox, repository};

#[test]
fn a_missing_final_newline_never_joins_two_files() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.ok("printf b > b; printf 'c\\na' > a; : > empty; mr-sort b empty a b"), "a\nb\nb\nc\n");
    assert_eq!(sandbox.ok("mr-sort -m b empty b; mr-sort empty; mr-sort -c empty"), "b\nb\n");
}

#[test]
fn records_end_on_every_buffer_edge() {
    let sandbox = Sandbox::new();
    let lengths = (0..300).chain(4000..4200).chain(8150..8250).rev();
    sandbox.write("in", lengths.map(|length| "x".repeat(length) + "\n").collect::<String>());
    for flags in ["", "-r", "-k1,1 -s", "-uf"] {
        sandbox.same(&format!("mr-sort -S 16K {flags} in"), &format!("sort {flags} in"));
    }
}

#[test]
fn records_may_be_larger_than_the_memory() {
    let sandbox = Sandbox::with_numbers(20_000);
    sandbox.write("long", ["5".repeat(3 << 20), "5".repeat(3 << 20) + "1", "5".repeat(1 << 20)].join("\n"));
    for flags in ["", "-n", "-r -k1,1", "-u --parallel 4"] {
        sandbox.same(&format!("mr-sort -S 100K {flags} in long in long"), &format!("sort {flags} in long in long"));
    }
}

#[test]
fn a_record_past_the_limit_is_refused() {
    Sandbox::new().fails("mr-sort /dev/zero", 2, &["/dev/zero", "1 GiB"]);
}

#[test]
fn every_member_of_compressed_input_is_read_and_a_cut_is_an_error() {
    let sandbox = Sandbox::new();
    let text = b"pear\napple\n".repeat(20);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    [&mut gzip as &mut dyn Write, &mut bzip2, &mut lz4]
        .iter_mut()
        .for_each(|encoder| encoder.write_all(&text).unwrap());
    let members = [
        ("gzip", gzip.finish().unwrap()),
        ("bzip2", bzip2.finish().unwrap()),
        ("lz4", lz4.finish().unwrap()),
        ("zstd", zstd::encode_all(&text[..], 1).unwrap()),
        ("xz", std::fs::read(repository().join("testdata/fruit.xz")).unwrap()),
    ];
    for (codec, member) in members {
        let whole = member.repeat(2);
        sandbox.write("in", &whole);
        assert_eq!(sandbox.ok("cat in | mr-sort in -"), "apple\n".repeat(80) + &"pear\n".repeat(80), "{codec}");
        sandbox.same("mr-sort --no-decompress in", "sort in");
        for len in (10..whole.len()).filter(|&len| len != member.len()) {
            sandbox.write("in", &whole[..len]);
            sandbox.fails(&format!("mr-sort in # {len} bytes"), 2, &["in: ", codec, "truncated"]);
        }
    }
}

#[test]
fn text_that_starts_like_a_signature_is_text() {
    assert_eq!(Sandbox::new().ok("printf 'BZh9 is a name\\nA\\n' | mr-sort"), "A\nBZh9 is a name\n");
}

#[test]
fn an_inherited_descriptor_is_read_from_where_it_stands() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "title\nb\na\n");
    assert_eq!(
        sandbox.ok("{ read -r _; mr-sort; cat; } < in; { read -r _; mr-sort /dev/stdin; } < in"),
        "a\nb\na\nb\n"
    );
}

#[test]
fn disorder_in_a_merge_names_the_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 9000 > good; { seq 5000; echo 17; } > bad; echo old > out");
    sandbox.fails("mr-sort -mn good bad -o out", 2, &["bad:5001: disorder: 17"]);
    sandbox.fails("mr-sort -cn bad", 1, &["bad:5001: disorder: 17"]);
    assert_eq!(sandbox.read("out"), b"old\n");
}

#[test]
fn mistakes_get_one_line_that_names_them() {
    let sandbox = Sandbox::with_numbers(3);
    let mistakes = [
        ("in absent", "absent: No such file"),
        ("tmp", "Is a directory"),
        ("$'new\\nline\\e'", "new\\nline\\u{1b}"),
        ("-k0 in", "counted from 1"),
        ("-k1x in", "invalid key '1x'"),
        ("-ng in", "incompatible"),
        ("-t ab in", "not one byte"),
        ("-t a -t b in", "two different"),
        ("-S lots in", "256M"),
        ("--batch-size 1 in", "at least 2"),
        ("--revrese in", "--reverse"),
        ("-c in in", "one file"),
        ("in -o absent/out", "absent/out"),
    ];
    for (arguments, words) in mistakes {
        sandbox.fails(&format!("mr-sort {arguments}"), 2, &["mr-sort: ", words]);
    }
}

#[test]
fn where_gnu_versions_differ_the_newest_counts() {
    let sandbox = Sandbox::new();
    for (flag, sorted) in
        [("-V", ".5 .a .bashrc .config-old .git a.b a.b.c a1"), ("-gs", "x -nan nan -inf"), ("-h", "2Y 1R 1Q")]
    {
        assert_eq!(sandbox.ok(&format!("printf '%s\\n' {sorted} | tac | mr-sort {flag} | xargs")).trim(), sorted);
    }
}

#[test]
fn a_closed_descriptor_is_not_an_empty_one() {
    let sandbox = Sandbox::with_numbers(3);
    sandbox.fails("mr-sort -o in <&-", 2, &["Bad file descriptor"]);
    sandbox.fails("mr-sort in >&-", 2, &["Bad file descriptor"]);
    assert_eq!(sandbox.read("in").len(), 6);
}

#[test]
fn gzip_may_be_padded_with_zeros() {
    assert_eq!(Sandbox::new().ok("{ echo a | gzip; head -c 100000 /dev/zero; } | mr-sort"), "a\n");
}
