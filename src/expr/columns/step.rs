//! What the column route works out about each node before it sees any rows.

use crate::expr::eval::{Operation, TypedExpr};
use crate::expr::kernel::Test;

/// A tree with the shape of its expression.
#[derive(Clone, Debug)]
pub(in crate::expr) struct Step {
    /// Empty for a node that is evaluated row by row with all that is below it.
    args: Box<[Step]>,
    pub(super) reads: Reads,
    /// Present if the node tests its first argument against constants.
    pub(super) test: Option<Box<Test>>,
}

/// The columns on which a node's value depends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reads {
    Nothing,
    Input(u32),
    Subject,
    Several,
}

impl Reads {
    fn and(self, other: Reads) -> Reads {
        match (self, other) {
            (Reads::Nothing, only) | (only, Reads::Nothing) => only,
            _ if self == other => self,
            _ => Reads::Several,
        }
    }

    fn of(node: &TypedExpr) -> Reads {
        let mut reads = if node.needs_subject() { Reads::Subject } else { Reads::Nothing };
        node.reads_only(&mut |input| {
            reads = reads.and(Reads::Input(input as u32));
            reads != Reads::Several
        });
        reads
    }
}

impl Step {
    pub fn new(node: &TypedExpr) -> Step {
        let args: Box<[Step]> = if takes_columns(node) { node.args.iter().map(Step::new).collect() } else { [].into() };
        let reads = match node.kind {
            // The subject that the body reads is this node's own.
            Operation::With => Reads::of(node),
            _ if args.is_empty() => Reads::of(node),
            _ => args.iter().fold(Reads::Nothing, |reads, arg| reads.and(arg.reads)),
        };
        Step { args, reads, test: Test::new(node).map(Box::new) }
    }
}

/// Whether the column route knows for which rows the node evaluates its arguments.
pub(super) fn takes_columns(node: &TypedExpr) -> bool {
    use Operation::*;
    let is_logic = matches!(node.kind, With | And | Or | Not | IsNull | Case | Coalesce);
    is_logic
        || matches!(
            node.kind,
            Compare(_) | NullSafeEqual | InSet { .. } | Like(_) | Arithmetic(_) | Cast { .. } | Call(_)
        )
}

/// A node of an expression, with its step.
#[derive(Clone, Copy)]
pub(in crate::expr) struct Node<'a> {
    pub expr: &'a TypedExpr,
    pub step: &'a Step,
}

impl<'a> Node<'a> {
    pub(super) fn arg(self, index: usize) -> Node<'a> {
        Node { expr: &self.expr.args[index], step: &self.step.args[index] }
    }

    pub(super) fn args(self) -> impl ExactSizeIterator<Item = Node<'a>> {
        (0..self.step.args.len()).map(move |index| self.arg(index))
    }
}
