use super::state::{FetchFailure, FetcherOrder, ShuffleAction, ShuffleEvent, ShuffleState};
use crate::cluster::{Address, AttemptId, MapOutput, StatusUpdate, TaskId};
use crate::error::Error;
use crate::spill::PackedSegment;
use crate::stage::{ReduceInput, Work};

/// The shuffle of host 0, which gathers partition 0 and has two scratch directories.
struct Harness {
    state: ShuffleState,
    log_len: usize,
}

fn attempt(map: u32) -> AttemptId {
    AttemptId { task: TaskId::Map(map), number: 1 }
}

fn address(host: usize) -> Address {
    Address { ip: None, port: Some(host as u16) }
}

impl Harness {
    fn new(maps: usize, fetchers: usize) -> Self {
        let mut harness =
            Self { state: ShuffleState::new(0, maps, fetchers, vec!["a".into(), "b".into()]), log_len: 0 };
        assert_eq!(harness.step(ShuffleEvent::Gather(vec![0])), "");
        harness
    }

    fn step(&mut self, event: ShuffleEvent) -> String {
        let describe = |action| match action {
            ShuffleAction::Order(_, FetcherOrder::Fetch(request)) => {
                let verb = if request.address.is_some() { "fetch" } else { "relay" };
                format!("{verb} output {} to {}", request.output.log_index, request.file.display())
            }
            ShuffleAction::Order(_, FetcherOrder::Wait(pause)) => format!("wait {pause:?}"),
            ShuffleAction::RemoveFile(path) => format!("remove {}", path.display()),
            ShuffleAction::Report(StatusUpdate::Ready(partition)) => format!("ready {partition}"),
            ShuffleAction::Report(StatusUpdate::BadOutput(log_index, _)) => format!("blame output {log_index}"),
            ShuffleAction::Report(StatusUpdate::Damage(error)) => error.to_string(),
            ShuffleAction::Report(StatusUpdate::Unfit(_)) => "unfit".to_owned(),
            ShuffleAction::Report(StatusUpdate::Relaying(host, _)) => format!("relaying {host}"),
            ShuffleAction::Report(_) => unreachable!(),
        };
        self.state.step(event).into_iter().map(describe).collect::<Vec<_>>().join("; ")
    }

    /// Each output is a map, its host and its digest.
    fn announce(&mut self, outputs: &[(u32, usize, u64)]) -> String {
        let output = |(&(map, host, digest), log_index)| {
            (MapOutput { log_index, attempt: attempt(map), digest, host }, address(host))
        };
        let outputs: Vec<_> = outputs.iter().zip(self.log_len..).map(output).collect();
        self.log_len += outputs.len();
        self.step(ShuffleEvent::Announced(outputs))
    }

    fn succeed(&mut self, offset: u64) -> String {
        self.step(ShuffleEvent::Fetched(0, Ok(vec![PackedSegment::at(offset)])))
    }

    fn fail(&mut self, failure: fn(Error) -> FetchFailure) -> String {
        self.step(ShuffleEvent::Fetched(0, Err(failure(Error::damaged("bad")))))
    }

    /// The IDs of the local outputs that a reduce would read, and the offsets of the fetched segments.
    fn inputs(&self) -> Option<(Vec<usize>, Vec<u64>)> {
        let Work::Reduce { dirs, fetched, .. } = self.state.work(0)? else { unreachable!() };
        let offsets = fetched.iter().flat_map(|(_, segments)| segments).map(PackedSegment::offset);
        Some((dirs.iter().map(|(id, _)| *id).collect(), offsets.collect()))
    }
}

#[test]
fn a_partition_is_ready_when_it_has_every_map_and_local_output_is_not_fetched() {
    let mut shuffle = Harness::new(2, 1);
    assert_eq!(shuffle.announce(&[(0, 1, 7)]), "fetch output 0 to a/fetched-0");
    assert_eq!((shuffle.succeed(10), shuffle.inputs()), (String::new(), None));
    assert_eq!(shuffle.announce(&[(1, 0, 7)]), "", "this host does not have that output");
    shuffle.step(ShuffleEvent::Stored(attempt(1), "dir".into()));
    assert_eq!(shuffle.announce(&[(1, 0, 7)]), "ready 0");
    assert_eq!(shuffle.inputs(), Some((vec![2], vec![10])));
    assert_eq!(shuffle.step(ShuffleEvent::Gather(vec![0])), "ready 0");
    assert_eq!((shuffle.step(ShuffleEvent::Removed(attempt(1))), shuffle.inputs()), (String::new(), None));
}

#[test]
fn only_output_with_another_digest_is_fetched_again() {
    let mut shuffle = Harness::new(1, 1);
    shuffle.announce(&[(0, 1, 7)]);
    assert_eq!(shuffle.succeed(10), "ready 0");
    assert_eq!((shuffle.announce(&[(0, 2, 7)]), shuffle.inputs()), (String::new(), Some((vec![], vec![10]))));
    assert_eq!((shuffle.announce(&[(0, 2, 8)]).as_str(), shuffle.inputs()), ("fetch output 2 to a/fetched-0", None));
}

#[test]
fn a_fetch_that_is_overtaken_does_not_count() {
    let mut shuffle = Harness::new(1, 1);
    shuffle.announce(&[(0, 1, 7)]);
    assert_eq!(shuffle.announce(&[(0, 2, 8)]), "");
    assert_eq!(shuffle.succeed(10), "fetch output 1 to a/fetched-0");
    // The file is removed under the fetch, and the partition is then wanted again.
    assert_eq!(shuffle.step(ShuffleEvent::Reduced(0)), "remove a/fetched-0");
    assert_eq!(shuffle.step(ShuffleEvent::Gather(vec![0])), "");
    assert_eq!(shuffle.succeed(20), "fetch output 1 to a/fetched-0");
    assert_eq!((shuffle.succeed(0).as_str(), shuffle.inputs()), ("ready 0", Some((vec![], vec![0]))));
}

#[test]
fn a_source_gets_three_tries_and_repaired_damage_is_reported() {
    let mut shuffle = Harness::new(1, 1);
    shuffle.announce(&[(0, 1, 7)]);
    for pause in ["wait 100ms", "wait 200ms"] {
        assert_eq!(shuffle.fail(FetchFailure::Source), pause);
        assert_eq!(shuffle.step(ShuffleEvent::Waited(0)), "fetch output 0 to a/fetched-0");
    }
    assert_eq!(shuffle.fail(FetchFailure::Source), "blame output 0");
    shuffle.announce(&[(0, 2, 7)]);
    shuffle.fail(FetchFailure::Source);
    shuffle.step(ShuffleEvent::Waited(0));
    assert_eq!(shuffle.succeed(0), "a fetch had to be repeated: bad; ready 0");
}

#[test]
fn a_full_disk_moves_the_partition_until_no_disk_is_left() {
    let mut shuffle = Harness::new(2, 1);
    shuffle.announce(&[(0, 1, 7), (1, 1, 7)]);
    shuffle.succeed(0);
    assert_eq!(shuffle.fail(FetchFailure::OwnDisk), "remove a/fetched-0; fetch output 0 to b/fetched-0");
    assert_eq!(shuffle.succeed(0), "fetch output 1 to b/fetched-0");
    assert_eq!(shuffle.fail(FetchFailure::OwnDisk), "unfit");
}

#[test]
fn a_reduce_blames_exactly_the_input_that_it_could_not_read() {
    let mut shuffle = Harness::new(2, 1);
    let unreadable = |input| ShuffleEvent::Unreadable(0, input, Error::failed("any words"));
    shuffle.step(ShuffleEvent::Stored(attempt(0), "dir".into()));
    shuffle.announce(&[(0, 0, 7), (1, 1, 7)]);
    shuffle.succeed(0);
    let again = "a/fetched-0 cannot be used, so it is fetched again; fetch output 1 to a/fetched-0";
    assert_eq!(shuffle.step(unreadable(ReduceInput::Fetched)), again);
    shuffle.succeed(10);
    assert_eq!(
        (shuffle.step(unreadable(ReduceInput::MapOutput(0))).as_str(), shuffle.inputs()),
        ("blame output 0", None)
    );
    assert_eq!(shuffle.announce(&[(0, 0, 7)]), "ready 0");
    // A late complaint about the old output does not touch the new one.
    shuffle.step(unreadable(ReduceInput::MapOutput(0)));
    assert_eq!(shuffle.inputs(), Some((vec![2], vec![10])));
}

#[test]
fn fetchers_spread_over_hosts_and_never_share_a_file() {
    let mut shuffle = Harness::new(5, 3);
    shuffle.step(ShuffleEvent::Gather(vec![1]));
    let orders = shuffle.announce(&[(0, 1, 7), (1, 1, 7), (2, 1, 7), (3, 2, 7), (4, 2, 7)]);
    assert_eq!(orders, "fetch output 0 to a/fetched-0; fetch output 3 to b/fetched-1");
}

#[test]
fn only_an_unreachable_host_is_relayed() {
    let mut shuffle = Harness::new(2, 1);
    let unreachable = || ShuffleEvent::Unreachable(1, address(1), Error::failed("closed"));
    assert_eq!([shuffle.step(unreachable()), shuffle.step(unreachable())], ["relaying 1", ""]);
    assert_eq!(shuffle.announce(&[(0, 1, 7), (1, 2, 7)]), "relay output 0 to a/fetched-0");
    assert_eq!(shuffle.succeed(0), "fetch output 1 to a/fetched-0");
}
