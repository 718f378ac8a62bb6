//! Random jobs on random DLQs, struck by random faults. A failure names its seed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use dlqctl::model::{Caveat, DeadLetter};
use dlqctl::transfer::{Action, Destination, Fate, Guards, Intent, Job, Journal, StateDir};
use fastrand::Rng;

use crate::memory::{Consumer, Fault, all_text};
use crate::setup::{Setup, letter, scratch_folder};

const RUNS: u64 = 10_000;
const THREADS: u64 = 4;

#[test]
fn the_promises_hold_in_ten_thousand_random_runs() {
    std::thread::scope(|threads| {
        for first in 0..THREADS {
            threads.spawn(move || simulate((first..RUNS).step_by(THREADS as usize)));
        }
    });
}

fn simulate(seeds: impl Iterator<Item = u64>) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    // Runs share a journal, as they do on an operator's machine. Keeping it open saves time.
    let folder = scratch_folder();
    let state = StateDir(folder.path().into());
    let _journal = Journal::open(&state, &Default::default()).unwrap();
    for seed in seeds {
        let run = catch_unwind(AssertUnwindSafe(|| runtime.block_on(run(seed, &state))));
        assert!(run.is_ok(), "seed {seed} breaks a promise");
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}

fn random_broker(random: &mut Rng, setup: &Setup, name: String) {
    let world = &mut *setup.world();
    for _ in 0..random.usize(..16) {
        // Numbers repeat, so that some messages are identical twins.
        let number = random.usize(..24);
        let mut letter = DeadLetter { instance: name.clone(), ..letter(number) };
        match number {
            0 => letter.caveat = Some(Caveat::Lossy("it was cut short".into())),
            1 => letter.group = None,
            _ => {}
        }
        world.add(letter);
    }
    world.name = name;
    world.window = random.usize(1..=8);
    world.is_log = one_in(random, 8);
    world.has_mover = one_in(random, 5);
    world.hold_limit = one_in(random, 2).then_some(Duration::from_secs(2));
    world.visible = one_in(random, 10).then(|| random.usize(1..10));
    let breaks = Consumer::BreaksAfter(random.usize(..8));
    let consumers = [Consumer::Failing, Consumer::Absent, breaks];
    world.consumer = if random.bool() { Consumer::Healthy } else { pick(random, &consumers) };
    let faults =
        [Fault::Error, Fault::AnswerLost, Fault::RequestLost, Fault::Denied, Fault::Signal];
    for _ in 0..random.usize(..=3) {
        world.script.insert(random.usize(..50), pick(random, &faults));
    }
    world.delays = Some(random.fork());
}

fn random_job(random: &mut Rng, setup: &Setup) -> Job {
    let mut job = match one_in(random, 4) {
        true => {
            setup.export(pick(random, &[Destination::File, Destination::Directory]), random.bool())
        }
        false => setup.replay(|replay| {
            replay.remove = !one_in(random, 4);
            replay.guards = Guards {
                expect: one_in(random, 12).then(|| random.u64(..16)),
                rate: one_in(random, 4).then_some(4.0),
                canary: one_in(random, 6).then(|| random.u64(1..5)),
                observe: Duration::from_secs(1),
                max_bounce: one_in(random, 6).then(|| pick(random, &[0.0, 50.0, 100.0])),
                max_backlog: one_in(random, 6).then(|| random.u64(1..12)),
                backlog_timeout: Duration::from_millis(300),
            };
        }),
    };
    job.batching.batch_size = Some(random.usize(1..=8));
    match random.u8(..8) {
        0 => job.criteria.limit = Some(random.u64(1..8)),
        1 => job.criteria.ids = (0..4).map(|_| format!("m-{}", random.usize(..24))).collect(),
        _ => {}
    }
    job
}

fn count<'a>(letters: impl IntoIterator<Item = &'a DeadLetter>, id: &str) -> usize {
    letters.into_iter().filter(|letter| letter.id == id).count()
}

async fn run(seed: u64, state: &StateDir) {
    let random = &mut Rng::with_seed(seed);
    let setup = Setup { state: state.clone(), ..Setup::with_letters(0) };
    random_broker(random, &setup, seed.to_string());
    let job = random_job(random, &setup);
    let criteria = job.criteria.clone();
    let removes = match &job.action {
        Action::Export(export) => export.remove,
        Action::Replay(replay) => replay.remove && !setup.world().is_log,
    };
    let intent = pick(
        random,
        &[
            Intent::DryRun,
            Intent::Ask,
            Intent::Ask,
            Intent::Proceed,
            Intent::Proceed,
            Intent::Proceed,
        ],
    );
    let at_start: Vec<DeadLetter> = setup.world().dlq.iter().map(|it| it.1.clone()).collect();

    let plan = setup.plan(job, intent).await;
    let agreed =
        plan.iter().flat_map(|plan| plan.previews()).map(|it| it.1.would_handle()).sum::<u64>();
    if intent == Intent::Ask {
        setup.world().add(letter(99));
    }
    let tally = setup.execute(plan).await;

    let (world, rows) = (setup.world(), all_text(&setup.out()));
    let arrived = |id: &str| count(&world.delivered, id) + rows.matches(&format!(",{id},")).count();
    let (total, unsure) =
        (world.delivered.len() + rows.matches(",m-").count(), tally.of(&[Fate::InDoubt]));
    match intent {
        Intent::DryRun => assert_eq!([total, world.removed.len()], [0, 0], "looking did harm"),
        Intent::Ask => {
            assert!(total as u64 <= agreed && arrived("m-99") == 0, "the plan was passed")
        }
        Intent::Proceed => {}
    }
    assert!(removes || world.removed.is_empty(), "a copy removed something");
    assert!(criteria.limit.is_none_or(|limit| total as u64 <= limit), "--limit was passed");
    for id in at_start.iter().map(|letter| &letter.id) {
        assert!(arrived(id) >= count(&world.removed, id), "{id} is lost");
        assert!(arrived(id) <= count(&at_start, id), "{id} was sent twice, or its bounce was");
        assert!(arrived(id) == 0 || criteria.ids.is_empty() || criteria.ids.contains(id));
    }

    let (confirmed, removed) = (tally.confirmed(), world.removed.len() as u64);
    assert!((confirmed..=confirmed + unsure).contains(&(total as u64)), "{total}: {tally:?}");
    let maybe_removed = tally.removed() + tally.of(&[Fate::NotRemoved]) + unsure;
    assert!((tally.removed()..=maybe_removed).contains(&removed), "{removed}: {tally:?}");
    let is_done = !tally.is_partial() && setup.interrupt.exit_code().is_none();
    if is_done && intent != Intent::DryRun && criteria.limit.is_none() {
        let is_wanted = |id: &&String| criteria.ids.is_empty() || criteria.ids.contains(id);
        for id in at_start.iter().map(|letter| &letter.id).filter(is_wanted) {
            assert_eq!(arrived(id), count(&at_start, id), "the run is done, but {id} is not");
        }
        assert_eq!(removed, if removes { total as u64 } else { 0 });
    }
}
