//! The plan for a deep DLQ, of which only the first messages are read.

use dlqctl::transfer::{Fate, Guards, Intent, Job, Plan};

use crate::memory::WORK;
use crate::setup::{Setup, letter};

const DEEP: usize = 10_001;

fn deep() -> Setup {
    let setup = Setup::with_letters(DEEP);
    let mut world = setup.world();
    (world.has_depth, world.groups, world.window) = (true, vec![WORK.into()], 1000);
    drop(world);
    setup
}

async fn ask(setup: &Setup, mut job: Job) -> Plan {
    job.batching.batch_size = None;
    setup.plan(job, Intent::Ask).await.unwrap()
}

fn read_and_counted(plan: &Plan) -> [usize; 2] {
    let (_, tally) = plan.previews().next().unwrap();
    [tally.scanned, tally.would_handle()].map(|count| count as usize)
}

#[tokio::test(start_paused = true)]
async fn the_run_stops_at_the_depth_that_the_plan_showed_and_says_so() {
    let setup = deep();
    let plan = ask(&setup, setup.redrive()).await;
    assert_eq!(read_and_counted(&plan), [1000, DEEP]);
    setup.world().add(letter(DEEP));
    assert!(setup.execute(Ok(plan)).await.is_partial());
    assert_eq!(setup.delivered_and_left(), (DEEP, 1));
    assert_eq!(setup.world().dlq[0].1.id, letter(DEEP).id);
}

#[tokio::test(start_paused = true)]
async fn a_target_that_the_sample_did_not_show_gets_nothing() {
    let setup = deep();
    setup.world().dlq[5000].1.group = Some("billing".into());
    let tally = setup.execute(Ok(ask(&setup, setup.redrive()).await)).await;
    assert_eq!((tally.of(&[Fate::Refused]), tally.is_partial()), (1, true));
    assert_eq!(setup.delivered_and_left(), (DEEP - 1, 1));
}

#[tokio::test(start_paused = true)]
async fn everything_is_read_where_a_sample_could_mislead() {
    let cases: [fn(&Setup) -> Job; 5] = [
        Setup::resend,
        |setup| setup.guarded(Guards { expect: Some(DEEP as u64), ..Guards::default() }),
        |setup| {
            let mut job = setup.redrive();
            job.criteria.group = Some(WORK.into());
            job
        },
        |setup| {
            setup.world().groups.push("billing".into());
            setup.redrive()
        },
        |setup| {
            setup.world().dlq[7].1.group = None;
            setup.redrive()
        },
    ];
    for (place, job) in cases.into_iter().enumerate() {
        let setup = deep();
        assert_eq!(read_and_counted(&ask(&setup, job(&setup)).await)[0], DEEP, "case {place}");
    }
}
