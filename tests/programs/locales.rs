//! `--locale`, and the link named `sort`, beside GNU sort in the same locale.

use std::path::Path;

use fastrand::Rng;

use crate::random_input::{Order, pick, resources, rounds};
use crate::support::{Sandbox, programs};

const LOCALES: [&str; 2] = ["en_US.UTF-8", "de_DE.UTF-8"];

/// Has `bin/sort`, which is ours, and `env`, which a script sources to find the locales.
fn with_locales() -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).display());
    sandbox.ok(&format!(
        "exec 9> '{folder}/locales.lock'; flock 9; mkdir -p '{folder}/locales' bin
         for name in en_US de_DE cs_CZ; do
           [ -e '{folder}/locales/'$name.UTF-8/LC_TIME ] || localedef -i $name -f UTF-8 '{folder}/locales/'$name.UTF-8
         done
         echo \"export LOCPATH='{folder}/locales'\" > env; ln -s '{}/mr-sort' bin/sort",
        programs().display()
    ));
    sandbox
}

#[test]
#[ignore = "needs the sources of the locales"]
fn every_order_is_gnus_in_a_locale() {
    let sandbox = with_locales();
    for seed in rounds(400) {
        let random = &mut Rng::with_seed(seed);
        let (order, locale) =
            (Order::new(random).in_a_locale(), pick(random, &[LOCALES[0], LOCALES[1], "cs_CZ.UTF-8"]));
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
    let sandbox = with_locales();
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
    let sandbox = with_locales();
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
fn a_link_named_sort_leaves_the_bytes_alone() {
    let sandbox = Sandbox::with_numbers(2000);
    sandbox.ok(&format!("mkdir bin; ln -s '{}/mr-sort' bin/sort; gzip -k in", programs().display()));
    let line = |sort: &str| format!("LC_ALL=xx_NOWHERE {sort} in.gz --compress=gzip --st --t . -o out.gz; cat out.gz");
    sandbox.same(&line("bin/sort"), &line("sort"));
    sandbox.same("mr-sort --comp gzip --st --k 1.2 in", "sort -s -k1.2 in");
    sandbox.fails("mr-sort --locale=xx_NOWHERE in", 2, &["xx_NOWHERE", "not installed"]);
}
