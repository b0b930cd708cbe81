//! Sorting with too little of something.

use crate::support::Sandbox;

#[test]
fn input_that_fits_never_touches_scratch() {
    let sandbox = Sandbox::with_numbers(400_000);
    for threads in [1, 2, 8] {
        let sort = format!("mr-sort -n -S 16M --parallel {threads} -T absent");
        sandbox.same(&format!("{sort} in; cat in | {sort}"), "seq 0 399999; seq 0 399999");
    }
    sandbox.fails("mr-sort -S 1M -T absent in", 2, &["absent", "No such file", "-T"]);
    sandbox.fails("TMPDIR=gone mr-sort -S 1M in", 2, &["gone"]);
}

#[test]
fn thousands_of_runs_need_few_descriptors() {
    let sandbox = Sandbox::with_numbers(150_000);
    sandbox.same("ulimit -n 20; mr-sort -n -S 1K --parallel 8 in", "seq 0 149999");
    sandbox.same("ulimit -n 20; mr-map-spill -n -S 1K in -o spills; mr-reduce spills", "seq 0 149999");
    assert!(sandbox.ok("wc -l < spills/_SPILLS").trim().parse::<u32>().unwrap() >= 2000);
    sandbox.ok("mkdir parts; seq 0 5999 | split -a 4 -n r/500 - parts/");
    sandbox.same("ulimit -n 20; mr-sort -mn parts/*", "seq 0 5999");
}

#[test]
fn memory_stays_within_the_budget() {
    let sandbox = Sandbox::with_numbers(3_000_000);
    sandbox.write("long", ("x".repeat(1 << 20) + "\n").repeat(60));
    sandbox
        .write("alike", (0..2000).map(|n| format!("{}{}\n", "x".repeat(60_000), n * 7919 % 2000)).collect::<String>());
    sandbox.write("different", (0..50).map(|n| format!("{n}{}\n", "x".repeat(1_750_000))).collect::<String>());
    for (line, budget) in [
        ("mr-sort -S 4M --parallel 8 alike", 4),
        ("mr-sort -S 32M --parallel 2 in", 32),
        ("mr-sort -S 32M --parallel 64 -k1,1n -s in", 32),
        ("mr-sort -S 8K in", 0),
        ("mr-sort -S 8M --parallel 8 long", 8 + 6),
        ("mr-sort -S 32M --parallel 8 long", 32 + 6),
        ("mr-sort -S 128M --parallel 8 --count different", 128 + 6),
        ("mr-map-spill -S 8M --partitions 20000 in -o spills", 8),
        ("mr-reduce -S 4M spills", 4),
    ] {
        let peak = sandbox.peak_memory(line);
        assert!(peak <= budget + 16, "{line} took {peak} MiB");
    }
}

#[test]
fn the_default_memory_fits_an_address_space_limit() {
    Sandbox::with_numbers(3_000_000).same("ulimit -v 120000; mr-sort -n in", "seq 0 2999999");
}

#[test]
#[ignore = "needs root, to mount small disks"]
fn full_disks_are_left_or_named() {
    let sandbox = Sandbox::with_numbers(500_000);
    let on_small_disk =
        |line: &str| format!("mkdir -p small; unshare -m bash -ec 'mount -t tmpfs -o size=300k none small; {line}'");
    sandbox.same(&on_small_disk("mr-sort -n -S 1M --batch-size 4 -T small -T tmp in"), "seq 0 499999");
    sandbox.fails(&on_small_disk("mr-sort -S 1M -T small in"), 2, &["small", "No space left", "-T"]);
    for line in ["mr-sort in -o small/out", "mr-map-spill in -o small/spills"] {
        let script = format!("echo old > small/out; {line} || echo $?; ls -A small; cat small/out");
        assert_eq!(sandbox.ok(&on_small_disk(&script)), "2\nout\nold\n");
    }
}
