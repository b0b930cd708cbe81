//! `mr-join` and joins in jobs, beside GNU join and SQLite.

use fastrand::Rng;

use crate::random_input::{pick, resources, rounds};
use crate::support::{Sandbox, repository};

fn lines(random: &mut Rng, terminator: &str, may_end_in_blank: bool) -> String {
    let pieces = ["a", "A", "b", "ab", "_", "1", "é", "\u{1}", " ", " ", "  ", "\t", ",", ",", "\r"];
    let count = pick(random, &[0, 1, 8, 300]);
    let line = |_| {
        let line: String = (0..random.usize(..9)).map(|_| pick(random, &pieces)).collect();
        if may_end_in_blank { &line } else { line.trim_end_matches([' ', '\t']) }.to_owned() + terminator
    };
    (0..count).map(line).collect()
}

#[test]
fn plain_lines_give_the_bytes_of_gnu_join_on_sorted_input() {
    let sandbox = Sandbox::new();
    // Older versions of GNU join take the blanks at the end of a line to start one more field.
    let [ours, theirs] = ["mr-join", "join"].map(|join| sandbox.ok(&format!("echo 'a ' | {join} -e X - <(echo a)")));
    assert_eq!(ours, "a\n");
    for seed in rounds(300) {
        let random = &mut Rng::with_seed(seed);
        let shared = [pick(random, &["", "", "-t,", "-t' '"]), pick(random, &["", "", "", "-z"])].join(" ");
        let (case, header) = (pick(random, &[("", ""), ("", ""), ("-i", "-f")]), pick(random, &["", "", "--header"]));
        let (fields, zero) = ([random.usize(1..4), random.usize(1..4)], if shared.contains("-z") { "-z" } else { "" });
        for (name, field) in ["left", "right"].into_iter().zip(fields) {
            sandbox.write(name, lines(random, if zero.is_empty() { "\n" } else { "\0" }, ours == theirs));
            let (top, blanks) = (usize::from(!header.is_empty()), if shared.contains("-t") { "" } else { "-b" });
            let sort = format!("sort -s {shared} {} {blanks} -k{field},{field}", case.1);
            let rest = format!("tail {zero} -n +{} {name} | {sort}", top + 1);
            sandbox.ok(&format!("{{ head {zero} -n {top} {name}; {rest}; }} > {name}.sorted"));
        }
        let rows = pick(random, &["", "", "-a1", "-a2", "-a1 -a2", "-v1", "-v2", "-v1 -v2", "-a1 -v2"]);
        let auto = if header.is_empty() { "" } else { "-o auto" };
        let columns = pick(random, &["", "", auto, "-o 0,1.1,2.2", "-o 2.1,2.2,0,1.3 -o '1.1 1.2'", "-o 1.2"]);
        let filler = pick(random, &["", "", "-e NA"]);
        let flags = format!("{shared} {} {header} -1 {} -2 {} {rows} {columns} {filler}", case.0, fields[0], fields[1]);
        let ours = format!("mr-join {flags} left right {} 2> errors # seed {seed}", resources(random));
        sandbox.same(&ours, &format!("join {flags} left.sorted right.sorted"));
    }
}

#[test]
fn tables_are_joined_as_sqlite_joins_them_alone_and_in_jobs() {
    let sandbox = Sandbox::new();
    let script = repository().join("tests/joins.py");
    let normal_json = "python3 -c 'import json, sys; [print(json.dumps(json.loads(line))) for line in sys.stdin]'";
    for seed in rounds(8) {
        let random = &mut Rng::with_seed(seed);
        let sizes = pick(random, &["3000 2000 500", "3000 40 500", "40 3000 20", "400 400 1", "5 0 3", "0 5 3"]);
        sandbox.ok(&format!("python3 {} {seed} {sizes}", script.display()));
        for how in ["inner", "left", "right", "full", "semi", "anti"] {
            let on = format!("--on city=town --on day=date --how {how}");
            let same = |format| format!("| cmp - {how}.{format} # seed {seed}");
            let mut join = |inputs| format!("mr-join {inputs} {on} {} 2> errors", resources(random));
            sandbox.ok(&format!("{} {}", join("--csv l.csv r.csv"), same("csv")));
            sandbox.ok(&format!("gzip < r.excel | {} {}", join("--csv <(cat l.csv) -"), same("csv")));
            // With no left record there is no telling which names the left has.
            if !sizes.starts_with('0') {
                sandbox.ok(&format!("{} | {normal_json} {}", join("--jsonl l.jsonl r.jsonl"), same("jsonl")));
            }
            let job =
                format!("mr-jobtracker run -q --csv l.csv --join r.excel {on} -o out --overwrite --split-size 30K");
            sandbox.ok(&format!("{job} --partitions 3 --total-order 2> errors; cat out/part-* {}", same("csv")));
            let sorted = "mr-sort --csv --by n:text --by n_right:text";
            if how == "full" {
                sandbox.same(
                    &format!("{job} --partitions 4 2> errors; {sorted} out/part-*"),
                    &format!("{sorted} full.csv"),
                );
            }
        }
    }
}

#[test]
fn a_hot_key_on_either_side_or_on_both_stays_within_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 2500000 | sed 's/^/hot and-some-more-text-/' > many; seq 2 | sed 's/^/hot /' > few");
    sandbox.ok("head -1500 many > some; echo cold 1 > other; echo cold 2 | cat - many > both");
    for files in ["many few", "few many", "some some", "-a2 other both"] {
        let line = format!("mr-join -S 8M {files} --output out");
        assert!(sandbox.peak_memory(&line) <= 8 + 16, "{files}");
        sandbox.ok(&format!("join {files} | cmp - out"));
    }
}

#[test]
fn mistakes_are_explained_for_the_side_that_has_them() {
    let sandbox = Sandbox::new();
    sandbox.write("l", "id,name\n007,ada\n");
    sandbox.write("r", "user,city\n7,Oslo\n");
    sandbox.fails("mr-join --csv l r --on id", 2, &["r:1", "'user', 'city'"]);
    sandbox.fails("mr-join --csv l r --on ident=user", 2, &["l:1", "'id', 'name'"]);
    sandbox.fails("mr-join --csv l r --on id:nmbr", 2, &["--on id:number"]);
    sandbox.fails("mr-join --csv l r", 2, &["--on NAME"]);
    sandbox.fails("mr-join --csv l r --on id=user -o out.csv", 2, &["--output"]);
    sandbox.fails("mr-join --csv l r --how anti --whole", 2, &["'name'", "'city'"]);
    sandbox.fails("mr-join - -", 2, &["standard input"]);
    sandbox.fails(
        "echo '{\"a\":1}' > j; echo '{\"b\":1}' | mr-join --jsonl j - --on a",
        2,
        &["'a' is in no record", "'b'"],
    );
    sandbox.fails("mr-jobtracker run -q --csv l --join r --on id -o out", 2, &["r:1", "'user', 'city'"]);
    for line in ["mr-join --csv l r --on id=user", "mr-jobtracker run -q --csv l --join r --on id=user -o out"] {
        let said = sandbox.ok(&format!("{line} 2>&1 > /dev/null"));
        assert!(said.contains("a key on the left is '007', and a key on the right is '7'"), "{said}");
    }
    assert_eq!(sandbox.ok("mr-join --csv l r --on id=user:number 2>&1"), "id,name,city\n007,ada,Oslo\n");
}

#[test]
fn tables_as_people_save_them_keep_the_dialect_of_the_left() {
    let sandbox = Sandbox::new();
    sandbox.write("excel", b"\xEF\xBB\xBFOrders of March;;\r\nID;Name;Name_right\r\n1;ada\r\n\r\n2;bo;x;;\r\n");
    sandbox.write("latin", b"name,id,Stra\xDFe\n\"a;b\",1,\xDF\nc,3,d\n");
    let joined =
        b"\xEF\xBB\xBFID;Name;Name_right;name_right_right;Stra\xDFe\r\n1;ada;;\"a;b\";\xDF\r\n2;bo;x;;\r\n3;;;c;d\r\n";
    assert_eq!(
        sandbox.run("mr-join --csv excel latin --on id --how full").stdout.escape_ascii().to_string(),
        joined.escape_ascii().to_string()
    );
    sandbox.write("mac", "k,v\r1,a\r2,b\r");
    assert_eq!(sandbox.ok("mr-join --csv mac mac --on k"), "k,v,v_right\r1,a,a\r2,b,b\r");
    assert_eq!(sandbox.ok("mr-join --csv /dev/null mac --on k --how right 2> errors"), "k,v\n1,a\n2,b\n");
    sandbox.write("bare", "1\ta\n2\t5\" nail\n");
    assert_eq!(sandbox.ok("mr-join --tsv --header=0 bare bare --on 1"), "1\ta\ta\n2\t5\" nail\t5\" nail\n");
}

#[test]
fn json_keeps_its_spelling_and_loses_no_member() {
    let sandbox = Sandbox::new();
    sandbox.write("l", "{\"user\":{\"id\":1},\"a\":NaN}\n{\"user\":{\"id\":\"2\"},\"\\u0062\":1}\n{\"a\":0}\n");
    sandbox.write("r", "{\"id\":2,\"b\":1.50,\"b_right\":[NaN]}\n{\"a\":1,\"id\":3}\n{\"id\":null}\n");
    let rows = [
        r#"{"a":0}"#,
        r#"{"user.id":null}"#,
        r#"{"user":{"id":1},"a":NaN}"#,
        r#"{"user":{"id":"2"},"\u0062":1,"b_right_right":1.50,"b_right":[NaN]}"#,
        r#"{"user.id":3,"a_right":1}"#,
    ];
    assert_eq!(sandbox.ok("mr-join --jsonl l r --on user.id=id --how full"), rows.join("\n") + "\n");
    sandbox.fails("printf '[1]\\n[2]\\n' > a; mr-join --jsonl a a --on 0", 2, &["a:1", "only objects"]);
}

#[test]
fn whole_records_are_compared_as_grep_compares_them() {
    let sandbox = Sandbox::new();
    sandbox.ok("(seq 9000; seq 500; echo; echo 'a b') | sort -R > l; (seq 3 3 20000; echo; echo a) > r");
    sandbox.same("mr-join -S 50K l r --how semi --whole", "grep -Fxf r l | sort");
    sandbox.same("mr-join -S 50K l r --how anti --whole", "grep -vFxf r l | sort");
    sandbox.same("mr-join -t '' l r", "join -t '' <(sort l) <(sort r)");
    let job = "mr-jobtracker run -q l --join r --how anti --whole -o out --partitions 3 --split-size 10K --keep";
    sandbox.same(&format!("{job}; sort out/part-*"), "grep -vFxf r l | sort");
    sandbox.write("old", "a,b\n1,\"x\"\n2,y\n");
    sandbox.write("new", "A;B\n2;z\n1;x\n");
    assert_eq!(sandbox.ok("mr-join --csv new old --how anti --whole"), "A;B\n2;z\n");
}

#[test]
fn the_spills_of_a_join_can_be_inspected_and_its_job_resumed() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 5000 | sed 's/$/\\tl/' > l; mkdir r scratch; seq 0 2 9000 | sed 's/$/\\tr/' > r/1");
    let job = "mr-jobtracker run -q l --join r -o out -T scratch --partitions 2 --attempts 1 --how full --resume";
    let job = format!("{job} --reducer \"test -d $PWD/go && cat\"");
    assert_eq!(sandbox.run(&job).status.code(), Some(1));
    let spills = "$(find scratch -name '*.spill' -path '*map-*')";
    sandbox.ok(&format!("for tool in verify summary dump skew; do mr-inspect $tool {spills} > /dev/null; done"));
    let expected = "join -t $'\\t' -a1 -a2 <(sort l) <(sort r/1)";
    sandbox.same(&format!("mr-reduce {spills} | sort"), expected);
    sandbox.same(&format!("mkdir go; {job} --ignore-changes go; sort out/part-*"), expected);
    assert_eq!(sandbox.ok("mr-jobtracker list | wc -l"), "1\n");
}

#[test]
fn values_match_only_where_they_have_one_reading() {
    let sandbox = Sandbox::new();
    sandbox.write("l", "id;day\n1.200;14/03/2026\n");
    sandbox.write("r", "id;day\n1200;03/14/2026\n");
    sandbox.fails("mr-join --csv l r --on id:number", 2, &["1.2 or 1200", "--decimal"]);
    let row = "1.200;14/03/2026";
    assert_eq!(sandbox.ok("mr-join --csv l r --on id:number --decimal , | tail -1"), format!("{row};03/14/2026\n"));
    assert_eq!(sandbox.ok("mr-join --csv l r --on day:date | tail -1"), format!("{row};1200\n"));
    sandbox.fails("mr-join --csv l r --on day:date --how full", 2, &["'day' in different ways"]);
    sandbox.fails("mr-join l r --on 1:number", 2, &["--header=0"]);
    sandbox.fails("mr-join --csv l r --on id --null NA", 2, &["--on NAME:number"]);
    sandbox.fails("mr-jobtracker run - --join - -o out < l", 2, &["standard input"]);
}

#[test]
fn the_result_is_written_as_the_flags_would_read_it() {
    let sandbox = Sandbox::new();
    for (flags, left, right, rows) in [
        (
            r"--csv --on id --escape '\'",
            "id,a\n1,x\\,y\n",
            "id;b;c\n1;C:\\\\n,;\\N\n",
            "id,a,b,c\n1,x\\,y,C:\\\\n\\,,\\N\n",
        ),
        ("--csv --on id --no-quotes", "id,a\n1,5\"\n", "id,b\n1,\"x\n", "id,a,b\n1,5\",\"x\n"),
        ("--csv --on 1 --header=0", "1,a\r\n2,b\r\n", "1,x\r\n", "1,a,x\r\n"),
        ("--csv --on id", "id, a\n1, x\n", "id,b\n1,q\n", "id,a,b\n1,x,q\n"),
        ("--csv --on id --on id=b --how right", "id,a\n1,x\n", "id,b\n1,1\n2,3\n", "id,a,b\n1,x,1\n2,,3\n"),
        (
            "--jsonl --on k",
            "{\"k\":1,\"a.b\":1,\"c\":{}}\n",
            "{\"k\":1,\"a\":2}\n",
            "{\"k\":1,\"a.b\":1,\"c\":{},\"a\":2}\n",
        ),
        ("--jsonl --whole --how anti", "{\"k\":1}\r\n{\"k\":0}\r\n\r\n", "\u{FEFF}{\"k\":1}\n", "{\"k\":0}\r\n"),
        ("-z -t '' -o 0", "b\na\0b\nc\0", "b\na\0", "b\na\0"),
    ] {
        sandbox.write("l", left);
        sandbox.write("r", right);
        assert_eq!(sandbox.ok(&format!("mr-join {flags} l r")), rows, "{flags}");
    }
}
