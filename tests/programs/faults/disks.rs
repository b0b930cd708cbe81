//! Disks that are full or failing.

use super::intercept::{self, Call, Kind};
use super::scene::{Outcome, Scene};
use super::workloads::{ALL, JOB, MERGE, SORT};
use super::{seeded, some_of};

/// Files outside the scene are libraries, which are read before the program has begun.
fn is_of(scene: &Scene, kind: Kind, call: &Call) -> bool {
    call.kind == kind && call.file.as_ref().is_none_or(|file| file.starts_with(scene.folder()))
}

/// Fails call `number` of its kind, and with `lasts` every later one too.
fn fail(scene: &Scene, kind: Kind, number: usize, errno: i32, lasts: bool) -> Option<Outcome> {
    let mut seen = 0;
    let run = intercept::run(scene.command(""), |call| {
        let counts = is_of(scene, kind, call);
        seen += usize::from(counts);
        (counts && (seen == number + 1 || (lasts && seen > number))).then_some(errno)
    });
    // The number of calls varies a little with the threads' timing.
    if seen <= number {
        scene.reset();
        return None;
    }
    let (name, cause) = if errno == libc::EIO { ("EIO", "Input/output error") } else { ("ENOSPC", "No space left") };
    let fault = format!("call {number}{}", if lasts { " and on" } else { "" });
    let message = String::from_utf8_lossy(&run.stderr);
    assert!(run.status.success() || message.contains(cause), "{}: {kind:?} {fault}: {message}", scene.workload.name);
    Some(scene.conclude(&format!("{kind:?} fails with {name}"), &fault, &run))
}

fn fail_in_turn(kind: Kind, errors: &[i32]) {
    let (mut random, mut refusals) = (seeded(), 0);
    for scene in ALL.map(Scene::new) {
        let count = scene.count_calls(|call| is_of(&scene, kind, call));
        for &errno in errors {
            for number in some_of(count, 1, &mut random) {
                // Only a rename can bring a spill's old index back.
                let lasts = random.bool() && (kind, scene.workload.name) != (Kind::Rename, MERGE.name);
                refusals += usize::from(fail(&scene, kind, number, errno, lasts) == Some(Outcome::Refused));
            }
        }
    }
    assert!(refusals > 0);
}

#[test]
fn a_write_fails() {
    fail_in_turn(Kind::Write, &[libc::ENOSPC, libc::EIO]);
}

#[test]
fn a_sync_fails() {
    fail_in_turn(Kind::Sync, &[libc::ENOSPC, libc::EIO]);
}

#[test]
fn a_rename_fails() {
    fail_in_turn(Kind::Rename, &[libc::ENOSPC, libc::EIO]);
}

#[test]
fn a_file_cannot_be_created() {
    fail_in_turn(Kind::Create, &[libc::ENOSPC]);
}

#[test]
fn a_read_fails() {
    fail_in_turn(Kind::Read, &[libc::EIO]);
}

#[test]
fn a_file_is_synced_before_it_replaces_another() {
    let mut kinds: Vec<_> = Scene::new(&SORT).calls().iter().map(|call| call.kind).collect();
    kinds.retain(|kind| matches!(kind, Kind::Write | Kind::Sync | Kind::Rename));
    assert!(kinds.ends_with(&[Kind::Write, Kind::Sync, Kind::Rename, Kind::Sync]), "{kinds:?}");
}

#[test]
fn a_spill_keeps_its_index_if_it_cannot_be_replaced() {
    let scene = Scene::new(&MERGE);
    for number in 0..scene.count_calls(|call| call.kind == Kind::Rename) {
        assert_eq!(fail(&scene, Kind::Rename, number, libc::ENOSPC, false), Some(Outcome::Refused));
    }
}

#[test]
fn a_job_that_has_committed_succeeds_even_if_its_journal_cannot_say_so() {
    let (scene, mut is_committing) = (Scene::new(&JOB), false);
    let run = intercept::run(scene.command(""), |call| {
        let is_journal = call.file.as_ref().is_some_and(|file| file.ends_with("journal"));
        is_committing |= is_journal && call.kind == Kind::Sync;
        (is_committing && is_journal && call.kind == Kind::Write).then_some(libc::ENOSPC)
    });
    assert!(is_committing && scene.holds("mr-jobtracker list | grep succeeded"));
    assert_eq!(scene.judge("the last line of the journal", &run), Outcome::Right);
}

#[test]
fn a_job_whose_folder_of_parts_cannot_be_synced_does_not_commit() {
    let scene = Scene::new(&JOB);
    let run = intercept::run(scene.command(""), |call| {
        call.file.as_ref().is_some_and(|file| file.ends_with("parts")).then_some(libc::EIO)
    });
    assert_eq!(scene.judge("the sync of the parts' folder", &run), Outcome::Refused);
}
