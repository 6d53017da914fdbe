//! A crate's public items, from its source: without bodies, comments and whatever is private.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use syn::{Attribute, Fields, FnArg, ImplItem, Item, Pat, Type, UseTree, Visibility, parse_quote};

/// All that `lib.rs` exports comes from the modules beside it.
pub fn of(source: &Path) -> String {
    let (mut items, mut names) = (parse(&source.join("lib.rs")), BTreeSet::new());
    items.retain_mut(|item| match item {
        Item::Use(item) => is_public(&item.vis) && add_names(&item.tree, &mut names),
        Item::Mod(item) => is_public(&item.vis) && tidy(&mut item.attrs),
        Item::Fn(item) => is_public(&item.vis),
        Item::Macro(_) => false,
        _ => true,
    });
    let files = fs::read_dir(source).expect("a folder").map(|it| it.expect("a name").path());
    let files: BTreeSet<PathBuf> =
        files.filter(|it| it.is_file() && !it.ends_with("lib.rs")).collect();
    for file in files {
        items.extend(parse(&file).into_iter().filter_map(|item| outline(item, &names)));
    }
    let file = syn::File { shebang: None, attrs: Vec::new(), items };
    prettyplease::unparse(&file)
}

fn parse(path: &Path) -> Vec<Item> {
    syn::parse_file(&fs::read_to_string(path).expect("a file")).expect("Rust").items
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

fn add_names(tree: &UseTree, names: &mut BTreeSet<String>) -> bool {
    match tree {
        UseTree::Path(path) => add_names(&path.tree, names),
        UseTree::Group(group) => group.items.iter().all(|tree| add_names(tree, names)),
        UseTree::Name(name) => names.insert(name.ident.to_string()),
        _ => panic!("an export that this listing cannot follow"),
    }
}

/// Keeps the attributes that a caller can notice.
fn tidy(attributes: &mut Vec<Attribute>) -> bool {
    let matters = ["cfg", "default", "deprecated", "derive", "non_exhaustive", "repr"];
    attributes.retain(|it| matters.iter().any(|name| it.path().is_ident(name)));
    true
}

fn outline(mut item: Item, names: &BTreeSet<String>) -> Option<Item> {
    let is_exported = |name: &syn::Ident| names.contains(&name.to_string());
    let is_kept = match &mut item {
        Item::Struct(item) => {
            if item.fields.iter().any(|field| !is_public(&field.vis)) {
                let public = item.fields.iter().filter(|field| is_public(&field.vis));
                let mut fields: syn::FieldsNamed = parse_quote!({ private: _ });
                fields.named.extend(public.cloned());
                item.fields = Fields::Named(fields);
            }
            item.fields.iter_mut().all(|field| tidy(&mut field.attrs));
            is_exported(&item.ident) && tidy(&mut item.attrs)
        }
        Item::Enum(item) => {
            for variant in &mut item.variants {
                variant.fields.iter_mut().all(|field| tidy(&mut field.attrs));
                tidy(&mut variant.attrs);
            }
            is_exported(&item.ident) && tidy(&mut item.attrs)
        }
        Item::Impl(item) => {
            let is_trait = item.trait_.is_some();
            item.items.retain_mut(|member| outline_member(member, is_trait));
            let name = match &*item.self_ty {
                Type::Path(path) => path.path.segments.last().map(|segment| &segment.ident),
                _ => None,
            };
            name.is_some_and(is_exported)
                && (is_trait || !item.items.is_empty())
                && tidy(&mut item.attrs)
        }
        Item::Type(item) => is_exported(&item.ident) && tidy(&mut item.attrs),
        Item::Const(item) => is_exported(&item.ident) && tidy(&mut item.attrs),
        Item::Trait(item) => is_exported(&item.ident) && tidy(&mut item.attrs),
        Item::Fn(item) => is_exported(&item.sig.ident) && tidy(&mut item.attrs),
        // What a macro makes is out of sight, so all of it is listed.
        Item::Macro(item) => item.ident.is_none() || item.mac.tokens.to_string().contains("impl "),
        _ => false,
    };
    is_kept.then_some(item)
}

fn outline_member(member: &mut ImplItem, is_trait: bool) -> bool {
    match member {
        ImplItem::Fn(function) => {
            function.block.stmts.clear();
            for input in &mut function.sig.inputs {
                match input {
                    FnArg::Receiver(it) if it.reference.is_none() => it.mutability = None,
                    FnArg::Typed(it) => {
                        if let Pat::Ident(name) = &mut *it.pat {
                            name.mutability = None;
                        }
                    }
                    _ => {}
                }
            }
            is_public(&function.vis) && tidy(&mut function.attrs)
        }
        ImplItem::Const(constant) => {
            (is_trait || is_public(&constant.vis)) && tidy(&mut constant.attrs)
        }
        _ => is_trait,
    }
}
