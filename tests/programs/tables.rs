//! `--csv`, `--tsv` and `--jsonl`, and headers on their way through stages and jobs.

use fastrand::Rng;

use crate::random_input::{pick, resources, rounds};
use crate::support::Sandbox;

const CLEAN: &str = "name,city,amount\nbo,Oslo,10\nada,\"Rome, IT\",-2.5\ncy,Oslo,\ndi,Bern,1e1\nbo1,Oslo,10\n";

/// Rows with every kind of quoting, and the text and the number of each.
fn random_rows(random: &mut Rng, count: usize) -> Vec<(String, Option<i32>, String)> {
    let pieces = ["a", "B", ",", "\"", "\n", "\r\n", " ", "é", "a long stretch of text to cross a vector's width, "];
    let cell = |random: &mut Rng| {
        let text: String = (0..random.usize(..4)).map(|_| pick(random, &pieces)).collect();
        let needs_quotes = text.contains([',', '\n']) || text.trim_start().starts_with('"');
        (
            if needs_quotes || random.u8(..5) == 0 {
                format!("\"{}\"", text.replace('"', "\"\""))
            } else {
                text.clone()
            },
            text,
        )
    };
    let row = |id| {
        let ((written, text), number) = (cell(random), (random.u8(..9) > 0).then_some(random.i32(-20..20)));
        let amount = number.map_or(String::new(), |number| number.to_string());
        (text, number, format!("{},{written},{amount},x{id}", cell(random).0))
    };
    (0..count).map(row).collect()
}

#[test]
fn quoted_rows_sort_as_a_plain_comparator_says_in_every_program() {
    let sandbox = Sandbox::new();
    for seed in rounds(25) {
        let random = &mut Rng::with_seed(seed);
        let count = pick(random, &[1, 30, 4000]);
        let mut rows = random_rows(random, count);
        let file =
            |rows: &[(_, _, String)]| rows.iter().fold("note,text,n,id\n".to_owned(), |all, row| all + &row.2 + "\n");
        sandbox.write("in", file(&rows));
        rows.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)).then(a.2.cmp(&b.2)));
        sandbox.write("expected", file(&rows));
        sandbox.write("first", file(&rows[..count.min(7)]));

        let (keys, ours) = ("--csv --by text:text --by n:nr", resources(random));
        sandbox.same(&format!("cat in | mr-sort {keys} {ours} # seed {seed}"), "cat expected");
        sandbox.same(&format!("mr-sort {keys} {ours} --head 7 in"), "cat first");
        sandbox.same(
            &format!("mr-sort {keys} -c expected; mr-sort {keys} -um expected first"),
            &format!("mr-sort {keys} -u expected"),
        );
        sandbox.same(&format!("mr-sort --csv --shuffle in | mr-sort {keys}"), "cat expected");
        let job =
            format!("mr-jobtracker run -q in -o out --overwrite {keys} --split-size 9K --total-order --partitions 3");
        sandbox.same(&format!("{job}; cat out/*"), "cat expected");
        let maps =
            format!("mr-split --csv --size 30K in | cat -n | xargs -L1 sh -c 'mr-map-spill {keys} --split $1 -o s/$0'");
        sandbox.same(&format!("rm -rf s; {maps}; mr-reduce s/*"), "cat expected");
    }
}

#[test]
fn a_table_as_people_save_it_sorts_as_the_clean_one() {
    let sandbox = Sandbox::new();
    let semicolons = CLEAN.replace(',', ";").replace("\"Rome; IT\"", "Rome, IT");
    let saved = [
        CLEAN.to_owned(),
        format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n").trim_end()),
        format!("sep=;\n{semicolons}"),
        semicolons.replace(';', "\t"),
        format!("\n{},,\n \n", CLEAN.replace("\ncy", "\n\n,,\ncy")),
        format!("Sales in Q3,,\nExported on Monday\n\n{CLEAN}"),
        CLEAN.replace("name,city,amount", " Name , CITY,\"Amount \""),
        CLEAN.replace(",10", ", +10.0 ").replace('\n', ",\n"),
    ];
    for (text, format) in saved.iter().flat_map(|text| [(text, "--csv"), (text, "--tsv")]) {
        sandbox.write("in", text);
        let names = sandbox
            .ok(&format!("mr-sort {format} --by amount:n --by city in | tail -5 | grep -o '^[a-z0-9]*' | xargs"));
        assert_eq!(names, "cy ada di bo bo1\n", "{text}");
    }
    sandbox.write("a", &saved[1]);
    sandbox.write("b", &saved[5]);
    assert_eq!(sandbox.ok("mr-sort --csv --by name:r --head 1 a"), "\u{FEFF}name,city,amount\r\ndi,Bern,1e1\r\n");
    assert_eq!(
        sandbox.ok("mr-sort --csv -k1,1 --head 1 b | wc -l; : | mr-sort --csv --by name - a b | wc -l"),
        "4\n11\n"
    );
    assert_eq!(sandbox.ok("tail -n +2 a | mr-sort --csv --header=0 -k2,2 --head 1"), "di,Bern,1e1\r\n");
    assert_eq!(sandbox.ok("mr-sort --csv --by city --count --top 1 a b"), "      6 Oslo\n");
}

#[test]
fn a_bad_table_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    let long = format!("{CLEAN}{}", "\"two\nlines\",x,1\n".repeat(20_000));
    for (rows, words) in [
        ("ed,Rome,ten\n", &["in:40007:", "'amount' is 'ten'"][..]),
        ("ed,Rome,\"1,5\"\n", &["in:40007:", "'1,5'"]),
        ("ed,Rome,1,5\n", &["in:40007:", "4 cells"]),
        ("ed,\"Rome,1\nfi,Bern,2\n", &["in:40007:", "quote is not closed"]),
        ("ed,\"Rome,1\nfi,\"Bern\",2\n", &["in:40007:", "quote is not closed"]),
        ("ed,\"Rome\"x,1\n", &["in:40007:", "closing quote"]),
    ] {
        sandbox.write("in", format!("{long}{rows}"));
        sandbox.fails("mr-sort --csv --by amount:n -S 1M in", 2, words);
    }
    sandbox.write("in", CLEAN);
    sandbox.fails("mr-sort --csv --by price in", 2, &["in:1:", "'price'", "'name', 'city', 'amount'"]);
    sandbox.fails("mr-sort --csv --by Oslo in", 2, &["no column 'Oslo'"]);
    sandbox.fails("mr-sort --csv -c --by name in", 1, &["in:3: disorder"]);
    sandbox.fails(
        "sed 1s/city/town/ in > other; mr-sort --csv --by name in other",
        2,
        &["other:1:", "'town'", "of in"],
    );
    sandbox.fails("sed 1s/city/Name/ in | mr-sort --csv --by NAME", 2, &["columns 1 and 2"]);
    sandbox.write("in", CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.fails("mr-sort --csv --by name in", 2, &["in:1:", "UTF-16"]);
}

#[test]
fn an_odd_header_is_found_by_its_names_or_else_asked_about() {
    let sandbox = Sandbox::new();
    for (text, flags, last) in [
        ("Title\nname,note\nz,\nb,\nq,\na,x\n", "--csv --by name", "z,"),
        ("Title\n\nname\nz\na\n", "--csv --by name", "z"),
        ("Sales, March,\nname,n,x\nz,1,1\n", "--csv --by 1", "z,1,1"),
        ("Exported,2024-01-01\nname,n\nz,1\na,2\n", "--csv --by name", "z,1"),
        ("name\nSmith, J\nDoe, A\nAbe, C\n", "--tsv --by name", "Smith, J"),
        ("name\nSmith, J\nDoe, A\nAbe, C\n", "--tsv --by 1", "Smith, J"),
        ("name;amt, EUR\nz;1,5\nb;3,25\na;2,0\n", "--csv --by 2", "b;3,25"),
        ("country,2020\nz,1\na,2\n", "--csv --by 2020:n", "a,2"),
    ] {
        sandbox.write("in", text);
        assert_eq!(sandbox.ok(&format!("mr-sort {flags} in | tail -1")).trim_end(), last, "{text}");
    }
    for text in ["name,\nz,1\nb,3\n", "a,b\nz,1,1,1\nb,2,2,2\n", "Report, 2024\nname,n\nz,1\n"] {
        sandbox.write("in", text);
        sandbox.fails("mr-sort --csv --by 1 in", 2, &["in:", "--header=1"]);
    }
}

#[test]
fn json_fields_are_keys_and_a_missing_one_is_first() {
    let sandbox = Sandbox::new();
    let lines = [
        r#"{"id":0}"#,
        r#"{"id":1,"user":{"age":null}}"#,
        r#"{"id":2,"user":{"tags":[{"age":99}],"age":-1e-05},"name":"\u0062"}"#,
        r#"{"id":3," User ":{"AGE":"9"},"name":"a\"}"}"#,
        r#"{"id":4,"user.age":10,"Name":"a","name":"c"}"#,
    ];
    sandbox.write("expected", lines.join("\n") + "\n");
    sandbox.same("tac expected | sed G | mr-sort --jsonl --by user.age:n", "cat expected");
    sandbox.same(
        "mr-jobtracker run -q expected -o out --jsonl --by user.age:n --split-size 20; cat out/*",
        "cat expected",
    );
    assert_eq!(sandbox.ok("mr-sort --jsonl --by name expected | cut -c7 | xargs"), "0 1 3 2 4\n");
    assert_eq!(sandbox.ok("mr-sort --jsonl --by user.tags.0.age:nr --head 1 expected | cut -c7"), "2\n");
    sandbox.fails("tail -n +2 expected | mr-sort --jsonl --by age", 2, &["'age'", "'id', 'user.age'"]);
    sandbox.fails("sed '4s/}$//' expected > in; mr-sort --jsonl --by id:n in", 2, &["in:4:", "JSON is broken"]);
    sandbox.fails("mr-sort --jsonl --by name:n expected", 2, &["expected:3:", "'name' is 'b'"]);
}

#[test]
fn commands_never_see_a_header_and_parts_without_one_have_it() {
    let sandbox = Sandbox::new();
    sandbox.write("in", CLEAN);
    let job = |flags: &str| sandbox.ok(&format!("mr-jobtracker run -q in in -o out --overwrite {flags}; cat out/*"));
    assert_eq!(
        job("--csv --by city --aggregate count,sum:Amount --output-format lines"),
        "Bern\t2\t20\nOslo\t6\t40\nRome, IT\t2\t-5.0\n"
    );
    assert_eq!(job("--csv --by name --partitions 3").matches("name,city").count(), 3);
    assert_eq!(job("--csv --by name --mapper 'grep ^di' -u"), "name,city,amount\ndi,Bern,1e1\n");
    assert_eq!(job("--header --mapper 'echo $MR_HEADER $(wc -l)' --reducer uniq"), "name,city,amount 5\n");
    assert_eq!(job("--header --map-only --split-size 5"), CLEAN.to_owned() + CLEAN.split_once('\n').unwrap().1);

    sandbox.ok("{ seq -f '##%g' 500; seq 300 -1 1; } > in; mr-sort --header-prefix '#' -n in > expected");
    let flags = "in -o sorted --header-prefix '#' -n --split-size 100 --total-order --partitions 3";
    sandbox.same(&format!("mr-jobtracker run --dry-run {flags} | bash; cat sorted/*"), "cat expected");
    sandbox.same(&format!("mr-jobtracker run -q --overwrite {flags}; cat sorted/*"), "cat expected");
    let unaware = "mr-map-spill --split $(mr-split --size 1K in | sed -n 1p) --header-prefix '#' -o s";
    sandbox.fails(unaware, 2, &["within the header"]);
}
