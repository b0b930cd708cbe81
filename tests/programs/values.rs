//! Keys and aggregates by value: numbers, money and dates as people write them, and JSON as `jq` orders it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sandbox, repository};

/// Writes the table `in`, with the column `v` and one more, and these cells from the second line on.
fn table(cells: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", cells.iter().fold("v\tother\n".to_owned(), |text, cell| text + cell + "\tx\n"));
    sandbox
}

/// Checks that `flags` put the cells, which are separated by bars, in this order, and that `-c` and `-m` agree.
#[track_caller]
fn assert_order(flags: &str, sorted: &str) {
    let mut cells: Vec<_> = sorted.split('|').collect();
    Rng::with_seed(7).shuffle(&mut cells);
    let sandbox = table(&cells);
    let script = format!("mr-sort --tsv {flags} in | tee out | tail -n +2 | cut -f1 | paste -sd'|'");
    assert_eq!(sandbox.ok(&script).trim_end_matches('\n'), sorted, "{flags}");
    sandbox.ok(&format!("mr-sort --tsv {flags} -c out; mr-sort --tsv {flags} -m out | cmp - out"));
}

#[track_caller]
fn assert_refused(flags: &str, cells: &str, words: &[&str]) {
    table(&cells.split('|').collect::<Vec<_>>()).fails(&format!("mr-sort --tsv {flags} in"), 2, words);
}

#[test]
fn every_spelling_agrees_with_python() {
    let sandbox = Sandbox::new();
    for seed in crate::random_input::rounds(1) {
        let cases = sandbox.ok(&format!("python3 {} {seed}", repository().join("tests/spellings.py").display()));
        assert!(cases.lines().count() > 80);
        for (name, kind) in cases.lines().filter_map(|line| line.split_once(' ')) {
            let sort = format!("mr-sort --csv {name}.csv --by");
            sandbox.ok(&format!("{sort} value | diff - {name}.sorted; {sort} value:{kind} | diff - {name}.sorted"));
            if kind == "number" {
                let sums = format!(
                    "mr-map-spill --csv --by group --aggregate sum:value,min:value,max:value --output-format lines {name}.csv"
                );
                let without_zeros = r"sed -E 's/(\.[0-9]*[1-9])0+\b/\1/g; s/\.0+\b//g'";
                sandbox.ok(&format!("{sums} -o - | mr-reduce - | {without_zeros} | diff - {name}.sums"));
            }
        }
    }
}

#[test]
fn an_untyped_column_is_empty_cells_then_numbers_then_dates_then_text() {
    let sorted = "| |-inf|($30.00)|-2|1e-500|12%|0.5|007|7|7.0|35|1e2|$1,200.50|31.12.1999|2026-03-14|03/15/2026|\
        \u{1}|(none)|10.0.0.1|192.168.100.200|2019-20|NA|Zebra|apple";
    assert_order("--by v", sorted);
    assert_order("--by v -u", sorted);
    let reversed = sorted.rsplit('|').collect::<Vec<_>>().join("|");
    ["--by v:desc", "--by v -r", "--by V:DESC -s"].iter().for_each(|flags| assert_order(flags, &reversed));
    assert_order("--by v:desc -r", sorted);
    assert_order("--by v", "14. Jan 2026|14. Mär 2026|14. Apr 2026|1 mai 2026|2 août 2026|3 dic 2026");
    assert_order("--by v -f", "9|10|apple|Zebra");
    assert_order("--by v --null NA", "|NA|9|10|apple");
}

#[test]
fn types_and_letters_choose_the_order() {
    assert_order("--by v:text", "10|9|Zebra|apple");
    assert_order("--by v:text -f", "10|9|apple|Zebra");
    assert_order("--by v:r", "9|10");
    assert_order("-k1,1", "10|9");
    ["--by v:n -r", "--by v:number:desc", "--by v:n:desc", "--by v -nr"]
        .iter()
        .for_each(|flags| assert_order(flags, "10|9"));
    assert_order("--by v:D", "2025-12|20260102|Jan 3, 2026");
}

#[test]
fn missing_values_sort_first_and_aggregates_skip_them() {
    assert_order("--by v:number --null -999 --null ?", r"|-|-999|?|N/A|NA|NULL|NaN|\N|n/a|-1000|5");
    assert_order("--by v:date", "-|NA|1900-01-01");
    assert_order("--by v:g", "NA|-1e9");
    let sums =
        "mr-map-spill --tsv --by other --aggregate count,sum:v,mean:v --null -999 in -o - | mr-reduce - | tail -1";
    assert_eq!(table(&["NA", "$1,200.50", "-999", "($0.50)", ""]).ok(sums), "x\t5\t1200.00\t600\n");
    assert_refused("--by v:number", "5|about 6", &["in:3:", "'about 6', not a number", "--null"]);
    assert_refused("--by v:date", "2026-02-30", &["in:2:", "not a date", "--date-format"]);
}

#[test]
fn two_readings_are_shown_with_the_flag_that_chooses() {
    for key in ["--by v", "--by v:number"] {
        assert_refused(key, "35|1,200", &["in:3:", "may be 1200 or 1.2,", "--decimal . for the first"]);
        assert_refused(key, "35|1.200", &["in:3:", "may be 1.2 or 1200,", "--decimal , for the second"]);
        assert_order(&format!("{key} --decimal ,"), "1,200|35|1.200");
        assert_order(&format!("{key} --decimal ."), "1.200|35|1,200");
        assert_order(key, "0.5|1.200|35|1,200");
        assert_order(key, "0,5|1,200|35|1.200");
        // These have one order under both readings.
        assert_order(key, "0|9.125|10.250");
    }
    for key in ["--by v", "--by v:date"] {
        let words = ["in:2:", "4 March 2026 or 3 April 2026", "--date-format %m/%d/%Y for the first"];
        assert_refused(key, "03/04/2026|04/03/2026", &words);
        assert_order(
            &format!("{key} --date-format %m/%d/%Y"),
            "03/04/2026|2026-03-05|04/03/2026 9:00|04/03/2026 10:00",
        );
        assert_order(key, "04/03/2026|14/03/2026|03/04/2026");
        assert_refused(key, "3/14/26", &["year has two digits", "give --date-format %m/%d/%y"]);
        assert_order(&format!("{key} --date-format %m/%d/%y"), "12/31/99|3/14/26 9:00 AM|3/14/26 1:00 PM|1/1/27");
        assert_refused(key, "03.04.2026|03.14.2026", &["in:3:", "--date-format %m.%d.%Y"]);
        assert_order(&format!("{key} --date-format %m.%d.%Y"), "03.14.2026|04.03.2026 10:00");
        assert_refused(key, "2026-03-14 10:00 IST", &["time zone"]);
    }
    assert_order("--by v --date-format %m/%d/%Y", "03.04.2026|03/20/2026");
    assert_refused("--by v --date-format '%m/%d/%Y %H:%M'", "03/04/26 10:00", &["two digits"]);
    let sum = "mr-map-spill --tsv --by other --aggregate sum:v in -o spills";
    for mapper in ["", "--mapper cat"] {
        table(&["1.200 €", "2.500 €"]).fails(&format!("{sum} {mapper}"), 2, &["--decimal"]);
    }
    assert_refused("--by v", "1,200", &["if the column is text, give --by v:text"]);
    assert_order("--by v:date --date-format %s", "-5|999999999|1000000000");
    assert_order("--by v:date --date-format '%b %e %T'", "Feb 29 23:00:00|Mar  1 01:00:00|Dec 10 00:00:00");
}

#[test]
fn a_later_value_that_contradicts_its_column_is_refused_with_its_line() {
    for (usual, odd, cause) in [
        ("1.5", "1,5", "1.200,50, although its column has the notation 1,200.50"),
        ("1.200,5", "1,200,000", "1,200.50, although its column has the notation 1.200,50"),
        ("03/14/2026", "14/03/2026", "the day first, although its column has the month first"),
        ("€5", "$5", "the currency $, although its column has the currency €"),
    ] {
        let sandbox = table(&[vec![usual; 200_000], vec![odd]].concat());
        sandbox.fails("mr-sort --tsv --by v in", 2, &["in:200002:", cause]);
        sandbox.fails("cat in | mr-sort --tsv --by v -c", 2, &["-:200002:", cause]);
    }
}

#[test]
fn what_the_first_rows_do_not_show_is_checked_across_threads_and_maps() {
    let job = "mr-jobtracker run in -o out --tsv --by other --aggregate sum:v --split-size 200K";
    let late = |one, other| table(&[vec!["0"; 400_000], vec![one], vec![""; 400_000], vec![other]].concat());
    for (sandbox, words) in
        [(late("$5", "5 €"), "currency"), (late("1.200", "1,5"), "--decimal"), (late("1.200", "35"), "--decimal")]
    {
        sandbox.fails("mr-sort --tsv --by v:number in", 2, &[words]);
        assert!(sandbox.ok(&format!("not {job} 2>&1; test ! -e out")).contains(words));
    }
    let sandbox = late("1.200", "0.5");
    assert_eq!(sandbox.ok(&format!("{job} 2> log; cat out/part-*")), "other\tsum_v\nx\t1.700\n");
}

#[test]
fn a_file_is_read_further_while_its_dates_have_two_readings() {
    let sandbox = table(&[vec!["02/01/2026"; 200_000], vec!["01/02/2026", "13/01/2026"]].concat());
    assert_eq!(sandbox.ok("mr-sort --tsv --by v -u in | cut -f1 | xargs"), "v 02/01/2026 13/01/2026 01/02/2026\n");
    sandbox.fails("mr-sort --tsv --by v < <(cat in)", 2, &["-:2:", "--date-format"]);
    let sparse = table(&[vec![""; 400_000], vec!["01/02/2026", "13/01/2026"]].concat());
    assert_eq!(sparse.ok("mr-sort --tsv --by v in | tail -1"), "01/02/2026\tx\n");
}

#[test]
fn a_log_is_sorted_and_merged_by_time_across_zones() {
    let sandbox = Sandbox::new();
    let line = |host, time| format!("{host} - - [{time}] \"GET / HTTP/1.1\" 200 5\n");
    sandbox.write("a", line("a1", "28/Feb/2026:23:30:00 +0100") + &line("a2", "01/Mar/2026:03:00:00 +0100"));
    sandbox.write("b", line("b1", "28/Feb/2026:17:00:00 -0500") + &line("b2", "28/Feb/2026:20:00:00 -0500"));
    for command in ["mr-sort -k4,5D a b", "mr-sort -m -k4D a b", "cat a b | mr-sort --sort=date -k4,5"] {
        assert_eq!(sandbox.ok(&format!("{command} | cut -c1-2 | xargs")), "b1 a1 b2 a2\n", "{command}");
    }
    let lines = r"printf '03/04/2026 10:00:00,5 West\n14/03/2026 11:00 GET 200\n' | mr-sort -D | cut -c1-2 | xargs";
    assert_eq!(sandbox.ok(lines), "14 03\n");
    for (earlier, later) in [
        ("2026-03-14 10:00:00\t-1200", "2026-03-14 11:00:00\t3"),
        ("2026-03-14 10:00:00 -12 x", "2026-03-14 11:00:00 EXIT"),
        ("14/03/2026,9:30,z", "14/03/2026,10:00,b"),
        ("2026-03-14 9.30.00 a", "2026-03-14 10.00.00 a"),
        ("2026-03-14 15:00 AEST a", "2026-03-14 06:00 UTC b"),
    ] {
        assert_eq!(sandbox.ok(&format!("printf '{later}\n{earlier}\n' | mr-sort -D")), format!("{earlier}\n{later}\n"));
    }
    sandbox.fails("echo 2026-03-14 10:00 IST a | mr-sort -D", 2, &["time zone"]);
    sandbox.fails("echo 2026-03-14 25:00 a | mr-sort -D", 2, &["not a date"]);
    sandbox.fails("mr-sort -k3,3D a b | cat; mr-sort -k6,6D a", 2, &["a:1:", "not a date"]);
}

#[test]
fn a_month_is_all_of_its_cell() {
    assert_order("--by v:M", "NA|jan|Feb.|March|Sept|DECEMBER");
    ["Mar 2026", "Marketing"].iter().for_each(|cell| assert_refused("--by v:M", cell, &["in:2:", "not a month"]));
}

#[test]
fn a_mistyped_key_gets_what_to_type() {
    let sandbox = Sandbox::new();
    sandbox.write("csv", "a,b,dc:id,dc:date\n2,1,y,9\n1,2,x,8\n");
    sandbox.write("jsonl", "{\"a\":2,\"b\":1,\"dc:id\":\"y\",\"dc:date\":9}\n");
    for format in ["csv", "jsonl"] {
        let sort = format!("mr-sort --{format} {format} --by");
        sandbox.fails(&format!("{sort} a,b"), 2, &["--by a --by b"]);
        sandbox.fails(&format!("{sort} dc:id"), 2, &["--by dc:id:"]);
        sandbox.fails(&format!("{sort} dc:date"), 2, &["--by dc:date:"]);
        sandbox.fails(&format!("{sort} a:dsc"), 2, &["--by a:desc"]);
    }
    assert_eq!(sandbox.ok("mr-sort --csv csv --by dc:id::desc --by dc:date:number | cut -c1 | xargs"), "a 2 1\n");
    sandbox.fails("mr-sort --decimal , -n csv", 2, &["--decimal applies to no key"]);
    sandbox.fails("mr-sort --jsonl --by a --date-format %s jsonl", 2, &["NAME:date"]);
    assert!(sandbox.ok("not mr-sort -D --date-format DD/MM/YYYY csv 2>&1").contains("%d/%m/%Y"));
    assert!(sandbox.ok("not mr-sort -D --date-format %d/%M/%Y csv 2>&1").contains("no month"));
}

#[test]
fn the_stages_and_jobs_read_values_as_mr_sort_does() {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(3));
    let row = |_| {
        let (day, month, cents) = (random.u8(1..=28), random.u8(1..=12), random.u32(..900_000));
        format!(
            "{day:02}/{month:02}/2026;{}.{:03},{:02} €;{}\n",
            1 + cents / 100_000,
            cents / 100 % 1000,
            cents % 100,
            cents % 50
        )
    };
    sandbox.write("in", "day;amount;n\n".to_owned() + &(0..20_000).map(row).collect::<String>());
    sandbox.write("cuts", "01/04/2026\n01/09/2026\n");
    for keys in ["--by day --by amount:desc", "--by day:date --by n -r", "--by day --by amount:number -u"] {
        let (flags, job) = (format!("--csv {keys}"), "mr-jobtracker run in --split-size 100K --overwrite -o out");
        sandbox.ok(&format!("mr-sort {flags} in > expected"));
        for how in ["--total-order --partitions 3", "--total-order --partitions 3 --mapper cat"] {
            let how = if keys.contains("-u") { how.replace("cat", "cat --decimal ,") } else { how.to_owned() };
            sandbox.ok(&format!("{job} {flags} {how} 2> log; cat out/part-* | cmp - expected"));
            sandbox.ok(&format!(
                "{job} {flags} {how} --dry-run > script; rm -r out; bash script; cat out/part-* | cmp - expected"
            ));
        }
    }
    sandbox.ok("mr-map-spill --csv --by day --by n --cuts cuts in -o spills; mr-inspect verify spills");
    let months = "mr-reduce spills --partition 1 | cut -c4-5 | uniq | xargs";
    assert_eq!(sandbox.ok(months), "04 05 06 07 08\n");
}

fn some_json(random: &mut Rng, depth: u32) -> Value {
    let word = |random: &mut Rng| ["", "a", "ab", "B", "é", "10", "9", "\n", "\u{1}", "😀", "null"][random.usize(..11)];
    match random.u8(..if depth < 2 { 9 } else { 7 }) {
        0 => Value::Null,
        1 => json!(random.bool()),
        2 => json!(random.i32(-3..12)),
        3 => json!(f64::from(random.i32(-2000..2000)) / 8.0),
        4 => json!(10f64.powi(random.i32(-30..30))),
        5 | 6 => json!(word(random)),
        7 => (0..random.u8(..3)).map(|_| some_json(random, depth + 1)).collect(),
        _ => (0..random.u8(..3)).map(|_| (word(random), some_json(random, depth + 1))).collect(),
    }
}

#[test]
#[ignore = "needs jq"]
fn json_is_ordered_as_jq_orders_it() {
    let sandbox = Sandbox::new();
    for seed in crate::random_input::rounds(2) {
        let random = &mut Rng::with_seed(seed);
        let record = |id| match random.u8(..20) {
            0 => json!({"id": id}),
            _ => json!({"id": id, "a": some_json(random, 0), "b": {"c": some_json(random, 1)}}),
        };
        sandbox.write("in", (0..3000).map(record).map(|record| format!("{record}\n")).collect::<String>());
        sandbox.same("mr-sort --jsonl -s --by a --by b.c in | jq .id", "jq -s 'sort_by(.a, .b.c)[].id' in");
        sandbox.same("mr-sort --jsonl -r --by a --by id in | jq .id", "jq -s 'sort_by(.a) | reverse[].id' in");
        let job =
            "mr-jobtracker run in -o out --overwrite --jsonl -s --by a --total-order --partitions 9 --reducer cat";
        sandbox.same(&format!("{job} 2> log; jq .id out/part-*"), "jq -s 'sort_by(.a)[].id' in");
    }
}

#[test]
fn json_keeps_its_types() {
    let sandbox = Sandbox::new();
    let sorted = r#"null false true -Infinity 1.200 35 1200.5 "1.200" "35" [NaN] [1,Infinity] {"a":1}"#;
    sandbox.write("in", sorted.rsplit(' ').map(|value| format!("{{\"v\":{value}}}\n")).collect::<String>());
    assert_eq!(sandbox.ok("mr-sort --jsonl --by v in | cut -c6- | sed 's/.$//' | paste -sd' '").trim(), sorted);
    sandbox.write("in", "{\"v\":\"1.200,50\"}\n{\"v\":1.200}\n{\"v\":\"1.100\"}\n");
    assert_eq!(sandbox.ok("mr-sort --jsonl --by v:number in | tr -d '{}v:\"' | xargs"), "1.200 1.100 1.200,50\n");
    sandbox.fails(r#"printf '{"v":"1.200"}\n{"v":35}\n' | mr-sort --jsonl --by v:number"#, 2, &["--decimal"]);
    sandbox.write("in", format!("{{\"v\":{}{}}}\n", "[".repeat(5000), "]".repeat(5000)));
    sandbox.fails("mr-sort --jsonl --by v in", 2, &["in:1:", "nested more than 128 deep"]);
}
