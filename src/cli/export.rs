//! `dlqctl export`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::changing::{Batching, Consent, canonical, new_record};
use super::exit::Exit;
use super::global::Format;
use super::metrics::{Metrics, MetricsFile};
use super::queues;
use super::report::{Report, Verb};
use super::selection::Selection;
use super::session::{Access, Session};
use super::storing::{Job, Outcome, store_all};
use crate::archive::{self, Compression, WriteOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::select::Criteria;
use crate::shell::is_standard_stream;
use crate::transfer::{RunRecord, Source, Store, StoreTarget};

/// Save dead letters to a CSV or JSON Lines archive
#[derive(Args)]
#[command(after_help = "\
Examples:
  dlqctl export orders.dlq --out dead.csv
  dlqctl export --group orders --until 7d --out old.jsonl.zst --remove --yes
  dlqctl export --all --incremental --out /var/backups/dlq --quiet")]
pub struct Export {
    #[command(flatten)]
    selection: Selection,

    /// A .csv or .jsonl file, also with .gz or .zst; - is standard output
    #[arg(short, long, value_name = "PATH")]
    out: PathBuf,

    /// Every DLQ of the broker. QUEUE may be a glob instead, such as 'orders.*'
    #[arg(long, conflicts_with_all = ["queue", "file"])]
    all: bool,

    /// Treat --out as a directory, and add only what it does not have yet
    #[arg(long, conflicts_with_all = ["overwrite", "file"])]
    incremental: bool,

    /// Remove each dead letter once it is safely on disk
    #[arg(long)]
    remove: bool,

    /// Replace --out if it exists
    #[arg(long, alias = "force")]
    overwrite: bool,

    /// The format of standard output and of a directory's segments [default: csv]
    #[arg(long, value_name = "FORMAT")]
    archive_format: Option<ArchiveFormat>,

    /// Compress standard output or a directory's segments
    #[arg(long, value_name = "METHOD")]
    compress: Option<Compress>,

    #[command(flatten)]
    metrics_file: MetricsFile,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    batching: Batching,
}

#[derive(Clone, Copy, ValueEnum)]
enum ArchiveFormat {
    Csv,
    Jsonl,
}

#[derive(Clone, Copy, ValueEnum)]
enum Compress {
    Gzip,
    Zstd,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let mut metrics = Metrics::default();
        let result = self.export(session, &mut metrics).await;
        if self.consent.dry_run {
            return result;
        }
        let succeeded = result.as_ref().is_ok_and(|exit| session.exit(*exit) == Exit::DONE);
        let saved = self.metrics_file.save(&mut metrics, "export", succeeded);
        result.and_then(|exit| saved.map(|()| exit))
    }

    async fn export(&self, session: &Session, metrics: &mut Metrics) -> Result<Exit> {
        let target = self.target(session)?;
        target.check()?;
        let mut report = Report::start(Verb::Written, self.consent.dry_run);
        report.uses_stdout = !target.is_stdout();
        report.destination = format!(
            "to {}",
            if target.is_stdout() { "stdout".into() } else { self.out.to_string_lossy() }
        );
        report.extra.insert("out".into(), self.out.to_string_lossy().into());

        let mut criteria = self.selection.criteria(session).await?;
        let (sources, saw_all) = self.sources(session, &mut criteria).await?;
        if self.remove {
            self.consent.check_terminal("export --remove")?;
        }
        let state = session.state();
        let out = std::path::absolute(&self.out).unwrap_or_default().display().to_string();
        let job = |source| Job {
            store: Store {
                source,
                criteria: criteria.clone(),
                remove: self.remove,
                limits: self.batching.limits(source),
                state: &state,
            },
            record: RunRecord {
                backup: Some(out.clone()),
                ..new_record("export --remove", source, &self.selection.describe())
            },
        };
        let jobs: Vec<Job> = sources.iter().map(job).collect();
        let Outcome { mut tally, parts } = store_all(session, &jobs, target, &self.consent).await?;
        if !saw_all {
            tally.verdict = None;
            // A DLQ that is down makes the export partial, also if there is no other.
            if let Some(error) = tally.error.take_if(|error| error.kind == ErrorKind::Refused) {
                session.ui.error(&error);
            }
        }

        let mut dlqs = Vec::new();
        for (name, part) in &parts {
            metrics.add(
                "dlqctl_export_written_messages",
                &[("dlq", name)],
                part.confirmed() as f64,
            );
            metrics.add(
                "dlqctl_export_complete",
                &[("dlq", name)],
                u8::from(!part.is_partial()).into(),
            );
            dlqs.push(json!({ "name": name, "written": part.confirmed(), "complete": part.is_complete() }));
        }
        report.extra.insert("dlqs".into(), dlqs.into());
        report.end(session, tally)
    }

    fn target(&self, session: &Session) -> Result<StoreTarget> {
        let to_stdout = is_standard_stream(&self.out);
        if to_stdout && (self.remove || self.incremental) {
            return Err(Error::usage("--remove and --incremental cannot write to standard output")
                .hint(
                    "nothing shows that a pipe's reader has kept the messages; give --out a path",
                ));
        }
        if to_stdout && session.ui.is_terminal() {
            return Err(Error::usage("an archive is not written to a terminal")
                .hint("redirect it, or give --out a path"));
        }
        let same_file = |input: &PathBuf| {
            input
                .canonicalize()
                .is_ok_and(|input| self.out.canonicalize().is_ok_and(|out| out == input))
        };
        if self.selection.file.as_ref().is_some_and(same_file) {
            return Err(Error::usage("--out is the archive that --file reads")
                .hint("give --out another name"));
        }
        if !to_stdout
            && !self.incremental
            && (self.archive_format.is_some() || self.compress.is_some())
        {
            return Err(Error::usage("a file's format and compression go by its name").hint(
                "name it as in dead.jsonl.zst, and leave out --archive-format and --compress",
            ));
        }
        let format = match (self.archive_format, session.format()) {
            (Some(ArchiveFormat::Csv), _) => Some(archive::Format::Csv),
            (Some(ArchiveFormat::Jsonl), _) => Some(archive::Format::JsonLines),
            (None, Format::Json | Format::Jsonl) if to_stdout => Some(archive::Format::JsonLines),
            (None, _) => None,
        };
        let compression = match self.compress {
            None => Compression::None,
            Some(Compress::Gzip) => Compression::Gzip,
            Some(Compress::Zstd) => Compression::Zstd,
        };
        let options =
            WriteOptions { durable: self.remove, overwrite: self.overwrite, format, compression };
        Ok(match self.incremental {
            true => StoreTarget::Increments { path: self.out.clone(), options },
            false => StoreTarget::file(&self.out, options),
        })
    }

    /// With whether they are surely all that was asked for.
    async fn sources(
        &self,
        session: &Session,
        criteria: &mut Criteria,
    ) -> Result<(Vec<Source>, bool)> {
        let access = if self.remove { self.consent.access() } else { Access::Look };
        let pattern = self.selection.queue.as_deref();
        if !self.all && !pattern.is_some_and(queues::is_glob) {
            let source = self.selection.source(session, access, criteria).await?;
            return Ok((
                vec![if self.remove { canonical(source, session).await? } else { source }],
                true,
            ));
        }
        let broker = self.selection.connect(session, access, criteria).await?;
        let (dlqs, saw_all) =
            session.interruptible(queues::matching(session, &*broker, pattern)).await?;
        if dlqs.len() > 1
            && (!criteria.ids.is_empty() || criteria.only.is_some() || criteria.limit.is_some())
        {
            return Err(Error::usage("--id, --ids-from, --only and --limit need a single DLQ"));
        }
        Ok((
            dlqs.into_iter()
                .map(|dlq| Source::Queue { broker: broker.clone(), dlq: dlq.name })
                .collect(),
            saw_all,
        ))
    }
}
