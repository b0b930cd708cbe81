//! Spills and journals that are not as they were written.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::scene::{Outcome, Scene};
use super::seeded;
use super::workloads::{FETCH, JOB, MERGE, REDUCE};
use crate::random_input::rounds;

/// Returns what was done.
fn damage(path: &Path, random: &mut Rng) -> String {
    let mut bytes = fs::read(path).unwrap();
    let at = random.usize(..bytes.len());
    let how = random.choice(["flipped", "zeroed", "cut", "extended", "removed"]).unwrap();
    match how {
        "flipped" => bytes[at] ^= 1 << random.u8(..8),
        "zeroed" => bytes[at..].iter_mut().take(4096).for_each(|byte| *byte = 0),
        "cut" => bytes.truncate(at),
        _ => bytes.extend_from_within(at..),
    }
    if how == "removed" { fs::remove_file(path) } else { fs::write(path, bytes) }.unwrap();
    format!("{} {how} at {at}", path.display())
}

fn files_under(folder: &Path, is_wanted: fn(&str) -> bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            files.extend(files_under(&entry.path(), is_wanted));
        } else if is_wanted(entry.file_name().to_str().unwrap()) {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}

fn is_of_a_spill(name: &str) -> bool {
    name.ends_with(".spill") || name.ends_with(".index") || name == "_SPILLS"
}

#[test]
fn a_stage_reads_a_damaged_spill() {
    let mut random = seeded();
    for scene in [&MERGE, &FETCH, &REDUCE].map(Scene::new) {
        let files = files_under(&scene.folder().join("spills"), is_of_a_spill);
        for _ in rounds(3) {
            let file = random.choice(&files).unwrap();
            let (sound, fault) = (fs::read(file).unwrap(), damage(file, &mut random));
            let run = scene.command("").output().unwrap();
            fs::write(file, sound).unwrap();
            scene.conclude("Damaged spill", &fault, &run);
        }
    }
}

/// Leaves a job with its maps and one part done.
fn run_all_but_the_last_reduce(scene: &Scene) -> impl Fn() -> std::process::Output {
    let command = r#"COMMAND='[ $MR_TASK_ID != reduce-00001 ] || [ -e "$TMPDIR/../mended" ] && cat'"#;
    let run = move || scene.shell(&format!("{command}; {} --slots 1", JOB.run)).output().unwrap();
    scene.ok("rm -f mended");
    assert_eq!(scene.judge("a reducer that fails", &run()), Outcome::Refused);
    scene.ok("touch mended");
    run
}

#[test]
fn a_job_resumes_over_damaged_work() {
    let (scene, mut random) = (Scene::new(&JOB), seeded());
    for _ in rounds(3) {
        let resume = run_all_but_the_last_reduce(&scene);
        let mut files = files_under(&scene.folder().join("tmp"), is_of_a_spill);
        files.push(files_under(&scene.folder().join("o"), |name| name == "part-00000").remove(0));
        let fault = damage(random.choice(&files).unwrap(), &mut random);
        assert_eq!(scene.conclude("Damaged map output or part", &fault, &resume()), Outcome::Right, "{fault}");
    }
}

#[test]
fn a_job_resumes_over_a_torn_journal() {
    let (scene, mut random) = (Scene::new(&JOB), seeded());
    for _ in rounds(3) {
        let resume = run_all_but_the_last_reduce(&scene);
        let fault = damage(&files_under(&scene.folder(), |name| name == "journal")[0], &mut random);
        assert_eq!(scene.conclude("Torn or damaged journal", &fault, &resume()), Outcome::Right, "{fault}");
    }
}

#[test]
fn a_map_whose_list_of_spills_has_a_line_twice_runs_again() {
    let scene = Scene::new(&JOB);
    let resume = run_all_but_the_last_reduce(&scene);
    scene.ok("sed -i '$p' tmp/*/map-00000.1/_SPILLS");
    assert_eq!(scene.judge("a doubled line", &resume()), Outcome::Right);
}

#[test]
fn a_list_of_spills_with_a_line_lost_or_doubled_is_refused() {
    for scene in [&MERGE, &FETCH].map(Scene::new) {
        scene.ok("cp spills/_SPILLS list");
        for edit in ["$d", "2d", "2p"] {
            let run = scene.command(&format!("sed '{edit}' list > spills/_SPILLS")).output().unwrap();
            assert_eq!(scene.judge(edit, &run), Outcome::Refused);
        }
    }
}
