//! What a cluster is called. Unless it was given a name, each node gives its own for it, in the
//! form `rabbit@host.domain`.

/// Splits `name` before its host's domain.
fn split(name: &str) -> (&str, &str) {
    let host = name.find('@').unwrap_or(0);
    name.split_at(name[host..].find('.').map_or(name.len(), |dot| host + dot))
}

/// Returns one name for the cluster, whichever of its `nodes` gave `name`.
pub fn shared(name: &str, nodes: &[String]) -> String {
    let (own, domain) = split(name);
    let members = || nodes.iter().map(|node| split(node).0);
    match members().min() {
        Some(first) if members().any(|member| member == own) => format!("{first}{domain}"),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nodes_of_a_cluster_agree_and_no_other_does() {
        let nodes = ["rabbit@mq2".to_owned(), "rabbit@mq1.prod".to_owned()];
        for (name, expected) in [
            ("rabbit@mq1.prod", "rabbit@mq1.prod"),
            ("rabbit@mq2.prod", "rabbit@mq1.prod"),
            ("rabbit@mq2.staging", "rabbit@mq1.staging"),
            ("rabbit@laptop", "rabbit@laptop"),
            ("shop", "shop"),
        ] {
            assert_eq!(shared(name, &nodes), expected);
        }
    }
}
