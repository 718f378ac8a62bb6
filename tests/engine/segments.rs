//! What an incremental export says that it has written.

use std::cell::RefCell;
use std::path::PathBuf;

use dlqctl::transfer::{Context, Destination, Fate, Intent, Observer};

use crate::setup::Setup;

struct Listener {
    fates: RefCell<Vec<Fate>>,
    /// A folder takes this name once the run is under way.
    obstacle: Option<PathBuf>,
}

impl Observer for Listener {
    fn scanned(&self, _count: u64) {
        self.obstacle.iter().for_each(|path| std::fs::create_dir_all(path).unwrap());
    }

    fn shows_fates(&self) -> bool {
        true
    }

    fn note_fate(&self, _id: &str, fate: Fate, _why: Option<&str>) {
        self.fates.borrow_mut().push(fate);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_is_written_only_if_its_segment_appears() {
    for fate in [Fate::Written, Fate::NotSent] {
        let setup = Setup::with_letters(5);
        let segment = setup.out().join("dead.csv/orders.dlq/000001.csv");
        let obstacle = (fate == Fate::NotSent).then_some(segment);
        let listener = Listener { fates: RefCell::default(), obstacle };
        let context = Context { observer: &listener, ..setup.context() };
        let plan = setup.export(Destination::Directory, false).plan(Intent::Proceed, context).await;
        let report = plan.unwrap().execute(context).await.unwrap();
        assert_eq!(listener.fates.take(), [fate; 5]);
        assert_eq!(report.tallies[0].1.of(&[fate]), 5);
    }
}
