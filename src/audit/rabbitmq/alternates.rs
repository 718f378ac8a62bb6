//! Alternate exchanges that catch nothing.

use super::fixes;
use super::rules::{ALTERNATE_CYCLE, ALTERNATE_MISSING, ALTERNATE_UNBOUND};
use crate::audit::{Finding, Report, Route, Severity};
use crate::broker::rabbitmq::config::{Configuration, Exchange, Topology};
use crate::shell::shell_quote;

pub fn check(configuration: &Configuration, report: &mut Report) {
    let topology = &configuration.topology;
    for exchange in topology.exchanges.values() {
        let Some(alternate) = &exchange.alternate else { continue };
        let caught = topology.route(alternate, None);
        let label = format!("unroutable, via exchange {alternate:?}");
        // An exchange may have a queue's name, and routes are between names.
        if !topology.has_queue(&exchange.name) {
            report.routes.extend(
                caught.queues.iter().map(|queue| Route::new(&exchange.name, Some(queue), &label)),
            );
            report
                .routes
                .extend(caught.queues.is_empty().then(|| Route::new(&exchange.name, None, &label)));
        }
        if !caught.certain {
            report.findings.push(finding(
                configuration,
                exchange,
                alternate,
                caught.queues.is_empty(),
            ));
        }
    }
}

fn finding(
    configuration: &Configuration,
    exchange: &Exchange,
    alternate: &str,
    catches_nothing: bool,
) -> Finding {
    const LOST: &str = "a message that it cannot route is dropped";
    let (topology, name) = (&configuration.topology, &exchange.name);
    let fix = catch_all(configuration, exchange, alternate);
    if !topology.has_exchange(alternate) {
        let evidence = format!("its alternate exchange {alternate:?} does not exist, so {LOST}");
        ALTERNATE_MISSING.finding(name, evidence, fix)
    } else if comes_back(topology, name) {
        let evidence = format!("its alternate exchange {alternate:?} leads back to it, so {LOST}");
        ALTERNATE_CYCLE.finding(name, evidence, fix)
    } else if catches_nothing {
        let evidence = format!("its alternate exchange {alternate:?} has no queue, so {LOST}");
        ALTERNATE_UNBOUND.finding(name, evidence, fix)
    } else {
        let evidence = format!(
            "its alternate exchange {alternate:?} takes only some messages; the rest are dropped"
        );
        Finding { severity: Severity::Warning, ..ALTERNATE_UNBOUND.finding(name, evidence, fix) }
    }
}

fn comes_back(topology: &Topology, start: &str) -> bool {
    let next = |name: &&str| topology.exchanges.get(*name)?.alternate.as_deref();
    std::iter::successors(next(&start), next)
        .take(topology.exchanges.len())
        .any(|name| name == start)
}

/// Gives the chain of alternates an end that takes everything.
fn catch_all(configuration: &Configuration, exchange: &Exchange, alternate: &str) -> String {
    let topology = &configuration.topology;
    let bound = topology.bindings_of(&exchange.name).iter().find(|binding| binding.ends_in_queue());
    let takes_all = topology.exchanges.get(alternate).is_none_or(|it| it.kind == "fanout");
    if let Some(binding) = bound.filter(|_| takes_all) {
        return fixes::setup_with("--alternate-exchange", &binding.destination);
    }
    let vhost = shell_quote(&configuration.vhost);
    let catcher = format!("{}.unroutable", exchange.name);
    let fanout = if takes_all { alternate } else { &catcher };
    let [fanout_word, queue] = [fanout, &catcher].map(shell_quote);
    let declare = format!("rabbitmqadmin --vhost={vhost} declare");
    let mut commands = vec![
        format!("{declare} exchange --name={fanout_word} --type=fanout --durable=true"),
        format!("{declare} queue --name={queue} --durable=true"),
        format!(
            "{declare} binding --source={fanout_word} --destination-type=queue --destination={queue} --routing-key=''"
        ),
    ];
    if !takes_all {
        let open_end = [&topology.exchanges[alternate], exchange]
            .into_iter()
            .find(|it| it.arguments.get("alternate-exchange").is_none());
        commands.push(match open_end {
            Some(end) => fixes::set_policy(
                configuration,
                &configuration.policies.own_for_exchange(end).with("alternate-exchange", fanout),
            ),
            None => {
                "true # then declare the exchange with that one as its alternate-exchange".into()
            }
        });
    }
    commands.join(" && ")
}
