//! The two streams: data on stdout; progress and messages on stderr.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use console::{Style, StyledObject, style};
use futures_util::future::LocalBoxFuture;
use indicatif::{MultiProgress, ProgressDrawTarget};
use serde::Serialize;

use super::pager::Pager;
use super::progress::Progress;
use super::{Row, Rows, diff, divert, fold, harmless, harmless_lines, log};
use crate::broker::{Damaged, ScanInfo};
use crate::cli::exit::Exit;
use crate::cli::global::Format;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::secret::without_credentials;
use crate::sync::lock;
use crate::transfer::{Action, Fate, Observer};

const FLUSH_AT: usize = 64 << 10;
const MOST_HELD_BYTES: usize = 1 << 20;
/// A dry run shows this many diffs on a terminal, where more would only scroll the plan away.
const DIFFS_ON_A_TERMINAL: u64 = 20;

/// Writes to stderr, around any progress bar.
#[derive(Clone)]
pub(super) struct Messages {
    bars: MultiProgress,
    stderr: Arc<Output>,
    /// Once data waits for the pager, messages wait here, so that they still come after it.
    held: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Messages {
    fn print(&self, text: impl Display) {
        let bytes = text.to_string().into_bytes();
        if let Some(held) = lock(&self.held).as_mut().filter(|it| it.len() < MOST_HELD_BYTES) {
            return held.extend(bytes);
        }
        self.stderr.send(bytes);
    }

    pub fn labelled(&self, label: StyledObject<&str>, text: &str) {
        self.print(format_args!("{} {}\n", label.for_stderr(), safe(text)));
    }

    pub fn warning(&self, text: &str) {
        self.labelled(style("warning:").yellow().bold(), text);
    }
}

fn safe(text: &str) -> String {
    harmless(&without_credentials(text)).into_owned()
}

fn output_to(mut stream: impl Write + IsTerminal + Send + 'static, bars: &MultiProgress) -> Output {
    // Suspending locks the bars, which must not wait for a full pipe.
    let bars = stream.is_terminal().then(|| bars.clone());
    Output::start(move |chunk| {
        if divert::takes(chunk) {
            return Ok(());
        }
        let mut write = || stream.write_all(chunk).and_then(|()| stream.flush());
        match &bars {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    })
}

fn stdout_is_stderr() -> bool {
    let identity = |stream| rustix::fs::fstat(stream).ok().map(|file| (file.st_dev, file.st_ino));
    identity(stdout().as_fd()) == identity(stderr().as_fd())
}

pub struct Ui {
    pub format: Format,
    quiet: bool,
    messages: Messages,
    progress: RefCell<Progress>,
    pager: RefCell<Option<Pager>>,
    buffer: RefCell<Vec<u8>>,
    stdout: Arc<Output>,
    fates: Fates,
    diffs: Cell<Option<u64>>,
    damaged: RefCell<Option<Vec<Damaged>>>,
}

/// The state of the rows that say what became of each message.
#[derive(Default)]
struct Fates {
    /// This counts the fates printed so far, and is `None` while they are not printed.
    count: Cell<Option<u64>>,
    /// Fates name their DLQ in a replay from several.
    names_dlqs: Cell<bool>,
    dlq: RefCell<Option<String>>,
}

impl Ui {
    pub fn new(format: Format, quiet: bool, verbosity: u8) -> Self {
        let target = if quiet {
            ProgressDrawTarget::hidden()
        } else if divert::is_on() {
            divert::progress_target()
        } else {
            ProgressDrawTarget::stderr_with_hz(10)
        };
        let bars = MultiProgress::with_draw_target(target);
        let stdout = Arc::new(output_to(stdout(), &bars));
        // After `2>&1`, one queue keeps the lines of both streams whole and in order.
        let stderr =
            if stdout_is_stderr() { stdout.clone() } else { Arc::new(output_to(stderr(), &bars)) };
        let messages = Messages { bars, stderr, held: Arc::default() };
        log::install(messages.clone(), verbosity);
        let (progress, pager, buffer, fates, diffs, damaged) = Default::default();
        Self { format, quiet, messages, progress, pager, buffer, stdout, fates, diffs, damaged }
    }

    /// From here on, data waits for [`Ui::close`], which shows it in a pager if it is long.
    pub fn use_pager(&self) {
        self.pager.replace(Pager::new());
    }

    /// Prints the data so far, and from here on keeps none for the pager.
    pub(super) fn skip_pager(&self) {
        self.release(Pager::print);
        self.flush();
    }

    pub fn terminal_width(&self) -> Option<usize> {
        console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    pub fn is_terminal(&self) -> bool {
        stdout().is_terminal()
    }

    /// Prints a line of data, which the caller must have made harmless.
    pub fn line(&self, line: impl Display) {
        self.write_with(|out| _ = writeln!(out, "{line}"));
    }

    /// Prints harmless `text` after `label`. On a terminal, it is folded to stay beside the label.
    pub fn beside(&self, label: impl Display, text: &str) {
        let label = label.to_string();
        let indent = console::measure_text_width(&label);
        let lines: Vec<String> = match self.terminal_width() {
            Some(screen) => {
                let (text, room) = (text.replace('\t', "  "), screen.saturating_sub(indent));
                text.split('\n').flat_map(|line| fold(line, room)).map(Into::into).collect()
            }
            None => text.split('\n').map(Into::into).collect(),
        };
        self.line(format_args!("{label}{}", lines.join(&format!("\n{}", " ".repeat(indent)))));
    }

    pub fn write(&self, bytes: &[u8]) {
        self.write_with(|out| out.extend_from_slice(bytes));
    }

    pub(super) fn write_with(&self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.buffer.borrow_mut());
        if self.buffer.borrow().len() >= FLUSH_AT {
            self.send_buffer();
        }
    }

    fn send_buffer(&self) {
        let mut buffer = self.buffer.borrow_mut();
        if buffer.is_empty() {
            return;
        }
        let is_kept = self.pager.borrow_mut().as_mut().is_some_and(|it| it.add(&buffer).is_ok());
        if is_kept {
            lock(&self.messages.held).get_or_insert_default();
        } else {
            // If the pager's file is full, the output goes on without a pager.
            self.release(Pager::print);
            self.stdout.send(buffer.clone());
        }
        buffer.clear();
    }

    /// Lets `show` deal with what has waited for the pager, and then prints the held messages.
    fn release(&self, show: fn(Pager, &Output) -> std::io::Result<()>) {
        let Some(pager) = self.pager.take() else { return };
        self.messages.stderr.drain();
        let shown = show(pager, &self.stdout);
        self.stdout.drain();
        let held = lock(&self.messages.held).take();
        self.messages.stderr.send(held.unwrap_or_default());
        if let Err(cause) = shown {
            self.messages.warning(&format!("cannot show all of the output: {cause}"));
        }
    }

    /// Waits until the data so far is written, so that a message appears after it.
    fn flush(&self) {
        self.send_buffer();
        self.stdout.drain();
    }

    /// Returns whether stdout takes no more, as after `| head`.
    pub fn is_closed(&self) -> bool {
        self.stdout.failure().is_some()
    }

    /// Writes the rest of the data. A reader that closed the pipe is no error, but a full disk is.
    pub fn finish(&self) -> Result<()> {
        self.scan_ended();
        self.flush();
        match self.stdout.failure() {
            Some(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(Error::failed(format!("cannot write the output: {cause}")))
            }
            _ => Ok(()),
        }
    }

    /// Runs the pager, and waits for the last messages. Call it before the process ends.
    pub fn close(&self) {
        self.release(Pager::show);
        self.messages.stderr.drain();
    }

    /// Prints a message, unless `--quiet` is given.
    pub fn say(&self, text: impl Display) {
        if !self.quiet {
            self.insist(text);
        }
    }

    pub fn insist(&self, text: impl Display) {
        self.flush();
        self.messages.print(format_args!("{}\n", safe(&text.to_string())));
    }

    pub fn prompt(&self, question: &str) {
        self.flush();
        self.messages.print(style(question).bold().for_stderr());
        self.messages.stderr.drain();
    }

    pub fn warn(&self, text: impl Display) {
        self.flush();
        self.messages.warning(&text.to_string());
    }

    pub fn hint(&self, text: impl Display) {
        self.messages.labelled(style("hint:").cyan().bold(), &text.to_string());
    }

    pub fn error(&self, error: &Error) {
        self.flush();
        self.messages.labelled(style("error:").red().bold(), &error.message);
        error.details.iter().for_each(|detail| self.insist(format_args!("  {detail}")));
        error.hint.iter().for_each(|hint| self.hint(hint));
    }

    /// From here on, JSON Lines and CSV get a row for each message.
    pub fn show_fates(&self) {
        if matches!(self.format, Format::Jsonl | Format::Csv) && self.fates.count.get().is_none() {
            self.fates.count.set(Some(0));
        }
    }

    /// Prints the CSV heading if there was no fate to print it with.
    pub fn end_fates(&self) {
        match (self.fates.count.take(), self.fates.names_dlqs.get()) {
            (Some(0), false) => Rows::<FateRow>::new(self).finish(),
            (Some(0), true) => Rows::<DlqFateRow>::new(self).finish(),
            _ => {}
        }
    }

    pub fn show_diffs(&self, show: bool) {
        self.diffs.set(show.then_some(0));
    }

    /// From here on, damaged records are also kept for [`Ui::take_damaged`].
    pub fn keep_damaged(&self) {
        self.damaged.replace(Some(Vec::new()));
    }

    pub fn take_damaged(&self) -> Vec<Damaged> {
        self.damaged.take().unwrap_or_default()
    }
}

#[derive(Serialize)]
struct FateRow<'a> {
    id: &'a str,
    outcome: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

impl Row for FateRow<'_> {
    const FIELDS: &'static [&'static str] = &["id", "outcome", "detail"];
}

#[derive(Serialize)]
struct DlqFateRow<'a> {
    #[serde(flatten)]
    outcome: FateRow<'a>,
    dlq: Option<&'a str>,
}

impl Row for DlqFateRow<'_> {
    const FIELDS: &'static [&'static str] = &["id", "outcome", "detail", "dlq"];
}

impl Observer for Ui {
    fn dlq_started(&self, dlq: Option<&str>) {
        self.fates.names_dlqs.set(true);
        self.fates.dlq.replace(dlq.map(str::to_owned));
    }

    fn run_started(&self, action: &Action, planned: Option<u64>) {
        self.progress.borrow_mut().start_run(action, planned);
    }

    fn scan_started(&self, info: &ScanInfo) {
        self.progress.borrow_mut().start_scan(&self.messages.bars, info.expected);
    }

    fn scanned(&self, count: u64) {
        self.progress.borrow().scanned(count);
        self.send_buffer();
    }

    fn ready(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            self.stdout.room().await;
            self.messages.stderr.room().await;
        })
    }

    fn scan_ended(&self) {
        self.progress.borrow_mut().clear();
    }

    fn shows_fates(&self) -> bool {
        self.fates.count.get().is_some()
    }

    fn note_fate(&self, id: &str, outcome: Fate, detail: Option<&str>) {
        self.progress.borrow().settled(outcome);
        let Some(count) = self.fates.count.get() else { return };
        let outcome = FateRow { id, outcome, detail };
        match self.fates.names_dlqs.get() {
            false => Rows::<FateRow>::resume(self, count as usize).add(&outcome),
            true => Rows::<DlqFateRow>::resume(self, count as usize)
                .add(&DlqFateRow { outcome, dlq: self.fates.dlq.borrow().as_deref() }),
        }
        self.fates.count.set(Some(count + 1));
    }

    fn damaged(&self, record: &Damaged) {
        const MOST_KEPT: usize = 10_000;
        let detail = format!("{}: {}", record.place, record.why);
        self.messages.labelled(style("damaged:").red().bold(), &detail);
        self.note_fate(record.id.as_deref().unwrap_or_default(), Fate::Damaged, Some(&detail));
        if let Some(kept) = self.damaged.borrow_mut().as_mut().filter(|kept| kept.len() < MOST_KEPT)
        {
            kept.push(record.clone());
        }
    }

    fn edited(&self, id: &str, before: &[u8], after: &[u8]) {
        let Some(shown) = self.diffs.get() else { return };
        self.diffs.set(Some(shown + 1));
        if self.is_terminal() && shown >= DIFFS_ON_A_TERMINAL {
            if shown == DIFFS_ON_A_TERMINAL {
                self.say("more diffs follow; to see them all, pipe --dry-run into a pager");
            }
        } else if self.format == Format::Table {
            self.write(diff::body_diff(id, before, after, &Style::new()).as_bytes());
        } else {
            self.messages.print(diff::body_diff(id, before, after, &Style::new().for_stderr()));
        }
    }

    fn status(&self, text: &str) {
        self.progress.borrow_mut().status(&self.messages.bars, safe(text));
    }
}

/// clap quotes the argument that it could not use, which may be a URL with a password.
pub fn print_usage_error(error: &clap::Error) -> Exit {
    let text = error.render().to_string();
    _ = stderr().write_all(harmless_lines(&without_credentials(&text)).as_bytes());
    Exit::USAGE
}
