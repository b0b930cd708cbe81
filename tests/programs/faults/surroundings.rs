//! Tight limits, awkward paths, and a user who is not root.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use super::kills::kill_in_turn;
use super::scene::{Outcome, Scene};
use super::seeded;
use super::workloads::{ALL, JOB, MAP, SORT};
use crate::random_input::rounds;

fn run_under(flag: &str, limits: Range<u32>) {
    let mut random = seeded();
    for scene in ALL.map(Scene::new) {
        for _ in rounds(1) {
            // Low limits are the more telling.
            let limit = random.u32(limits.clone()).min(random.u32(limits.clone()));
            let run = scene.command(&format!("ulimit -S {flag} {limit}")).output().unwrap();
            scene.conclude(&format!("ulimit {flag}"), &limit.to_string(), &run);
        }
    }
}

#[test]
fn address_space_is_short() {
    // Below this the programs cannot be loaded.
    run_under("-v", 17_000..55_000);
}

#[test]
fn a_record_is_larger_than_the_address_space() {
    for scene in [&SORT, &MAP].map(Scene::new) {
        scene.ok(r#"truncate -s 200M "$IN""#);
        let run = scene.command("ulimit -v 100000").output().unwrap();
        assert_eq!(scene.judge("a long record", &run), Outcome::Refused);
        assert!(String::from_utf8_lossy(&run.stderr).contains("memory"));
    }
}

#[test]
fn a_staged_folder_is_removed_with_no_descriptor_to_spare() {
    let scene = Scene::new(&MAP);
    let outcomes =
        (5..12).map(|limit| scene.judge("ulimit -n", &scene.command(&format!("ulimit -n {limit}")).output().unwrap()));
    assert_eq!(outcomes.collect::<Vec<_>>(), [Outcome::Refused; 7]);
}

#[test]
fn descriptors_are_short() {
    run_under("-n", 5..32);
}

#[test]
fn files_must_be_small() {
    run_under("-f", 0..200);
}

#[test]
fn paths_are_awkward() {
    let pieces: [&[u8]; 14] =
        [b" ", b"'", b"\"", b":", b"\n", b"\xff\xfe", b"\t", b"\\", b"$(false)", b"*", b"%41", b"@", b",", b"\xc3\xa9"];
    let mut random = seeded();
    for round in rounds(1) {
        let name = if round == 0 { pieces.concat() } else { random.choose_multiple(pieces, 3).concat() };
        for workload in ALL {
            let scene = Scene::named(workload, OsStr::from_bytes(&name));
            let fault = name.escape_ascii().to_string();
            assert_eq!(scene.conclude("Awkward paths", &fault, &scene.command("").output().unwrap()), Outcome::Right);
            // An error is still one line.
            scene.conclude("Awkward paths", &fault, &scene.command("ulimit -f 0").output().unwrap());
        }
    }
}

#[test]
#[ignore = "needs root, to be another user"]
fn another_user_is_refused_what_is_not_theirs() {
    for scene in ALL.map(Scene::of_another_user) {
        for (mode, path) in [("200", r#""$IN""#), ("555", "o"), ("555", "tmp"), ("a-w", "o/*")] {
            if scene.workload.run.ends_with(&format!("< {path}")) {
                // The shell would refuse it, and not the program.
                continue;
            }
            let run = scene.command(&format!("chmod -f {mode} {path} || true")).output().unwrap();
            scene.ok(r#"chmod -R u+rwX "$IN" o tmp"#);
            scene.conclude("Not root: no permission", path, &run);
        }
        kill_in_turn(&scene, "Not root: KILL", 2, |call| call.root);
    }
}

#[test]
#[ignore = "needs root, to be another user"]
fn folders_that_a_command_locked_are_removed() {
    let scene = Scene::of_another_user(&JOB);
    for mode in ["555", "0"] {
        let command = format!("mkdir -p a/b; touch a/b/c; chmod {mode} a/b a .; cat");
        let run = scene.command("").env("COMMAND", command).output().unwrap();
        assert_eq!(scene.conclude("Not root: no permission", mode, &run), Outcome::Right);
    }
}
