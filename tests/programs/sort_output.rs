//! What `-o` does to the file that it names.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use crate::support::{Sandbox, signal, wait_until};

#[test]
fn sorting_in_place_keeps_the_mode_and_the_link() {
    let sandbox = Sandbox::with_numbers(5000);
    sandbox.ok("chmod 640 in; ln -s in link; mr-sort -n -S 8K link -o link; seq 0 4999 | cmp - in");
    assert_eq!(sandbox.ok("stat -c %a in; readlink link"), "640\nin\n");
    assert_eq!(sandbox.ok("ln -s new dangling; umask 027; echo x | mr-sort -o dangling; stat -c %a new"), "640\n");
    assert_eq!(sandbox.listing(), "dangling in link new");
}

#[test]
fn devices_fifos_and_descriptors_are_just_written() {
    let sandbox = Sandbox::with_numbers(3);
    assert_eq!(sandbox.ok("mkfifo fifo; cat fifo & mr-sort in -o fifo; wait; test -p fifo"), "0\n1\n2\n");
    assert_eq!(sandbox.ok("mr-sort in -o /dev/null; test -c /dev/null; mr-sort in -o /dev/stdout | cat"), "0\n1\n2\n");
    assert_eq!(sandbox.ok("{ echo top; mr-sort in -o /dev/stdout; echo end; } > out; cat out"), "top\n0\n1\n2\nend\n");
    assert_eq!(sandbox.ok("echo top > log; mr-sort in -o /dev/fd/3 3>> log; cat log"), "top\n0\n1\n2\n");
}

#[test]
fn a_failed_write_leaves_the_old_file() {
    let sandbox = Sandbox::with_numbers(100_000);
    let before = sandbox.read("in");
    sandbox.fails("ulimit -f 100; mr-sort in -o in", 2, &["cannot write in", "ulimit -f"]);
    sandbox.fails("mr-sort in > /dev/full", 2, &["standard output", "No space left", "free some space"]);
    assert_eq!((sandbox.read("in"), sandbox.listing()), (before, "in".to_owned()));
}

#[test]
fn a_signal_leaves_the_old_file_and_nothing_else() {
    for (name, number) in [("INT", 2), ("TERM", 15), ("HUP", 1)] {
        let sandbox = Sandbox::with_numbers(100_000);
        sandbox.write("out", "old");
        let mut sort = sandbox.start("env --default-signal mr-sort -S 64K -o out");
        // More than a pipe holds, so it has spilled when this returns.
        sort.stdin.as_mut().unwrap().write_all(&sandbox.read("in").repeat(4)).unwrap();
        let _open = sort.stdin.take();
        signal(sort.id(), name);
        assert_eq!(sort.wait().unwrap().signal(), Some(number));
        assert_eq!((sandbox.read("out"), sandbox.listing()), (b"old".to_vec(), "in out".to_owned()));
    }
}

#[test]
fn nohup_is_respected() {
    let sandbox = Sandbox::new();
    let mut sort = sandbox.start("nohup mr-sort -o out");
    wait_until(|| sandbox.path(".out.mr-claim").exists());
    signal(sort.id(), "HUP");
    sort.stdin.take().unwrap().write_all(b"b\na\n").unwrap();
    assert!(sort.wait().unwrap().success());
    assert_eq!(sandbox.read("out"), b"a\nb\n");
}

#[test]
fn an_output_has_one_writer_and_a_dead_one_is_forgotten() {
    let sandbox = Sandbox::with_numbers(3);
    let mut first = sandbox.start("mr-sort -o out");
    first.stdin.as_mut().unwrap().write_all(&[b'\n'; 2 << 20]).unwrap();
    sandbox.fails("mr-sort in -o out", 2, &["out is being written by another process"]);
    first.kill().unwrap();
    first.wait().unwrap();
    sandbox.ok("mr-sort in -o out");
    assert_eq!(sandbox.listing(), "in out");
}

#[test]
fn a_closed_pipe_ends_the_sort_quietly() {
    let sandbox = Sandbox::with_numbers(500_000);
    assert_eq!(sandbox.ok("mr-sort -S 1M in 2> err | head -1 || echo ${PIPESTATUS[0]}; cat err"), "0\n141\n");
    assert_eq!(sandbox.listing(), "err in");
}
