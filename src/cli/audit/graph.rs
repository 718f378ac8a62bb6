//! Dead-letter routes, as a tree or as Mermaid.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::audit::Route;
use crate::cli::render::harmless;

/// Deeper chains go on under a root of their own, which bounds the recursion.
const MAX_DEPTH: usize = 32;

struct Tree<'a> {
    hops: BTreeMap<&'a str, Vec<&'a Route>>,
    drawn: HashSet<&'a str>,
    path: Vec<&'a str>,
    text: String,
}

pub fn tree(routes: &[Route]) -> String {
    let mut hops: BTreeMap<&str, Vec<&Route>> = BTreeMap::new();
    routes.iter().for_each(|route| hops.entry(&route.from).or_default().push(route));
    let targets: HashSet<&str> = routes.iter().filter_map(|route| route.to.as_deref()).collect();
    // Queues that nothing feeds come first; what is still undrawn after them is in a loop.
    let (fed, roots): (Vec<&str>, Vec<&str>) =
        hops.keys().partition(|name| targets.contains(*name));
    let mut tree = Tree { hops, drawn: HashSet::new(), path: Vec::new(), text: String::new() };
    for root in roots.into_iter().chain(fed) {
        if !tree.drawn.contains(root) {
            tree.text += &format!("{}\n", harmless(root));
            tree.draw(root, "");
        }
    }
    tree.text
}

impl<'a> Tree<'a> {
    fn draw(&mut self, from: &'a str, indent: &str) {
        self.drawn.insert(from);
        self.path.push(from);
        let hops = self.hops.get(from).cloned().unwrap_or_default();
        for (index, hop) in hops.iter().enumerate() {
            let (branch, deeper) =
                if index + 1 == hops.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let to = hop.to.as_deref();
            let goes_on = to.filter(|to| self.hops.contains_key(to));
            let remark = match goes_on {
                Some(to) if self.path.contains(&to) => ", loops",
                Some(to) if self.drawn.contains(to) => ", goes on as above",
                Some(_) if self.path.len() >= MAX_DEPTH => ", goes on below",
                _ => "",
            };
            self.text += &format!(
                "{indent}{branch} {} ({}{remark})\n",
                harmless(to.unwrap_or("LOST")),
                harmless(&hop.label)
            );
            if let Some(to) = goes_on.filter(|_| remark.is_empty()) {
                self.draw(to, &format!("{indent}{deeper}"));
            }
        }
        self.path.pop();
    }
}

pub fn mermaid(routes: &[Route]) -> String {
    let mut numbers: HashMap<&str, usize> = HashMap::new();
    let mut text = String::from("flowchart LR\n");
    for route in routes {
        let [from, to] = [Some(&*route.from), route.to.as_deref()].map(|name| match name {
            Some(name) => {
                let next = numbers.len();
                format!("q{}[\"{}\"]", numbers.entry(name).or_insert(next), mermaid_text(name))
            }
            None => "lost((lost))".to_owned(),
        });
        text += &format!("  {from} -->|\"{}\"| {to}\n", mermaid_text(&route.label));
    }
    text
}

/// Entity codes keep a name from being read as Mermaid or HTML.
fn mermaid_text(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " .,-_/".contains(c);
    harmless(text)
        .chars()
        .map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes() -> Vec<Route> {
        let hops =
            [("a", Some("dlq")), ("b\"]", None), ("retry", Some("work")), ("work", Some("retry"))];
        hops.map(|(from, to)| Route {
            from: from.into(),
            to: to.map(Into::into),
            label: "via x".into(),
        })
        .into()
    }

    #[test]
    fn a_tree_shows_losses_and_loops() {
        let expected = "a\n└─ dlq (via x)\nb\"]\n└─ LOST (via x)\nretry\n└─ work (via x)\n   └─ retry (via x, loops)\n";
        assert_eq!(tree(&routes()), expected);
    }

    #[test]
    fn names_stay_text_in_mermaid() {
        assert!(mermaid(&routes()).contains("  q2[\"b#34;#93;\"] -->|\"via x\"| lost((lost))\n"));
    }
}
