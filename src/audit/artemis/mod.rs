//! Artemis and its forerunner HornetQ: live, or from their XML.

mod dialect;
mod matching;
mod rules;
#[cfg(test)]
mod tests;
mod xml;

use std::path::Path;

pub use rules::RULES;

use self::dialect::Dialect;
use self::rules::Audit;
use self::xml::Server;
use super::Report;
use crate::broker::artemis::config::Configuration;
use crate::error::{Error, Result};
use crate::text;

const FILE_LIMIT: u64 = 64 << 20;

pub fn audit(configuration: &Configuration) -> Report {
    Audit::new(configuration, Dialect::Artemis).run()
}

/// Audits an Artemis, HornetQ, JBoss AS 7 or WildFly configuration file.
pub fn audit_file(path: &Path) -> Result<Report> {
    let mut servers = read_servers(path)?;
    let beside = path.with_file_name("hornetq-jms.xml");
    if let [server] = &mut servers[..]
        && server.dialect == Dialect::HornetQ
        && beside != path
        && beside.is_file()
    {
        server.queues.extend(read_servers(&beside)?.into_iter().flat_map(|jms| jms.queues));
        server.queues_elsewhere = false;
    }
    Ok(audit_servers(&servers))
}

fn read_servers(path: &Path) -> Result<Vec<Server>> {
    xml::servers(&text::read_file(path, FILE_LIMIT)?).map_err(|why| {
        Error::usage(format!("cannot audit {}: {why}", path.display()))
            .hint("give a broker.xml, hornetq-configuration.xml, standalone-full.xml or domain.xml")
    })
}

fn audit_servers(servers: &[Server]) -> Report {
    let mut all = Report::default();
    for server in servers {
        let mut report = audit_server(server);
        if servers.len() > 1 {
            let texts = report.findings.iter_mut().map(|finding| &mut finding.evidence);
            for text in texts.chain(&mut report.unchecked) {
                text.insert_str(0, &format!("in {}: ", server.name));
            }
        }
        all.findings.extend(report.findings);
        all.routes.extend(report.routes);
        all.unchecked.extend(report.unchecked);
    }
    all.routes.sort();
    all.routes.dedup();
    all
}

fn audit_server(server: &Server) -> Report {
    let (configuration, about_matches) = matching::resolve(server);
    let mut audit = Audit::new(&configuration, server.dialect);
    audit.knows_queues = !server.queues_elsewhere;
    audit.knows_settings = !server.settings_elsewhere;
    let mut report = audit.run();
    report.findings.extend(about_matches);
    report.unchecked.extend(server.unresolved.iter().cloned());
    if server.queues_elsewhere {
        report.unchecked.push(
            "whether each dead-letter address has a queue: queues are declared in another file"
                .into(),
        );
    }
    report.unchecked.push("queues and settings added at run time or by other files".into());
    report
}
