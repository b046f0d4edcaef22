//! Which rows are in the frame of each row.
//!
//! EXCLUDE cuts a hole in a frame, and EXCLUDE TIES puts the current row back in it. That leaves
//! at most three spans:
//!
//! ```text
//!        start                       end
//!          |-- 0 --|   | 1 |   |- 2 -|
//!                  |-- peers --|
//! ```

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::partition::{Partition, Peers};
use super::range::RangeEdge;
use crate::error::{Result, bail};
use crate::expr::Expr;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: FrameExclusion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// An offset reads no column. For ROWS and GROUPS it is a `bigint`, and for RANGE it has the type
/// that [`range_offset_type`](super::range_offset_type) gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            units: FrameUnits::Range,
            start: FrameBound::UnboundedPreceding,
            end: FrameBound::CurrentRow,
            exclusion: FrameExclusion::NoOthers,
        }
    }
}

impl FrameBound {
    pub fn offset(&self) -> Option<&Expr> {
        match self {
            Self::Preceding(offset) | Self::Following(offset) => Some(offset),
            _ => None,
        }
    }

    pub fn offset_mut(&mut self) -> Option<&mut Expr> {
        match self {
            Self::Preceding(offset) | Self::Following(offset) => Some(offset),
            _ => None,
        }
    }
}

/// The rows of one frame. From one frame to the next, neither end of any span moves up.
#[derive(Clone, Default, PartialEq)]
pub struct Spans(pub [Range<usize>; 3]);

impl Spans {
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let [before, current, after] = self.0.clone();
        before.chain(current).chain(after)
    }

    pub fn row_count(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Start,
    /// One past the last row.
    End,
}

/// Where one side of a frame lies, seen from the current row.
enum Edge<'a> {
    Fixed(usize),
    Rows(i64),
    Groups(i64),
    Range(Box<RangeEdge<'a>>),
}

impl<'a> Edge<'a> {
    fn new(frame: &Frame, side: Side, partition: &Partition<'a, 'a>) -> Result<Self> {
        let (bound, name) = match side {
            Side::Start => (&frame.start, "starting"),
            Side::End => (&frame.end, "ending"),
        };
        let distance = match bound {
            FrameBound::UnboundedPreceding => return Ok(Self::Fixed(0)),
            FrameBound::UnboundedFollowing => return Ok(Self::Fixed(partition.rows.len())),
            FrameBound::CurrentRow => 0,
            FrameBound::Preceding(expr) | FrameBound::Following(expr) => {
                let is_preceding = matches!(bound, FrameBound::Preceding(_));
                // In a view, the offset may read columns that all the partition's rows share.
                let offset = match partition.rows.len() {
                    0 => expr.eval(&[], partition.env)?,
                    _ => partition.eval(expr, 0)?,
                };
                if offset.is_null() {
                    bail!(NullValueNotAllowed, "frame {name} offset must not be null");
                }
                if frame.units == FrameUnits::Range {
                    let offset = Expr::literal(offset, expr.ty);
                    let edge = RangeEdge::new(partition, side, offset, is_preceding)?;
                    return Ok(Self::Range(Box::new(edge)));
                }
                match offset.as_i64() {
                    Some(offset @ 0..) if is_preceding => -offset,
                    Some(offset @ 0..) => offset,
                    _ => bail!(
                        InvalidPrecedingOrFollowingSize,
                        "frame {name} offset must not be negative"
                    ),
                }
            }
        };
        let distance = distance.saturating_add((side == Side::End).into());
        Ok(if frame.units == FrameUnits::Rows {
            Self::Rows(distance)
        } else {
            Self::Groups(distance)
        })
    }
}

/// Finds the frames of a partition's rows, in order.
pub struct Frames<'a> {
    edges: [Edge<'a>; 2],
    exclusion: FrameExclusion,
    row_count: usize,
    peers: Peers<'a>,
}

impl<'a> Frames<'a> {
    pub fn new(frame: &Frame, partition: &Partition<'a, 'a>) -> Result<Self> {
        let edge = |side| Edge::new(frame, side, partition);
        Ok(Self {
            edges: [edge(Side::Start)?, edge(Side::End)?],
            exclusion: frame.exclusion,
            row_count: partition.rows.len(),
            peers: Peers::new(partition)?,
        })
    }

    pub fn advance(&mut self, row: usize) -> Result<Spans> {
        self.peers.advance(row)?;
        let start = self.locate(Side::Start, row)?;
        let end = self.locate(Side::End, row)?.max(start);
        let peers = self.peers.rows.clone();
        let (hole, kept) = match self.exclusion {
            FrameExclusion::NoOthers => (end..end, end..end),
            FrameExclusion::CurrentRow => (row..row + 1, row..row),
            FrameExclusion::Group => (peers.clone(), peers.start..peers.start),
            FrameExclusion::Ties => (peers, row..row + 1),
        };
        let spans = [start..hole.start, kept, hole.end..end];
        Ok(Spans(spans.map(|span| span.start.clamp(start, end)..span.end.clamp(start, end))))
    }

    fn locate(&mut self, side: Side, row: usize) -> Result<usize> {
        let step = |from: usize, distance: i64, last: usize| {
            distance.saturating_add(from as i64).clamp(0, last as i64) as usize
        };
        Ok(match &mut self.edges[side as usize] {
            Edge::Fixed(place) => *place,
            Edge::Rows(distance) => step(row, *distance, self.row_count),
            Edge::Groups(distance) => {
                let Peers { starts, group, .. } = &self.peers;
                starts.number(step(*group, *distance, starts.len() - 1))?
            }
            Edge::Range(edge) => edge.advance(row)?,
        })
    }
}
