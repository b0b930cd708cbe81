//! Mappers and reducers that behave badly.

use std::process::Output;

use super::scene::{Outcome, Scene};
use super::workloads::{JOB, MAP, REDUCE};

/// Goes on only when the child is in a session of its own.
const ESCAPED: &str = "read -r _ < <(setsid sh -c 'echo; exec sleep 600 > /dev/null 2>&1');";

fn run_with(scene: &Scene, command: &str) -> Output {
    scene.command("").env("COMMAND", command).output().unwrap()
}

#[test]
fn a_command_floods_its_standard_error() {
    for scene in [&MAP, &REDUCE, &JOB].map(Scene::new) {
        for flood in ["seq 300000", "head -c 5000000 /dev/zero", "seq -f reporter:counter:g,%g,1 30000"] {
            let run = run_with(&scene, &format!("{flood} >&2; cat"));
            scene.ok("find . -path './state/*/logs/*' -size +300k");
            assert_eq!(scene.conclude("Command floods stderr", flood, &run), Outcome::Right);
        }
    }
}

#[test]
fn a_command_never_reads() {
    for scene in [&MAP, &REDUCE, &JOB].map(Scene::new) {
        // More than a pipe holds.
        scene.ok(&format!("seq 400000 > \"$IN\"; : > expected\n{}", scene.workload.prepare));
        for command in ["true", "exec <&-; sleep 0.05", "exec >&-; sleep 0.05"] {
            let line = scene.workload.run.replace("60K", "2M");
            let run = scene.shell(&line).env("COMMAND", command).output().unwrap();
            assert_eq!(scene.conclude("Command never reads", command, &run), Outcome::Right);
        }
    }
}

#[test]
fn a_command_leaves_a_child_behind() {
    for scene in [&MAP, &REDUCE, &JOB].map(Scene::new) {
        for child in ["sleep 600 > /dev/null &", ESCAPED, "sleep 600 <&0 > /dev/null &"] {
            for (ending, outcome) in [("cat", Outcome::Right), ("exit 3", Outcome::Refused)] {
                let command = format!("{child} {ending}");
                assert_eq!(scene.conclude("Command leaves a child", &command, &run_with(&scene, &command)), outcome);
            }
        }
    }
}

#[test]
fn a_child_that_holds_the_output_is_waited_for_until_the_task_times_out() {
    let scene = Scene::new(&JOB);
    let late = run_with(&scene, "{ sleep 0.1; cat; } <&0 &");
    assert_eq!(scene.conclude("Command leaves a child", "that writes", &late), Outcome::Right);
    let line = format!("{} --task-timeout 0.3 --attempts 1", JOB.run);
    let stuck = scene.shell(&line).env("COMMAND", "sleep 600 & cat").output().unwrap();
    assert!(String::from_utf8_lossy(&stuck.stderr).contains("no sign of life"));
    assert_eq!(scene.conclude("Command leaves a child", "that never ends", &stuck), Outcome::Refused);
}
