//! Ends the test program when a test hangs, and names it. The harness would wait for ever.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

const LONGEST_TEST: Duration = Duration::from_secs(600);

thread_local! {
    /// Each test has a thread of its name, whose end drops this.
    static RUNNING: Sender<()> = start();
}

pub fn watch_this_test() {
    // The long round of faults takes as long as it is asked to.
    if std::env::var_os("DLQCTL_FAULTS").is_none() {
        RUNNING.with(|_| ());
    }
}

fn start() -> Sender<()> {
    let (running, ended) = channel();
    let thread = std::thread::current();
    if let Some(test) = thread.name().filter(|name| name.contains("::")).map(str::to_owned) {
        std::thread::spawn(move || {
            if ended.recv_timeout(LONGEST_TEST) == Err(RecvTimeoutError::Timeout) {
                // The harness would hold back what `println!` prints.
                _ = writeln!(std::io::stdout(), "test {test} ... FAILED: it hangs");
                std::process::exit(101);
            }
        });
    }
    running
}
