//! Orders joins greedily: of all the pairs that can be joined, the one with the fewest rows first.
//!
//! Each leaf starts as a *tree* of its own, and the best pair of trees is joined until one tree is
//! left. The inner side of a left, semi or anti join waits until one tree has all the columns that
//! its condition reads. Trees that nothing connects are cross-joined last. The executor decides
//! which side to hash.
//!
//! A view's plan outlives the row counts, which are often zero when it is made. So there, a join on a
//! unique key goes before one that could multiply rows, whatever the estimates say.

mod graph;

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use crate::expr::{CompareOp, Expr};
use crate::plan::estimate::{EXISTENCE, selectivity};
use crate::plan::exprs::{conjunction, filtered};
use crate::plan::shapes::equality;
use crate::plan::{JoinKind, Plan, as_column};
use graph::{Graph, Member};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    if !matches!(plan, Plan::Join(join) if graph::can_reorder(join, context)) {
        return plan.inputs_mut().into_iter().for_each(|input| rewrite(input, context));
    }
    let mut graph = Graph::default();
    let outputs = graph.add(plan.take(), 1, context);
    graph.leaves.iter_mut().for_each(|leaf| rewrite(&mut leaf.plan, context));
    let mut forest = Forest::new(graph, context);
    while let Some(pairing) = forest.best_pairing(context.is_for_view) {
        forest.join(pairing);
    }
    *plan = forest.finish(outputs);
}

struct Forest {
    /// The trees, each keyed by the number of one of its leaves.
    trees: BTreeMap<usize, Tree>,
    /// For each leaf, the key of the tree that holds it.
    tree_of: Vec<usize>,
    classes: Vec<Class>,
    /// The predicates that no tree has applied yet.
    predicates: Vec<Predicate>,
}

struct Tree {
    plan: Plan,
    /// The graph's number for each of its columns.
    columns: Vec<usize>,
    rows: f64,
    /// The number of rows in its largest leaf, before any filter.
    base_rows: f64,
    /// The unique keys that it inherits from a single leaf, in the graph's column numbers.
    unique_keys: Vec<BTreeSet<usize>>,
    waiting: Option<Attachment>,
}

/// The left, semi or anti join by which a waiting tree must be joined.
struct Attachment {
    kind: JoinKind,
    terms: Vec<Expr>,
    /// The other leaves that the terms read.
    needs: BTreeSet<usize>,
}

/// Expressions that the query equates with one another.
struct Class {
    members: Vec<Member>,
    /// How many distinct values the members draw from.
    domain: f64,
}

struct Predicate {
    term: Expr,
    leaves: BTreeSet<usize>,
}

/// What connects two trees.
struct Link {
    /// The product of the domains of their equalities, if there are any.
    domain: Option<f64>,
    selectivity: f64,
}

/// A candidate join of two trees.
struct Pairing {
    left: usize,
    right: usize,
    rows: f64,
    has_keys: bool,
    /// For the left and the right tree, whether no row of it is repeated in the result.
    keeps_unique: [bool; 2],
}

impl Forest {
    fn new(mut graph: Graph, context: &Context) -> Self {
        let classes = graph.take_classes();
        let terms = std::mem::take(&mut graph.terms).into_iter();
        let predicates =
            terms.map(|term| Predicate { leaves: graph.leaves_of(&term), term }).collect();
        let mut trees = BTreeMap::new();
        let mut unique_columns = BTreeSet::new();
        for number in 0..graph.leaves.len() {
            let leaf = &mut graph.leaves[number];
            let (plan, first) = (leaf.plan.take(), leaf.first_column);
            let waiting = leaf.attachment.take().map(|(kind, terms)| {
                let read = terms.iter().flat_map(|term| graph.leaves_of(term));
                Attachment { kind, needs: read.filter(|leaf| *leaf != number).collect(), terms }
            });
            let unique_keys: Vec<BTreeSet<usize>> = (plan.unique_keys(context.facts).iter())
                .map(|key| key.iter().map(|column| first + column).collect())
                .collect();
            unique_columns.extend(unique_keys.iter().filter(|key| key.len() == 1).flatten());
            let (columns, rows) =
                ((first..first + plan.width()).collect(), plan.estimate_rows(context.facts));
            trees.insert(
                number,
                Tree { plan, columns, rows, base_rows: rows, unique_keys, waiting },
            );
        }
        let classes =
            classes.into_iter().map(|it| Class::new(it, &trees, &unique_columns)).collect();
        let mut forest = Self { tree_of: (0..trees.len()).collect(), trees, classes, predicates };
        (0..forest.tree_of.len()).for_each(|leaf| forest.filter_leaf(leaf, context));
        forest
    }

    fn filter_leaf(&mut self, leaf: usize, context: &Context) {
        if self.is_waiting(leaf) {
            return;
        }
        let mut terms = self.take_predicates(leaf);
        for class in &self.classes {
            let own: Vec<&Member> = class.members.iter().filter(|it| it.leaf == leaf).collect();
            terms.extend(own.windows(2).map(|pair| equate(pair[0], pair[1])));
        }
        if let Some(tree) = self.trees.get_mut(&leaf) {
            tree.plan = filtered(tree.plan.take(), localized(terms, &tree.columns));
            tree.rows = tree.plan.estimate_rows(context.facts);
        }
    }

    /// Chooses the next two trees to join, or gives `None` if only one tree is left.
    fn best_pairing(&self, prefers_unique: bool) -> Option<Pairing> {
        let joins = self.links().into_iter().map(|((left, right), link)| {
            let (a, b) = (&self.trees[&left], &self.trees[&right]);
            // Several equalities are usually one composite key, not independent tests.
            let domain = link.domain.map(|domain| domain.min(a.base_rows.max(b.base_rows)));
            let rows = a.rows * b.rows * link.selectivity / domain.unwrap_or(1.0);
            let keeps_unique = [(right, left), (left, right)]
                .map(|(tree, other)| prefers_unique && self.matches_once(tree, other));
            Pairing { left, right, rows, has_keys: domain.is_some(), keeps_unique }
        });
        let attachments = self.trees.keys().filter_map(|number| self.attachment_pairing(*number));
        let merit = |pairing: &Pairing| {
            let is_safe = !prefers_unique || !self.may_fail(pairing);
            (pairing.has_keys, is_safe, prefers_unique && pairing.keeps_unique.contains(&true))
        };
        let best = joins
            .chain(attachments)
            .min_by(|a, b| merit(b).cmp(&merit(a)).then(a.rows.total_cmp(&b.rows)));
        best.or_else(|| self.cross_pairing())
    }

    /// Whether the join would evaluate a partial expression. It then goes last, where the other
    /// joins have already removed the rows that they can.
    fn may_fail(&self, Pairing { left, right, .. }: &Pairing) -> bool {
        let mut attached = self.trees[right].waiting.iter().flat_map(|it| &it.terms);
        let is_applied = |it: &&Predicate| {
            it.leaves.iter().all(|leaf| [*left, *right].contains(&self.tree_of[*leaf]))
        };
        attached.any(Expr::is_partial)
            || self.predicates.iter().filter(is_applied).any(|it| it.term.is_partial())
    }

    /// Whether a row of `other` gives a whole unique key of `tree`.
    fn matches_once(&self, tree: usize, other: usize) -> bool {
        let is_given = |column: &usize| {
            self.classes.iter().any(|Class { members, .. }| {
                members.iter().any(|it| as_column(&it.expr) == Some(*column))
                    && members.iter().any(|it| self.tree_of[it.leaf] == other)
            })
        };
        self.trees[&tree].unique_keys.iter().any(|key| key.iter().all(is_given))
    }

    fn links(&self) -> BTreeMap<(usize, usize), Link> {
        let mut links = BTreeMap::new();
        let mut connect = |pair, domain: Option<f64>, selectivity: f64| {
            let link = links.entry(pair).or_insert(Link { domain: None, selectivity: 1.0 });
            link.domain = link.domain.into_iter().chain(domain).reduce(|a, b| a * b);
            link.selectivity *= selectivity;
        };
        for class in &self.classes {
            let trees = self.trees_of(class.members.iter().map(|member| &member.leaf));
            for (position, a) in trees.iter().enumerate() {
                trees[..position].iter().for_each(|b| connect((*b, *a), Some(class.domain), 1.0));
            }
        }
        for Predicate { term, leaves } in &self.predicates {
            if let [a, b] = self.trees_of(leaves)[..]
                && !self.is_waiting(a)
                && !self.is_waiting(b)
            {
                let domain = self.trees[&a].base_rows.min(self.trees[&b].base_rows);
                match equality(term) {
                    Some(_) => connect((a, b), Some(domain), 1.0),
                    None => connect((a, b), None, selectivity(term)),
                }
            }
        }
        links
    }

    fn attachment_pairing(&self, right: usize) -> Option<Pairing> {
        let Attachment { kind, terms, needs } = self.trees[&right].waiting.as_ref()?;
        let left = match self.trees_of(needs)[..] {
            [] => self.trees.keys().copied().find(|tree| !self.is_waiting(*tree))?,
            [only] if !self.is_waiting(only) => only,
            _ => return None,
        };
        let (outer, inner) = (&self.trees[&left], &self.trees[&right]);
        let per_row = match kind {
            JoinKind::Left => (inner.rows / outer.base_rows).max(1.0),
            _ => EXISTENCE,
        };
        let has_keys = terms.iter().any(|term| equality(term).is_some());
        // A left join is taken to be a lookup, as most are.
        let keeps_unique = [true, false];
        Some(Pairing { left, right, rows: outer.rows * per_row, has_keys, keeps_unique })
    }

    fn cross_pairing(&self) -> Option<Pairing> {
        let mut free: Vec<_> = self.trees.iter().filter(|(_, it)| it.waiting.is_none()).collect();
        free.sort_by(|(_, a), (_, b)| a.rows.total_cmp(&b.rows));
        let [(a, first), (b, second), ..] = free[..] else { return None };
        Some(Pairing {
            left: *a.min(b),
            right: *a.max(b),
            rows: first.rows * second.rows,
            has_keys: false,
            keeps_unique: [false; 2],
        })
    }

    fn join(&mut self, Pairing { left, right, rows, keeps_unique, .. }: Pairing) {
        let member_in = |class: &'_ Class, tree| {
            class.members.iter().position(|it| self.tree_of[it.leaf] == tree)
        };
        let mut terms: Vec<Expr> = (self.classes.iter())
            .filter_map(|it| {
                Some(equate(&it.members[member_in(it, left)?], &it.members[member_in(it, right)?]))
            })
            .collect();
        self.tree_of.iter_mut().filter(|tree| **tree == right).for_each(|tree| *tree = left);
        terms.extend(self.take_predicates(left));

        let Some((other, tree)) = self.trees.remove(&right).zip(self.trees.get_mut(&left)) else {
            return;
        };
        let (kind, on, above) = match other.waiting {
            Some(attachment) => (attachment.kind, attachment.terms, terms),
            None => (JoinKind::Inner, terms, Vec::new()),
        };
        let left_width = tree.columns.len();
        tree.columns.extend(other.columns);
        let join = Plan::join(
            kind,
            tree.plan.take(),
            other.plan,
            conjunction(localized(on, &tree.columns)),
        );
        tree.plan = filtered(join, localized(above, &tree.columns));
        tree.rows = rows.max(1.0);
        tree.unique_keys.retain(|_| keeps_unique[0]);
        tree.unique_keys.extend(other.unique_keys.into_iter().filter(|_| keeps_unique[1]));
        if kind.gives_right() {
            tree.base_rows = tree.base_rows.max(other.base_rows);
        } else {
            tree.columns.truncate(left_width);
        }
    }

    /// Gives the plan of the last tree. Any predicates that remain read no column, and go on top.
    fn finish(mut self, outputs: Vec<Expr>) -> Plan {
        let gates = self.predicates.into_iter().map(|predicate| predicate.term).collect();
        let (_, tree) = self.trees.pop_first().expect("a join has leaves");
        filtered(tree.plan, gates).project(localized(outputs, &tree.columns))
    }

    fn take_predicates(&mut self, tree: usize) -> Vec<Expr> {
        let is_covered = |predicate: &mut Predicate| {
            !predicate.leaves.is_empty()
                && predicate.leaves.iter().all(|it| self.tree_of[*it] == tree)
        };
        self.predicates.extract_if(.., is_covered).map(|predicate| predicate.term).collect()
    }

    /// The keys of the trees that hold these leaves, ascending and without duplicates.
    fn trees_of<'a>(&self, leaves: impl IntoIterator<Item = &'a usize>) -> Vec<usize> {
        let mut trees: Vec<usize> = leaves.into_iter().map(|leaf| self.tree_of[*leaf]).collect();
        trees.sort_unstable();
        trees.dedup();
        trees
    }

    fn is_waiting(&self, tree: usize) -> bool {
        self.trees[&tree].waiting.is_some()
    }
}

impl Class {
    /// The class is assumed to have as many values as the leaf of a unique member has rows, or else
    /// as its smallest leaf has.
    fn new(members: Vec<Member>, leaves: &BTreeMap<usize, Tree>, unique: &BTreeSet<usize>) -> Self {
        let is_unique =
            |it: &Member| as_column(&it.expr).is_some_and(|column| unique.contains(&column));
        let has_unique = members.iter().any(is_unique);
        let sources = members.iter().filter(|member| is_unique(member) || !has_unique);
        let domain = sources.map(|member| leaves[&member.leaf].base_rows).fold(f64::MAX, f64::min);
        Self { members, domain }
    }
}

fn equate(a: &Member, b: &Member) -> Expr {
    Expr::compare(CompareOp::Eq, a.expr.clone(), b.expr.clone())
}

/// Rewrites expressions over the graph's columns to read a tree that has these `columns`.
fn localized(mut exprs: Vec<Expr>, columns: &[usize]) -> Vec<Expr> {
    let mut positions = vec![0; columns.iter().max().map_or(0, |last| last + 1)];
    columns.iter().enumerate().for_each(|(position, column)| positions[*column] = position);
    exprs.iter_mut().for_each(|expr| expr.map_columns(&|column| positions[column]));
    exprs
}
