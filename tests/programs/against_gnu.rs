//! `mr-sort` beside GNU sort. `TEST_EFFORT=20` runs twenty times as many seeds.

use fastrand::Rng;

use crate::random_input::{Order, pick, resources, rounds};
use crate::support::Sandbox;

#[test]
fn sorts_as_gnu_does() {
    let sandbox = Sandbox::new();
    for seed in rounds(600) {
        let random = &mut Rng::with_seed(seed);
        let order = Order::new(random);
        for name in ["a", "b"] {
            let count = pick(random, &[0, 1, 50, 50, 400, 3000]);
            sandbox.write(name, order.records(random, count));
        }
        let (flags, batch) = (order.quoted(), pick(random, &["", "--batch-size 2", "--batch-size 5"]));
        let ours = format!("cat b | mr-sort {flags} {} {batch} a - # seed {seed}", resources(random));
        sandbox.same(&ours, &format!("sort {flags} a b"));
    }
}

#[test]
fn sorts_on_1_to_64_threads() {
    let sandbox = Sandbox::new();
    for (seed, threads) in [1, 2, 3, 7, 16, 33, 64].into_iter().enumerate() {
        let random = &mut Rng::with_seed(seed as u64);
        let order = Order::new(random);
        sandbox.write("in", order.records(random, 150_000));
        sandbox.ok(&format!("sort {} in > expected", order.quoted()));
        for memory in ["2M", "256M"] {
            sandbox.same(&format!("mr-sort {} -S {memory} --parallel {threads} in", order.quoted()), "cat expected");
        }
    }
}

#[test]
fn sorts_many_copies_of_few_records() {
    let sandbox = Sandbox::new();
    for seed in rounds(20) {
        let random = &mut Rng::with_seed(seed);
        let (order, count) = (Order::new(random), pick(random, &[3, 300, 3000]));
        sandbox.write("in", order.records(random, count).repeat(30_000 / count));
        let flags = order.quoted();
        sandbox.same(&format!("mr-sort {flags} {} in # seed {seed}", resources(random)), &format!("sort {flags} in"));
    }
    sandbox.ok("seq 90000 | cut -c1-2,5 | sed 's/./&\t/2' > in");
    let expected = r"sort in | uniq -c | awk '{ all[$2] += $1; kinds[$2] += NF > 2 } END { for (k in all) print k, all[k], kinds[k] }' OFS='\t' | sort";
    sandbox.same("mr-map-spill in -S 1M --aggregate count,distinct:2 -o - | mr-reduce -", expected);
}

#[test]
fn sorts_short_records_with_a_rare_long_one() {
    let sandbox = Sandbox::new();
    for seed in rounds(60) {
        let random = &mut Rng::with_seed(seed);
        let (longest, rarity) = (random.usize(..15), pick(random, &[300, 10_000, usize::MAX]));
        let (prefix, bytes) = (pick(random, &["", "12345678"]), pick(random, &[&b"0123456789"[..], b"\0\x01-1\xff"]));
        let mut records = Vec::new();
        for _ in 0..20_000 {
            let len =
                if random.usize(..rarity) == 0 { 30 } else { random.usize(..=longest.saturating_sub(prefix.len())) };
            records.extend(prefix.bytes().chain((0..len).map(|_| pick(random, bytes))).chain(*b"\n"));
        }
        sandbox.write("in", records);
        sandbox.ok(pick(random, &[":", ":", "sort in -o in", "sort -r in -o in"]));
        let flags = pick(random, &["", "-r", "-u", "-n", "-nr", "-k1.2"]);
        sandbox.same(&format!("mr-sort {flags} {} in # seed {seed}", resources(random)), &format!("sort {flags} in"));
    }
}

#[test]
fn sorts_long_records_that_repeat_and_share_a_start() {
    let sandbox = Sandbox::new();
    for seed in rounds(16) {
        let random = &mut Rng::with_seed(seed);
        let len = pick(random, &[1500, 6000, 400_000]);
        let record = |_| format!("{}{} {}\n", "x".repeat(random.usize(..3) * len), random.u8(..9), "y".repeat(len));
        sandbox.write("in", (0..4_000_000 / len).map(record).collect::<String>());
        let (flags, memory) =
            (pick(random, &["", "-r", "-u", "-s -k1,1", "-u -k1,1"]), pick(random, &["2M", "7M", "64M"]));
        let ours = format!("mr-sort {flags} -S {memory} --parallel {} in", random.usize(1..6));
        sandbox.same(&ours, &format!("sort {flags} in"));
        if ["", "-r"].contains(&flags) {
            sandbox.same(&format!("{ours} --count"), &format!("sort {flags} in | uniq -c"));
        }
    }
}

#[test]
fn merges_as_gnu_does_with_ties_in_any_order() {
    let sandbox = Sandbox::new();
    for seed in rounds(150) {
        let random = &mut Rng::with_seed(seed);
        let order = Order::new(random);
        let (flags, files) = (order.quoted(), random.usize(1..7));
        for file in 0..files {
            let count = pick(random, &[0, 20, 1000]);
            sandbox.write(&format!("{file}"), order.records(random, count));
            sandbox.ok(&format!("sort {} {} {file} -o {file}", flags.replace("'-u'", "-s"), pick(random, &["", "-s"])));
        }
        let (names, batch) = (format!("$(seq 0 {})", files - 1), pick(random, &["", "--batch-size 2"]));
        sandbox.same(
            &format!("mr-sort -m {flags} {} {batch} {names} # seed {seed}", resources(random)),
            &format!("sort -m {flags} {names}"),
        );
    }
}

#[test]
fn checks_as_gnu_does() {
    let sandbox = Sandbox::new();
    for seed in rounds(150) {
        let random = &mut Rng::with_seed(seed);
        let order = Order::new(random);
        let flags = order.quoted();
        sandbox.write("in", order.records(random, 600));
        let extra = random.usize(..2);
        sandbox.write("extra", order.records(random, extra));
        sandbox.ok(&format!(
            "sort {} {} in | cat - extra > checked",
            flags.replace("'-u'", pick(random, &["", "-u"])),
            pick(random, &["", "-s"])
        ));
        let verdict = |program: &str| {
            format!("{program} -c {flags} checked 2>err || echo $?; head -1 err | cut -d: -f3 # seed {seed}")
        };
        sandbox.same(&verdict("mr-sort"), &verdict("sort"));
    }
}

#[test]
fn long_flags_mean_what_they_do_in_gnu() {
    let sandbox = Sandbox::new();
    let random = &mut Rng::with_seed(5);
    sandbox.write("in", Order::new(random).records(random, 500));
    let flags = "ignore-leading-blanks dictionary-order ignore-case general-numeric-sort human-numeric-sort \
        ignore-nonprinting month-sort numeric-sort reverse version-sort stable unique zero-terminated \
        field-separator=: key=1,1 buffer-size=1K temporary-directory=tmp parallel=3 batch-size=3 numeric";
    for flag in flags.split(' ') {
        sandbox.same(&format!("mr-sort in -k2 --{flag}"), &format!("sort in -k2 --{flag}"));
    }
    sandbox.ok("mr-sort in --output=out; mr-sort --check out; mr-sort --merge out | mr-sort --check=quiet");
    assert_eq!(sandbox.ok("mr-sort -C in 2>&1 || echo $?"), "1\n");
}

#[test]
#[ignore = "needs a folder of files in REAL_DATA"]
fn sorts_real_files_as_gnu_does() {
    let sandbox = Sandbox::new();
    let orders = [
        "",
        "-r",
        "-u",
        "-V",
        "-f",
        "-k1,1 -k2,2n",
        "-k1,1V -k3,3nr -s",
        "-k4,4g",
        "-k4,4n -u",
        "-k2,2h",
        "-t, -k6,6g -k2,2d",
    ];
    let files: Vec<_> =
        std::fs::read_dir(std::env::var("REAL_DATA").unwrap()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for (file, flags) in files.iter().flat_map(|file| orders.map(|flags| (file.display(), flags))) {
        for memory in ["200K", "64M"] {
            sandbox
                .same(&format!("mr-sort -S {memory} {flags} '{file}'"), &format!("gzip -dcf '{file}' | sort {flags}"));
        }
    }
}
