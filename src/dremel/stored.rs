//! What a file's groups and leaves mean: structs, lists and maps in all their historical spellings.

use std::collections::{HashMap, HashSet};

use super::convert::natural_type;
use crate::base::limits::{Limit, Limits};
use crate::error::Result;
use crate::format::schema::{Annotation, Physical, Repetition, SchemaNode};
use crate::value::types::{DataType, Field, Schema};

/// The levels that tell a node's state from the slots of any leaf below it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Levels {
    /// A slot with a higher repetition level continues the node's current value.
    pub rep: u8,
    /// Below this definition level an ancestor is null or empty, and the node has no row.
    pub exists: u8,
    /// From this definition level on the node is not null.
    pub present: u8,
}

#[derive(Debug)]
pub(crate) struct Stored {
    pub name: String,
    pub id: Option<i32>,
    pub levels: Levels,
    /// The first leaf at or below this node. A group with no leaves has none.
    pub first_leaf: Option<usize>,
    pub kind: StoredKind,
    /// A struct's fields, a list's element, or a map's key and value. A map may lack the value.
    pub children: Vec<Stored>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StoredKind {
    Leaf(Physical, Annotation),
    Struct,
    Variant,
    List,
    Map,
    /// Marked as a list or a map, but not shaped like one.
    Misshapen,
}

impl Stored {
    pub fn from_schema(root: &SchemaNode, limits: &Limits) -> Result<Stored> {
        let mut walk = Walk { limits, next_leaf: 0, depth: 0 };
        let children = root.children.iter().map(|child| walk.field(child, 0, 0)).collect::<Result<_>>()?;
        Ok(Stored {
            name: String::new(),
            id: None,
            levels: Levels::default(),
            first_leaf: None,
            kind: StoredKind::Struct,
            children,
        })
    }

    pub fn is_nullable(&self) -> bool {
        self.levels.present > self.levels.exists
    }

    /// The type that the file alone implies.
    pub fn data_type(&self) -> DataType {
        let part = |index: usize| Box::new(self.children.get(index).map_or(DataType::Void, Stored::data_type));
        let is_nullable = |index: usize| self.children.get(index).is_none_or(Stored::is_nullable);
        match self.kind {
            StoredKind::Leaf(physical, annotation) => natural_type(physical, annotation),
            StoredKind::Struct => DataType::Struct(self.schema()),
            StoredKind::Variant => DataType::Variant,
            StoredKind::List => DataType::Array { element: part(0), contains_null: is_nullable(0) },
            StoredKind::Map => DataType::Map { key: part(0), value: part(1), value_contains_null: is_nullable(1) },
            StoredKind::Misshapen => DataType::Unsupported("misshapen list or map".into()),
        }
    }

    /// The children as fields.
    pub fn schema(&self) -> Schema {
        let field =
            |child: &Stored| Field { nullable: child.is_nullable(), ..Field::new(&child.name, child.data_type()) };
        Schema::new(self.children.iter().map(field))
    }

    /// The annotation of each leaf, in file order.
    pub fn annotations(&self) -> Vec<Annotation> {
        match self.kind {
            StoredKind::Leaf(_, annotation) => vec![annotation],
            _ => self.children.iter().flat_map(Stored::annotations).collect(),
        }
    }

    /// Renames the second `id` of a struct to `id_1`, or to the next such name that is free, at every depth.
    pub fn rename_twins(&mut self) {
        self.children.iter_mut().for_each(Stored::rename_twins);
        if self.kind != StoredKind::Struct {
            return;
        }
        let mut taken: HashSet<String> = self.children.iter().map(|child| child.name.to_lowercase()).collect();
        // The last number that was tried, for each name that has been met.
        let mut numbers: HashMap<String, usize> = HashMap::new();
        for child in &mut self.children {
            let Some(number) = numbers.get_mut(&child.name) else {
                numbers.insert(child.name.clone(), 0);
                continue;
            };
            child.name = loop {
                *number += 1;
                let name = format!("{}_{number}", child.name);
                if taken.insert(name.to_lowercase()) {
                    break name;
                }
            };
        }
    }
}

/// Visits the nodes in file order, which numbers the leaves.
struct Walk<'a> {
    limits: &'a Limits,
    next_leaf: usize,
    depth: u64,
}

impl Walk<'_> {
    /// A child of a group that is present at the level `def`.
    fn field(&mut self, node: &SchemaNode, def: u8, rep: u8) -> Result<Stored> {
        let levels = Levels { rep, exists: def, present: def + u8::from(node.repetition == Repetition::Optional) };
        if node.repetition != Repetition::Repeated {
            return self.value(node, levels);
        }
        // A repeated field outside a list is a list that is never null, of items that are never null.
        self.group(node, levels, StoredKind::List, |walk| Ok(vec![walk.item(node, levels)?]))
    }

    /// A repeated node that is itself the element of the list with these levels.
    fn item(&mut self, node: &SchemaNode, list: Levels) -> Result<Stored> {
        self.value(node, Levels { rep: list.rep + 1, exists: list.present + 1, present: list.present + 1 })
    }

    fn value(&mut self, node: &SchemaNode, levels: Levels) -> Result<Stored> {
        if let Some(physical) = node.physical {
            let kind = StoredKind::Leaf(physical, node.annotation);
            let first_leaf = Some(self.next_leaf);
            self.next_leaf += 1;
            return Ok(Stored { name: node.name.clone(), id: node.id, levels, first_leaf, kind, children: Vec::new() });
        }
        let fields = |walk: &mut Self, group: &SchemaNode, def, rep| {
            group.children.iter().map(|child| walk.field(child, def, rep)).collect()
        };
        let repeated = match &node.children[..] {
            [only] if only.repetition == Repetition::Repeated => Some(only),
            _ => None,
        };
        match (node.annotation, repeated) {
            (Annotation::List, Some(repeated)) if is_element(repeated, &node.name) => {
                self.group(node, levels, StoredKind::List, |walk| Ok(vec![walk.item(repeated, levels)?]))
            }
            (Annotation::List, Some(repeated)) => self.group(node, levels, StoredKind::List, |walk| {
                fields(walk, repeated, levels.present + 1, levels.rep + 1)
            }),
            (Annotation::Map, Some(pairs)) if matches!(pairs.children.len(), 1 | 2) => {
                self.group(node, levels, StoredKind::Map, |walk| {
                    fields(walk, pairs, levels.present + 1, levels.rep + 1)
                })
            }
            (Annotation::List | Annotation::Map, _) if node.repetition != Repetition::Repeated => {
                self.group(node, levels, StoredKind::Misshapen, |walk| fields(walk, node, levels.present, levels.rep))
            }
            (annotation, _) => {
                let kind = if annotation == Annotation::Variant { StoredKind::Variant } else { StoredKind::Struct };
                self.group(node, levels, kind, |walk| fields(walk, node, levels.present, levels.rep))
            }
        }
    }

    fn group(
        &mut self,
        node: &SchemaNode,
        levels: Levels,
        kind: StoredKind,
        children: impl FnOnce(&mut Self) -> Result<Vec<Stored>>,
    ) -> Result<Stored> {
        self.depth += 1;
        self.limits.check(Limit::Depth, self.depth)?;
        let children = children(self)?;
        self.depth -= 1;
        let first_leaf = children.iter().find_map(|child| child.first_leaf);
        Ok(Stored { name: node.name.clone(), id: node.id, levels, first_leaf, kind, children })
    }
}

/// The format's rules for lists from before the three-level form.
fn is_element(repeated: &SchemaNode, list_name: &str) -> bool {
    match &repeated.children[..] {
        [only] if only.repetition != Repetition::Repeated => {
            repeated.name == "array" || repeated.name.strip_suffix("_tuple") == Some(list_name)
        }
        _ => true,
    }
}
