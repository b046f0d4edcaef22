//! What each node of a plan does in one execution, for EXPLAIN ANALYZE.
//!
//! A node is known by its address, which stays the same while the query lives. Its time includes
//! that of its inputs.

use std::cell::Cell;
use std::iter;
use std::ptr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use crate::error::Result;
use crate::plan::{Plan, Query};

/// The figures are sums over all loops.
#[derive(Clone, Copy, Default)]
pub struct NodeFigures {
    /// How often the node was opened.
    pub loops: u64,
    pub rows: u64,
    /// The time until the first row.
    pub startup: Duration,
    pub total: Duration,
}

pub struct Profile {
    nodes: HashMap<*const Plan, Rc<Cell<NodeFigures>>>,
    /// Reading the clock twice for each row of each node can double a query's time.
    is_timed: bool,
}

impl Profile {
    pub fn new(query: &Query, is_timed: bool) -> Self {
        let mut nodes = HashMap::new();
        query.visit(&mut |node| _ = nodes.insert(ptr::from_ref(node), Rc::default()));
        Self { nodes, is_timed }
    }

    pub fn of(&self, node: &Plan) -> NodeFigures {
        self.nodes.get(&ptr::from_ref(node)).map(|figures| figures.get()).unwrap_or_default()
    }

    /// Opens a node, and counts what comes out of it. `rows_in` gives the rows of each item.
    pub(super) fn measure<'a, T: 'a>(
        &self,
        node: &Plan,
        rows_in: fn(&T) -> usize,
        open: impl FnOnce() -> Result<Items<'a, T>>,
    ) -> Result<Items<'a, T>> {
        // The check of a foreign key is a query of its own, with other nodes.
        let Some(figures) = self.nodes.get(&ptr::from_ref(node)).cloned() else { return open() };
        let is_timed = self.is_timed;
        let since = |began: Option<Instant>| began.map_or(Duration::ZERO, |began| began.elapsed());
        let began = is_timed.then(Instant::now);
        let mut items = open()?;
        let time = since(began);
        figures.update(|it| NodeFigures { loops: it.loops + 1, ..it.with(0, time, true) });
        let mut is_first = true;
        Ok(Box::new(iter::from_fn(move || {
            let began = is_timed.then(Instant::now);
            let item = items.next();
            let rows = item.iter().flatten().map(rows_in).sum();
            let (time, is_startup) = (since(began), std::mem::take(&mut is_first));
            figures.update(|it| it.with(rows, time, is_startup));
            item
        })))
    }
}

type Items<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

impl NodeFigures {
    fn with(self, rows: usize, time: Duration, is_startup: bool) -> Self {
        let startup = if is_startup { self.startup + time } else { self.startup };
        Self { rows: self.rows + rows as u64, startup, total: self.total + time, ..self }
    }
}
