//! Runs whole jobs on simulated hosts that crash, freeze, fail tasks, damage data and lag.

mod world;

use std::collections::BTreeSet;

use fastrand::Rng;
use world::{SECOND, Scenario, World};

use super::{Locality, SchedulerAction};
use crate::cluster::TaskId;
use crate::error::Error;

fn sized(seed: u64, hosts: usize, maps: usize, partitions: u32) -> Scenario {
    Scenario { seed, hosts, maps, partitions, attempts: 12, ..Scenario::default() }
}

fn small(seed: u64) -> Scenario {
    let mut random = Rng::with_seed(seed);
    Scenario { keeps_journal: true, ..sized(seed, random.usize(1..8), random.usize(1..30), random.u32(..6)) }
}

fn run_to_success(scenario: Scenario) -> World {
    let mut world = World::new(scenario);
    world.run();
    world.assert_correct();
    world
}

fn assert_each_happened_often(worlds: &[World], things: &[&str]) {
    for thing in things {
        let count: usize = worlds.iter().map(|world| world.count(thing)).sum();
        assert!(count > 20, "only {count} {thing}");
    }
}

#[test]
fn small_clusters_commit_each_task_once_whatever_goes_wrong() {
    let worlds: Vec<_> = (0..400).map(|seed| run_to_success(Scenario { fault_rate: 0.05, ..small(seed) })).collect();
    let faults = ["speculative attempts", "hosts lost", "maps blamed", "full disks", "restarts of the reduces"];
    assert_each_happened_often(&worlds, &faults);
}

#[test]
fn without_faults_each_map_runs_once_and_mostly_by_its_data() {
    let launches = run_to_success(sized(2, 40, 2000, 10)).launches;
    let count = |locality| launches.iter().filter(|launch| launch.2 == Some(locality)).count();
    assert_eq!(launches.len(), 2000 + 10);
    assert!(count(Locality::Host) > 1800 && count(Locality::Rack) > count(Locality::Elsewhere));
}

#[test]
fn any_number_of_dropped_links_makes_no_finished_map_run_again() {
    for seed in 0..40 {
        let hosts = 1 + seed as usize % 4;
        let world = run_to_success(Scenario { outage_period: Some(100 * SECOND), ..sized(seed, hosts, 120, 4) });
        assert!(world.count("hosts lost") > 5 && world.count("maps accepted") == 120, "seed {seed}");
    }
}

/// Kills the jobtracker again and again, until one run gets to the end.
fn resume_until_done(scenario: Scenario, between_runs: fn(&mut World)) -> World {
    let (mut random, mut world) = (Rng::with_seed(scenario.seed), World::new(scenario));
    for _ in 0..20 {
        world.run_for(random.u64(..60 * SECOND));
        if world.outcome.is_some() {
            break;
        }
        between_runs(&mut world);
    }
    if world.outcome.is_none() {
        world.run();
    }
    world.assert_correct();
    world
}

#[test]
fn a_resumed_job_does_no_finished_work_again() {
    let worlds: Vec<_> = (0..200).map(|seed| resume_until_done(small(seed), |_| {})).collect();
    for world in &worlds {
        assert_eq!(world.count("maps accepted"), world.scenario.maps, "seed {}", world.scenario.seed);
        let attempts: BTreeSet<_> = world.launches.iter().map(|launch| launch.0).collect();
        assert_eq!(attempts.len(), world.launches.len(), "seed {}: an ID was reused", world.scenario.seed);
    }
    assert_each_happened_often(&worlds, &["parts reused"]);
}

#[test]
fn a_job_resumes_over_faults_and_lost_state() {
    let run = |seed| resume_until_done(Scenario { fault_rate: 0.05, ..small(seed) }, World::damage_state);
    assert_each_happened_often(&Vec::from_iter((0..400).map(run)), &["parts reused", "restarts of the reduces"]);
}

/// Checks that the job fails for one task, and succeeds when resumed after a fix. Returns the hosts where it failed.
fn fail_and_fix(seed: u64, error: Error) -> (Vec<usize>, Scenario) {
    let scenario = Scenario { attempts: 4, ..small(seed) };
    let is_map = scenario.partitions == 0 || seed % 4 < 2;
    let task = if is_map { TaskId::Map(scenario.maps as u32 / 2) } else { TaskId::Reduce(scenario.partitions / 2) };
    let mut world = World::new(Scenario { broken_task: Some((task, error)), ..scenario.clone() });
    world.run();
    assert_eq!(world.outcome, Some(SchedulerAction::Fail(Some(task))), "seed {seed}");
    let hosts = world.launches.iter().filter(|launch| launch.0.task == task).map(|launch| launch.1).collect();
    world.scenario.broken_task = None;
    world.run();
    world.assert_correct();
    assert_eq!(world.count("maps accepted"), scenario.maps, "seed {seed}");
    (hosts, scenario)
}

#[test]
fn a_task_that_always_fails_uses_up_its_attempts_on_different_hosts() {
    for seed in 0..200 {
        let (hosts, scenario) = fail_and_fix(seed, Error::failed("broken"));
        assert_eq!((hosts.len(), BTreeSet::from_iter(&hosts).len()), (4, scenario.hosts.min(4)), "seed {seed}");
    }
}

#[test]
fn a_bad_record_gets_no_second_attempt() {
    for seed in 0..200 {
        assert_eq!(fail_and_fix(seed, Error::bad_input("no number")).0.len(), 1, "seed {seed}");
    }
}

/// `docs/cluster.md` quotes what this prints. Every fetch is simulated, so a job has many maps or many partitions.
#[test]
fn a_thousand_hosts_commit_each_task_once() {
    for (maps, partitions) in [(100_000, 2), (50, 4000)] {
        let world = run_to_success(Scenario { fault_rate: 0.003, ..sized(6, 1000, maps, partitions) });
        let (events, seconds) = (world.count("events"), world.scheduler_time.as_secs_f64());
        println!(
            "{maps} maps: {events} events in {seconds:.2} s, or {:.0} a second. {} s simulated, {} hosts lost",
            events as f64 / seconds,
            world.now / SECOND,
            world.count("hosts lost")
        );
    }
}
