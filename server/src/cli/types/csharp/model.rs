//! Which C# type stands for each type of a schema.
//!
//! A struct, a tuple with a name and an enum are each declared. Any other name stands for what it wraps, as it does in
//! JavaScript, so a `BodyId` is a `ulong`. A type that holds itself is a class, and the rest are structs.

use std::collections::{BTreeMap, BTreeSet};

use stigma_protocol::schema::{Type, Types};

use super::super::names::Scope;

/// What the file declares beside the game's types, and what it needs to find.
const RESERVED_TYPES: [&str; 5] = ["Client", "Components", "Codecs", "Stigma", "System"];
const INHERITED: [&str; 7] =
    ["Equals", "Finalize", "GetHashCode", "GetType", "MemberwiseClone", "ReferenceEquals", "ToString"];
/// The most items of a tuple that C# keeps flat.
const TUPLE_ITEMS_MAX: usize = 7;

/// A type as a field has it.
#[derive(Clone, PartialEq)]
pub(super) enum Use {
    /// `method` is that of the package's `Reader` and `Writer`.
    Primitive {
        name: &'static str,
        method: &'static str,
    },
    Declared(String),
    Option(Box<Use>),
    Array(Box<Use>),
    /// An array whose length is not sent.
    Fixed(Box<Use>, usize),
    Dictionary(Box<[Use; 2]>),
    Tuple(Vec<Use>),
}

pub(super) struct Declaration {
    pub name: String,
    pub is_class: bool,
    pub form: Form,
}

pub(super) enum Form {
    Fields(Vec<(String, Use)>),
    /// An enum whose variants have no fields.
    Enum(Vec<String>),
    /// Any other enum. `kinds` names the plain one that says which variant a value is.
    Union {
        kinds: String,
        variants: Vec<Variant>,
    },
}

pub(super) struct Variant {
    pub name: String,
    pub factory: String,
    pub payload: Option<Use>,
}

pub(super) struct Model<'a> {
    types: &'a Types,
    scope: Scope,
    names: BTreeMap<&'a str, String>,
    pub declarations: Vec<Declaration>,
}

/// The scope of a type's members.
pub(super) fn members_of(name: &str) -> Scope {
    Scope::reserving(INHERITED.into_iter().chain([name]))
}

impl<'a> Model<'a> {
    pub(super) fn new(types: &'a Types) -> Self {
        let is_declared = |&(name, layout): &(&str, &Type)| {
            matches!(layout, Type::Struct(_) | Type::Enum(_) | Type::Tuple(_)) || holds_itself(types, name)
        };
        let declared: Vec<_> = types.iter().filter(is_declared).collect();
        let mut scope = Scope::reserving(RESERVED_TYPES);
        let names = declared.iter().map(|&(name, _)| (name, scope.claim(name))).collect();
        let mut model = Self { types, scope, names, declarations: Vec::new() };
        for (name, layout) in declared {
            model.declare(model.names[name].clone(), layout, holds_itself(types, name));
        }
        model
    }

    fn declare(&mut self, name: String, layout: &Type, is_class: bool) {
        let mut members = members_of(&name);
        let mut field = |model: &mut Self, field: &str, layout: &Type| {
            (members.claim(field), model.use_of(layout, &format!("{name} {field}")))
        };
        let form = match layout {
            Type::Struct(fields) => {
                Form::Fields(fields.iter().map(|(name, it)| field(self, name, it)).collect())
            }
            Type::Tuple(items) => {
                Form::Fields((1..).zip(items).map(|(at, it)| field(self, &format!("item{at}"), it)).collect())
            }
            Type::Enum(variants) if is_plain(variants) => {
                let mut members = Scope::reserving([]);
                Form::Enum(variants.iter().map(|(name, _)| members.claim(name)).collect())
            }
            Type::Enum(variants) => self.union(&name, variants),
            wrapped => Form::Fields(vec![field(self, "value", wrapped)]),
        };
        self.declarations.push(Declaration { name, is_class, form });
    }

    fn union(&mut self, union: &str, variants: &[(String, Type)]) -> Form {
        let mut members = members_of(union);
        members.claim("Kind");
        let kinds = self.scope.claim(&format!("{union} kind"));
        let names: Vec<_> = variants.iter().map(|(name, _)| members.claim(name)).collect();
        let variant = |(name, (_, fields)): (String, &(String, Type))| Variant {
            factory: members.claim(&format!("of {name}")),
            payload: (*fields != Type::Unit).then(|| self.use_of(fields, &format!("{union} {name}"))),
            name,
        };
        Form::Union { kinds, variants: names.into_iter().zip(variants).map(variant).collect() }
    }

    /// `hint` names a struct that has no name, such as a variant's fields.
    pub(super) fn use_of(&mut self, layout: &Type, hint: &str) -> Use {
        let primitive = |name, method| Use::Primitive { name, method };
        match layout {
            Type::Unit => primitive("global::Stigma.Unit", "Unit"),
            Type::Bool => primitive("bool", "Bool"),
            Type::U8 => primitive("byte", "U8"),
            Type::U16 => primitive("ushort", "U16"),
            Type::U32 => primitive("uint", "U32"),
            Type::U64 => primitive("ulong", "U64"),
            Type::U128 => primitive("global::Stigma.Wide", "U128"),
            Type::I8 => primitive("sbyte", "I8"),
            Type::I16 => primitive("short", "I16"),
            Type::I32 => primitive("int", "I32"),
            Type::I64 => primitive("long", "I64"),
            Type::I128 => primitive("global::Stigma.Wide", "I128"),
            Type::F32 => primitive("float", "F32"),
            Type::F64 => primitive("double", "F64"),
            Type::Char => primitive("string", "Char"),
            Type::Text => primitive("string", "Text"),
            Type::Bytes => primitive("byte[]", "Bytes"),
            Type::Named(name) => match self.names.get(name.as_str()) {
                Some(declared) => Use::Declared(declared.clone()),
                None => self.use_of(self.types.get(name).unwrap_or(&Type::Opaque), name),
            },
            Type::Option(item) => Use::Option(Box::new(self.use_of(item, hint))),
            Type::List(item) => Use::Array(Box::new(self.use_of(item, hint))),
            Type::Map(pair) => {
                let uses = pair.each_ref().map(|it| self.use_of(it, hint));
                if self.is_key(&pair[0]) {
                    Use::Dictionary(Box::new(uses))
                } else {
                    Use::Array(Box::new(Use::Tuple(uses.into())))
                }
            }
            Type::Tuple(items) if items.is_empty() => self.use_of(&Type::Unit, hint),
            Type::Tuple(items) if (2..=TUPLE_ITEMS_MAX).contains(&items.len()) => {
                Use::Tuple(items.iter().map(|it| self.use_of(it, hint)).collect())
            }
            Type::Tuple(items) if items.iter().all(|it| *it == items[0]) => {
                Use::Fixed(Box::new(self.use_of(&items[0], hint)), items.len())
            }
            Type::Tuple(_) | Type::Struct(_) | Type::Enum(_) => {
                let name = self.scope.claim(hint);
                self.declare(name.clone(), layout, false);
                Use::Declared(name)
            }
            _ => primitive("byte[]", "Rest"),
        }
    }

    /// Whether C# compares values of this type as Rust does, as a dictionary needs.
    fn is_key(&self, layout: &Type) -> bool {
        match self.types.resolve(layout) {
            Some(Type::Enum(variants)) => is_plain(variants),
            Some(Type::Bytes) | None => false,
            Some(other) => !matches!(other, Type::Struct(_) | Type::Tuple(_)) && parts_of(other).is_empty(),
        }
    }
}

fn is_plain(variants: &[(String, Type)]) -> bool {
    variants.iter().all(|(_, fields)| *fields == Type::Unit)
}

fn parts_of(layout: &Type) -> Vec<&Type> {
    match layout {
        Type::Option(item) | Type::List(item) => vec![item],
        Type::Map(pair) => pair.iter().collect(),
        Type::Tuple(items) => items.iter().collect(),
        Type::Struct(members) | Type::Enum(members) => members.iter().map(|(_, it)| it).collect(),
        _ => Vec::new(),
    }
}

fn holds_itself(types: &Types, name: &str) -> bool {
    let (mut pending, mut seen) = (Vec::from_iter(types.get(name)), BTreeSet::new());
    while let Some(layout) = pending.pop() {
        match layout {
            Type::Named(other) if seen.insert(other.as_str()) => pending.extend(types.get(other)),
            other => pending.extend(parts_of(other)),
        }
    }
    seen.contains(name)
}
