//! Hosts that go away and come back, and a sample that takes too long. `faults/pauses.rs` stops whole jobs.

use crate::cluster::{SSH, with_hosts};
use crate::support::{Sandbox, wait_until};

#[test]
fn a_host_that_comes_back_offers_its_maps_however_often_its_link_drops() {
    let sandbox = with_hosts();
    // While the link is down a login fails, and the tasktracker that was there is frozen, but not dead.
    sandbox.ok("sed -i \"1i [ -e $PWD/down ] && echo 'connect to host a: No route to host' >&2 && exit 255\" ssh");
    sandbox.write("reducer", "cd $HERE; ps -o ppid= -p $(ps -o ppid= -p $1) > tracker; [ -e go ] || sleep 600");
    let mut job = sandbox.start(&format!(
        "mr-jobtracker run -q in -o out --split-size 50K --host a {SSH} --host-timeout 2 --env HERE=$PWD \
         --mapper 'echo >> $HERE/maps; cat' --reducer 'bash reducer $$; cat' 2> err"
    ));
    for round in 1..=5 {
        wait_until(|| sandbox.run("test -s tracker").status.success());
        sandbox.ok(&format!("touch down; [ {round} != 5 ] || touch go; t=$(cat tracker); rm tracker; kill -s STOP $t"));
        wait_until(|| sandbox.ok("cat err").matches("cannot reach a for now").count() == round);
        sandbox.ok("rm down");
    }
    assert!(job.wait().unwrap().success(), "{}", sandbox.ok("cat err"));
    assert_eq!(sandbox.ok("wc -l < maps; ls -A hosts/a/tmp"), "4\n");
    sandbox.same("cat out/part-*", "sort in");
}

#[test]
fn a_host_whose_tasktracker_keeps_crashing_is_given_up_on() {
    let sandbox = with_hosts();
    let job = format!(
        "mr-jobtracker run -q in -o out --host a {SSH} --mapper 'kill -s KILL $(ps -o ppid= -p $PPID); sleep 9'"
    );
    let messages = sandbox.ok(&format!("not {job} 2>&1"));
    assert!(messages.matches("lost a").count() == 3 && messages.contains("no host left"), "{messages}");
}

#[test]
fn sampling_is_shown_and_obeys_the_task_timeout() {
    let sandbox = Sandbox::with_numbers(1000);
    let job = "in -o out -n --total-order --partitions 2 --attempts 2 --mapper '[ -e $TMPDIR/../go ] || { echo stuck >&2; sleep 600; }; cat'";
    sandbox.ok(&format!("mr-jobtracker submit {job} --task-timeout 0 > id"));
    wait_until(|| sandbox.ok("mr-jobtracker status $(cat id)").contains("is being sampled"));
    sandbox.ok("mr-jobtracker status $(cat id) | grep running; mr-jobtracker kill $(cat id)");

    let failure = sandbox.ok(&format!("not mr-jobtracker run --resume {job} --task-timeout 0.5 2>&1"));
    assert!(failure.contains("sampling for a total order: it gave no sign of life") && failure.contains("| stuck"));
    sandbox.same(
        "touch go; mr-jobtracker resume -q $(cat id); test -s out/part-00000 -a -s out/part-00001; cat out/*",
        "seq 0 999",
    );
}
