//! Tables as particular programs and people write them. Each gives its right result, or an error with both readings.

use crate::support::Sandbox;

/// Checks that `text` gives `expected` in `mr-sort`, from a file and a pipe, in the stages, and in a job.
#[track_caller]
fn sorts_everywhere(sandbox: &Sandbox, flags: &str, text: &str, expected: &str) {
    sandbox.write("in", text);
    let size = text.len() / 4 + 1;
    for line in [
        format!("mr-sort {flags} in"),
        format!("cat in | mr-sort {flags} -S 1K"),
        format!("mr-sort {flags} in > sorted; mr-sort {flags} -c sorted; : | mr-sort {flags} -m - sorted"),
        format!("mr-jobtracker run -q in -o out --overwrite {flags} --split-size {size} --total-order; cat out/*"),
        format!(
            "rm -rf s; n=0; for split in $(mr-split {flags} --size {size} in); do
               mr-map-spill {flags} --split $split -o s/$((++n))
             done; mr-reduce s/*"
        ),
    ] {
        assert_eq!(sandbox.ok(&line), expected, "{line}\n{text:?}");
    }
}

/// Each case is flags, what stays on top, the rows, and the rows in their order.
#[track_caller]
fn check(cases: &[(&str, &str, &str, &str)]) {
    let sandbox = Sandbox::new();
    for (flags, top, rows, sorted) in cases {
        sorts_everywhere(&sandbox, flags, &format!("{top}{rows}"), &format!("{top}{sorted}"));
    }
}

/// Each case is flags, a file, and words that the error must have.
#[track_caller]
fn check_refused(cases: &[(&str, &str, &[&str])]) {
    let sandbox = Sandbox::new();
    for (flags, text, words) in cases {
        sandbox.write("in", text);
        sandbox.fails(&format!("mr-sort {flags} in"), 2, words);
        let job = sandbox.run(&format!("mr-jobtracker run -q in -o out {flags} --split-size 5 --attempts 1"));
        let message = String::from_utf8_lossy(&job.stderr);
        assert!(!job.status.success() && message.contains(words[words.len() - 1]), "{text:?}\n{message}");
    }
}

#[test]
fn the_header_is_found_where_programs_put_it() {
    let notes: String = (0..300).map(|number| format!("# note {number}\n")).collect();
    let vcf = "##fileformat=VCFv4.2\n##INFO=<ID=DP,Description=\"a, b\">\n#CHROM\tPOS\n";
    let zeek = "#path\tconn\n#fields\tts\thost\n#types\ttime\tstring\n";
    check(&[
        ("--tsv --header-prefix '#' -k1,1 -k2,2n", vcf, "c2\t40\nc1\t7\nc1\t5\n", "c1\t5\nc1\t7\nc2\t40\n"),
        ("--tsv --by pos:n", vcf, "c2\t40\nc1\t7\n", "c1\t7\nc2\t40\n"),
        ("--tsv --by chrom", vcf, "", ""),
        ("--tsv --by host", zeek, "3\tb\n1\tc\n2\ta\n", "2\ta\n3\tb\n1\tc\n"),
        ("--tsv --by ip", "#Version: 1.0\n#Fields: date ip\n", "d1\tb\nd2\ta\n", "d2\ta\nd1\tb\n"),
        ("--csv --by y:n", "# x,y\n", "1,5\n2,3\n", "2,3\n1,5\n"),
        ("--csv -k2,2n", "# x,y\n", "1,5\n2,3\n", "2,3\n1,5\n"),
        ("--tsv --header -k2,2n", "track name=x\n", "c\t9\t10\nc\t1\t2\n", "c\t1\t2\nc\t9\t10\n"),
        ("--csv --header=0 -k1,1", "sep=;\n", "2;x\n1;y\n", "1;y\n2;x\n"),
        ("--csv --by tag", "#tag,owner\n", "plain,al\n#rust,bo\n", "#rust,bo\nplain,al\n"),
        ("--tsv --by v:n", &format!("{notes}k\tv\n"), "a\t2\nb\t1\n", "b\t1\na\t2\n"),
        ("--csv -k1,1 --header=2", "Report,Q1\r\nname,city,n\r\n", "b,x,1\r\na,y,2\r\n", "a,y,2\r\nb,x,1\r\n"),
        ("--csv --header=2 --by temp:n", "time,temp\ns,degC\n", "3,20.5\n1,19\n", "1,19\n3,20.5\n"),
        ("--csv --by n:n", "Report,Q1\nname,n\n", "z,2\na,1\n", "a,1\nz,2\n"),
        ("--csv --by 'a\nb'", "\"a\nb\",c\n", "z,2\na,1\n", "a,1\nz,2\n"),
        ("--tsv --by x:n", "\"x\"\t\"y\"\n", "\"g1\"\t9\t1\n\"g2\"\t3\t2\n", "\"g2\"\t3\t2\n\"g1\"\t9\t1\n"),
        ("--tsv -k3,3nr", "\"x\"\t\"y\"\n", "\"g1\"\t9\t1\n\"g2\"\t3\t2\n", "\"g2\"\t3\t2\n\"g1\"\t9\t1\n"),
        ("--tsv --row-names --by x:n", "x\ty\n", "g1\t9\t1\ng2\t3\t2\n", "g2\t3\t2\ng1\t9\t1\n"),
    ]);
}

#[test]
fn a_header_with_two_readings_is_an_error_that_shows_both() {
    check_refused(&[
        ("--csv -k1,1", "3,z\n1,y\n", &["in:1:", "--header=0 if it is", "--header=1"]),
        ("--csv -k1,1", "bo,Oslo\nada,Oslo\n", &["in:1:", "looks like data"]),
        ("--csv --by email", "user,field\nzed,phone\nyan,email\n", &["no column 'email'", "--header=3"]),
        ("--csv --by pear", "fruit\nfig\npear\napple\n", &["no column 'pear'", "--header=3"]),
        ("--csv --by time", "time,temp\ns,degC\n3,20\n1,19\n", &["in:2:", "--header=2", "--header=1"]),
        ("--tsv -k1,1", "#name\tcity\nzed\tOslo\nbo\tRome\n", &["in:1:", "--header=1", "--header=2"]),
        ("--tsv --header-prefix '#' -k1,1", "##gff-version 3\nc2\t5\nc1\t7\n", &["in:2:", "--header=0"]),
        ("--tsv -k1,1", "##gff-version 3\nc2\t5\nc1\t7\n", &["in:2:", "--header=0 (with --comment '#'"]),
        ("--csv -k1,1", "sep=;\n2;x\n1;y\n", &["in:2:", "--header=0 if"]),
        ("--csv -k1,1", "# name,city\nzed,Oslo\nbo,Rome\n", &["in:1:", "--header=1", "--header=2"]),
        ("--csv -k1,1", "#id,size\n#b,small\n#a,big\nzig,1\nada,2\n", &["in:1:", "--header=1", "--header=3"]),
        ("--tsv -k1,1", "chrom\tgene\n\nX\tXIST\n2\tALK\n1\tMTOR\n", &["in:3:", "--header=3", "--header=2"]),
        ("--csv -k1,1", "Staff,HR only,\nname,city,note\nzed,Oslo,\nbo,Rome,\n", &["in:1:", "--header=2"]),
        ("--csv --by Price", "Price,Close,High\nTicker,A,A\nd1,1,2\nd2,3,4\n", &["in:2:", "--header=2"]),
        ("--tsv --by x:n", "x\ty\ng1\t9\t1\ng2\t3\t2\n", &["in:1:", "--row-names"]),
    ]);
}

#[test]
fn the_flags_own_separator_wins_wherever_it_fits() {
    check(&[
        ("--csv --header=0 -u -k2,2", "", "1,z|a\n2,y|a\n3,x|a\n", "3,x|a\n2,y|a\n1,z|a\n"),
        ("--csv -k2,2", "id,a;b;c\n", "1,z;z;z\n2,y;z;z\n", "2,y;z;z\n1,z;z;z\n"),
        ("--csv --by tags", "tags\n", "red\nblue;green\nred;blue\n", "blue;green\nred\nred;blue\n"),
        ("--csv -k2,2", "name;price\n", "a;3,5\nb;1,5\n", "b;1,5\na;3,5\n"),
        ("--csv --by qty:n", "sep=~\nitem~qty\n", "pear~30\nfig~4\n", "fig~4\npear~30\n"),
        ("--csv --header -k2,2n", "sep=;\nitem;qty\n", "pear;30\nfig;4\n", "fig;4\npear;30\n"),
        ("--csv --by city", "id, city\n", "1, Zug\n2,\"Rome, IT\"\n3, Bern\n", "3, Bern\n2,\"Rome, IT\"\n1, Zug\n"),
    ]);
    check_refused(&[
        ("--csv --by 1", "tags\nred\nblue;green\nred;blue\namber;pink\n", &["in:3:", "-t ,", "-t ';'"]),
        ("--csv --header=0 -k2,2", "z;1,5\nb;3,25\n", &["in:1:", "-t ,", "-t ';'"]),
        ("--csv -k2,2", "Name;Street, No;Zip\nz;Away, 9;3\na;Path, 2;5\n", &["in:1:", "-t ,", "-t ';'"]),
        ("--csv --header=0 -u -k1,1", "z|a\nz|b\n", &["in:1:", "-t ,", "-t '|'"]),
    ]);
}

#[test]
fn a_row_is_never_torn_apart() {
    check(&[
        ("--tsv --by id", "id\tnote\n", "2\t\"two\nlines\"\n1\t\"a\tb\"\n", "1\t\"a\tb\"\n2\t\"two\nlines\"\n"),
        ("--tsv --by t", "t\tn\n", "b\t1\n\"Weird Al\" Y\t2\n\"open\t3\n", "\"Weird Al\" Y\t2\n\"open\t3\nb\t1\n"),
        ("--csv --no-quotes --by t", "t,n\n", "a,1\n\"b,2\n", "\"b,2\na,1\n"),
        ("--csv --by a", "a,b\r\n", "2,x\r\n1,\"y\nz\"", "1,\"y\nz\"\r\n2,x\r\n"),
        ("--csv --by a", "a,b\r", "2,\"x\ry\"\r1,\"y\nz\"\r3,z", "1,\"y\nz\"\r2,\"x\ry\"\r3,z\r"),
        ("--csv --by b", "a,b\r\r\n", "2,x y\r\r\n1,x\r\r\n", "1,x\r\r\n2,x y\r\r\n"),
        ("--jsonl --by a", "", "{\"a\":2}\r{\"a\":1}\r", "{\"a\":1}\r{\"a\":2}\r"),
        (r"--csv --escape '\' --by t", "n,t\n", "2,\"t \\\"b\\\", c\"\n1,\"p\"\n", "1,\"p\"\n2,\"t \\\"b\\\", c\"\n"),
        (r"--tsv --escape '\' --by t", "n\tt\n", "1\ta b\n2\ta\\\nc\n3\ta\\tb\n", "3\ta\\tb\n2\ta\\\nc\n1\ta b\n"),
        ("--csv --by dir", "n,dir\n", "1,D:\\\n2,C:\\\n\n", "2,C:\\\n1,D:\\\n"),
    ]);
    check_refused(&[
        ("--tsv --by a", "a\tb\n1\t\"x\n2\ty\"\n", &["in:2:", "--quotes", "--no-quotes"]),
        ("--csv --by b", "a,b\n2,\"the \\\"big\\\", one\"\n", &["in:2:", "--escape"]),
        ("--csv --by b", "a,b\n1,x\n2,x\\,y\n", &["in:3:", "--escape"]),
        ("--csv --escape ,", "a,b\n1,x\n", &["is the table's separator; give --escape"]),
        ("--tsv --header=0 -k3,3", "2\tz\\\ta\tx\n1\tc\ty\n", &["in:1:", "--escape"]),
        ("--tsv --by a", "a\tb\n1\tplain\n2\ttwo\\\nlines\n3\tlast\n", &["in:4:", "--escape"]),
    ]);
}

#[test]
fn quotes_that_start_after_the_sample_are_noticed_at_every_chunk_edge() {
    let (sandbox, plain) = (Sandbox::new(), "1\tplain words\n".repeat(80_000));
    for pad in 0..16 {
        // The chunks of this budget are 4 KiB long.
        let rows = "0\tx\n".repeat((pad * 256 + 4096 - (plain.len() + 8) % 4096) / 4);
        sandbox.write("in", format!("id\tnote\n{plain}{rows}2\t\"two\nlines\"\n"));
        sandbox.fails("mr-sort --tsv --by id -S 256K in", 2, &["--quotes"]);
    }
    sandbox.write("even", format!("id\tnote\n{plain}2\t\"a\n1st\tb\"\n"));
    sandbox.fails("mr-sort --tsv --by id even", 2, &["--quotes"]);
    sandbox.fails("printf 'id\\tnote\\n5\\t\"x\\n' | mr-sort --tsv --by id - in", 2, &["in:", "--quotes"]);
    assert_eq!(sandbox.ok("mr-sort --tsv --quotes --by id in | tail -2"), "2\t\"two\nlines\"\n");
}

#[test]
fn comments_and_repeated_headers_are_left_out_and_counted() {
    check(&[
        ("--csv --by item", "item,qty\n", "pear,3\n\u{FEFF}\"Item\",\"qty\"\r\nfig,12\n", "fig,12\npear,3\n"),
        ("--csv --by a", "Report\na,b\n", "z,1\nReport\n\na,b\ny,2\n", "y,2\nz,1\n"),
        ("--csv --by a", "a,b\n", "z,\"x\na,b\n\"\ny,2\n", "y,2\nz,\"x\na,b\n\"\n"),
        ("--csv --all-rows --by word", "word\n", "word\napple\n", "apple\nword\n"),
        ("--csv --comment '#' --by s:n", "# top\ns,t\n", "# a,\"b\n3,x\n1,\"y\n#z\"\n#", "1,\"y\n#z\"\n3,x\n"),
        ("--csv --by colour", "colour,n\n", "red,1\n#ff0000,2\n", "#ff0000,2\nred,1\n"),
        ("--comment // -k1,1", "// top\n", "b\n// later\na\n", "a\nb\n"),
        ("--jsonl --comment // --by a", "// top\n", "{\"a\":2}\n// later\n{\"a\":1}\n", "{\"a\":1}\n{\"a\":2}\n"),
    ]);
    check_refused(&[
        ("--csv --header-prefix '#' --by s", "# top\ns,t\n3,x\n# end\n", &["in:4:", "--comment '#'"]),
        ("--csv --by word", "word\napple\nword\n", &["in:3:", "--all-rows"]),
        ("--csv --by a", "a,b\nx,1\nb,a\n2,y\n", &["in:3:", "order 'a', 'b'"]),
        ("--csv --by a", "May\na,b\nx,1\nJune\na,b\ny,2\n", &["'June' may be the title"]),
        ("--csv --by a", "Account:,1\na,b,c\nx,y,1\nAccount:,2\na,b,c\n", &["'Account:,2' may be the title"]),
        ("--csv --by a", "May\nBy us\na,b\nx,1\nJune\nBy us\na,b\n", &["'June' may be the title"]),
        ("--tsv --comment '#' --by a", "#fields\ta\tb\n1\tx\n#fields\tb\ta\ny\t2\n", &["in:3:", "other columns"]),
        ("--csv --by a", "a,b\nz,5\nTotal,5\n,\n", &["in:3:", "footer"]),
        ("--csv --by a", "a,b\nz,5\nTotal,5\na,b\ny,1\n", &["footer"]),
        ("--csv --by a", "a,b,c\nx,y,1\nz,y,2\nTotal,,3\n\n", &["in:4:", "footer"]),
    ]);

    let sandbox = Sandbox::new();
    sandbox.write("in", format!("a,b\n{}x,oops\n", "x,1\n# note\na,b\n".repeat(5000)));
    let counts = "mr-sort: comment lines left out: 5000\nmr-sort: repeated header lines left out: 5000\n";
    assert_eq!(sandbox.ok("mr-sort --csv --comment '#' --by a -S 100K in 2>&1 > /dev/null"), counts);
    sandbox.fails("mr-sort --csv --comment '#' --by b:n -S 100K in", 2, &["in:15002:", "oops"]);
    let job = sandbox.job("in -o out --csv --comment '#' --map-only --mapper 'wc -l' --split-size 1M");
    assert_eq!(job["counters"]["mrkit"]["comment lines left out"], 5000);
    assert_eq!(sandbox.ok("cat out/*"), "5001\n");
    sandbox.ok("seq 9000 > numbers; sed '2~7s/^/#\\n/' numbers > commented");
    sandbox.same("mr-sort --shuffle --seed 1 --comment '#' -S 50K commented", "mr-sort --shuffle --seed 1 numbers");
    sandbox.fails("mr-sort -c --comment '#' commented", 1, &["commented:12: disorder: 10"]);
}

#[test]
fn with_no_key_a_table_compares_by_its_cells() {
    check(&[("--csv", "n,x\n", "a b,1\n\"a\",3\na,2\r\n\"a,\",0\n", "a,2\r\n\"a\",3\na b,1\n\"a,\",0\n")]);
    check(&[("--csv -u", "n,x\n", "\"b\",1\nb,2\na,2\nb,1\n", "a,2\n\"b\",1\nb,2\n")]);
    let sandbox = Sandbox::new();
    sandbox.write("in", "n,x\n\"b\",y\na,bc\nB,z\nb,y,\r\nab,c\na\u{2}bc,\n");
    assert_eq!(sandbox.ok("mr-sort --csv -u in"), "n,x\nB,z\na,bc\na\u{2}bc,\nab,c\n\"b\",y\n");
    assert_eq!(sandbox.ok("mr-sort --csv -dfur in | tr -d '\\2' | xargs"), "n,x B,z b,y abc, ab,c a,bc\n");
}

#[test]
fn a_key_that_no_record_has_is_an_error_in_every_mode() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "{\"id\":2}\n{\"id\":1}\n");
    for flags in ["", "-u", "-m", "-m -u in in --batch-size 2", "-m --head 1", "-c", "-C", "--count", "--shuffle -u"] {
        sandbox.fails(&format!("mr-sort --jsonl --by idd {flags} in"), 2, &["'idd' is in no record", "'id'"]);
    }
    sandbox.write("lines", "a b\nc d\n");
    for flags in ["--count", "--count --top 1", "--count --keep-spills kept"] {
        sandbox.fails(&format!("mr-sort {flags} -t '\\t' -k2,2 lines"), 2, &["no record has a field 2"]);
    }
    sandbox.same("mr-sort -t , -k2,2 -u lines", "sort -t , -k2,2 -u lines");
    sandbox.fails(
        "echo c1 > genome; printf 'c1\\nc1\\ncQ\\n' | mr-sort -k1,1 --key-order 1:genome",
        2,
        &["-:3:", "cQ"],
    );
}

#[test]
fn records_that_lack_a_key_are_no_duplicates() {
    let (rows, sorted) = ("{\"t\":1}\n{\"c\":2}\n{\"t\":1}\n{\"c\":2}\n", "{\"c\":2}\n{\"c\":2}\n{\"t\":1}\n");
    // No record, and no split, has both of the second case's keys.
    check(&[
        ("--jsonl -u --by t", "", rows, sorted),
        ("--jsonl -u --by t --by c", "", rows, "{\"c\":2}\n{\"c\":2}\n{\"t\":1}\n{\"t\":1}\n"),
    ]);
    let sandbox = Sandbox::new();
    sandbox.write("in", rows.repeat(2000));
    let maps = "mr-map-spill --jsonl -u --by t --partitions 3 -S 20K in -o s";
    assert_eq!(sandbox.ok(&format!("{maps}; mr-inspect verify s >&2; mr-reduce s | wc -l")), "4001\n");
}

#[test]
fn json_is_read_as_python_writes_it() {
    let sandbox = Sandbox::new();
    let values = "[None, -math.inf, -1e300, 0.5, 1e300, math.inf]";
    let texts = r"['NaN', 'a', 'a\ud7ff', 'a\ud83d', 'a\udc00b', 'a\U0001f600']";
    sandbox.ok(&format!(
        "python3 -c \"import json, math
for n, t in zip({values}, {texts}): print(json.dumps({{'\\udc00': [math.nan], 'n': math.nan if n is None else n, 't': t}}))\" > expected"
    ));
    for key in ["n:n", "n:g", "t"] {
        sandbox.same(&format!("tac expected | mr-sort --jsonl --by {key}"), "cat expected");
    }
    for (text, words) in [
        ("[\n{\"a\":2},\n{\"a\":1}\n]\n", &["in:1:", "JSON array", "jq -c '.[]'"][..]),
        ("[{\"a\":2},{\"a\":1}]", &["JSON array"]),
        ("{\n  \"a\": 2\n}\n", &["pretty-printed", "jq -c ."]),
        ("{\"a\":1}\n{\"a\":NaNa}\n", &["in:2:", "broken"]),
    ] {
        sandbox.write("in", text);
        sandbox.fails("mr-sort --jsonl --by a:n in", 2, words);
    }
    assert_eq!(sandbox.ok("printf '[2]\\n[1]\\n' | mr-sort --jsonl --by 0"), "[1]\n[2]\n");
}

#[test]
fn spills_of_empty_inputs_and_of_other_titles_merge() {
    let sandbox = Sandbox::new();
    sandbox.ok("printf 'May\\r\\na;b\\r\\n2;x\\r\\n' > may; printf 'June\\na;b\\n1;y\\n' > june; : > empty");
    sandbox.ok(
        "printf 'a;c\\n1;y\\n' > other; for f in empty may june other; do mr-map-spill --csv --by a $f -o $f.s; done",
    );
    sandbox.same("mr-reduce empty.s may.s june.s", "mr-sort --csv --by a empty may june");
    assert_eq!(sandbox.ok("mr-merge empty.s june.s -o both; mr-reduce both empty.s --partial"), "June\na;b\n1;y\n");
    sandbox.fails("mr-reduce may.s other.s", 2, &["different headers"]);
    sandbox.fails("mr-map-spill --csv --by a:n empty -o n.s; mr-reduce n.s may.s", 2, &["different settings"]);
}

#[test]
fn words_in_another_encoding_are_told_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("in", b"\xD2\xE8\xEF;\xC3\xEE\n\xD2\xE8\xEF;\xD2\xE2\n\xCE\xEB\xE5;\xCE\xEC\n");
    sandbox.same("mr-sort --csv --header -k1,1 in", "head -1 in; tail -2 in | sort");
    sandbox.same("sed 2d in | mr-sort --csv -k2,2", "sed 2d in");
    sandbox.fails("sed 1d in | mr-sort --csv --header -k1,1 in -", 2, &["the header has"]);
}

#[test]
fn inputs_that_differ_in_their_spaces_never_give_two_keys_for_one_word() {
    let sandbox = Sandbox::new();
    sandbox.ok("printf 'a, b\\n1, x\\n' > spaced; printf 'a,b\\n2,x\\n' > tight");
    assert_eq!(sandbox.ok("mr-sort --csv --count --by b spaced tight"), "      2 x\n");
    sandbox.fails("mr-sort --csv --count --by b tight spaced", 2, &["give spaced first"]);
    let maps =
        "for f in spaced tight; do mr-map-spill --csv --by b --aggregate count --output-format lines $f -o $f.s; done";
    assert_eq!(sandbox.ok(&format!("{maps}; mr-reduce tight.s spaced.s")), "x\t2\n");
}
